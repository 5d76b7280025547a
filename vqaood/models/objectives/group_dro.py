"""Group distributionally robust optimisation (Sagawa et al., ICLR 2020). The paper's algorithm, as recalled."""

from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.errors import UserError
from vqaood.io.rows import column_name
from vqaood.models.backbones import Backbone
from vqaood.models.objectives.base import Objective
from vqaood.registry import OBJECTIVES, Positive
from vqaood.structures import Batch, DataSpec, Encoded, Losses, TrainingData
from vqaood.structures.questions import RARE_BELOW

_MOST_GROUPS = 1 << 14


@OBJECTIVES.register_module()
class GroupDRO(Objective):
    """With L_g the mean BCE of a batch's questions in group g:   q_g ← q_g exp(η L_g) / Σ,   loss = Σ q_g L_g

    Groups are the values of `column`, or else each question type's frequent and rare answers.
    """

    reads_question = False
    log_weights: Tensor
    group_of: Tensor
    totals: Tensor

    def __init__(self, backbone: Backbone, spec: DataSpec, column: str | None = None, eta: Positive = 0.01) -> None:
        super().__init__(backbone, spec)
        self.column, self.eta = column, eta
        self.register_buffer("log_weights", torch.zeros(_MOST_GROUPS))  # A checkpoint is built before it meets data.
        for name in ("group_of", "totals"):
            self.register_buffer(name, torch.empty(0), persistent=False)

    def fit(self, data: TrainingData) -> str:
        questions = data.questions
        kinds = 2 * questions.question_types.codes + (questions.commonness() < RARE_BELOW)
        names, groups = np.unique(
            questions.column(column_name(self.column)).codes if self.column else kinds, return_inverse=True
        )
        if not 1 < len(names) <= _MOST_GROUPS:
            raise UserError(
                f"GroupDRO takes 2 to {_MOST_GROUPS:,} groups, and training has {len(names):,}. Set its column."
            )
        self.group_of, self.totals = torch.from_numpy(groups), torch.zeros(2, len(names))
        return f"GroupDRO has {len(names):,} groups"

    def loss(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        assert batch.target is not None
        losses = F.binary_cross_entropy_with_logits(logits, batch.target, reduction="none").sum(1)
        members = self.group_of[batch.rows, None] == torch.arange(self.totals.shape[1], device=logits.device)
        totals = torch.stack([(losses[:, None] * members).sum(0), members.sum(0)])
        self.totals.add_(totals.detach())
        means = totals[0] / totals[1].clamp_min(1)
        return {"answer": (self._raised(means.detach()).exp() * means).sum()}

    def tallies(self) -> Iterable[Tensor]:
        return [self.totals]

    def take_tallies(self) -> None:
        self.log_weights[: self.totals.shape[1]] = self._raised(self.totals[0] / self.totals[1].clamp_min(1))
        self.totals.zero_()

    def _raised(self, means: Tensor) -> Tensor:
        return (self.log_weights[: len(means)] + self.eta * means).log_softmax(0)

    def hot_spots(self) -> Iterable[tuple[nn.Module, str]]:
        return [(self, "logits")]
