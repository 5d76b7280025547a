from torch import Tensor

from vqaood.models.backbones import Backbone
from vqaood.models.losses import CrossEntropyLoss
from vqaood.models.objectives.base import Objective
from vqaood.registry import LOSSES, OBJECTIVES, Settings
from vqaood.structures import Batch, DataSpec, Encoded, Losses


@OBJECTIVES.register_module()
class PlainObjective(Objective):
    """The backbone's own head, trained on the soft targets with BCE unless `loss` names another."""

    reads_question = False

    def __init__(self, backbone: Backbone, spec: DataSpec, loss: Settings | None = None) -> None:
        super().__init__(backbone, spec)
        self.answer_loss = LOSSES.build(loss or {"type": "BCELoss"})

    def loss(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        return {"answer": self.answer_loss(logits, batch.target)}

    def confidence(self, scores: Tensor) -> Tensor:
        return scores.softmax(1) if isinstance(self.answer_loss, CrossEntropyLoss) else scores.sigmoid()
