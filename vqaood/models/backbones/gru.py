"""A GRU, step by step. cuDNN's cannot run under bfloat16 autocast or be compiled."""

from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.models.backbones.repeated_linear import RepeatedLinear
from vqaood.models.layers import leading_padding


class GRU(nn.GRU):
    """One layer of `nn.GRU`, with the same weights. Products follow autocast, and the state stays in float32."""

    weight_ih_l0: Tensor
    weight_hh_l0: Tensor
    bias_ih_l0: Tensor
    bias_hh_l0: Tensor

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(inputs, width, batch_first=True)
        self.gates = _Gates()

    def states(self, words: Tensor) -> list[Tensor]:
        """The state [B, d] after each of the words [B, T, ·]."""
        return list(self._run(F.linear(words.transpose(0, 1), self.weight_ih_l0, self.bias_ih_l0).unbind()))

    def state_after(self, vectors: Tensor, places: Tensor) -> Tensor:
        """The last state, where question b's word t is row `places[b, t]` of `vectors`."""
        inputs = F.linear(vectors, self.weight_ih_l0, self.bias_ih_l0).index_select(0, places.T.flatten())
        *_, state = self._run(inputs.split(len(places)))
        return state

    def last_state(self, embedding: nn.Embedding, tokens: Tensor, words: Tensor | None = None) -> Tensor:
        """For left-padded questions, with shapes that follow the tokens. `words` replaces the tokens' vectors.

        Over half of the steps are on padding, where all questions have the same state. So row 0 alone reads
        padding, and each question branches off it at its first word.
        """
        pad = embedding.padding_idx
        assert pad is not None
        starts, order = leading_padding(tokens, pad).sum(1).sort(stable=True)
        tokens = F.pad(tokens[order], (0, 0, 1, 0), value=pad)
        rows = (torch.searchsorted(starts, torch.arange(tokens.shape[1]), right=True) + 1).tolist()
        read = torch.cat([torch.arange(count) * tokens.shape[1] + step for step, count in enumerate(rows)])
        if words is None:  # A word's projection is the same wherever it stands.
            known, places = tokens.flatten()[read].unique(return_inverse=True)
            inputs = F.linear(embedding(known), self.weight_ih_l0, self.bias_ih_l0).index_select(0, places)
        else:
            vectors = torch.cat([embedding(tokens[:1]), words.index_select(0, order)]).flatten(0, 1)
            inputs = F.linear(vectors.index_select(0, read), self.weight_ih_l0, self.bias_ih_l0)
        *_, state = self._run(inputs.split(rows))
        return _grown(state, len(tokens))[1:].index_select(0, order.argsort())

    def _run(self, steps: Sequence[Tensor]) -> Iterator[Tensor]:
        """A step may have more rows than the one before. The new ones start from row 0's state."""
        state, dtype = self.weight_hh_l0.new_zeros(1, self.hidden_size), steps[0].dtype
        layer = RepeatedLinear(self.weight_hh_l0.to(dtype), self.bias_hh_l0.to(dtype))
        for inputs in steps:
            recurrent = _grown(layer(state), len(inputs))
            state = self.gates(inputs, recurrent, _grown(state, len(inputs)))
            yield state

    def flatten_parameters(self) -> None:
        """That is for cuDNN, and would take the weights out of the optimiser's buffer."""


class _Gates(nn.Module):
    def forward(self, inputs: Tensor, recurrent: Tensor, state: Tensor) -> Tensor:
        (reset_in, keep_in, new_in), (reset, keep, new) = inputs.chunk(3, 1), recurrent.chunk(3, 1)
        new = (new_in + (reset_in + reset).sigmoid() * new).tanh()
        return new + (keep_in + keep).sigmoid() * (state - new)


def _grown(rows: Tensor, count: int) -> Tensor:
    return rows if len(rows) == count else torch.cat([rows, rows[:1].expand(count - len(rows), -1)])
