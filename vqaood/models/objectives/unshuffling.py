"""Unshuffling (Teney, Abbasnejad and van den Hengel, 2020). A reconstruction: there is no release."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.models.backbones import Backbone
from vqaood.models.layers import last_layer_apart
from vqaood.models.objectives.base import Objective
from vqaood.registry import OBJECTIVES, Count, NonNegative
from vqaood.structures import Batch, DataSpec, Encoded, Losses, TrainingData

_CLUSTERS_AN_ENVIRONMENT = 8


@OBJECTIVES.register_module()
class Unshuffling(Objective):
    """Whole groups of questions are dealt into environments. Each has a last layer W_e, and their mean W̄ predicts:

        loss = Σ_e BCE(W_e φ(x), y) + λ · mean_e (‖W_e − W̄‖₂ / ‖W_e‖₁)²

    W̄ is the backbone's own last layer, and W_e − W̄ is learned. Questions are weighted so that every environment counts
    as if each batch held equally many of it. `groups` are the types, or clusters of the words, which are also taken
    when there is only one type.
    """

    reads_question = False
    environment_of: Tensor
    shares: Tensor

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        environments: Count = 15,
        weight: NonNegative = 1.0,
        relative: bool = True,
        groups: Literal["types", "words"] = "types",
    ) -> None:
        super().__init__(backbone, spec)
        self.weight, self.relative, self.groups = weight, relative, groups
        self.offsets = nn.Parameter(torch.zeros(environments, *last_layer_apart(self.classifier)[1].weight.shape))
        for name in ("environment_of", "shares"):
            self.register_buffer(name, torch.empty(0), persistent=False)

    def fit(self, data: TrainingData) -> str:
        groups, count = data.questions.question_types.codes, len(self.offsets)
        if self.groups == "words" or not groups.any():
            groups = _clusters(data.questions.texts.names, count * _CLUSTERS_AN_ENVIRONMENT)[data.questions.texts.codes]
        groups = np.unique(groups, return_inverse=True)[1]
        environments = (np.random.default_rng(0).permutation(groups.max() + 1) % count)[groups]
        self.environment_of = torch.from_numpy(environments)
        self.shares = self.environment_of.bincount() / len(environments)  # Fewer groups fill only the first.
        return f"Unshuffling: {groups.max() + 1:,} groups fill {len(self.shares)} environments"

    def forward(self, encoded: Encoded, batch: Batch) -> Losses:
        return self._losses(encoded, batch)

    def loss(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        return self._losses(encoded, batch)

    def _losses(self, encoded: Encoded, batch: Batch) -> Losses:
        assert batch.target is not None
        layers, last = last_layer_apart(self.classifier)
        hidden, own = layers(encoded.joint), self.environment_of[batch.rows]
        offsets, spread = self.apart(last.weight if self.relative else None, hidden.dtype)
        logits = last(hidden).float() + _by_environment(hidden, offsets, own, batch.free_shapes)
        wrong = F.binary_cross_entropy_with_logits(logits, batch.target, reduction="none").sum(1)
        return {"answer": (wrong / self.shares[own]).mean(), "variance": self.weight * spread.mean()}

    def apart(self, mean: Tensor | None, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """Each W_e − W̄ in `dtype`, and its squared size. With the `mean` W̄, that is relative to W_e's."""
        filled = self.offsets[: len(self.shares)]
        offsets = filled - filled.mean(0)
        spread = offsets.square().sum((1, 2))
        if mean is not None:
            spread = spread / torch.linalg.vector_norm(mean.float() + offsets, 1, (1, 2)).square()
        return offsets.to(dtype), spread

    def hot_spots(self) -> Iterable[tuple[nn.Module, str]]:
        return [(self, "apart")]


def _by_environment(hidden: Tensor, weights: Tensor, own: Tensor, free_shapes: bool) -> Tensor:
    if not free_shapes:
        every = F.linear(hidden, weights.flatten(0, 1)).unflatten(1, weights.shape[:2])
        return every[torch.arange(len(own), device=own.device), own]
    order = own.argsort(stable=True)
    parts = hidden.index_select(0, order).split(own.bincount(minlength=len(weights)).tolist())
    return torch.cat([*map(F.linear, parts, weights.unbind())]).index_select(0, order.argsort())


def _clusters(texts: list[str], count: int) -> np.ndarray:
    """K-means on which words each text has, by their cosines."""
    from sklearn.cluster import MiniBatchKMeans
    from sklearn.feature_extraction.text import HashingVectorizer

    words = HashingVectorizer(n_features=1 << 14, binary=True, alternate_sign=False, token_pattern=r"\w+").transform(
        texts
    )
    found = MiniBatchKMeans(min(count, len(texts)), random_state=0, n_init=1).fit_predict(words)
    return np.unique(found, return_inverse=True)[1]
