"""Linear probing, then fine-tuning (Kumar et al., ICLR 2022)."""

from collections.abc import Iterable

import torch
from torch import nn

from vqaood.models.backbones import Backbone
from vqaood.models.objectives import Objective
from vqaood.models.schemes.base import PLAIN_UPDATE, Update
from vqaood.models.schemes.staged import StagedScheme
from vqaood.registry import SCHEMES, Fraction
from vqaood.structures import Batch, DataSpec, Losses

_PROBE = "probe"


@SCHEMES.register_module()
class LPFT(StagedScheme):
    """For the fraction `probe` of the run only the objective's heads train. A fresh optimiser then trains all."""

    def __init__(self, backbone: Backbone, spec: DataSpec, probe: Fraction = 0.3) -> None:
        super().__init__(backbone, spec)
        self.probe = probe

    def stages(self) -> list[tuple[float, Update]]:
        return [(0.0, Update(_PROBE, self.probe_losses, _PROBE)), (self.probe, PLAIN_UPDATE)]

    def optimized(self, backbone: Backbone, objective: Objective) -> dict[str, Iterable[nn.Parameter]]:
        return super().optimized(backbone, objective) | {_PROBE: objective.parameters()}

    def probe_losses(self, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        with torch.no_grad():
            encoded = backbone(batch)
        return objective(encoded, batch)
