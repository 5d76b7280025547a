"""A linear layer that one forward pass calls many times, as a recurrent network does."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

# For the latest backward pass, by its id: each call's rows, and its output's gradient.
_Calls = dict[int, list[tuple[Tensor, Tensor]]]


class RepeatedLinear:
    """Its weight's gradient is one product over all calls, where autograd would add up a whole matrix for each."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._calls: _Calls = {}
        self._weight, self._bias = _AllCalls.apply(weight, bias, self._calls)

    def __call__(self, rows: Tensor) -> Tensor:
        return _OneCall.apply(rows.to(self._weight.dtype), self._weight, self._bias, self._calls)


class _OneCall(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor, calls: _Calls) -> Tensor:
        context.save_for_backward(rows, weight)
        context.calls = calls
        return F.linear(rows, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = context.saved_tensors
        of_rows = gradient @ weight if context.needs_input_grad[0] else None
        if torch.is_grad_enabled():  # A gradient of these gradients will be taken.
            return of_rows, gradient.T @ rows, gradient.sum(0), None
        if (this_pass := torch._C._current_graph_task_id()) not in context.calls:
            context.calls.clear()  # A pass to the inputs alone may have left some.
        context.calls.setdefault(this_pass, []).append((rows.detach(), gradient))
        return of_rows, None, None, None


class _AllCalls(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weight: Tensor, bias: Tensor, calls: _Calls) -> tuple[Tensor, Tensor]:
        context.calls = calls
        return weight.view_as(weight), bias.view_as(bias)

    @staticmethod
    def backward(context: Any, of_weight: Tensor, of_bias: Tensor) -> tuple[Tensor, Tensor, None]:
        if not (calls := context.calls.pop(torch._C._current_graph_task_id(), None)):
            return of_weight, of_bias, None
        rows, gradients = (torch.cat(each) for each in zip(*calls, strict=True))
        return of_weight.addmm(gradients.T, rows), of_bias + gradients.sum(0), None
