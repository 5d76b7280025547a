"""What the backbones that read a question with GloVe and a recurrent network share."""

from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor, nn

from vqaood.models.backbones.base import Backbone
from vqaood.models.backbones.gru import GRU
from vqaood.models.layers import leading_padding
from vqaood.models.pretrained.glove import load_glove
from vqaood.structures import Batch, DataSpec


class RecurrentBackbone(Backbone):
    def __init__(self, spec: DataSpec, word_width: int, glove: str | None) -> None:
        super().__init__()
        self.glove, self._pad_id = glove, spec.pad_id
        self.word_embedding = nn.Embedding(len(spec.vocabulary), word_width, padding_idx=spec.pad_id)

    def embed(self, batch: Batch, words: Tensor | None) -> Tensor:
        return self.word_embedding(batch.tokens) if words is None else words

    def load_pretrained(self, spec: DataSpec, classifier: nn.Module | None) -> dict[str, object]:
        return load_glove(self.word_embedding, spec.vocabulary, Path(self.glove)) if self.glove else {}


class GRUBackbone(RecurrentBackbone):
    """The question's vector is a GRU's last state, and every vector has the same width."""

    def __init__(
        self, spec: DataSpec, width: int, word_width: int, glove: str | None, inputs: int | None = None
    ) -> None:
        super().__init__(spec, word_width, glove)
        self.joint_width = self.object_width = self.question_width = width
        self.gru = GRU(inputs or word_width, width)

    def embed(self, batch: Batch, words: Tensor | None) -> Tensor:
        """As in a transformer, `words` cannot change the padding before a question."""
        vectors = self.word_embedding(batch.tokens)
        return (
            vectors
            if words is None
            else torch.where(leading_padding(batch.tokens, self._pad_id)[..., None], vectors, words)
        )

    def encode_question(self, batch: Batch, words: Tensor | None = None) -> Tensor:
        if batch.free_shapes:
            return self.gru.last_state(self.word_embedding, batch.tokens, words)
        return self.gru.states(self.embed(batch, words))[-1]

    def hot_spots(self) -> Iterable[tuple[nn.Module, str]]:
        # On a CPU the number of rows differs from step to step.
        return [] if self.word_embedding.weight.is_cpu else [(self.gru.gates, "forward")]

    def question_parameters(self) -> Iterable[nn.Parameter]:
        return [*self.word_embedding.parameters(), *self.gru.parameters()]
