"""LXMERT's layers, on packed tokens: every linear layer sees [tokens, d], and only attention pads."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

NORM_EPS = 1e-12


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

    def pack(self, grid: Tensor) -> Tensor:
        rows = grid.flatten(0, 1)
        return rows if self.places is None else rows.index_select(0, self.places)

    def pad(self, rows: Tensor) -> Tensor:
        if self.places is not None:
            rows = rows.new_zeros(self.sequences * self.length, rows.shape[1]).index_copy_(0, self.places, rows)
        return rows.unflatten(0, (self.sequences, self.length))


class Attention(nn.Module):
    """Multi-head attention with its residual and LayerNorm. One matrix projects Q, K and V."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.width, self.heads, self.dropout = width, heads, dropout
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width, NORM_EPS)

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
        dropout = self.dropout if self.training else 0.0
        context = F.scaled_dot_product_attention(query, key, value, memory_layout.keys, dropout)
        return layout.pack(context.transpose(1, 2).flatten(2))

    def _finish(self, rows: Tensor, context: Tensor) -> Tensor:
        return self.norm(rows + F.dropout(self.out(context), self.dropout, self.training))


class FeedForward(nn.Module):
    def __init__(self, width: int, inner: int, dropout: float) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(width, inner), nn.Linear(inner, width)
        self.dropout, self.norm = nn.Dropout(dropout), nn.LayerNorm(width, NORM_EPS)

    def forward(self, rows: Tensor) -> Tensor:
        return self.norm(rows + self.dropout(self.down(F.gelu(self.up(rows)))))


class SelfLayer(nn.Module):
    def __init__(self, width: int, heads: int, inner: int, dropout: float) -> None:
        super().__init__()
        self.attention, self.feed_forward = (
            Attention(width, heads, dropout),
            FeedForward(width, inner, dropout),
        )

    def forward(self, rows: Tensor, layout: Layout) -> Tensor:
        return self.feed_forward(self.attention(rows, layout))

    def first_only(self, rows: Tensor, layout: Layout) -> Tensor:
        """The output at each sequence's first token, [sequences, d], without the work for the others."""
        first = layout.pad(rows)[:, 0]
        return self.feed_forward(self.attention.one_way(first, Layout(layout.sequences, 1), rows, layout))


class CrossLayer(nn.Module):
    def __init__(self, width: int, heads: int, inner: int, dropout: float) -> None:
        super().__init__()
        self.cross = Attention(width, heads, dropout)
        self.language, self.vision = (SelfLayer(width, heads, inner, dropout) for _ in range(2))

    def forward(self, words: Tensor, text: Layout, regions: Tensor, image: Layout) -> tuple[Tensor, Tensor]:
        words, regions = self.cross.both_ways(words, text, regions, image)
        return self.language(words, text), self.vision(regions, image)

    def as_last(
        self, words: Tensor, text: Layout, regions: Tensor, image: Layout, objects: bool
    ) -> tuple[Tensor, Tensor | None]:
        """Only what is read after the last layer: the first token, and the regions if asked for."""
        if not objects:
            return self.language.first_only(self.cross.one_way(words, text, regions, image), text), None
        words, regions = self.cross.both_ways(words, text, regions, image)
        return self.language.first_only(words, text), self.vision(regions, image)
