"""Parameters as views of a few flat buffers, so that a step is a few kernels and a reduction one call."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn

from vqaood.engine.optim.settings import Multipliers

# cuDNN then copies an LSTM's weights on each call, which is cheap. Its remedy would take them out of our buffer.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")
# Tensor-core kernels want aligned addresses.
_ALIGNMENT = 64


class Segment:
    """Parameters that are treated alike: the same optimisers, rate, decay, clipping and precision.

    They become views of `master`, which is float32. With `low_precision`, the forward pass uses the views
    in `working` instead, of a copy that `refresh` brings up to date.
    """

    def __init__(
        self,
        parameters: Mapping[str, nn.Parameter],
        multipliers: Multipliers,
        clipped: bool,
        low_precision: torch.dtype | None,
    ) -> None:
        self.multipliers, self.clipped = multipliers, clipped
        self._shapes = {name: parameter.shape for name, parameter in parameters.items()}
        sizes = (-(-shape.numel() // _ALIGNMENT) * _ALIGNMENT for shape in self._shapes.values())
        *self._offsets, total = accumulate(sizes, initial=0)
        self.master = next(iter(parameters.values())).new_zeros(total)
        self.gradient = self.master.grad = torch.zeros_like(self.master)
        self._gradients = list(self.views(self.gradient).values())
        self._homes = [(parameters[name], view) for name, view in self.views(self.master).items()]
        self.take_in()
        self._copy = None if low_precision is None else self.master.to(low_precision)
        self.working: dict[str, Tensor] = dict(parameters)
        if self._copy is not None:
            self.working = {name: nn.Parameter(view) for name, view in self.views(self._copy).items()}

    def views(self, flat: Tensor) -> dict[str, Tensor]:
        """A buffer with this segment's layout, by parameter name."""
        places = zip(self._shapes.items(), self._offsets, strict=True)
        return {name: flat[start : start + shape.numel()].view(shape) for (name, shape), start in places}

    def take_in(self) -> bool:
        """Move in each parameter that lies elsewhere, as it does once `.data` is assigned. Says whether any did."""
        strays = [(each, view) for each, view in self._homes if each.data_ptr() != view.data_ptr() or view.is_meta]
        for parameter, view in strays:
            parameter.data = view.copy_(parameter.data)
        return bool(strays)

    def refresh(self) -> None:
        if self._copy is not None:
            self._copy.copy_(self.master)

    def collect(self, gradients: Sequence[Tensor | None], accumulate: bool) -> None:
        """Take the gradients of `working`. A parameter that the update did not reach gets zeros."""
        if not accumulate:
            _write(torch._foreach_copy_, self._gradients, gradients)
            if unreached := [view for view, found in zip(self._gradients, gradients, strict=True) if found is None]:
                torch._foreach_zero_(unreached)
        elif self._copy is not None and self.master.is_cuda:
            # A GPU adds many tensors in one launch only if their types agree.
            flat = torch.zeros_like(self._copy)
            _write(torch._foreach_copy_, self.views(flat).values(), gradients)
            self.gradient.add_(flat)
        else:
            _write(torch._foreach_add_, self._gradients, gradients)


def _write(operation: Callable[..., object], views: Iterable[Tensor], gradients: Sequence[Tensor | None]) -> None:
    if reached := [(view, found) for view, found in zip(views, gradients, strict=True) if found is not None]:
        operation(*zip(*reached, strict=True))
