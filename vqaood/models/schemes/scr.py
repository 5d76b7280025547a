"""Self-critical reasoning (Wu and Mooney, NeurIPS 2019)."""

from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from vqaood.models.backbones import Backbone
from vqaood.models.objectives import Objective
from vqaood.models.pretrained.glove import phrase_vectors
from vqaood.models.schemes.base import Update
from vqaood.models.schemes.staged import HintedTuning
from vqaood.models.sensitivity import Watched, mean_over
from vqaood.registry import SCHEMES, Fraction, NonNegative, Positive, Settings
from vqaood.structures import Batch, DataSpec, Losses, TrainingData

_CANDIDATES, _RIVALS, _MARGIN = 5, 4, 1e-4


@SCHEMES.register_module()
class SCR(HintedTuning):
    """c_j sums how far region j's sensitivity S is on the wrong side of those across the hints' threshold.

    Of the five most hinted regions, j* has the least positive c_j. With ρ_a = ReLU(σ(z_a) − σ(z_a*)) over the four
    best answers, and answer vectors w from `glove`:

        influence = c_j*        criticism = ρ_a (1 − cos(w_a, w_a*)) (S_j*(z_a) − S_j*),  from `criticism_start` on

    Without `glove` there is no cosine, as in the replication.
    """

    passes_held = 2 + _RIVALS
    answer_vectors: Tensor

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        hints: Settings | None = None,
        influence_weight: NonNegative = 20.0,
        criticism_weight: NonNegative = 1500.0,
        criticism_start: Fraction = 12 / 17,
        criticism_rate: Positive = 1.0,
        glove: str | None = None,
        start: Fraction = 0.0,
        rate: Positive = 1.0,
        hinted_only: bool = False,
    ) -> None:
        super().__init__(backbone, spec, hints, start, rate, hinted_only)
        self.influence_weight, self.criticism_weight, self.glove = influence_weight, criticism_weight, glove
        self.criticism_start, self.criticism_rate = criticism_start, criticism_rate
        self.register_buffer("answer_vectors", torch.zeros(len(spec.answers), 1), persistent=False)

    def fit(self, data: TrainingData) -> None:
        if self.glove:
            self.answer_vectors = torch.from_numpy(phrase_vectors(data.answers, Path(self.glove)))

    def hinted_stages(self) -> list[tuple[float, Update]]:
        critical = Update("critical", partial(self.losses, True), rate=self.criticism_rate)
        return [(0.0, Update("influential", partial(self.losses, False))), (self.criticism_start, critical)]

    def losses(self, criticizes: bool, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        assert batch.target is not None
        watched, hints = Watched.of(backbone, objective, batch), self.hints(batch)
        sensitivity = watched.sensitivity(batch.target > 0)
        shortfall, region, is_hinted = self.most_influential(hints, sensitivity)
        losses = watched.losses(objective, batch) | {
            "influence": self.influence_weight * mean_over(shortfall, shortfall > 0)
        }
        if not criticizes:
            return losses
        right, chances = batch.target.argmax(1, True), watched.scores.sigmoid()
        rivals = watched.scores.topk(min(_RIVALS, chances.shape[1])).indices
        leads = (chances.gather(1, rivals) - chances.gather(1, right)).relu() * (batch.target.any(1) & hints.any(1))[
            :, None
        ]
        masks = (torch.zeros_like(chances).scatter_(1, rival, 1) for rival in rivals.split(1, 1))
        excess = torch.cat([(watched.sensitivity(mask) - sensitivity).gather(1, region) for mask in masks], 1)
        distances = 1 - (self.answer_vectors[rivals] * self.answer_vectors[right]).sum(2)
        return losses | {
            "criticism": self.criticism_weight * mean_over(leads * distances * is_hinted * excess, leads > 0)
        }

    @staticmethod
    def most_influential(hints: Tensor, sensitivity: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """c_j* [B]; j* [B, 1]; and whether j* is above the threshold, [B, 1]."""
        best, candidates = hints.topk(min(_CANDIDATES + 1, hints.shape[1]))
        threshold, candidates = best[:, -1:] - 1e-5, candidates[:, :_CANDIDATES]
        is_hinted = hints > threshold + 0.1 * (threshold < 0.2)
        sides = is_hinted.gather(1, candidates)[..., None].float() - is_hinted[:, None].float()
        gaps = sides * (sensitivity[:, None] - sensitivity.gather(1, candidates)[..., None])
        shortfalls = ((gaps + _MARGIN).relu() * sides.abs()).sum(2)
        # If none is positive, the first: the most hinted.
        least = shortfalls.masked_fill(shortfalls <= 0, torch.inf).argmin(1, True)
        region = candidates.gather(1, least)
        return shortfalls.gather(1, least)[:, 0], region, is_hinted.gather(1, region)
