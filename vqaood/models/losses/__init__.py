from vqaood.models.losses.answer import BCELoss, CrossEntropyLoss, bce, cross_entropy, symmetric_divergence, unexplained
from vqaood.models.losses.contrastive import AnchorContrastiveLoss, BatchContrastiveLoss
from vqaood.models.losses.graph import ConsistencyLoss, DivergenceLoss

__all__ = [
    "AnchorContrastiveLoss",
    "BCELoss",
    "BatchContrastiveLoss",
    "ConsistencyLoss",
    "CrossEntropyLoss",
    "DivergenceLoss",
    "bce",
    "cross_entropy",
    "symmetric_divergence",
    "unexplained",
]
