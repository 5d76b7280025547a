"""MANGO (Li, Gan and Liu, 2020). A reconstruction: there is no release."""

from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.models.backbones import Backbone
from vqaood.models.layers import mlp
from vqaood.models.losses import symmetric_divergence
from vqaood.models.objectives import Objective
from vqaood.models.schemes.base import MAIN_OPTIMIZER, Scheme, Update
from vqaood.registry import SCHEMES, Count, Fraction, NonNegative, Positive
from vqaood.structures import Batch, DataSpec, Losses

_GENERATORS = "generators"
_DRAWS = 16  # Questions in a pass that have noise of their own.


@SCHEMES.register_module()
class MANGO(Scheme):
    """Each word and region gets learned noise δ = G(ε) / ‖G(ε)‖, and the share `masked` is hidden, giving p_δ:

        R = the objective's + KL(p ‖ p_δ) + KL(p_δ ‖ p)        the model minimises the clean objective + β R

    Every `interval` iterations the generators maximise R, at `generator_rate` times the learning rate. They start
    afresh every `lifetime` iterations.
    """

    passes_held = 2

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        weight: NonNegative = 1.0,
        masked: Fraction = 0.15,
        interval: Count = 20,
        lifetime: Count = 400,
        generator_rate: Positive = 2.0,
    ) -> None:
        super().__init__(backbone, spec)
        self.weight, self.masked, self.interval, self.lifetime, self.generator_rate = (
            weight,
            masked,
            interval,
            lifetime,
            generator_rate,
        )
        self._word_width = backbone.word_embedding.embedding_dim
        self.words, self.regions = (mlp(*[width] * 3) for width in (self._word_width, spec.feature_width))
        self._pad_id, self._iteration = spec.pad_id, 0
        self._mask_id = spec.vocabulary.index("[MASK]") if "[MASK]" in spec.vocabulary else spec.pad_id

    def start_iteration(self, iteration: int, draw: np.random.Generator) -> None:
        self._iteration = iteration

    def updates(self) -> list[Update]:
        restart = self.restart if self._iteration % self.lifetime < self.interval <= self._iteration else None
        attack = Update(_GENERATORS, self.generator_losses, _GENERATORS, rate=self.generator_rate, restart=restart)
        return [attack] * (self._iteration % self.interval == 0) + [Update("noisy", self.losses)]

    def optimized(self, backbone: Backbone, objective: Objective) -> dict[str, Iterable[nn.Parameter]]:
        return {MAIN_OPTIMIZER: [*backbone.parameters(), *objective.parameters()], _GENERATORS: self.parameters()}

    def restart(self) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                layer.reset_parameters()

    def losses(self, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        encoded = backbone(batch)
        logits = objective.logits(encoded)
        with torch.no_grad():
            noise = self.draw_noise(batch)
        noisy = self._under_noise(backbone, objective, batch, logits, *noise)
        return objective.loss(logits, encoded, batch) | {"noisy": self.weight * noisy}

    def generator_losses(self, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        with torch.no_grad():
            logits = objective.logits(backbone(batch))
        return {"attack": -self._under_noise(backbone, objective, batch, logits, *self.draw_noise(batch))}

    def draw_noise(self, batch: Batch) -> list[Tensor]:
        """Questions share draws, which leaves the expected gradient as it is. The generators are as large as UpDn."""
        size, length = batch.tokens.shape
        shapes = {self.words: (length, self._word_width), self.regions: batch.features.shape[1:]}
        drawn = (each(batch.features.new_empty(min(size, _DRAWS), *shape).normal_()) for each, shape in shapes.items())
        taken = torch.arange(size, device=batch.tokens.device) % _DRAWS
        return [F.normalize(noise, dim=2).index_select(0, taken) for noise in drawn]

    def _under_noise(
        self,
        backbone: Backbone,
        objective: Objective,
        batch: Batch,
        clean: Tensor,
        on_words: Tensor,
        on_regions: Tensor,
    ) -> Tensor:
        hidden_words, hidden_regions = (
            torch.rand(each.shape[:2], device=each.device) < self.masked for each in (on_words, on_regions)
        )
        is_word = batch.tokens != self._pad_id
        words = (
            backbone.word_embedding(batch.tokens.masked_fill(hidden_words & is_word, self._mask_id))
            + on_words * is_word[..., None]
        )
        noisy = batch.with_features((batch.features * ~hidden_regions[..., None] + on_regions).to(batch.features.dtype))
        encoded = backbone(noisy, words=words)
        logits = objective.logits(encoded)
        return sum(objective.loss(logits, encoded, noisy).values(), symmetric_divergence(clean, logits))
