"""HINT (Selvaraju et al., ICCV 2019), as in the replication by Shrestha, Kafle and Kanan. There is no release."""

from torch import Tensor

from vqaood.models.backbones import Backbone
from vqaood.models.objectives import Objective
from vqaood.models.schemes.base import Update
from vqaood.models.schemes.staged import HintedTuning
from vqaood.models.sensitivity import Watched, mean_over
from vqaood.registry import SCHEMES, Fraction, NonNegative, Positive, Settings
from vqaood.structures import Batch, DataSpec, Losses


@SCHEMES.register_module()
class HINT(HintedTuning):
    """With hints e and the sensitivities S of the right answers' scores to the N regions:

        loss = the objective's + w · (1 / N) Σ over e_i ≥ e_j of ReLU(S_j − S_i)

    With `ties`, as released, equal hints count both ways. Derived hints are mostly equal, and need it off.
    """

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        hints: Settings | None = None,
        weight: NonNegative = 2.0,
        ties: bool = True,
        start: Fraction = 0.0,
        rate: Positive = 1.0,
        hinted_only: bool = False,
    ) -> None:
        super().__init__(backbone, spec, hints, start, rate, hinted_only)
        self.weight, self.ties = weight, ties

    def hinted_stages(self) -> list[tuple[float, Update]]:
        return [(0.0, Update("hinted", self.losses))]

    def losses(self, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        assert batch.target is not None
        watched, hints = Watched.of(backbone, objective, batch), self.hints(batch)
        misranked = self.misranking(hints, watched.sensitivity(batch.target > 0))
        return watched.losses(objective, batch) | {"ranking": self.weight * mean_over(misranked, hints.any(1))}

    def misranking(self, hints: Tensor, sensitivity: Tensor) -> Tensor:
        above = hints[:, :, None] >= hints[:, None] if self.ties else hints[:, :, None] > hints[:, None]
        return ((sensitivity[:, None] - sensitivity[:, :, None]).relu() * above).sum((1, 2)) / hints.shape[1]
