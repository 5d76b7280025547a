"""Losses and gradient norms, which stay on the device until someone asks."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from vqaood.engine.distributed import World
from vqaood.errors import UserError

GRAD_NORM = "grad_norm"


class Reading(NamedTuple):
    iteration: int
    update: str
    values: dict[str, float]


class Readings:
    def __init__(self, world: World) -> None:
        self._world = world
        self._labels: list[tuple[int, str, list[str]]] = []
        self._on_device: list[Tensor] = []
        self._fetched: list[Reading] = []

    def add(self, iteration: int, update: str, names: list[str], values: Tensor) -> None:
        self._labels.append((iteration, update, names))
        self._on_device.append(values)

    def check(self) -> None:
        """Fetch what is pending, in one transfer, and stop at the first value that is not finite.

        Every rank must call it at the same point.
        """
        if not self._on_device:
            return
        values = iter(self._world.sum_(torch.cat(self._on_device)).tolist())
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
        taken, self._fetched = self._fetched, []
        return taken
