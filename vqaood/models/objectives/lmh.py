"""The bias product, the learned mixin and LMH (Clark, Yatskar and Zettlemoyer, EMNLP 2019)."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.models.backbones import Backbone
from vqaood.models.losses import bce
from vqaood.models.objectives.base import Objective
from vqaood.models.objectives.mixing import ALPHA, Alpha, mixing_rules
from vqaood.models.priors import TypePrior
from vqaood.registry import OBJECTIVES, NonNegative, Settings
from vqaood.structures import HEADLINE, Batch, DataSpec, Encoded, Losses, RuleName


@OBJECTIVES.register_module()
class BiasProduct(Objective):
    """Each answer is a yes/no product of the model and the type prior b, with a learned smoothing s = σ(r):

        loss = BCE(z + d, y),    d = log(b + s) − log(1 − b + s)

    `alpha` is ours. With it, an ordinary head z′ also learns, from the joint vector and without changing it, and the
    prediction is α z + (1 − α) z′. With "auto", α is chosen on the selection set.
    """

    reads_question = False

    def __init__(self, backbone: Backbone, spec: DataSpec, alpha: Alpha | None = None) -> None:
        super().__init__(backbone, spec)
        self.prior, self.alpha = TypePrior(), alpha
        self.smoothing = nn.Parameter(torch.full((1,), -1.0))
        self.plain_head = None if alpha is None else backbone.build_classifier(len(spec.answers))

    def bias(self, batch: Batch) -> Tensor:
        prior, smoothing = self.prior(batch.question_type), self.smoothing.sigmoid()
        return (prior + smoothing).log() - (1 - prior + smoothing).log()

    def product_losses(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        assert batch.target is not None
        return {"answer": bce(logits + self.bias(batch), batch.target)}

    def loss(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        return self.product_losses(logits, encoded, batch) | self.plain_loss(encoded, batch)

    def plain_loss(self, encoded: Encoded, batch: Batch) -> Losses:
        assert batch.target is not None
        return {"plain_head": bce(self.plain_head(encoded.joint.detach()), batch.target)} if self.plain_head else {}

    def debiased(self, encoded: Encoded, batch: Batch) -> Tensor:
        return self.logits(encoded)

    def unclipped_parameters(self) -> Iterable[nn.Parameter]:
        return self.plain_head.parameters() if self.plain_head else ()

    def predict(self, encoded: Encoded, batch: Batch) -> dict[str, Tensor]:
        if self.plain_head is None:
            return {HEADLINE: self.debiased(encoded, batch)}
        return {"debiased": self.debiased(encoded, batch), "plain": self.plain_head(encoded.joint).float()}

    def rules(self) -> dict[RuleName, Settings]:
        if self.alpha is None:
            return super().rules()
        mix = {"type": "Blend", "first": "debiased", "second": "plain"}
        return mixing_rules(mix, self.alpha) | {"published": {"type": "Head", "of": "debiased"}}

    def selected_setting(self) -> str | None:
        return ALPHA if self.alpha == "auto" else None


@OBJECTIVES.register_module()
class LearnedMixin(BiasProduct):
    """Each question sets its own trust in the prior, g = softplus(Lin(h)). LM has no entropy term, and LMH has:

    loss = BCE(z + g d, y) + w · mean over questions and answers of H(σ(g d))
    """

    def __init__(
        self, backbone: Backbone, spec: DataSpec, entropy_weight: NonNegative = 0.0, alpha: Alpha | None = None
    ) -> None:
        super().__init__(backbone, spec, alpha)
        self.gate, self.entropy_weight = nn.Linear(backbone.joint_width, 1), entropy_weight

    def product_losses(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        assert batch.target is not None
        bias = self.gated_bias(encoded, batch)
        return {"answer": bce(logits + bias, batch.target)} | self.entropy_loss(bias)

    def gated_bias(self, encoded: Encoded, batch: Batch) -> Tensor:
        return F.softplus(self.gate(encoded.joint).float()) * self.bias(batch)

    def entropy_loss(self, bias: Tensor) -> Losses:
        if not self.entropy_weight:
            return {}
        return {"entropy": self.entropy_weight * (F.softplus(bias) - bias * bias.sigmoid()).mean()}


@OBJECTIVES.register_module()
class LMH(LearnedMixin):
    def __init__(
        self, backbone: Backbone, spec: DataSpec, entropy_weight: NonNegative = 0.36, alpha: Alpha | None = None
    ) -> None:
        super().__init__(backbone, spec, entropy_weight, alpha)
