"""Linear layers on a CPU, with their weights laid out once in the order that the matrix kernel reads them."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from vqaood.hardware.precision import fastest_precision


class PackedWeights(TorchFunctionMode):
    """Within it, `F.linear` on one of `weights` is about a fifth faster. They must not change, and get no gradient.

    torch has no public way to do this short of compiling, which prediction would not win back.
    """

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__()
        self._weights = {id(weight): weight for weight in weights}
        self._packed: dict[tuple[int, bool], Tensor] = {}

    @staticmethod
    def helps(device: torch.device, dtype: torch.dtype) -> bool:
        on_cpu = device.type == "cpu" and bool(torch.backends.mkldnn.enabled)
        return on_cpu and dtype == torch.bfloat16 and fastest_precision(device) == "bfloat16"

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is not F.linear or len(args) != 3 or id(args[1]) not in self._weights:
            return function(*args, **(kwargs or {}))
        rows, weight, bias = args
        if torch.is_grad_enabled() and rows.requires_grad:
            return _FrozenProduct.apply(rows.to(weight.dtype), weight, bias, self)
        return self.product(rows.to(weight.dtype), weight, bias)

    def product(self, rows: Tensor, weight: Tensor, bias: Tensor | None, transposed: bool = False) -> Tensor:
        if (key := (id(weight), transposed)) not in self._packed:
            self._packed[key] = torch.ops.mkldnn._reorder_linear_weight(
                weight.detach().T.contiguous() if transposed else weight.detach()
            )
        return torch.ops.mkldnn._linear_pointwise(rows, self._packed[key], bias, "none", [], "")


class _FrozenProduct(torch.autograd.Function):
    """The gradient passes through to the rows, by the same kernel."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None, packed: PackedWeights) -> Tensor:
        context.weight, context.packed = weight, packed
        return packed.product(rows, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        if torch.is_grad_enabled():  # A gradient of the gradient will be taken.
            return gradient @ context.weight, None, None, None
        return context.packed.product(gradient.contiguous(), context.weight, None, transposed=True), None, None, None
