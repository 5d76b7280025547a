"""What the backbones on transformers' vision-language models share. Their frozen tower's tokens are the regions."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.errors import UserError
from vqaood.io.base_models import BaseModel, open_base_model
from vqaood.models.backbones.base import Backbone
from vqaood.models.heads import CosineHead
from vqaood.models.heads.word_head import WordHead, answer_rows
from vqaood.structures import Batch, DataSpec, Encoded

Tuning = Literal["head", "lora", "all"]
Continuation = Callable[[Tensor, Tensor], Tensor]  # From some rows and their tokens so far, to the next one's logits.
RANK, _GRID = 16, 6


class Sight(NamedTuple):
    """A batch's images, each once."""

    images: Tensor  # [U, N, feature width]
    image_of: Tensor | None  # [B]; None if each question has its own.

    @classmethod
    def of(cls, batch: Batch) -> "Sight":
        if batch.distinct_images is None:
            return cls(batch.features, None)
        return cls(batch.features.index_select(0, batch.distinct_images), batch.image_of)

    def for_rows(self, rows: Tensor) -> "Sight":
        return Sight(self.images, rows if self.image_of is None else self.image_of[rows])

    def spread(self, per_image: Tensor) -> Tensor:
        return per_image if self.image_of is None else per_image.index_select(0, self.image_of)


class PretrainedBackbone(Backbone):
    """Building it loads the base model, since its state holds only what trains."""

    packs_tokens = True
    end_tokens: list[int]  # Those that end a generated answer.

    def __init__(self, spec: DataSpec, pretrained: str) -> None:
        super().__init__()
        self.base, self.pad_id = self.open_base(pretrained, spec.base_model), spec.pad_id
        self._side = math.isqrt(spec.regions)
        self.object_width, self._grid = spec.feature_width, min(self._side, _GRID)

    @classmethod
    def open_base(cls, pretrained: str, trained_on: Mapping[str, Any] | None) -> BaseModel:
        base = open_base_model(pretrained, trained_on)
        if not any(kind.__name__ == base.family.backbone for kind in cls.__mro__):
            raise UserError(f"{pretrained} is no model for {cls.__name__}. Use the backbone {base.family.backbone}.")
        return base

    def load_base(self) -> Any:
        return self.base.load(with_weights=torch.get_default_device().type != "meta")

    def set_tuning(
        self, words: nn.Linear, tuning: Tuning, rank: int, adapted: Callable[[str], bool], frozen: Callable[[str], bool]
    ) -> None:
        """Call once the modules are in place. The two functions take a module's or a parameter's name."""
        if tuning != "lora" and rank != RANK:
            raise UserError(f"rank is LoRA's, and has no effect with tuning={tuning}.")
        self._words, self.tuning = [words], tuning  # In a list, so that it is no part of this module.
        self.joint_width = self.question_width = words.in_features
        for name, parameter in self.named_parameters():
            parameter.requires_grad_(tuning == "all" and not frozen(name))
        if tuning == "lora":
            from peft import LoraConfig, inject_adapter_in_model

            layers = [name for name, each in self.named_modules() if isinstance(each, nn.Linear) and adapted(name)]
            inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=layers), self)
        self._trained = {name for name, parameter in self.named_parameters() if parameter.requires_grad}
        for parameter in map(self.get_parameter, self._trained):
            parameter.data = parameter.data.float().clone()  # Apart from the mapped file, and from any tied weight.
        self.register_state_dict_post_hook(_keep_trained)

    def set_precision(self, dtype: torch.dtype) -> None:
        for name, parameter in self.named_parameters():
            if name not in self._trained:
                parameter.data = parameter.data.to(dtype)

    def read(self, batch: Batch, sight: Sight | None, words: Tensor | None = None) -> Tensor:
        """The state from which the model would write its first answer token; with no `sight`, of the question alone."""
        raise NotImplementedError

    def continuation(self, batch: Batch, words: nn.Linear) -> Continuation:
        raise NotImplementedError

    def forward(self, batch: Batch, objects: bool = False, words: Tensor | None = None) -> Encoded:
        joint = self.read(batch, Sight.of(batch), words)
        question = self.read(batch, None, words) if self.gives_question else joint[:, :0]
        return Encoded(joint, self.as_objects(batch).features if objects else None, question)

    def with_mismatches(self, batch: Batch, rows: Tensor) -> tuple[Encoded, Encoded]:
        matched = self(batch)
        return matched, matched._replace(joint=self.read(batch, Sight.of(batch).for_rows(rows)))

    def encode_question(self, batch: Batch) -> Tensor:
        return self.read(batch, None)

    def question_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()

    def seeing_only(self, batch: Batch, regions: Tensor) -> Batch:
        return batch.with_features(batch.features * regions[..., None])

    def object_count(self, spec: DataSpec) -> int:
        return self._grid**2

    def as_objects(self, batch: Batch) -> Batch:
        def pooled(images: Batch) -> Tensor:
            patches = images.features[:, -(self._side**2) :].mT.unflatten(2, (self._side, self._side))
            return F.adaptive_avg_pool2d(patches, self._grid).flatten(2).mT.to(images.features.dtype)

        return batch.with_features(batch.per_image(pooled))

    def embedded(self, batch: Batch, words: Tensor | None) -> tuple[Tensor, Tensor]:
        """The questions' word vectors [B, T, d] and lengths [B]. Where shapes are free, T is the longest's."""
        places = torch.arange(1, batch.tokens.shape[1] + 1, device=batch.tokens.device)
        lengths = (places * (batch.tokens != self.pad_id)).amax(1)
        width = int(lengths.max()) if batch.free_shapes else None
        return self.word_embedding(batch.tokens[:, :width]) if words is None else words[:, :width], lengths

    def build_classifier(self, answers: int) -> nn.Module:
        return WordHead(self.joint_width, answers)

    @torch.no_grad()
    def start_heads(self, spec: DataSpec, objective: nn.Module) -> None:
        family, tokenizer = self.base.family, self.base.processor.tokenizer
        texts = [
            family.before_answer + (text[:1].upper() + text[1:] if family.capitalizes else text)
            for text in spec.answers
        ]
        spellings = tokenizer(texts, add_special_tokens=False, split_special_tokens=True)["input_ids"]
        weight, bias = answer_rows(self._words[0], [ids or [self.pad_id] for ids in spellings])
        for head in objective.children():
            if isinstance(head, WordHead | CosineHead):
                head.weight.copy_(weight)
            if isinstance(head, WordHead):
                head.bias.copy_(bias)

    def load_pretrained(self, spec: DataSpec, classifier: nn.Module | None) -> dict[str, object]:
        identity = {"source": self.base.name, "revision": self.base.revision, "checksum": self.base.checksum}
        return identity | {"kind": self.base.family.backbone, "loaded": "all, and the answer head from its word head"}

    def generate(self, batch: Batch, most_tokens: int) -> tuple[list[str], list[float]]:
        """Greedily. Each answer comes with the product of its tokens' probabilities."""
        device, size = batch.tokens.device, len(batch.tokens)
        logits_of = self.continuation(batch, self._words[0].to(device, batch.features.dtype))
        rows, ends = torch.arange(size, device=device), torch.tensor(self.end_tokens, device=device)
        written, chances = ends[:1].repeat(size, most_tokens), torch.ones(size, dtype=torch.double, device=device)
        for count in range(most_tokens):
            chance, tokens = logits_of(rows, written[rows, :count]).double().softmax(1).max(1)
            written[rows, count], chances[rows] = tokens, chances[rows] * chance
            if not len(rows := rows[~torch.isin(tokens, ends)]):
                break
        return self.base.processor.tokenizer.batch_decode(written.tolist(), skip_special_tokens=True), chances.tolist()


def _keep_trained(backbone: PretrainedBackbone, state: dict[str, Tensor], prefix: str, metadata: object) -> None:
    for name in [name for name in state if name.startswith(prefix) and name[len(prefix) :] not in backbone._trained]:
        del state[name]
