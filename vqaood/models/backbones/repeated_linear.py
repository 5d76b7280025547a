"""A linear layer that one forward pass calls many times, as a recurrent network does."""

from itertools import count
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

# For each call, its rows and its output's gradient.
_Calls = dict[int, tuple[Tensor, Tensor]]


class RepeatedLinear:
    """Its weight's gradient is one product over all calls, where autograd would add up a whole matrix for each."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._calls: _Calls = {}
        self._numbers = count()
        self._weight, self._bias = _AllCalls.apply(weight, bias, self._calls)

    def __call__(self, rows: Tensor) -> Tensor:
        return _OneCall.apply(rows.to(self._weight.dtype), self._weight, self._bias, self._calls, next(self._numbers))


class _OneCall(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor, calls: _Calls, number: int) -> Tensor:
        context.save_for_backward(rows, weight)
        context.calls, context.number = calls, number
        return F.linear(rows, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = context.saved_tensors
        # By number, so that what a backward pass to the inputs alone leaves here is overwritten.
        context.calls[context.number] = rows.detach(), gradient.detach()
        return gradient @ weight if context.needs_input_grad[0] else None, None, None, None, None


class _AllCalls(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weight: Tensor, bias: Tensor, calls: _Calls) -> tuple[Tensor, Tensor]:
        context.calls = calls
        return weight.view_as(weight), bias.view_as(bias)

    @staticmethod
    def backward(context: Any, of_weight: Tensor, of_bias: Tensor) -> tuple[Tensor, Tensor, None]:
        """What arrives is zero, but for a loss on the rows' gradients."""
        if not context.calls:
            return of_weight, of_bias, None
        rows, gradients = (torch.cat(each) for each in zip(*context.calls.values(), strict=True))
        context.calls.clear()
        return of_weight.addmm(gradients.T, rows), of_bias + gradients.sum(0), None
