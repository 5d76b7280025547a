"""Image-text-to-text models, on transformers' own language model. Only the masks and the positions are ours."""

from operator import attrgetter

import torch
from PIL import Image
from torch import Tensor, nn

from vqaood.errors import UserError
from vqaood.io.base_models import BaseModel, loading
from vqaood.io.model_families import DEFAULT_MODELS
from vqaood.models.backbones.pretrained import RANK, Continuation, PretrainedBackbone, Sight, Tuning
from vqaood.models.backbones.transformer import Layout
from vqaood.registry import BACKBONES, Count
from vqaood.structures import Batch, DataSpec

_TOKENS_AT_ONCE = 400  # On a CPU. Attention's cost grows with the square of a shared sequence.


def _opening(base: BaseModel) -> tuple[list[int], list[int]]:
    """The tokens that the model's processor puts before an image's, and between those and the text."""
    text = base.text_around("Why?")
    with loading(base.name, "a processor"):
        inputs = base.processor(text=text, images=Image.new("RGB", (32, 32)), **base.family.image_options)
    ids, (rest,) = [*map(int, inputs["input_ids"][0])], base.after_image([text])
    places = [place for place, token in enumerate(ids) if token == base.config.image_token_id]
    if not places or places[-1] - places[0] + 1 != len(places) or ids[-len(rest) :] != rest:
        raise UserError(f"{base.name}'s processor does not put an image's tokens together before the question.")
    return ids[: places[0]], ids[places[-1] + 1 : -len(rest)]


@BACKBONES.register_module()
class DecoderVLM(PretrainedBackbone):
    """`tuning` says what trains beside the answer head: nothing, LoRA of this `rank`, or the whole language model."""

    opening: Tensor

    def __init__(
        self,
        spec: DataSpec,
        pretrained: str = DEFAULT_MODELS["DecoderVLM"],
        tuning: Tuning = "lora",
        rank: Count = RANK,
    ) -> None:
        super().__init__(spec, pretrained)
        model, (before, after) = self.load_base(), _opening(self.base)
        self.language_model, self._image_place = attrgetter(self.base.family.language_model)(model), len(before)
        self.register_buffer("opening", torch.tensor(before + after, dtype=torch.long), persistent=False)
        ends = model.generation_config.eos_token_id
        self.end_tokens = [
            *filter(None, [self.base.processor.tokenizer.eos_token_id]),
            *(ends if isinstance(ends, list) else filter(None, [ends])),
        ]
        self.set_tuning(
            model.get_output_embeddings(), tuning, rank, lambda name: ".self_attn." in name, lambda name: False
        )

    @property
    def word_embedding(self) -> nn.Embedding:  # type: ignore[override]
        return self.language_model.get_input_embeddings()

    def read(self, batch: Batch, sight: Sight | None, words: Tensor | None = None) -> Tensor:
        return self._last_states(batch, sight, *self.embedded(batch, words))

    def continuation(self, batch: Batch, words: nn.Linear) -> Continuation:
        (asked, lengths), sight, loose = self.embedded(batch, None), Sight.of(batch), batch._replace(token_budget=None)

        def logits_of(rows: Tensor, written: Tensor) -> Tensor:
            later, count = self.word_embedding(written), written.shape[1]
            places = lengths[rows, None] + torch.arange(count, device=rows.device)
            text = torch.cat([asked[rows], later], 1).scatter(1, places[..., None].expand_as(later), later)
            return words(self._last_states(loose, sight.for_rows(rows), text, lengths[rows] + count, count))

        return logits_of

    def _last_states(
        self, batch: Batch, sight: Sight | None, words: Tensor, lengths: Tensor, written: int = 0
    ) -> Tensor:
        words, opening = (
            words.to(batch.features.dtype),
            self.word_embedding(self.opening).to(batch.features.dtype)[None],
        )
        if sight is None:
            return self._in_rows(opening.expand(len(words), -1, -1), words, lengths, written)
        before, after = opening.expand(len(sight.images), -1, -1).tensor_split([self._image_place], 1)
        prefixes = torch.cat([before, sight.images, after], 1)
        if sight.image_of is None or self.base.family.reads_both_ways:
            return self._in_rows(sight.spread(prefixes), words, lengths, written)
        if not batch.free_shapes:
            return self._sharing(prefixes, sight.image_of, words, lengths, batch)
        sizes = sight.image_of.bincount(lengths.float(), len(prefixes))
        part_of = ((sizes + prefixes.shape[1] * (sizes > 0)).cumsum(0) // _TOKENS_AT_ONCE)[sight.image_of]
        parts, states = [(part_of == part).nonzero()[:, 0] for part in part_of.unique()], []
        for rows in parts:
            images, image_of = sight.image_of[rows].unique(return_inverse=True)
            states.append(self._sharing(prefixes[images], image_of, words[rows], lengths[rows], batch))
        return torch.cat(states).index_select(0, torch.cat(parts).argsort())

    def _in_rows(self, prefixes: Tensor, words: Tensor, lengths: Tensor, written: int) -> Tensor:
        """A sequence for each question. Its last `written` tokens are the answer so far."""
        inputs, ends = torch.cat([prefixes, words], 1), prefixes.shape[1] + lengths
        places = torch.arange(inputs.shape[1], device=words.device)
        sees = (places <= places[:, None]).expand(len(inputs), -1, -1)
        if self.base.family.reads_both_ways:
            sees = sees | (places < (ends - written)[:, None, None])
        states = self._run(inputs, places.expand(len(inputs), -1), sees)
        return states[torch.arange(len(inputs), device=words.device), ends - 1]

    def _sharing(self, prefixes: Tensor, image_of: Tensor, words: Tensor, lengths: Tensor, batch: Batch) -> Tensor:
        """One sequence for all, with each image once. A question sees its own image and its own earlier tokens."""
        (images, size), (count, length) = prefixes.shape[:2], words.shape[:2]
        text = Layout.of_lengths(lengths, length, batch)
        numbers = torch.arange(max(images, count, size + length), device=words.device)

        def for_each_token(of_prefixes: Tensor, of_words: Tensor) -> Tensor:
            return torch.cat(
                [of_prefixes.expand(images, size).flatten(), text.pack(of_words.expand(count, length)[..., None])[:, 0]]
            )

        image = for_each_token(numbers[:images, None], image_of[:, None])
        question = for_each_token(numbers[:1] - 1, numbers[:count, None])
        places = for_each_token(numbers[:size], numbers[size : size + length])
        sees = (
            (image == image[:, None]) & (places <= places[:, None]) & ((question < 0) | (question == question[:, None]))
        )
        states = self._run(torch.cat([prefixes.flatten(0, 1), text.pack(words)])[None], places[None], sees[None])
        return text.pad(states[0, images * size :])[numbers[:count], lengths - 1]

    def _run(self, inputs: Tensor, places: Tensor, sees: Tensor) -> Tensor:
        mask = torch.zeros_like(sees, dtype=inputs.dtype).masked_fill_(~sees, torch.finfo(inputs.dtype).min)[:, None]
        places = places + self.base.family.first_position
        return self.language_model(inputs_embeds=inputs, attention_mask=mask, position_ids=places, use_cache=False)[0]
