"""Bottom-up and top-down attention (Anderson et al., 2018), in the form that VQA-CP papers use."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from vqaood.models.backbones.attending import AttendingBackbone
from vqaood.models.dropout import Dropout
from vqaood.models.heads import UpDnClassifier
from vqaood.models.layers import WeightNormLinear, fully_connected, softmax_over
from vqaood.registry import BACKBONES, Count, Fraction
from vqaood.structures import Batch, DataSpec, Encoded


@BACKBONES.register_module()
class UpDn(AttendingBackbone):
    """q = GRU(words);  α = softmax_i w·(FC(v_i) ⊙ FC(q));  joint = FC(q) ⊙ FC(Σ α_i v_i).

    The object vectors are the attention's FC(v_i). That wiring is ours: X-GGM's release has no UpDn.
    """

    def __init__(
        self,
        spec: DataSpec,
        width: Count = 1024,
        word_width: Count = 300,
        attention_dropout: Fraction = 0.2,
        classifier_dropout: Fraction = 0.5,
        glove: str | None = None,
    ) -> None:
        super().__init__(spec, width, word_width, glove)
        self.classifier_dropout = classifier_dropout
        self.attention_regions = fully_connected(spec.feature_width, width)
        self.attention_question = fully_connected(width, width)
        self.attention_dropout = Dropout(attention_dropout)
        self.attention_score = WeightNormLinear(width, 1)
        self.joint_question = fully_connected(width, width)
        self.joint_image = fully_connected(spec.feature_width, width)

    def forward(self, batch: Batch, objects: bool = False, words: Tensor | None = None) -> Encoded:
        question, regions = self.encode_question(batch, words), self._regions(batch)
        joint = self.attend(question, regions, batch.features, batch.region_mask)
        return Encoded(joint, regions if objects else None, question)

    def with_mismatches(self, batch: Batch, rows: Tensor) -> tuple[Encoded, Encoded]:
        """The GRU and the regions' projection, which are most of the work, serve both."""
        (joint, regions, question), other = self(batch, objects=True), batch.with_images(rows)
        mismatched = self.attend(question, regions.index_select(0, rows), other.features, other.region_mask)
        return Encoded(joint, None, question), Encoded(mismatched, None, question)

    def for_several_passes(self, batch: Batch) -> Batch:
        return batch._replace(projection=(batch.features, self._regions(batch)))

    def blanking(self, batch: Batch, regions: Tensor) -> Batch:
        blanked = super().blanking(batch, regions)
        if (shared := _shared_projection(batch)) is None:
            return blanked
        of_zeros = self.attention_regions.get_parameter("0.bias").relu().to(shared.dtype)
        return blanked._replace(projection=(blanked.features, torch.where(regions[..., None], of_zeros, shared)))

    def _regions(self, batch: Batch) -> Tensor:
        shared = _shared_projection(batch)
        return batch.per_image(lambda images: self.attention_regions(images.features)) if shared is None else shared

    def attend(self, question: Tensor, regions: Tensor, features: Tensor, mask: Tensor | None) -> Tensor:
        return self.fuse(question, self._pool(question, regions, features, mask))

    def projected(self, batch: Batch) -> list[Tensor]:
        return [self._regions(batch)]

    def attended(self, question: Tensor, regions: list[Tensor], batch: Batch) -> Tensor:
        return self._pool(question, regions[0], batch.features, batch.region_mask)

    def _pool(self, question: Tensor, regions: Tensor, features: Tensor, mask: Tensor | None) -> Tensor:
        # The question scales w rather than every region, which saves a pass over [B, N, d] each way.
        weights = self.attention_score.weight * self.attention_question(question)
        scores = weights[:, None] @ self.attention_dropout(regions).mT + self.attention_score.bias
        return (softmax_over(scores, mask) @ features)[:, 0]

    def fuse(self, question: Tensor, image: Tensor) -> Tensor:
        return self.joint_question(question) * self.joint_image(image)

    def hot_spots(self) -> Iterable[tuple[nn.Module, str]]:
        return [*super().hot_spots(), (self.attention_regions, "forward"), (self, "attend")]

    def build_classifier(self, answers: int) -> nn.Module:
        return UpDnClassifier(self.joint_width, answers, self.classifier_dropout)


def _shared_projection(batch: Batch) -> Tensor | None:
    """None once the batch has been given other features."""
    return batch.projection[1] if batch.projection and batch.projection[0] is batch.features else None
