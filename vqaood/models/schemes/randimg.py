"""RandImg (Teney et al., NeurIPS 2020). It has no official code, and this formula is unverified."""

import torch
from torch import Tensor

from vqaood.models.backbones import Backbone
from vqaood.models.objectives import Objective
from vqaood.models.schemes.base import Scheme, Update
from vqaood.registry import SCHEMES, NonNegative
from vqaood.structures import Batch, DataSpec, Losses


def chance_of_answer(logits: Tensor, target: Tensor) -> Tensor:
    """The mean probability of a*. A question with no listed answer has none."""
    return (logits.softmax(1).gather(1, target.argmax(1, keepdim=True)) * target.any(1, keepdim=True)).mean()


@SCHEMES.register_module()
class RandImg(Scheme):
    """With another question's image, giving z̃, the right answer a* should be unlikely:

    loss = the objective's + λ · softmax(z̃)[a*]
    """

    needs_images = True
    passes_held = 2

    def __init__(self, backbone: Backbone, spec: DataSpec, weight: NonNegative = 5.0) -> None:
        super().__init__(backbone, spec)
        self.weight = weight

    def updates(self) -> list[Update]:
        return [Update("mismatched", self.losses)]

    def losses(self, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        assert batch.target is not None
        matched, mismatched = backbone.with_mismatches(batch, self.draw_images(len(batch.tokens), batch.tokens.device))
        losses = objective(matched, batch)
        return losses | {"wrong_image": self.weight * chance_of_answer(objective.logits(mismatched), batch.target)}

    def draw_images(self, size: int, device: torch.device) -> Tensor:
        """For each question, the row whose image it gets: any but its own."""
        return (torch.arange(size, device=device) + torch.randint(1, max(size, 2), (size,), device=device)) % size
