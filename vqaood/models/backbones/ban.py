"""Bilinear attention networks (Kim, Jun and Zhang, NeurIPS 2018)."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from vqaood.models.backbones.counter import Counter
from vqaood.models.backbones.recurrent import GRUBackbone
from vqaood.models.dropout import Dropout
from vqaood.models.heads import UpDnClassifier
from vqaood.models.layers import WeightNormLinear, fully_connected
from vqaood.registry import BACKBONES, Count
from vqaood.structures import Batch, DataSpec, Encoded, Need

_DROPOUT, _HEAVY_DROPOUT, _ATTENTION_RANK = 0.2, 0.5, 3


def _projection(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(Dropout(_DROPOUT), *fully_connected(inputs, outputs))


class _BilinearAttention(nn.Module):
    """s[g, j, i] = Σ_k H[g, k] · P(Q_j)[k] · P(v_i)[k] + c[g], for glimpse g, word j and region i."""

    def __init__(self, feature_width: int, width: int, glimpses: int) -> None:
        super().__init__()
        inner = _ATTENTION_RANK * width
        self.regions = nn.Sequential(*_projection(feature_width, inner), Dropout(_HEAVY_DROPOUT))
        self.words, self.glimpses = _projection(width, inner), WeightNormLinear(inner, glimpses)
        with torch.no_grad():
            self.glimpses.weight_g.copy_(self.glimpses.weight_v.normal_().norm())
            self.glimpses.bias.normal_()

    def forward(self, words: Tensor, regions: Tensor) -> Tensor:
        words = self.words(words)
        scaled = words[:, None] * self.glimpses.weight[:, None].to(words.dtype)
        scores = (scaled.flatten(1, 2) @ regions.mT).unflatten(1, scaled.shape[1:3])
        return scores.float() + self.glimpses.bias[:, None, None]


class _Glimpse(nn.Module):
    def __init__(self, feature_width: int, width: int, counts: int) -> None:
        super().__init__()
        self.regions, self.words = _projection(feature_width, width), _projection(width, width)
        self.out = nn.Sequential(Dropout(_DROPOUT), WeightNormLinear(width, width))
        self.count = fully_connected(counts, width) if counts else None

    def forward(self, words: Tensor, regions: Tensor, attention: Tensor, count: Tensor | None) -> Tensor:
        seen = self.out(((attention @ regions) * self.words(words)).sum(1))
        return words + (seen if self.count is None else seen + self.count(count))[:, None]


def _regions_for(layer: Any, batch: Batch) -> Tensor:
    return batch.per_image(lambda images: layer.regions(images.features))


@BACKBONES.register_module()
class BAN(GRUBackbone):
    """Each glimpse attends over all pairs of a word and a region, and adds what it sees to every word.

    The joint vector is the words' sum. The object vectors are the last glimpse's projected regions.
    """

    def __init__(
        self,
        spec: DataSpec,
        width: Count = 1280,
        glimpses: Count = 8,
        word_width: Count = 300,
        counter: bool = True,
        glove: str | None = None,
    ) -> None:
        super().__init__(spec, width, word_width, glove, inputs=2 * word_width)
        self.frozen_embedding = nn.Embedding.from_pretrained(self.word_embedding.weight.detach().clone())
        self.attention = _BilinearAttention(spec.feature_width, width, glimpses)
        self.counter = Counter() if counter else None
        counts = 0 if self.counter is None else self.counter.objects + 1
        self.glimpses = nn.ModuleList(_Glimpse(spec.feature_width, width, counts) for _ in range(glimpses))

    def forward(self, batch: Batch, objects: bool = False, words: Tensor | None = None) -> Encoded:
        words = self._read(batch, words)
        question, scores = words[:, -1], self.attention(words, _regions_for(self.attention, batch))
        if batch.region_mask is not None:
            scores = scores.masked_fill(~batch.region_mask[:, None, None], -torch.inf)
        attention = scores.flatten(2).softmax(-1).view_as(scores)
        counts = None if self.counter is None else self.counter(scores.amax(2), batch.boxes)
        for number, glimpse in enumerate(self.glimpses):
            count = None if counts is None else counts[:, number]
            regions = _regions_for(glimpse, batch)
            words = glimpse(words, regions, attention[:, number], count)
        return Encoded(words.sum(1), regions if objects else None, question)

    def encode_question(self, batch: Batch, words: Tensor | None = None) -> Tensor:
        return self._read(batch, words)[:, -1]

    def _read(self, batch: Batch, words: Tensor | None) -> Tensor:
        words = torch.cat([self.embed(batch, words), self.frozen_embedding(batch.tokens)], -1)
        return torch.stack(self.gru.states(words), 1)

    def needs(self) -> dict[Need, str]:
        return {} if self.counter is None else {Need.BOXES: "Use a store with boxes, or model.backbone.counter=False."}

    def hot_spots(self) -> Iterable[tuple[nn.Module, str]]:
        layers = [self.attention, *self.glimpses]
        modules = [*layers, *(layer.get_submodule("regions") for layer in layers), *filter(None, [self.counter])]
        return [*super().hot_spots(), *((module, "forward") for module in modules)]

    def build_classifier(self, answers: int) -> nn.Module:
        return UpDnClassifier(self.joint_width, answers, _HEAVY_DROPOUT)

    def load_pretrained(self, spec: DataSpec, classifier: nn.Module | None) -> dict[str, object]:
        loaded = super().load_pretrained(spec, classifier)
        self.frozen_embedding.load_state_dict(self.word_embedding.state_dict())
        return loaded
