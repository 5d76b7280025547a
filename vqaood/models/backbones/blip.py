"""BLIP for question answering (Li et al., ICML 2022), on transformers' modules.

Only attention is called differently: on packed tokens, and with an image's keys and values made once.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.io.model_families import DEFAULT_MODELS
from vqaood.models.backbones.pretrained import RANK, Continuation, PretrainedBackbone, Sight, Tuning
from vqaood.models.backbones.transformer import Layout, attend
from vqaood.registry import BACKBONES, Count
from vqaood.structures import Batch, DataSpec

# They read only the image. Frozen, they need no backward pass through its 577 tokens.
_IMAGE_SIDE = re.compile(r"^encoder\..*crossattention\.self\.(key|value)")
_ADAPTED = re.compile(r"^encoder\..*\.layer\.|^decoder\..*\.layer\..*(crossattention\.self\.value|output)")


def _heads(attention: Any, grid: Tensor) -> Tensor:
    return grid.unflatten(-1, (attention.num_attention_heads, -1)).transpose(1, 2)


def _attend(attention: Any, query: Tensor, key: Tensor, value: Tensor, keys: Tensor | None = None) -> Tensor:
    """All are [sequences, length, d]."""
    query, key, value = (_heads(attention, each) for each in (query, key, value))
    return attend(query, key, value, keys, attention.dropout).transpose(1, 2).flatten(2)


@BACKBONES.register_module()
class BLIP(PretrainedBackbone):
    """`tuning` says what trains beside the answer head: nothing, LoRA of this `rank`, or all above the vision tower."""

    def __init__(
        self, spec: DataSpec, pretrained: str = DEFAULT_MODELS["BLIP"], tuning: Tuning = "lora", rank: Count = RANK
    ) -> None:
        super().__init__(spec, pretrained)
        model = self.load_base()
        head, config = model.text_decoder.cls.predictions, model.config.text_config
        self.encoder, self.decoder, self.transform = model.text_encoder, model.text_decoder.bert, head.transform
        self._start_token, self.end_tokens = config.bos_token_id, [config.sep_token_id]
        self.set_tuning(
            head.decoder,
            tuning,
            rank,
            adapted=lambda name: bool(_ADAPTED.search(name) and not _IMAGE_SIDE.search(name)),
            frozen=lambda name: name.startswith("decoder.embeddings.word"),  # Only its start token is read.
        )

    @property
    def word_embedding(self) -> nn.Embedding:  # type: ignore[override]
        return self.encoder.embeddings.word_embeddings

    def tokens_read(self, spec: DataSpec) -> int:
        return spec.question_length + spec.regions // 8  # Two of a layer's ten products read the image.

    def read(self, batch: Batch, sight: Sight | None, words: Tensor | None = None) -> Tensor:
        rows, text = self._encode(batch, sight, words)
        if sight is None:
            return text.pad(rows)[:, 0]
        return self._decode(batch.tokens[:, :0], self._memory(rows, text), text.keys)

    def continuation(self, batch: Batch, words: nn.Linear) -> Continuation:
        states, text = self._encode(batch, Sight.of(batch), None)
        memory, keys = [*self._memory(states, text)], text.keys
        assert keys is not None
        return lambda rows, written: words(
            self._decode(written, ((key[rows], value[rows]) for key, value in memory), keys[rows])
        )

    def _memory(self, rows: Tensor, text: Layout) -> Iterator[tuple[Tensor, Tensor]]:
        """The question's keys and values for each of the decoder's layers."""
        for cross in (layer.crossattention.self for layer in self.decoder.encoder.layer):
            yield text.pad(cross.key(rows)), text.pad(cross.value(rows))

    def _decode(self, written: Tensor, memory: Iterable[tuple[Tensor, Tensor]], keys: Tensor | None) -> Tensor:
        """transformers' own decoder would attend to the questions' padding."""
        states = self.decoder.embeddings(F.pad(written, (1, 0), value=self._start_token))
        earlier = states.new_full((states.shape[1],) * 2, -torch.inf).triu(1)
        for layer, (key, value) in zip(self.decoder.encoder.layer, memory, strict=True):
            own, cross, states = layer.attention.self, layer.crossattention.self, states.to(key.dtype)
            context = own.value(states)
            if written.shape[1]:  # The start token has only itself to see.
                context = _attend(own, own.query(states), own.key(states), context, earlier.to(key.dtype))
            states = layer.attention.output(context, states)
            states = layer.feed_forward_chunk(
                layer.crossattention.output(_attend(cross, cross.query(states), key, value, keys), states)
            )
        return self.transform(states[:, -1])

    def _encode(self, batch: Batch, sight: Sight | None, words: Tensor | None) -> tuple[Tensor, Layout]:
        words, lengths = self.embedded(batch, words)
        text = Layout.of_lengths(lengths, words.shape[1], batch)
        rows = text.pack(self.encoder.embeddings(inputs_embeds=words.clone())).to(
            batch.features.dtype
        )  # It adds in place.
        look = sight and _looking(sight, text, batch.free_shapes)
        for layer in self.encoder.encoder.layer:
            own = layer.attention.self
            context = _attend(
                own, text.pad(own.query(rows)), text.pad(own.key(rows)), text.pad(own.value(rows)), text.keys
            )
            rows = layer.attention.output(text.pack(context), rows)
            if sight and look:
                cross = layer.crossattention.self
                rows = layer.crossattention.output(
                    look(cross, cross.query(rows), cross.key(sight.images), cross.value(sight.images)), rows
                )
            rows = layer.feed_forward_chunk(rows)
        return rows, text


def _looking(sight: Sight, text: Layout, free_shapes: bool) -> Callable[[Any, Tensor, Tensor, Tensor], Tensor]:
    """Attention from packed tokens to their images' keys and values."""
    if sight.image_of is None or not free_shapes:
        return lambda attention, query, *memory: text.pack(
            _attend(attention, text.pad(query), *map(sight.spread, memory))
        )
    images = text.pack(sight.image_of[:, None, None].expand(-1, text.length, 1))[:, 0]
    return partial(_image_by_image, images.argsort(stable=True), images.bincount(minlength=len(sight.images)).tolist())


def _image_by_image(
    order: Tensor, counts: list[int], attention: Any, query: Tensor, key: Tensor, value: Tensor
) -> Tensor:
    """Copying the keys and values for each question would take a CPU longer than attending to them."""
    parts = zip(query.index_select(0, order)[None].split(counts, 1), key.split(1), value.split(1), strict=True)
    return torch.cat([_attend(attention, *part) for part in parts], 1)[0].index_select(0, order.argsort())
