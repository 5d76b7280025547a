"""Self-supervised learning against language priors (Zhu et al., IJCAI 2020)."""

import torch
from torch import Tensor

from vqaood.models.backbones import Backbone
from vqaood.models.objectives import Objective
from vqaood.models.schemes.base import PLAIN_UPDATE, Update
from vqaood.models.schemes.randimg import RandImg
from vqaood.registry import SCHEMES, Fraction, NonNegative
from vqaood.structures import Batch, DataSpec, Losses

# The release trains on min(votes / 3, 1), where ours is min(0.3 votes, 1).
_FULL_TARGET = 0.9


def released_target(batch: Batch) -> Tensor:
    assert batch.target is not None
    return (batch.target / _FULL_TARGET).clamp_max(1)


@SCHEMES.register_module()
class SSL(RandImg):
    """Plain training, and after the fraction `start` of the run RandImg's term too, with the batch's images shuffled.

    The default is the release's 12 epochs of 40.
    """

    def __init__(self, backbone: Backbone, spec: DataSpec, weight: NonNegative = 3.0, start: Fraction = 0.3) -> None:
        super().__init__(backbone, spec, weight)
        self.start, self.started = start, start == 0

    def set_progress(self, done: float) -> None:
        self.started = done >= self.start

    def updates(self) -> list[Update]:
        (update,) = super().updates() if self.started else [PLAIN_UPDATE]

        def losses(backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
            return update.losses(backbone, objective, batch._replace(target=released_target(batch)))

        return [update._replace(losses=losses)]

    def draw_images(self, size: int, device: torch.device) -> Tensor:
        return torch.rand(size, device=device).argsort()
