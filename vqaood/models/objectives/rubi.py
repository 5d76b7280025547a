"""RUBi (Cadene et al., NeurIPS 2019), in the form that later work uses with UpDn."""

from torch import Tensor

from vqaood.models.backbones import Backbone
from vqaood.models.heads import BiasBranch
from vqaood.models.losses import bce
from vqaood.models.objectives.mixing import Alpha, Debiasing
from vqaood.registry import OBJECTIVES, Count
from vqaood.structures import Batch, DataSpec, Encoded, Losses


@OBJECTIVES.register_module()
class RUBi(Debiasing):
    """A question-only branch (u, z_q) masks the logits while training:  BCE(z ⊙ σ(u), y) + BCE(z_q, y)."""

    needs_images = True

    def __init__(
        self, backbone: Backbone, spec: DataSpec, branch_width: Count = 1024, alpha: Alpha | None = None
    ) -> None:
        super().__init__(backbone, spec, alpha)
        self.question_branch = BiasBranch(backbone.question_width, branch_width, len(spec.answers))

    def debiasing_losses(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        assert batch.target is not None
        bias, question_logits = self.question_branch(encoded.question)
        return {"answer": bce(logits * bias.sigmoid(), batch.target), "question": bce(question_logits, batch.target)}
