"""Adversarial regularisation, with the gradient-reversal schedule of Grand and Belinkov (2019)."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from vqaood.models.backbones import Backbone
from vqaood.models.layers import mlp
from vqaood.models.losses import bce
from vqaood.models.objectives import Objective
from vqaood.models.schemes.base import MAIN_OPTIMIZER, PLAIN_UPDATE, Scheme, Update
from vqaood.registry import SCHEMES, Count, Fraction, NonNegative, Positive
from vqaood.structures import Batch, DataSpec, Losses

_ADVERSARY = "adversary"


@SCHEMES.register_module()
class AdvReg(Scheme):
    """After the plain update, a second optimiser trains an adversary to answer from the question alone.

    The question encoder gets its gradient times −λ. λ is 0 for the fraction `delay` of the run, then rises to
    `reversal` over `ramp` more. One optimiser for both would push far less, since Adamax ignores a loss's scale.
    So what sets the push is `rate`, a factor on the second optimiser's learning rate.
    """

    needs_images = needs_blind_question = True
    strength: Tensor

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        weight: Positive = 0.005,
        reversal: NonNegative = 1.0,
        delay: Fraction = 0.0,
        ramp: Fraction = 0.0,
        adversary_width: Count = 512,
        rate: Positive = 1.0,
    ) -> None:
        super().__init__(backbone, spec)
        self.weight, self.reversal, self.delay, self.ramp = weight, reversal, delay, ramp
        self.rate = rate
        self.adversary = mlp(backbone.question_width, adversary_width, len(spec.answers))
        self.register_buffer("strength", torch.zeros(()), persistent=False)
        self.set_progress(0)

    def set_progress(self, done: float) -> None:
        since = done - self.delay
        self.strength.fill_(self.reversal * (0 if since < 0 else 1 if since >= self.ramp else since / self.ramp))

    def updates(self) -> list[Update]:
        return [PLAIN_UPDATE, Update(_ADVERSARY, self.losses, _ADVERSARY, rate=self.rate)]

    def optimized(self, backbone: Backbone, objective: Objective) -> dict[str, Iterable[nn.Parameter]]:
        return {
            MAIN_OPTIMIZER: [*backbone.parameters(), *objective.parameters()],
            _ADVERSARY: [*backbone.question_parameters(), *self.parameters()],
        }

    def losses(self, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        assert batch.target is not None
        question = backbone.encode_question(batch)
        with_reversed_gradient = question.detach() - self.strength * (question - question.detach())
        return {"answer": self.weight * bce(self.adversary(with_reversed_gradient), batch.target)}
