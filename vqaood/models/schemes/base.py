from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from torch import nn

from vqaood.models.backbones import Backbone
from vqaood.models.objectives import Objective
from vqaood.models.part import Part
from vqaood.registry import SCHEMES
from vqaood.structures import Batch, DataSpec, Losses, TrainingData
from vqaood.structures.questions import Questions

MAIN_OPTIMIZER = "main"


class Update(NamedTuple):
    """One forward pass, backward pass and optimiser step.

    A name must always stand for the same operations, since it may be replayed from a CUDA graph.
    """

    name: str
    losses: Callable[[Backbone, Objective, Batch], Losses]
    optimizer: str = MAIN_OPTIMIZER
    clip: bool = True
    rate: float = 1.0  # Times the learning rate.
    restart: Callable[[], None] | None = None  # Draws new weights first, the same on all ranks. Its optimiser forgets.


def plain_losses(backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
    return objective(backbone(batch), batch)


PLAIN_UPDATE = Update("plain", plain_losses)


class Scheme(Part):
    """Decides which updates a batch gets, what each encodes, and which optimiser takes it."""

    required_hook: str | None = None
    writes_words: tuple[str, ...] = ()  # Those that its edits add, which a vocabulary of training words then takes in.
    passes_held = 1  # How many of the backbone's forward passes an update keeps in memory.

    def __init__(self, backbone: Backbone, spec: DataSpec) -> None:
        super().__init__()

    def check(self, objective: Objective) -> None:
        """Raise UserError for an objective with which this scheme makes no sense."""

    def start_from(self, backbone: Backbone) -> None:
        """Called in a new run, once the backbone has its pretrained weights."""

    def narrowing(self) -> tuple[float, np.ndarray] | None:
        """After `fit`: a fraction of the run, and a mask of the only questions to train on from then."""
        return None

    def twins(self, data: TrainingData) -> Questions | None:
        """After `fit`: an edited copy of each training question, which `Batch.twin` then gives."""
        return None

    def start_iteration(self, iteration: int, draw: np.random.Generator) -> None:
        """Before `updates`. `draw` is the same on every rank, and after resuming."""

    def updates(self) -> list[Update]:
        """This iteration's updates, in order. The choice may not depend on any tensor's value."""
        return [PLAIN_UPDATE]

    def optimized(self, backbone: Backbone, objective: Objective) -> dict[str, Iterable[nn.Parameter]]:
        """The parameters of each named optimiser. The sets may overlap."""
        return {MAIN_OPTIMIZER: [*backbone.parameters(), *objective.parameters(), *self.parameters()]}


@SCHEMES.register_module()
class PlainScheme(Scheme):
    """One update a batch, on the objective's loss."""
