"""Bottom-up and top-down attention (Anderson et al., 2018), in the form that VQA-CP papers use."""

from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor, nn

from vqaood.models.backbones.base import Backbone
from vqaood.models.backbones.glove import load_glove
from vqaood.models.backbones.padded_gru import last_state
from vqaood.models.heads import UpDnClassifier
from vqaood.models.layers import WeightNormLinear, fully_connected
from vqaood.registry import BACKBONES, Count, Fraction
from vqaood.structures import Batch, DataSpec, Encoded


@BACKBONES.register_module()
class UpDn(Backbone):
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
        super().__init__()
        self.joint_width = self.object_width = self.question_width = width
        self.classifier_dropout, self.glove = classifier_dropout, glove
        self.word_embedding = nn.Embedding(len(spec.vocabulary), word_width, padding_idx=spec.pad_id)
        self.gru = nn.GRU(word_width, width, batch_first=True)
        self.attention_regions = fully_connected(spec.feature_width, width)
        self.attention_question = fully_connected(width, width)
        self.attention_dropout = nn.Dropout(attention_dropout)
        self.attention_score = WeightNormLinear(width, 1)
        self.joint_question = fully_connected(width, width)
        self.joint_image = fully_connected(spec.feature_width, width)

    def forward(self, batch: Batch, objects: bool = False, words: Tensor | None = None) -> Encoded:
        if words is None and batch.free_shapes:
            question = last_state(self.word_embedding, self.gru, batch.tokens)
        else:
            # Autocast may run cuDNN's GRU in float16, where these small gradients would vanish.
            with torch.autocast(batch.tokens.device.type, enabled=False):
                question = self.gru(self.word_embedding(batch.tokens) if words is None else words)[1][0]
        joint, regions = self.attend(question, batch.features, batch.region_mask)
        return Encoded(joint, regions if objects else None, question)

    def attend(self, question: Tensor, features: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        regions = self.attention_regions(features)
        # The question scales w rather than every region, which saves a pass over [B, N, d] each way.
        weights = self.attention_score.weight * self.attention_question(question)
        scores = weights[:, None] @ self.attention_dropout(regions).mT + self.attention_score.bias
        if mask is not None:
            scores = scores.masked_fill(~mask[:, None], -torch.inf)
        attended = (scores.softmax(-1) @ features)[:, 0]
        return self.joint_question(question) * self.joint_image(attended), regions

    def hot_spots(self) -> Iterable[tuple[nn.Module, str]]:
        return [(self, "attend")]

    def build_classifier(self, answers: int) -> nn.Module:
        return UpDnClassifier(self.joint_width, answers, self.classifier_dropout)

    def load_pretrained(self, spec: DataSpec, classifier: nn.Module | None) -> dict[str, object]:
        return load_glove(self.word_embedding, spec.vocabulary, Path(self.glove)) if self.glove else {}
