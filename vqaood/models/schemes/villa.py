"""VILLA's adversarial fine-tuning (Gan et al., NeurIPS 2020), on the text, as the release does by default."""

import torch
import torch.nn.functional as F

from vqaood.models.backbones import Backbone
from vqaood.models.losses import symmetric_divergence
from vqaood.models.objectives import Objective
from vqaood.models.schemes.base import Scheme, Update
from vqaood.registry import SCHEMES, Count, NonNegative, Positive
from vqaood.structures import Batch, DataSpec, Losses


@SCHEMES.register_module()
class VILLA(Scheme):
    """One step on K rounds, each with δ added to the word embeddings. p is the clean softmax, and is not detached.

    loss_k = (the objective's + w · (KL(p ‖ p_δ) + KL(p_δ ‖ p))) / K
    δ starts at 0, and after each round moves by η along each question's gradient of loss_k.
    """

    takes_gradients = True

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        rounds: Count = 3,
        step_size: Positive = 1e-3,
        divergence_weight: NonNegative = 1.5,
    ) -> None:
        super().__init__(backbone, spec)
        self.rounds, self.step_size, self.divergence_weight = rounds, step_size, divergence_weight
        self.passes_held = rounds + 1

    def updates(self) -> list[Update]:
        return [Update("adversarial", self.losses)]

    def losses(self, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        batch = backbone.for_several_passes(batch)
        clean = objective.logits(backbone(batch))
        words = backbone.word_embedding(batch.tokens)
        shift = torch.zeros_like(words)
        totals: Losses = {}
        for later_rounds in reversed(range(self.rounds)):
            shifted_words = (words + shift).requires_grad_()  # The embedding may be frozen.
            encoded = backbone(batch, words=shifted_words)
            logits = objective.logits(encoded)
            divergence = symmetric_divergence(clean, logits)
            losses = objective.loss(logits, encoded, batch) | {"divergence": self.divergence_weight * divergence}
            losses = {name: loss / self.rounds for name, loss in losses.items()}
            totals = {name: totals.get(name, 0) + loss for name, loss in losses.items()}
            if later_rounds:
                (gradient,) = torch.autograd.grad(list(losses.values()), shifted_words, retain_graph=True)
                shift = shift + self.step_size * F.normalize(gradient.flatten(1), eps=1e-8).view_as(shift)
        return totals
