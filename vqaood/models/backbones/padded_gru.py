"""A GRU over left-padded questions that does the padding's work once. Its shapes follow the tokens."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def last_state(embedding: nn.Embedding, gru: nn.GRU, tokens: Tensor) -> Tensor:
    """Over half of the GRU's steps are on padding, where all questions have the same state.

    So row 0 alone reads padding, and each question branches off it at its first word.
    """
    pad = embedding.padding_idx
    assert pad is not None
    starts, order = (tokens == pad).cumprod(1).sum(1).sort(stable=True)
    tokens = F.pad(tokens[order], (0, 0, 1, 0), value=pad)
    steps = torch.arange(tokens.shape[1])
    rows = (torch.searchsorted(starts, steps, right=True) + 1).tolist()
    weight_in, weight_state, bias_in, bias_state = gru.all_weights[0]
    # A word's projection is the same wherever it stands.
    known, places = torch.cat([tokens[:count, step] for step, count in enumerate(rows)]).unique(return_inverse=True)
    inputs = F.linear(embedding(known), weight_in, bias_in).index_select(0, places)
    state = weight_state.new_zeros(1, gru.hidden_size)
    recurrent = weight_state.to(inputs.dtype)  # Autocast would do this again at every step.
    for step_inputs in inputs.split(rows):
        state = _grown(state, len(step_inputs))
        reset_in, keep_in, new_in = step_inputs.chunk(3, 1)
        reset, keep, new = F.linear(state, recurrent, bias_state).chunk(3, 1)
        new = (new_in + (reset_in + reset).sigmoid() * new).tanh()
        state = new + (keep_in + keep).sigmoid() * (state - new)
    return _grown(state, len(tokens))[1:].index_select(0, order.argsort())


def _grown(state: Tensor, rows: int) -> Tensor:
    return torch.cat([state, state[:1].expand(rows - len(state), -1)])
