"""The larger UpDn of SSL-VQA's release."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn

from vqaood.models.backbones.attending import AttendingBackbone
from vqaood.models.dropout import Dropout
from vqaood.models.heads import UpDnClassifier
from vqaood.models.layers import WeightNormLinear, fully_connected, softmax_over
from vqaood.registry import BACKBONES, Count
from vqaood.structures import Batch, DataSpec, Encoded

_WORD_DROPOUT, _ATTENTION_DROPOUT, _JOINT_DROPOUT, _CLASSIFIER_DROPOUT = 0.4, 0.2, 0.1, 0.5


def _dropped(inputs: int, outputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(*fully_connected(inputs, outputs), Dropout(dropout))


class _Head(nn.Module):
    """softmax_i w·FC(FC(v_i) ⊙ FC(q))."""

    def __init__(self, feature_width: int, width: int) -> None:
        super().__init__()
        self.regions, self.dropout = fully_connected(feature_width, width), Dropout(_ATTENTION_DROPOUT)
        self.question, self.mix = (_dropped(width, width, _ATTENTION_DROPOUT) for _ in range(2))
        self.score = WeightNormLinear(width, 1)

    def project(self, batch: Batch) -> Tensor:
        return self.regions(batch.features)

    def forward(self, question: Tensor, regions: Tensor, mask: Tensor | None) -> Tensor:
        """[B, 1, N], from regions that have been projected."""
        return softmax_over(self.score(self.mix(self.dropout(regions) * self.question(question)[:, None])).mT, mask)


class _BatchNorm(nn.BatchNorm1d):
    def forward(self, input: Tensor) -> Tensor:
        # A last batch may have one question. It normalises to 0, where torch would refuse it.
        return input * 0 if self.training and len(input) == 1 else super().forward(input.float())


@BACKBONES.register_module()
class TwoHeadUpDn(AttendingBackbone):
    """Two attention heads whose weights are added, more dropout, and BatchNorm before the classifier.

    The object vectors are the first head's FC(v_i).
    """

    def __init__(
        self,
        spec: DataSpec,
        width: Count = 1280,
        word_width: Count = 300,
        glove: str | None = None,
        batch_norm: bool = True,
    ) -> None:
        super().__init__(spec, width, word_width, glove)
        self.batch_norm = batch_norm
        self.word_dropout = Dropout(_WORD_DROPOUT)
        self.heads: Any = nn.ModuleList(_Head(spec.feature_width, width) for _ in range(2))
        self.joint_question = _dropped(width, width, _JOINT_DROPOUT)
        self.joint_image = _dropped(spec.feature_width, width, _JOINT_DROPOUT)

    def forward(self, batch: Batch, objects: bool = False, words: Tensor | None = None) -> Encoded:
        question, regions = self.encode_question(batch, words), self.projected(batch)
        joint = self.fuse(question, self.attended(question, regions, batch))
        return Encoded(joint, regions[0] if objects else None, question)

    def encode_question(self, batch: Batch, words: Tensor | None = None) -> Tensor:
        return super().encode_question(batch, self.word_dropout(self.embed(batch, words)))

    def with_mismatches(self, batch: Batch, rows: Tensor) -> tuple[Encoded, Encoded]:
        """As in the release, both share q and its projection, with their dropout."""
        question, regions = self.encode_question(batch), self.projected(batch)
        projected, shuffled = self.joint_question(question), [part.index_select(0, rows) for part in regions]
        matched = projected * self.joint_image(self.attended(question, regions, batch))
        mismatched = projected * self.joint_image(self.attended(question, shuffled, batch.with_images(rows)))
        return Encoded(matched, None, question), Encoded(mismatched, None, question)

    def projected(self, batch: Batch) -> list[Tensor]:
        return [batch.per_image(head.project) for head in self.heads]

    def attended(self, question: Tensor, regions: list[Tensor], batch: Batch) -> Tensor:
        first, second = (
            head(question, part, batch.region_mask) for head, part in zip(self.heads, regions, strict=True)
        )
        return ((first + second) @ batch.features)[:, 0]

    def fuse(self, question: Tensor, image: Tensor) -> Tensor:
        return self.joint_question(question) * self.joint_image(image)

    def hot_spots(self) -> Iterable[tuple[nn.Module, str]]:
        return [*super().hot_spots(), *((head, "forward") for head in self.heads)]

    def build_classifier(self, answers: int) -> nn.Module:
        classifier = UpDnClassifier(self.joint_width, answers, _CLASSIFIER_DROPOUT)
        return nn.Sequential(_BatchNorm(self.joint_width, affine=False), classifier) if self.batch_norm else classifier
