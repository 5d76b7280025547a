"""What the objectives that mix a debiased head with an ordinary one share. α is the debiased head's weight."""

from collections.abc import Iterable
from typing import Literal

from torch import Tensor, nn

from vqaood.models.backbones import Backbone
from vqaood.models.losses import bce
from vqaood.models.objectives.base import Objective
from vqaood.registry import Fraction, Settings
from vqaood.structures import HEADLINE, Batch, CurvePoint, DataSpec, Encoded, Losses, RuleName

Alpha = Fraction | Literal["auto"]
ALPHA = "alpha"


def mixing_rules(mix: Settings, alpha: Alpha) -> dict[RuleName, Settings]:
    """The headline and the curve over α. With "auto", the ordinary head answers until a selection set has chosen."""
    curve: dict[RuleName, Settings] = {CurvePoint(ALPHA, step / 10): {**mix, ALPHA: step / 10} for step in range(11)}
    return {HEADLINE: {**mix, ALPHA: 0.0 if alpha == "auto" else alpha}, **curve}


class Debiasing(Objective):
    """An objective whose published prediction z works against the prior, which on small data it can overdo.

    `alpha` is ours. With it, an ordinary head z′ also learns, from the joint vector and without changing it, and the
    prediction is α z + (1 − α) z′. With "auto", α is chosen on the selection set.
    """

    def __init__(self, backbone: Backbone, spec: DataSpec, alpha: Alpha | None = None) -> None:
        super().__init__(backbone, spec)
        self.alpha = alpha
        self.plain_head = None if alpha is None else backbone.build_classifier(len(spec.answers))

    def debiasing_losses(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        """The published ones."""
        raise NotImplementedError

    def debiased(self, encoded: Encoded, batch: Batch) -> Tensor:
        return self.logits(encoded)

    def loss(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        return self.debiasing_losses(logits, encoded, batch) | self.plain_loss(encoded, batch)

    def plain_loss(self, encoded: Encoded, batch: Batch) -> Losses:
        assert batch.target is not None
        return {"plain_head": bce(self.plain_head(encoded.joint.detach()), batch.target)} if self.plain_head else {}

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
