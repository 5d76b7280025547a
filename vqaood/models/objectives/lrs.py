"""Loss re-scaling (Guo, Nie, Cheng and Tian, 2020)."""

import math
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.models.backbones import Backbone
from vqaood.models.dropout import Dropout
from vqaood.models.losses import cross_entropy
from vqaood.models.objectives.lmh import LearnedMixin
from vqaood.models.objectives.mixing import Alpha
from vqaood.models.priors import TypeTable, vote_counts
from vqaood.registry import OBJECTIVES, Count, Fraction, NonNegative
from vqaood.structures import Batch, DataSpec, Encoded, Losses, TrainingData
from vqaood.structures.labels import Cells

_LARGEST, _UNLISTED = 100, 1 + math.log(2)  # As released. 1 was probably meant.


class Rescaling(TypeTable):
    """ω = min(softplus((T − N) / N), 100) for an answer with N of its type's T votes, from `min_votes` up; else 0."""

    def __init__(self, min_votes: int) -> None:
        super().__init__()
        self.min_votes = min_votes

    def fit(self, data: TrainingData) -> None:
        self.fill_from(vote_counts(data), data)

    def fill_from(self, counts: Cells, data: TrainingData) -> None:
        types, answers, votes = (column[counts.values >= self.min_votes] for column in counts)
        weights = np.logaddexp(0, np.bincount(types, votes)[types] / votes - 1).clip(max=_LARGEST)
        self.fill(Cells(types, answers, weights), data)


@OBJECTIVES.register_module()
class LRS(LearnedMixin):
    """A mask M = min(softplus(Lin(q)), 1) scales the logits, and learns which answers the question's type has.

    From the fraction `start` of the run, ω weighs the `task` loss: for "bce" its positive part, for "ce" its target,
    and for "lmh" each answer's whole term. As released, LMH's gate and smoothing keep their first values.
    """

    rescales: Tensor

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        task: Literal["bce", "ce", "lmh"] = "bce",
        start: Fraction = 2 / 3,
        mask: bool = True,
        mask_dropout: Fraction = 0.5,
        min_votes: Count = 10,
        entropy_weight: NonNegative = 0.36,
        alpha: Alpha | None = None,
    ) -> None:
        super().__init__(backbone, spec, entropy_weight, alpha)
        self.task, self.start, self.weights, self.reads_question = task, start, Rescaling(min_votes), mask
        self.mask = (
            nn.Sequential(Dropout(mask_dropout), nn.Linear(backbone.question_width, len(spec.answers)))
            if mask
            else None
        )
        for parameter in (self.smoothing, *self.gate.parameters()):
            parameter.requires_grad_(False)
        self.register_buffer("rescales", torch.zeros(()), persistent=False)

    def set_progress(self, done: float) -> None:
        self.rescales.fill_(done >= self.start)

    def logits(self, encoded: Encoded) -> Tensor:
        return super().logits(encoded) * self._mask(encoded)

    def _mask(self, encoded: Encoded) -> Tensor:
        return F.softplus(self.mask(encoded.question).float()).clamp_max(1) if self.mask else self.rescales.new_ones(())

    def forward(self, encoded: Encoded, batch: Batch) -> Losses:
        """As released, both terms see the same dropout of the mask."""
        mask = self._mask(encoded)
        return self._losses(super().logits(encoded) * mask, mask, encoded, batch) | self.plain_loss(encoded, batch)

    def debiasing_losses(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        return self._losses(logits, self._mask(encoded), encoded, batch)

    def _losses(self, logits: Tensor, mask: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        assert batch.target is not None
        target, listed = batch.target, self.weights(batch.question_type)
        weights = 1 + self.rescales * (listed.masked_fill(listed == 0, _UNLISTED) - 1)
        if self.task == "ce":
            losses = {"answer": cross_entropy(logits, weights * target) / 10}
        elif self.task == "bce":
            losses = {
                "answer": F.binary_cross_entropy_with_logits(logits, target, pos_weight=weights, reduction="sum")
                / len(target)
            }
        else:
            bias = self.gated_bias(encoded, batch)
            answer = F.binary_cross_entropy_with_logits(logits + bias, target, weights, reduction="sum") / len(target)
            losses = {"answer": answer} | self.entropy_loss(bias)
        # As released, the mask is read as a logit.
        return losses | ({"mask": F.binary_cross_entropy_with_logits(mask, (listed > 0).float())} if self.mask else {})

    def confidence(self, scores: Tensor) -> Tensor:
        return scores.softmax(1) if self.task == "ce" else scores.sigmoid()
