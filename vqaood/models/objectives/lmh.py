"""The bias product, the learned mixin and LMH (Clark, Yatskar and Zettlemoyer, EMNLP 2019)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.models.backbones import Backbone
from vqaood.models.losses import bce
from vqaood.models.objectives.mixing import Alpha, Debiasing
from vqaood.models.priors import TypePrior
from vqaood.registry import OBJECTIVES, NonNegative
from vqaood.structures import Batch, DataSpec, Encoded, Losses


@OBJECTIVES.register_module()
class BiasProduct(Debiasing):
    """Each answer is a yes/no product of the model and the type prior b, with a learned smoothing s = σ(r):

    loss = BCE(z + d, y),    d = log(b + s) − log(1 − b + s)
    """

    reads_question = False

    def __init__(self, backbone: Backbone, spec: DataSpec, alpha: Alpha | None = None) -> None:
        super().__init__(backbone, spec, alpha)
        self.prior = TypePrior()
        self.smoothing = nn.Parameter(torch.full((1,), -1.0))

    def bias(self, batch: Batch) -> Tensor:
        prior, smoothing = self.prior(batch.question_type), self.smoothing.sigmoid()
        return (prior + smoothing).log() - (1 - prior + smoothing).log()

    def debiasing_losses(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        assert batch.target is not None
        return {"answer": bce(logits + self.bias(batch), batch.target)}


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

    def debiasing_losses(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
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
