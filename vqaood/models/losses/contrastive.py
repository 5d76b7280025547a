"""Supervised contrastive losses on vectors [B, d] with classes [B]. Both are 0 if no two classes differ."""

import torch
from torch import Tensor, nn

from vqaood.models.layers import cosines
from vqaood.registry import LOSSES, Positive

# In place of −inf, whose gradient is NaN when it fills a whole row.
_EXCLUDED = -1e4


@LOSSES.register_module()
class BatchContrastiveLoss(nn.Module):
    """RMLVQA's release: log Σ over unlike pairs of exp(S) − mean over like pairs of S, self-pairs included."""

    def forward(self, vectors: Tensor, classes: Tensor) -> Tensor:
        similarity, alike = cosines(vectors, vectors), classes[:, None] == classes
        apart = similarity.masked_fill(alike, _EXCLUDED).logsumexp((0, 1))
        return (apart - (similarity * alike).sum() / alike.sum()) * ~alike.all()


@LOSSES.register_module()
class AnchorContrastiveLoss(nn.Module):
    """RMLVQA's poster: the same for each anchor alone, averaged over those with a positive and a negative."""

    def __init__(self, temperature: Positive = 1.0) -> None:
        super().__init__()
        self.temperature = temperature

    def forward(self, vectors: Tensor, classes: Tensor) -> Tensor:
        similarity, alike = cosines(vectors, vectors) / self.temperature, classes[:, None] == classes
        positive = alike & ~torch.eye(len(classes), dtype=torch.bool, device=classes.device)
        apart = similarity.masked_fill(alike, _EXCLUDED).logsumexp(1)
        together = (similarity * positive).sum(1) / positive.sum(1).clamp_min(1)
        usable = positive.any(1) & ~alike.all(1)
        return ((apart - together) * usable).sum() / usable.sum().clamp_min(1)
