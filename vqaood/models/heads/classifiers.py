"""The backbones' ordinary answer heads: a joint vector [B, d] to logits [B, answers]."""

from torch import nn

from vqaood.models.dropout import Dropout
from vqaood.models.layers import WeightNormLinear, block, fully_connected, init_like_bert


class LXMERTClassifier(nn.Sequential):
    def __init__(self, width: int, answers: int) -> None:
        super().__init__(*block(width, 2 * width, eps=1e-12), nn.Linear(2 * width, answers))
        init_like_bert(self, width)


class UpDnClassifier(nn.Sequential):
    def __init__(self, width: int, answers: int, dropout: float) -> None:
        super().__init__(*fully_connected(width, 2 * width), Dropout(dropout), WeightNormLinear(2 * width, answers))
