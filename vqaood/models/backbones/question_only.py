from torch import Tensor, nn

from vqaood.models.backbones.recurrent import GRUBackbone
from vqaood.models.heads import UpDnClassifier
from vqaood.models.layers import fully_connected
from vqaood.registry import BACKBONES, Count, Fraction
from vqaood.structures import Batch, DataSpec, Encoded


@BACKBONES.register_module()
class QuestionOnly(GRUBackbone):
    """UpDn without its image: joint = FC(q). It shows what the questions alone give away."""

    sees_images = False

    def __init__(
        self,
        spec: DataSpec,
        width: Count = 1024,
        word_width: Count = 300,
        classifier_dropout: Fraction = 0.5,
        glove: str | None = None,
    ) -> None:
        super().__init__(spec, width, word_width, glove)
        self.classifier_dropout, self.joint_question = classifier_dropout, fully_connected(width, width)

    def forward(self, batch: Batch, objects: bool = False, words: Tensor | None = None) -> Encoded:
        question = self.encode_question(batch, words)
        return Encoded(self.joint_question(question), None, question)

    def build_classifier(self, answers: int) -> nn.Module:
        return UpDnClassifier(self.joint_width, answers, self.classifier_dropout)
