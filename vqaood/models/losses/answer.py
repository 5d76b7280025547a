"""Losses between logits and soft targets, both [B, answers]."""

import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.registry import LOSSES


@LOSSES.register_module()
class BCELoss(nn.Module):
    """Summed over answers, and averaged over the batch."""

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(logits.float(), target, reduction="sum") / len(logits)


@LOSSES.register_module()
class CrossEntropyLoss(nn.Module):
    """−Σ_a y_a log softmax(z)_a, averaged over the batch. The target is not renormalised."""

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        return F.cross_entropy(logits.float(), target)
