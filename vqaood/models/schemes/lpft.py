"""Linear probing, then fine-tuning (Kumar et al., ICLR 2022)."""

from collections.abc import Iterable

import torch
from torch import nn

from vqaood.models.backbones import Backbone
from vqaood.models.objectives import Objective
from vqaood.models.schemes.base import PLAIN_UPDATE, Scheme, Update
from vqaood.registry import SCHEMES, Fraction
from vqaood.structures import Batch, DataSpec, Losses

_PROBE = "probe"


@SCHEMES.register_module()
class LPFT(Scheme):
    """For the fraction `probe` of the run only the objective's heads train. A fresh optimiser then trains all."""

    def __init__(self, backbone: Backbone, spec: DataSpec, probe: Fraction = 0.3) -> None:
        super().__init__(backbone, spec)
        self.probe, self.is_probing = probe, probe > 0

    def set_progress(self, done: float) -> None:
        self.is_probing = done < self.probe

    def updates(self) -> list[Update]:
        return [Update(_PROBE, self.probe_losses, _PROBE) if self.is_probing else PLAIN_UPDATE]

    def optimized(self, backbone: Backbone, objective: Objective) -> dict[str, Iterable[nn.Parameter]]:
        return super().optimized(backbone, objective) | {_PROBE: objective.parameters()}

    def probe_losses(self, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        with torch.no_grad():
            encoded = backbone(batch)
        return objective(encoded, batch)
