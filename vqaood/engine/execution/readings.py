"""Losses and gradient norms, which stay on the device until someone asks."""

import math
from collections import deque
from typing import NamedTuple

import torch
from mmengine.dist import all_reduce
from torch import Tensor

from vqaood.errors import UserError

GRAD_NORM = "grad_norm"
_MOST_PENDING, _MOST_KEPT = 2000, 100_000  # For a run in which nobody asks.


class Reading(NamedTuple):
    iteration: int
    update: str
    values: dict[str, float]


class Pending(NamedTuple):
    """One update's losses and gradient norm, as this rank's share of their sums."""

    update: str
    names: list[str]
    values: Tensor


def as_outputs(updates: list[Pending], ranks: int) -> dict[str, Tensor]:
    """For `after_train_iter`: this rank's values by name and their total, still on the device."""
    named = {
        (each.update, name): value
        for each in updates
        for name, value in zip(each.names, each.values * ranks, strict=True)
    }
    total = torch.stack([value for (_, name), value in named.items() if name != GRAD_NORM]).sum()
    return {"loss": total} | {f"{update}/{name}": value for (update, name), value in named.items()}


class Readings:
    def __init__(self) -> None:
        self._labels: list[tuple[int, str, list[str]]] = []
        self._on_device: list[Tensor] = []
        self._fetched: deque[Reading] = deque(maxlen=_MOST_KEPT)

    def add(self, iteration: int, pending: Pending) -> None:
        self._labels.append((iteration, pending.update, pending.names))
        self._on_device.append(pending.values)
        if len(self._on_device) >= _MOST_PENDING:
            self.check()

    def check(self) -> None:
        """Fetch what is pending, in one transfer, and stop at the first value that is not finite.

        Every rank must call it at the same point.
        """
        if not self._on_device:
            return
        all_reduce(pending := torch.cat(self._on_device))
        values = iter(pending.tolist())
        labels, self._labels, self._on_device = self._labels, [], []
        for iteration, update, names in labels:
            reading = Reading(iteration, update, {name: next(values) for name in names})
            for name, value in reading.values.items():
                if not math.isfinite(value):
                    raise UserError(
                        f"Training stopped: {update}/{name} was {value} in iteration {iteration + 1}. Nothing was "
                        "saved after that. Try a lower learning rate, or executor.precision=float32."
                    )
            self._fetched.append(reading)

    def take(self) -> list[Reading]:
        """All readings since the last call."""
        self.check()
        taken = list(self._fetched)
        self._fetched.clear()
        return taken
