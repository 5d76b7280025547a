"""Counterfactual examples and gradient supervision (Teney et al., ECCV 2020). A reconstruction: there is no release."""

import torch.nn.functional as F
from torch import Tensor

from vqaood.models.backbones import Backbone
from vqaood.models.hints import build_hints
from vqaood.models.objectives import Objective
from vqaood.models.schemes.base import Scheme, Update
from vqaood.models.sensitivity import Watched, best_answer, mean_over
from vqaood.registry import SCHEMES, NonNegative, Settings
from vqaood.structures import Batch, DataSpec, Losses


def relevant(hints: Tensor) -> Tensor:
    return hints > hints.amax(1, True) / 2


def supervision(whole: Watched, blanked: Watched, batch: Batch, counted: Tensor) -> Tensor:
    """At both members of a pair, the right answer's gradient should point towards the one for which it is right."""
    answer, direction = best_answer(batch), (whole.inputs - blanked.inputs).detach()
    both = whole.misalignment(answer, direction) + blanked.misalignment(answer, direction)
    return mean_over(both / 2, counted & answer.any(1))


@SCHEMES.register_module()
class GS(Scheme):
    """A hinted question has a twin V⁻, whose relevant regions are 0, and which has no right answer:

        loss = the objective's + c · BCE(z⁻, 0) + λ · (1 − cos(∂z_a* / ∂V, V − V⁻))

    With `weight` λ = 0 it is CF.
    """

    needs_images = True
    passes_held = 4

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        hints: Settings | None = None,
        weight: NonNegative = 1.0,
        twin_weight: NonNegative = 1.0,
    ) -> None:
        super().__init__(backbone, spec)
        self.hints, self.weight, self.twin_weight = build_hints(hints), weight, twin_weight
        self.takes_gradients = self.takes_second_gradients = weight > 0

    def updates(self) -> list[Update]:
        return [Update("paired", self.losses)]

    def losses(self, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        removed = relevant(self.hints(batch))
        is_hinted, further = removed.any(1), {}
        if self.weight:
            whole, blanked = (
                Watched.of(backbone, objective, each) for each in (batch, backbone.blanking(batch, removed))
            )
            losses, logits = whole.losses(objective, batch), blanked.logits
            further["supervision"] = self.weight * supervision(whole, blanked, batch, is_hinted)
        else:
            batch = backbone.for_several_passes(batch)
            losses = objective(backbone(batch), batch)
            logits = objective.logits(backbone(backbone.blanking(batch, removed)))
        return losses | {"twin": self.twin_weight * mean_over(F.softplus(logits).sum(1), is_hinted)} | further
