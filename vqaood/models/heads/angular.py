"""A head that scores answers by angle, and the margin that training adds to the angle."""

import torch
from torch import Tensor, nn

from vqaood.models.layers import cosines


class CosineHead(nn.Module):
    """c_a = cos(x, W_a)."""

    def __init__(self, width: int, answers: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(answers, width)))

    def forward(self, joint: Tensor) -> Tensor:
        return cosines(joint, self.weight)


def add_angular_margin(cosine: Tensor, margin: Tensor) -> Tensor:
    """cos(arccos(c) + m), or c − m sin(m) where the sum would pass π."""
    # The root's gradient is infinite at |c| = 1.
    sine = (1 - cosine.square()).clamp_min(1e-7).sqrt()
    margin_cosine, margin_sine = margin.cos(), margin.sin()
    return torch.where(
        cosine > -margin_cosine, cosine * margin_cosine - sine * margin_sine, cosine - margin * margin_sine
    )
