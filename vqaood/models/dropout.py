"""Dropout. torch's draws one number at a time on a CPU, which takes up to a fifth of an iteration."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

_LEVELS = 2**16


# As an operator, so that compiled layers call it as it is.
@torch.library.custom_op("vqaood::draw_kept", mutates_args=())
def _draw_kept(seed: Tensor, count: int, dropped: int) -> Tensor:
    lots = np.random.SFC64(int(seed)).random_raw(-(-count // 4)).view(np.uint16)[:count]
    return torch.from_numpy((lots >= dropped).view(np.uint8))


_draw_kept.register_fake(lambda seed, count, dropped: seed.new_empty(count, dtype=torch.uint8))


class Dropout(nn.Dropout):
    """On a CPU each 64-bit draw decides four values, so the rate is rounded to a multiple of 1 / 65,536."""

    def forward(self, input: Tensor) -> Tensor:
        dropped = round(self.p * _LEVELS)
        if not self.training or input.device.type != "cpu" or not 0 < dropped < _LEVELS:
            return F.dropout(input, self.p, self.training)
        kept = _draw_kept(torch.randint(2**62, ()), input.numel(), dropped).view(input.shape)
        return input * kept.to(input.dtype).mul_(_LEVELS / (_LEVELS - dropped))
