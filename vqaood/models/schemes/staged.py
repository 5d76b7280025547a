"""Schemes that train in stages, each with its own loss and a fresh optimiser."""

from collections.abc import Iterable

import numpy as np
from torch import nn

from vqaood.models.backbones import Backbone
from vqaood.models.hints import build_hints
from vqaood.models.objectives import Objective
from vqaood.models.schemes.base import MAIN_OPTIMIZER, PLAIN_UPDATE, Scheme, Update
from vqaood.registry import Settings
from vqaood.structures import DataSpec


class StagedScheme(Scheme):
    def __init__(self, backbone: Backbone, spec: DataSpec) -> None:
        super().__init__(backbone, spec)
        self._done = 0.0

    def stages(self) -> list[tuple[float, Update]]:
        """Each with the fraction of the run at which it starts, in order."""
        raise NotImplementedError

    def set_progress(self, done: float) -> None:
        self._done = done

    def updates(self) -> list[Update]:
        return [update for start, update in self.stages() if start <= self._done][-1:]

    def optimized(self, backbone: Backbone, objective: Objective) -> dict[str, Iterable[nn.Parameter]]:
        (everything,) = super().optimized(backbone, objective).values()
        return dict.fromkeys([MAIN_OPTIMIZER, *(update.optimizer for _, update in self.stages())], everything)


class HintedTuning(StagedScheme):
    """Plain training for the fraction `start` of the run, and then stages on hints at `rate` times the learning rate.

    With `hinted_only`, those stages take only the questions that have hints, as the releases do.
    """

    needs_images = takes_gradients = takes_second_gradients = True
    passes_held = 2

    def __init__(
        self, backbone: Backbone, spec: DataSpec, hints: Settings | None, start: float, rate: float, hinted_only: bool
    ) -> None:
        super().__init__(backbone, spec)
        self.hints, self.start, self.rate, self.hinted_only = build_hints(hints), start, rate, hinted_only

    def hinted_stages(self) -> list[tuple[float, Update]]:
        """Their starts are fractions of what follows `start`."""
        raise NotImplementedError

    def stages(self) -> list[tuple[float, Update]]:
        later = [
            (
                self.start + start * (1 - self.start),
                update._replace(optimizer=update.name, rate=update.rate * self.rate),
            )
            for start, update in self.hinted_stages()
        ]
        return [(0.0, PLAIN_UPDATE), *later]

    def narrowing(self) -> tuple[float, np.ndarray] | None:
        return (self.start, self.hints.table.any(1).cpu().numpy()) if self.hinted_only else None
