"""LXMERT (Tan and Bansal, 2019). The same function as `transformers.LxmertModel`."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from vqaood.errors import UserError
from vqaood.models.backbones.base import Backbone
from vqaood.models.backbones.lxmert_layers import CrossLayer, SelfLayer
from vqaood.models.backbones.transformer import Layout, bert_norm
from vqaood.models.dropout import Dropout
from vqaood.models.heads import LXMERTClassifier
from vqaood.models.layers import init_like_bert
from vqaood.models.pretrained.lxmert_weights import load_published
from vqaood.registry import BACKBONES, Count, Fraction
from vqaood.structures import Batch, DataSpec, Encoded, Need


@BACKBONES.register_module()
class LXMERT(Backbone):
    """`pretrained` is a hub name, a folder or a file with LXMERT's or BERT's weights; None starts at random.

    `pretrained_answers` is the list that the pretrained head's rows follow (LXMERT's all_ans.json).
    """

    packs_tokens = True

    def __init__(
        self,
        spec: DataSpec,
        width: Count = 768,
        heads: Count = 12,
        feed_forward: Count | None = None,
        language_layers: Count = 9,
        object_layers: Count = 5,
        cross_layers: Count = 5,
        positions: Count = 512,
        dropout: Fraction = 0.1,
        pretrained: str | None = None,
        pretrained_answers: str | None = None,
    ) -> None:
        super().__init__()
        self.joint_width = self.object_width = self.question_width = width
        self.heads, self.pad_id = heads, spec.pad_id
        self.pretrained, self.pretrained_answers = pretrained, pretrained_answers

        # As in the authors' code, the padding row of all three tables gets no gradient.
        self.word_embedding = nn.Embedding(len(spec.vocabulary), width, padding_idx=spec.pad_id)
        self.position_embedding = nn.Embedding(positions, width, padding_idx=0)
        self.type_embedding = nn.Embedding(2, width, padding_idx=0)
        self.embedding_norm = bert_norm(width)
        self.feature_input = nn.Sequential(nn.Linear(spec.feature_width, width), bert_norm(width))
        self.box_input = nn.Sequential(nn.Linear(4, width), bert_norm(width))
        self.dropout = Dropout(dropout)

        sizes = (width, heads, feed_forward or 4 * width, dropout)
        self.language_layers = nn.ModuleList(SelfLayer(*sizes) for _ in range(language_layers))
        self.object_layers = nn.ModuleList(SelfLayer(*sizes) for _ in range(object_layers))
        self.cross_layers = nn.ModuleList(CrossLayer(*sizes) for _ in range(cross_layers))
        self.pooler = nn.Linear(width, width)
        init_like_bert(self, width)

    def forward(self, batch: Batch, objects: bool = False, words: Tensor | None = None) -> Encoded:
        words, text = self._read(batch, words)
        question, image = text.pad(words)[:, 0], Layout.of_regions(batch)

        regions = image.pack(batch.per_image(self._look))
        layers: list[Any] = list(self.cross_layers)
        for layer in layers[:-1]:
            words, regions = layer(words, text, regions, image)
        first, last_regions = layers[-1].as_last(words, text, regions, image, objects)
        return Encoded(self.pooler(first).tanh(), image.pad(last_regions) if objects else None, question)

    def encode_question(self, batch: Batch) -> Tensor:
        words, text = self._read(batch)
        return text.pad(words)[:, 0]

    def question_parameters(self) -> Iterable[nn.Parameter]:
        tables = [self.word_embedding, self.position_embedding, self.type_embedding]
        return nn.ModuleList([*tables, self.embedding_norm, self.language_layers]).parameters()

    def _look(self, batch: Batch) -> Tensor:
        image, features = Layout.of_regions(batch), self.feature_input(batch.features)
        rows = self.dropout(image.pack(features + self.box_input(batch.boxes)) / 2).to(batch.features.dtype)
        for layer in self.object_layers:
            rows = layer(rows, image)
        return image.pad(rows)

    def _read(self, batch: Batch, words: Tensor | None = None) -> tuple[Tensor, Layout]:
        text = Layout.of(batch.tokens != self.pad_id, batch.token_budget)
        rows = self._embed(self.word_embedding(batch.tokens) if words is None else words, text).to(batch.features.dtype)
        for layer in self.language_layers:
            rows = layer(rows, text)
        return rows, text

    def _embed(self, words: Tensor, text: Layout) -> Tensor:
        if text.length > self.position_embedding.num_embeddings:
            raise UserError(f"tokenizer.max_length={text.length} exceeds model.backbone.positions.")
        places = torch.arange(text.length, device=words.device)
        offsets = self.position_embedding(places) + self.type_embedding(places[:1])
        return self.dropout(self.embedding_norm(text.pack(words + offsets)))

    def hot_spots(self) -> Iterable[tuple[nn.Module, str]]:
        # Like layers share their compiled code, so these make few graphs.
        for module in self.modules():
            if isinstance(module, SelfLayer):
                yield from ((module, "forward"), (module, "first_only"))
            elif isinstance(module, CrossLayer):
                yield from ((module.cross, "both_ways"), (module.cross, "one_way"))

    def needs(self) -> dict[Need, str]:
        return {Need.BOXES: "Use a store with boxes, or the UpDn backbone."}

    def build_classifier(self, answers: int) -> nn.Module:
        return LXMERTClassifier(self.joint_width, answers)

    def load_pretrained(self, spec: DataSpec, classifier: nn.Module | None) -> dict[str, object]:
        if self.pretrained is None:
            return {}
        head = classifier if isinstance(classifier, LXMERTClassifier) else None
        return load_published(self, self.heads, head, spec.answers, self.pretrained, self.pretrained_answers)
