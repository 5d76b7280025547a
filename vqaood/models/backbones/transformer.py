"""Transformer sub-layers, on packed tokens: every linear layer sees [tokens, d], and only attention pads."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from vqaood.errors import UserError
from vqaood.models.dropout import Dropout
from vqaood.structures import Batch

Norm = Callable[[int], nn.Module]
_KEY_ALIGNMENT = 16
# Its tiles are the smallest. cuDNN's and FlashAttention's, which torch prefers, are made for long sequences.
_KERNELS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def bert_norm(width: int) -> nn.Module:
    return nn.LayerNorm(width, 1e-12)


class _Move(torch.autograd.Function):
    """Row i of the result is row `sources[i]`, or zeros where that is −1. No row is taken twice.

    So the gradient is the opposite move, where `index_select`'s would scatter with atomic additions.
    """

    @staticmethod
    def forward(context: Any, rows: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
        context.save_for_backward(sources, targets)
        return _take(rows, sources, targets)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        sources, targets = context.saved_tensors
        return _take(gradient, targets, sources), None, None


def _take(rows: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
    if len(sources) < len(targets):  # Packing leaves no row empty.
        return rows.index_select(0, sources)
    if torch.compiler.is_compiling():  # A gather fuses with its neighbours. Uncompiled, it would take two more passes.
        return rows[sources].masked_fill(sources[:, None] < 0, 0)
    return rows.new_zeros(len(sources), rows.shape[1]).index_copy_(0, targets, rows)


class Layout(NamedTuple):
    """How rows of packed tokens map to a grid of [sequences, length]."""

    sequences: int
    length: int
    keys: Tensor | None = None  # [sequences, 1, 1, length], added to attention's scores: −inf on padding
    places: Tensor | None = None  # Each row's place in the flattened grid; None if the rows are the grid.
    rows: Tensor | None = None  # Each place's row, or −1.

    @classmethod
    def of(cls, mask: Tensor, budget: int | None = None) -> "Layout":
        """Keep `budget` places: all the real tokens, and some padding to make up a fixed number."""
        (sequences, length), kind = mask.shape, mask.device.type
        dtype = torch.get_autocast_dtype(kind) if kind in ("cpu", "cuda") and torch.is_autocast_enabled(kind) else None
        # In the form that the fused kernel takes, or every layer would convert it again.
        keys = torch.zeros(sequences, 1, 1, length + -length % _KEY_ALIGNMENT, dtype=dtype, device=mask.device)
        keys = keys[..., :length].masked_fill_(~mask[:, None, None], -torch.inf)
        if budget is None or budget >= mask.numel():
            return cls(sequences, length, keys)
        places = mask.flatten().logical_not().to(torch.uint8).argsort(stable=True)[:budget]
        rows = places.new_full((mask.numel(),), -1).index_copy_(0, places, torch.arange(budget, device=mask.device))
        return cls(sequences, length, keys, places, rows)

    @classmethod
    def of_lengths(cls, lengths: Tensor, length: int, batch: Batch) -> "Layout":
        """For questions that are padded on the right. Where shapes are free, it keeps next to no padding."""
        budget = -(-int(lengths.sum()) // _KEY_ALIGNMENT) * _KEY_ALIGNMENT if batch.free_shapes else batch.token_budget
        return cls.of(torch.arange(length, device=lengths.device) < lengths[:, None], budget)

    @classmethod
    def of_regions(cls, batch: Batch) -> "Layout":
        return cls(*batch.features.shape[:2]) if batch.region_mask is None else cls.of(batch.region_mask)

    def pack(self, grid: Tensor) -> Tensor:
        rows = grid.flatten(0, 1)
        return rows if self.places is None else _Move.apply(rows, self.places, self.rows)

    def pad(self, rows: Tensor) -> Tensor:
        if self.places is not None:
            rows = _Move.apply(rows, self.rows, self.places)
        return rows.unflatten(0, (self.sequences, self.length))


def attend(query: Tensor, key: Tensor, value: Tensor, keys: Tensor | None, dropout: nn.Dropout) -> Tensor:
    """All are [sequences, heads, length, d]. `keys` is a `Layout`'s."""
    if query.device.type == "cpu":  # Its fused kernel is made for long sequences, and has no dropout.
        scores = query * query.shape[-1] ** -0.5 @ key.contiguous().mT  # Otherwise each pass copies it, and transposed.
        return dropout((scores if keys is None else scores + keys).softmax(-1)) @ value.contiguous()
    # A caller that needs second derivatives has turned the fused kernels off.
    with sdpa_kernel(_KERNELS if torch.backends.cuda.mem_efficient_sdp_enabled() else SDPBackend.MATH):
        return F.scaled_dot_product_attention(query, key, value, keys, dropout.p if dropout.training else 0.0)


def _add_and_norm(norm: nn.Module, rows: Tensor, change: Tensor) -> Tensor:
    """The residual stream stays in the products' precision. Norms add up in float32 all the same."""
    return norm(rows + change).to(change.dtype)


class Attention(nn.Module):
    """Multi-head attention with its residual and LayerNorm. One matrix projects Q, K and V."""

    def __init__(self, width: int, heads: int, dropout: float, norm: Norm = bert_norm) -> None:
        super().__init__()
        if width % heads:
            raise UserError(f"The backbone's width ({width}) must be a multiple of its heads ({heads}).")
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
        context = attend(query, key, value, memory_layout.keys, self.dropout)
        return layout.pack(context.transpose(1, 2).flatten(2))

    def _finish(self, rows: Tensor, context: Tensor) -> Tensor:
        return _add_and_norm(self.norm, rows, self.dropout(self.out(context)))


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
        return _add_and_norm(self.norm, rows, self.dropout(self.down(self.activation(self.up(rows)))))
