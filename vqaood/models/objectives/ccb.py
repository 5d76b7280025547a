"""Content and context with language bias (Yang et al., 2020)."""

from typing import Literal

import torch.nn.functional as F
from torch import Tensor

from vqaood.models.backbones import Backbone
from vqaood.models.heads import UpDnClassifier
from vqaood.models.layers import fully_connected, log_odds, mean_region
from vqaood.models.losses import bce
from vqaood.models.objectives.lmh import LearnedMixin
from vqaood.models.objectives.mixing import Alpha
from vqaood.registry import OBJECTIVES, Count, Fraction, NonNegative
from vqaood.structures import Batch, DataSpec, Encoded, Losses


@OBJECTIVES.register_module()
class CCB(LearnedMixin):
    """A branch z_c, on the question and the regions' sum, learns which answers the type has. With LMH's g d:

    loss = Σ (1 − b) ℓ(z + g d) / Σ (1 − b) + BCE(z_c, b > 0) + BCE(z + g d + z_c, y) + w · H(σ(g d))
    prediction = σ(z) σ(z_c)

    `content_weight` scales the first term, and `pooling="mean"` replaces the regions' sum. Both are ours.
    """

    needs_images = reads_question = True

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        entropy_weight: NonNegative = 0.42,
        dropout: Fraction = 0.5,
        branch_width: Count | None = None,
        content_weight: NonNegative = 1.0,
        pooling: Literal["sum", "mean"] = "sum",
        alpha: Alpha | None = None,
    ) -> None:
        super().__init__(backbone, spec, entropy_weight, alpha)
        self.content_weight, self.pooling, width = content_weight, pooling, branch_width or backbone.joint_width
        self.context_question, self.context_image = (
            fully_connected(each, width) for each in (backbone.question_width, spec.feature_width)
        )
        self.context_head = UpDnClassifier(width, len(spec.answers), dropout)

    def context(self, encoded: Encoded, batch: Batch) -> Tensor:
        image = batch.features.sum(1) if self.pooling == "sum" else mean_region(batch)
        return self.context_head(self.context_question(encoded.question) * self.context_image(image)).float()

    def answer_scores(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Tensor:
        return F.logsigmoid(logits) + F.logsigmoid(self.context(encoded, batch))

    def debiased(self, encoded: Encoded, batch: Batch) -> Tensor:
        return log_odds(self.answer_scores(self.logits(encoded), encoded, batch))

    def debiasing_losses(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        assert batch.target is not None
        prior, bias, context = (
            self.prior(batch.question_type),
            self.gated_bias(encoded, batch),
            self.context(encoded, batch),
        )
        content = F.binary_cross_entropy_with_logits(logits + bias, batch.target, 1 - prior, reduction="sum")
        return {
            "content": self.content_weight * content / (1 - prior).sum().clamp_min(1e-6),
            "context": bce(context, (prior > 0).float()),
            "answer": bce(logits + bias + context, batch.target),
        } | self.entropy_loss(bias)
