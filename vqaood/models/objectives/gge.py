"""The greedy gradient ensemble (Han et al., ICCV 2021), in its DQ-together form."""

from torch import Tensor

from vqaood.models.backbones import Backbone
from vqaood.models.heads import BiasBranch
from vqaood.models.losses import bce, unexplained
from vqaood.models.objectives.base import Objective
from vqaood.models.priors import TypePrior
from vqaood.registry import OBJECTIVES, Count
from vqaood.structures import Batch, DataSpec, Encoded, Losses


@OBJECTIVES.register_module()
class GGE(Objective):
    """The type prior b, a question-only branch z_q and the model each learn what those before them leave:

        loss = BCE(z_q, Γ(y, b)) + BCE(z, Γ(y, σ(z_q) + b))

    As in the release, Γ is not detached, so the second term also trains the branch.
    """

    needs_images = True

    def __init__(self, backbone: Backbone, spec: DataSpec, branch_width: Count = 1024) -> None:
        super().__init__(backbone, spec)
        self.prior = TypePrior()
        self.question_branch = BiasBranch(backbone.question_width, branch_width, len(spec.answers))

    def loss(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        assert batch.target is not None
        prior, (_, question_logits) = self.prior(batch.question_type), self.question_branch(encoded.question)
        return {
            "answer": bce(logits, unexplained(batch.target, question_logits.sigmoid() + prior)),
            "question": bce(question_logits, unexplained(batch.target, prior)),
        }
