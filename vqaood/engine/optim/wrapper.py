"""The optimiser as MMEngine's schedulers and hooks see it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from mmengine.optim import OptimWrapper, _ParamScheduler
from mmengine.optim.scheduler.momentum_scheduler import MomentumSchedulerMixin

from vqaood.errors import UserError, first_line
from vqaood.registry import PARAM_SCHEDULERS, Settings


class RateWrapper(OptimWrapper):
    """It steps nothing. It holds the rate as a number, which is copied to the device before each iteration.

    So a scheduler works under graph capture, where it would otherwise replace the tensor that the graph reads.
    """

    def __init__(self, multipliers: Iterable[float], base_rate: float) -> None:
        """Only the base rate is scheduled, so that a floor or a peak never thaws a part or undoes its multiplier."""
        self._multipliers = list(multipliers)
        super().__init__(torch.optim.SGD([torch.empty(0)], base_rate))
        self.schedulers: list[Any] = []  # MMEngine's, which write into the one group.
        self._factors: list[Any] = []  # Ours, which give a factor.
        self.factor = 1.0

    def add_schedulers(self, schedulers: Sequence[Settings], max_epochs: int, epoch_length: int) -> None:
        for settings in schedulers:
            kind, arguments, by_iteration = _resolved(settings)
            if not issubclass(kind, _ParamScheduler):
                self._factors.append(kind(**arguments))
                continue
            arguments.setdefault("end", max_epochs * (1 if arguments.get("by_epoch", True) else epoch_length))
            if 0 < (arguments.get("total_steps") or 0) < arguments["end"] - arguments.get("begin", 0):
                raise UserError(f"{kind.__name__}'s total_steps ends before the run does. Leave it out, or set `end`.")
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
        self.factor = math.prod(schedule(epoch, max_epochs) for schedule in self._factors)

    @property
    def rates(self) -> dict[float, float]:
        """By multiplier, before `factor`."""
        return {multiplier: multiplier * self.param_groups[0]["lr"] for multiplier in self._multipliers}

    @property
    def base_rate(self) -> float:
        """That of a parameter with no multiplier."""
        return self.param_groups[0]["lr"] * self.factor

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
