"""Transformer sub-layers, on packed tokens: every linear layer sees [tokens, d], and only attention pads."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.models.dropout import Dropout
from vqaood.structures import Batch

Norm = Callable[[int], nn.Module]


def bert_norm(width: int) -> nn.Module:
    return nn.LayerNorm(width, 1e-12)


class Layout(NamedTuple):
    """How rows of packed tokens map to a grid of [sequences, length]."""

    sequences: int
    length: int
    keys: Tensor | None = None  # [sequences, 1, 1, length], False on padding
    places: Tensor | None = None  # Each row's place in the flattened grid; None if the rows are the grid.

    @classmethod
    def of(cls, mask: Tensor, budget: int | None = None) -> "Layout":
        """Keep `budget` places: all the real tokens, and some padding to make up a fixed number."""
        sequences, length = mask.shape
        places = None
        if budget is not None and budget < mask.numel():
            places = mask.flatten().logical_not().to(torch.uint8).argsort(stable=True)[:budget]
        return cls(sequences, length, mask[:, None, None], places)

    @classmethod
    def of_regions(cls, batch: Batch) -> "Layout":
        return cls(*batch.features.shape[:2]) if batch.region_mask is None else cls.of(batch.region_mask)

    def pack(self, grid: Tensor) -> Tensor:
        rows = grid.flatten(0, 1)
        return rows if self.places is None else rows.index_select(0, self.places)

    def pad(self, rows: Tensor) -> Tensor:
        if self.places is not None:
            rows = rows.new_zeros(self.sequences * self.length, rows.shape[1]).index_copy_(0, self.places, rows)
        return rows.unflatten(0, (self.sequences, self.length))


class Attention(nn.Module):
    """Multi-head attention with its residual and LayerNorm. One matrix projects Q, K and V."""

    def __init__(self, width: int, heads: int, dropout: float, norm: Norm = bert_norm) -> None:
        super().__init__()
        self.width, self.heads, self.dropout = width, heads, Dropout(dropout)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.norm = norm(width)

    def forward(self, rows: Tensor, layout: Layout) -> Tensor:
        query, key, value = self._heads(self.qkv(rows), layout)
        return self._finish(rows, self._attend(query, key, value, layout, layout))

    def both_ways(self, words: Tensor, text: Layout, regions: Tensor, image: Layout) -> tuple[Tensor, Tensor]:
        """Each side attends to the other through the same weights, so they share every product."""
        rows, sizes = torch.cat([words, regions]), [len(words), len(regions)]
        word_qkv, region_qkv = self.qkv(rows).split(sizes)
        word_query, *word_memory = self._heads(word_qkv, text)
        region_query, *region_memory = self._heads(region_qkv, image)
        contexts = [
            self._attend(word_query, region_memory[0], region_memory[1], text, image),
            self._attend(region_query, word_memory[0], word_memory[1], image, text),
        ]
        words, regions = self._finish(rows, torch.cat(contexts)).split(sizes)
        return words, regions

    def one_way(self, rows: Tensor, layout: Layout, memory: Tensor, memory_layout: Layout) -> Tensor:
        """`rows` attend to `memory`."""
        sizes = [self.width, 2 * self.width]
        (query_weight, memory_weight), (query_bias, memory_bias) = (
            self.qkv.weight.split(sizes),
            self.qkv.bias.split(sizes),
        )
        (query,) = self._heads(F.linear(rows, query_weight, query_bias), layout)
        key, value = self._heads(F.linear(memory, memory_weight, memory_bias), memory_layout)
        return self._finish(rows, self._attend(query, key, value, layout, memory_layout))

    def _heads(self, projected: Tensor, layout: Layout) -> list[Tensor]:
        grid = layout.pad(projected).unflatten(2, (-1, self.heads, self.width // self.heads))
        return [part.transpose(1, 2) for part in grid.unbind(2)]

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, layout: Layout, memory_layout: Layout) -> Tensor:
        if query.device.type == "cpu":  # Its fused kernel is made for long sequences, and has no dropout.
            scores = query * query.shape[-1] ** -0.5 @ key.mT
            if memory_layout.keys is not None:
                scores = scores.masked_fill(~memory_layout.keys, -torch.inf)
            context = self.dropout(scores.softmax(-1)) @ value
        else:
            dropout = self.dropout.p if self.training else 0.0
            context = F.scaled_dot_product_attention(query, key, value, memory_layout.keys, dropout)
        return layout.pack(context.transpose(1, 2).flatten(2))

    def _finish(self, rows: Tensor, context: Tensor) -> Tensor:
        return self.norm(rows + self.dropout(self.out(context)))


class FeedForward(nn.Module):
    def __init__(
        self,
        width: int,
        inner: int,
        dropout: float,
        norm: Norm = bert_norm,
        activation: Callable[[Tensor], Tensor] = F.gelu,
    ) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(width, inner), nn.Linear(inner, width)
        self.activation, self.dropout, self.norm = activation, Dropout(dropout), norm(width)

    def forward(self, rows: Tensor) -> Tensor:
        return self.norm(rows + self.dropout(self.down(self.activation(self.up(rows)))))
