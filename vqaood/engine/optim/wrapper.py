"""The optimiser as MMEngine's schedulers and hooks see it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmengine.optim import OptimWrapper, _ParamScheduler
from mmengine.optim.scheduler.momentum_scheduler import MomentumSchedulerMixin

from vqaood.errors import UserError, first_line
from vqaood.registry import PARAM_SCHEDULERS, Settings


class RateWrapper(OptimWrapper):
    """It steps nothing. Its groups hold the rates as numbers, which are copied to the device before each iteration.

    So a scheduler works under graph capture, where it would otherwise replace the tensor that the graph reads.
    """

    def __init__(self, rates: Mapping[float, float], base_rate: float) -> None:
        """`rates` are by multiplier: parameters with the same multiplier share a group."""
        self._multipliers = list(rates)
        super().__init__(
            torch.optim.SGD([{"params": [torch.empty(0)], "lr": rate} for rate in rates.values()], base_rate)
        )
        self.schedulers: list[Any] = []  # MMEngine's, which write into the groups.
        self._schedules: list[Any] = []  # Ours, which give a factor.
        self.factor = 1.0

    def add_schedulers(self, schedulers: Sequence[Settings], max_epochs: int, epoch_length: int) -> None:
        for settings in schedulers:
            kind, arguments, by_iteration = _resolved(settings)
            if not issubclass(kind, _ParamScheduler):
                self._schedules.append(kind(**arguments))
                continue
            arguments.setdefault("end", max_epochs * (1 if arguments.get("by_epoch", True) else epoch_length))
            try:
                if by_iteration:
                    self.schedulers.append(kind.build_iter_from_epoch(self, epoch_length=epoch_length, **arguments))
                else:
                    self.schedulers.append(kind(self, **arguments))
            except (TypeError, ValueError, AssertionError, AttributeError) as error:
                raise UserError(f"{kind.__name__} cannot take {arguments}: {first_line(error)}") from error
            if self.schedulers[-1].param_name != "lr":
                raise UserError(_ONLY_RATES.format(kind.__name__))
        self.step()  # Schedulers warn if they are stepped before their optimiser has been.

    def move_to(self, epoch: float, max_epochs: int) -> None:
        self.factor = math.prod(schedule(epoch, max_epochs) for schedule in self._schedules)

    @property
    def rates(self) -> dict[float, float]:
        """By multiplier, before `factor`."""
        return dict(zip(self._multipliers, (group["lr"] for group in self.optimizer.param_groups), strict=True))

    @property
    def base_rate(self) -> float:
        """That of a parameter with no multiplier. Where there are several groups, MMEngine adds a last one for it."""
        return self.param_groups[-1]["lr"] * self.factor

    def get_lr(self) -> dict[str, list[float]]:
        return {name: [rate * self.factor for rate in rates] for name, rates in super().get_lr().items()}


_ONLY_RATES = (
    "{} schedules something other than the learning rate, which a compiled or captured step would freeze. "
    "Set that value in optim_wrapper.optimizer, and use a scheduler whose name ends in LR."
)


def check_schedulers(schedulers: Sequence[Settings]) -> None:
    for settings in schedulers:
        if issubclass(kind := _resolved(settings)[0], MomentumSchedulerMixin):
            raise UserError(_ONLY_RATES.format(kind.__name__))


def _resolved(settings: Settings) -> tuple[Any, dict[str, Any], bool]:
    arguments = dict(settings) if isinstance(settings, Mapping) else settings
    by_iteration = isinstance(arguments, dict) and arguments.pop("convert_to_iter_based", False)
    kind, arguments = PARAM_SCHEDULERS.resolve(arguments)
    if by_iteration and not issubclass(kind, _ParamScheduler):
        raise UserError(f"{kind.__name__} has no setting 'convert_to_iter_based'.")
    return kind, arguments, by_iteration
