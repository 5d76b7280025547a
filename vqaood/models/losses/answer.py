"""Losses between logits and soft targets, both [B, answers]."""

import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.registry import LOSSES


def bce(logits: Tensor, target: Tensor) -> Tensor:
    """Summed over answers, and averaged over the batch."""
    return F.binary_cross_entropy_with_logits(logits.float(), target, reduction="sum") / len(logits)


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """−Σ_a y_a log softmax(z)_a, averaged over the batch. The target is not renormalised."""
    return F.cross_entropy(logits.float(), target)


def symmetric_divergence(first: Tensor, second: Tensor) -> Tensor:
    """KL(p ‖ q) + KL(q ‖ p) between the softmaxes of two sets of logits, averaged over the batch."""
    log_p, log_q = first.log_softmax(1), second.log_softmax(1)
    return ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(1).mean()


def unexplained(target: Tensor, bias: Tensor) -> Tensor:
    """GGE's pseudo-label Γ(y, H) = 2y σ(−2yH): what a bias score H leaves of the target."""
    return 2 * target * (-2 * target * bias).sigmoid()


@LOSSES.register_module()
class BCELoss(nn.Module):
    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        return bce(logits, target)


@LOSSES.register_module()
class CrossEntropyLoss(nn.Module):
    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        return cross_entropy(logits, target)
