"""AdaVQA (Guo et al., IJCAI 2021)."""

from torch import Tensor, nn

from vqaood.models.backbones import Backbone
from vqaood.models.dropout import Dropout
from vqaood.models.heads import CosineHead
from vqaood.models.layers import fully_connected
from vqaood.models.losses import cross_entropy
from vqaood.models.objectives.mixing import Alpha, Debiasing
from vqaood.models.priors import AnswerFrequencies
from vqaood.registry import OBJECTIVES, Count, Fraction, Positive
from vqaood.structures import Batch, DataSpec, Encoded, Losses


@OBJECTIVES.register_module()
class AdaVQA(Debiasing):
    """A cosine head c replaces the backbone's. With p the answer frequencies of the question's type:

    loss = CE(s · (c − (1 − p)), y),    the margin 1 − p being on every answer
    """

    reads_question = False

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        scale: Positive = 32.0,
        min_votes: Count = 50,
        max_entropy: Positive = 4.5,
        dropout: Fraction = 0.5,
        alpha: Alpha | None = None,
    ) -> None:
        super().__init__(backbone, spec, alpha)
        hidden = 2 * backbone.joint_width
        head = CosineHead(hidden, len(spec.answers))
        nn.init.uniform_(head.weight, -1 / hidden, 1 / hidden)
        self.classifier = nn.Sequential(*fully_connected(backbone.joint_width, hidden), Dropout(dropout), head)
        self.scale, self.frequencies = scale, AnswerFrequencies(min_votes, max_entropy)

    def logits(self, encoded: Encoded) -> Tensor:
        return self.scale * self.classifier(encoded.joint)

    def debiasing_losses(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        assert batch.target is not None
        margins = 1 - self.frequencies(batch.question_type)
        return {"answer": cross_entropy(logits - self.scale * margins, batch.target)}

    def confidence(self, scores: Tensor) -> Tensor:
        return scores.softmax(1)
