from vqaood.models.losses.answer import BCELoss
from vqaood.models.losses.graph import ConsistencyLoss, DivergenceLoss

__all__ = ["BCELoss", "ConsistencyLoss", "DivergenceLoss"]
