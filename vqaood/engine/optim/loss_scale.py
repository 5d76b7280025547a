"""Dynamic loss scaling for float16, kept on the device so that a CUDA graph can replay it."""

from collections.abc import Sequence

import torch
from torch import Tensor

_START, _LEAST, _GROWTH_INTERVAL = 2.0**12, 2.0**-16, 2000


class LossScale:
    """The loss is multiplied by `value`, so that small gradients do not vanish.

    An update whose gradient overflows counts as having none, and halves the scale. 2,000 good ones double it.
    """

    def __init__(self, device: torch.device) -> None:
        self.state = {"value": torch.tensor(_START, device=device), "good_updates": torch.zeros((), device=device)}
        self.value, self._good_updates = self.state.values()

    def unscale_(self, gradients: Sequence[Tensor]) -> None:
        finite = torch.stack([gradient.sum() for gradient in gradients]).isfinite().all()
        # At the least scale, overflow is not the cause. The gradient is then left as it is, and stops the run.
        overflowed = ~finite & (self.value > _LEAST)
        for gradient in gradients:
            gradient.div_(self.value).masked_fill_(overflowed, 0)
        good_updates = (self._good_updates + 1) * finite
        self.value.mul_(torch.where(finite, 1 + (good_updates == _GROWTH_INTERVAL), 0.5))
        self._good_updates.copy_(good_updates % _GROWTH_INTERVAL)
