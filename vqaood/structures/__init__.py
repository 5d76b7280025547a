"""The records that pass between the other packages. None of them imports torch."""

from vqaood.structures.batch import Batch, DataSpec, Encoded, Losses, Need, Share, TrainingData
from vqaood.structures.rule_names import HEADLINE, CurvePoint, RuleName

__all__ = [
    "HEADLINE",
    "Batch",
    "CurvePoint",
    "DataSpec",
    "Encoded",
    "Losses",
    "Need",
    "RuleName",
    "Share",
    "TrainingData",
]
