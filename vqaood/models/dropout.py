"""Dropout. torch's draws one number at a time on a CPU, which takes up to a fifth of an iteration."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_LEVELS = 2**16


class Dropout(nn.Dropout):
    """On a CPU each 64-bit draw decides four values, so the rate is rounded to a multiple of 1 / 65,536."""

    def forward(self, input: Tensor) -> Tensor:
        dropped = round(self.p * _LEVELS)
        if not self.training or input.device.type != "cpu" or not 0 < dropped < _LEVELS:
            return F.dropout(input, self.p, self.training)
        draws = torch.randint(-(2**63), 2**63 - 1, (-(-input.numel() // 4),))
        lots = draws.view(torch.int16)[: input.numel()].view(input.shape)
        # Arithmetic on 16-bit integers is vectorised, and a mask of booleans is not.
        threshold = dropped - _LEVELS // 2
        kept = lots.clamp_(threshold - 1, threshold).sub_(threshold - 1).to(input.dtype)
        return input * kept.mul_(_LEVELS / (_LEVELS - dropped))
