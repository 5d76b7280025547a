"""Mixed-capacity ensembles (Clark, Yatskar and Zettlemoyer, EMNLP 2020). A reconstruction."""

from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.hardware.precision import products_in
from vqaood.models.backbones import Backbone
from vqaood.models.layers import mean_region, mlp
from vqaood.models.losses import bce
from vqaood.models.objectives.base import Objective
from vqaood.registry import OBJECTIVES, Count, NonNegative, Positive
from vqaood.structures import HEADLINE, Batch, DataSpec, Encoded, Losses, TrainingData
from vqaood.structures.labels import sparse_labels

_NEWTON_STEPS, _REMEMBERED = 6, 4096


def fitted_lines(logits: Tensor, prior: Tensor, target: Tensor, members: Tensor, ridge: float) -> Tensor:
    """[2, answers]: each answer's cluster's (w, c) that minimise mean BCE((1 + w) x + c + π, y) + ridge (w² + c²) / 2.

    The last Newton step is zero in value, and carries the gradient of the argmin. `members` is [answers, clusters].
    """

    def step(x: Tensor, line: Tensor) -> Tensor:
        scale, shift = line @ members.T
        chances = ((1 + scale) * x + shift + prior).sigmoid()
        wrong, spread, fixed = chances - target, (chances * (1 - chances)).detach(), x.detach()
        sums = [each.mean(0) for each in (wrong * x, wrong, spread * fixed.square(), spread * fixed, spread)]
        slope, (first, mixed, second) = (torch.stack(sums) @ members).split([2, 3])
        slope, first, second = slope + ridge * line, first + ridge, second + ridge
        return torch.stack([second * slope[0] - mixed * slope[1], first * slope[1] - mixed * slope[0]]) / (
            first * second - mixed.square()
        )

    line = logits.new_zeros(2, members.shape[1])
    with products_in(torch.float32, logits.device):
        for _ in range(_NEWTON_STEPS):
            change = step(logits.detach(), line)
            line = line - change / change.abs().amax(0).clamp_min(1)  # Far off, a whole step overshoots.
        last = step(logits, line)
        return (line - (last - last.detach())) @ members.T


@OBJECTIVES.register_module()
class MCE(Objective):
    """The model and a small one, on the mean word and the mean region, are each recalibrated on every batch, to g:

        loss = BCE(g_high + g_low + π, y) + w · BCE(g_low + π, y)        prediction = g_high + π

    π is the answers' prior, as logits. Answers of like frequency share a scale and a shift. Prediction takes the mean
    of those over about the last 4,096 questions.
    """

    needs_images, reads_question = True, False
    prior: Tensor
    line: Tensor
    members: Tensor
    fits: Tensor

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        low_width: Count = 64,
        low_weight: NonNegative = 0.2,
        clusters: Count = 8,
        ridge: Positive = 0.01,
    ) -> None:
        super().__init__(backbone, spec)
        self.low_weight, self.ridge, answers = low_weight, ridge, len(spec.answers)
        self._pad_id = spec.pad_id
        self.words = nn.Embedding(len(spec.vocabulary), low_width, padding_idx=spec.pad_id)
        self.low = mlp(low_width + spec.feature_width, low_width, answers)
        self.register_buffer("prior", torch.zeros(answers))
        self.register_buffer("line", torch.zeros(2, answers))
        self.register_buffer("members", torch.zeros(answers, clusters), persistent=False)
        self.register_buffer("fits", torch.zeros(3, answers), persistent=False)  # Lines times questions, and questions.

    def fit(self, data: TrainingData) -> None:
        labels, clusters = sparse_labels(data.questions, data.answers), self.members.shape[1]
        totals = np.bincount(labels.answers.ravel(), labels.scores.ravel(), len(data.answers))
        self.prior.copy_(torch.from_numpy((totals + 0.5) / (len(data.questions) + 1)).logit())
        order = np.argsort(-totals, kind="stable")
        before = (
            totals[order].cumsum() - totals[order]
        ) / totals.sum()  # Each cluster has a like share of the questions.
        self.members.zero_()[order, (before * clusters).astype(int).clip(max=clusters - 1)] = 1

    def loss(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        assert batch.target is not None
        words = self.words(batch.tokens).sum(1) / batch.tokens.ne(self._pad_id).sum(1, True).clamp_min(1)
        both = logits, self.low(torch.cat([words, mean_region(batch)], 1)).float()
        lines = [fitted_lines(each, self.prior, batch.target, self.members, self.ridge) for each in both]
        self.fits.add_(F.pad(lines[0].detach(), (0, 0, 0, 1), value=1), alpha=len(logits))
        high, low = ((1 + scale) * each + shift for each, (scale, shift) in zip(both, lines, strict=True))
        return {
            "answer": bce(high + low + self.prior, batch.target),
            "low": self.low_weight * bce(low + self.prior, batch.target),
        }

    def tallies(self) -> Iterable[Tensor]:
        return [self.fits]

    def take_tallies(self) -> None:
        self.line.lerp_(self.fits[:2] / self.fits[2].clamp_min(1), (self.fits[2] / _REMEMBERED).clamp_max(1))
        self.fits.zero_()

    def predict(self, encoded: Encoded, batch: Batch) -> dict[str, Tensor]:
        return {HEADLINE: (1 + self.line[0]) * self.logits(encoded) + self.line[1] + self.prior}
