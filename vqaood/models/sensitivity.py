"""How an answer's score moves with a model's inputs."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from vqaood.models.backbones import Backbone
from vqaood.models.layers import cosines
from vqaood.models.objectives import Objective
from vqaood.structures import Batch, Encoded, Losses


@contextmanager
def _twice_differentiable() -> Iterator[None]:
    """Fused attention and cuDNN's recurrent networks have no second derivative."""
    before, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.cudnn.enabled = before


class Watched(NamedTuple):
    """A forward pass that remembers its regions, or else its word vectors."""

    inputs: Tensor
    encoded: Encoded
    logits: Tensor
    scores: Tensor  # What the model would answer by.
    second_order: bool  # Whether a loss will be taken on its gradients.

    @classmethod
    def of(
        cls,
        backbone: Backbone,
        objective: Objective,
        batch: Batch,
        words: Tensor | None = None,
        second_order: bool = True,
    ) -> "Watched":
        inputs = (batch.features.detach() if words is None else words).requires_grad_()
        batch = batch.with_features(inputs) if words is None else batch
        with _twice_differentiable() if second_order else nullcontext():
            encoded = backbone(batch, words=words)
        logits = objective.logits(encoded)
        return cls(inputs, encoded, logits, objective.answer_scores(logits, encoded, batch), second_order)

    def losses(self, objective: Objective, batch: Batch) -> Losses:
        return objective.loss(self.logits, self.encoded, batch)

    def gradient(self, chosen: Tensor) -> Tensor:
        """Of the sum of the scores that the mask `chosen` [B, answers] marks."""
        total = (self.scores * chosen).sum()
        return torch.autograd.grad(total, self.inputs, retain_graph=True, create_graph=self.second_order)[0].float()

    def sensitivity(self, chosen: Tensor) -> Tensor:
        """[B, N] or [B, T]: the sum of each region's or word's gradient."""
        return self.gradient(chosen).sum(2)

    def misalignment(self, chosen: Tensor, direction: Tensor) -> Tensor:
        """[B]: 1 − cos(gradient, `direction`), with each question's flattened."""
        return 1 - cosines(self.gradient(chosen).flatten(1)[:, None], direction.flatten(1)[:, None])[:, 0, 0]


def best_answer(batch: Batch) -> Tensor:
    """A mask [B, answers] of a*. A question with no listed answer has none."""
    assert batch.target is not None
    return torch.zeros_like(batch.target).scatter_(1, batch.target.argmax(1, True), 1) * (batch.target > 0)


def mean_over(values: Tensor, counted: Tensor) -> Tensor:
    """0 if nothing is counted."""
    return (values * counted).sum() / counted.sum().clamp_min(1)
