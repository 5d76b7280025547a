"""Counterfactual VQA (Niu et al., CVPR 2021)."""

from typing import Literal

import torch
from torch import Tensor, nn

from vqaood.models.backbones import Backbone
from vqaood.models.heads import BiasBranch
from vqaood.models.layers import mean_region
from vqaood.models.losses import cross_entropy
from vqaood.models.objectives.base import Objective
from vqaood.models.objectives.mixing import ALPHA, Alpha, mixing_rules
from vqaood.registry import OBJECTIVES, Count, Settings
from vqaood.structures import HEADLINE, Batch, DataSpec, Encoded, Losses, RuleName

_EPS = 1e-12


@OBJECTIVES.register_module()
class CFVQA(Objective):
    """The model z, a question branch (u_q, z_q) and an image branch (u_v, z_v) are fused by F.

    A learned constant k stands for "not seen", and c is an answer drawn by the annotators' votes:

        loss = CE(F(z, u_q, u_v), c) + CE(z_q, c) + CE(z_v, c) + CE(F(k, sg u_q, k), sg softmax F(z, u_q, u_v))
        prediction = F(z, u_q, u_v) − F(k, u_q, k)

    `alpha` is ours, and scales what is subtracted. With "auto", it is chosen on the selection set.
    """

    needs_images = True

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        fusion: Literal["sum", "harmonic"] = "sum",
        branch_width: Count = 1024,
        alpha: Alpha | None = None,
    ) -> None:
        super().__init__(backbone, spec)
        self.fusion, self.alpha = fusion, alpha
        self.question_branch = BiasBranch(backbone.question_width, branch_width, len(spec.answers))
        self.image_branch = BiasBranch(spec.feature_width, branch_width, len(spec.answers))
        self.unseen = nn.Parameter(torch.zeros(1))

    def fuse(self, model: Tensor, question: Tensor, image: Tensor) -> Tensor:
        if self.fusion == "sum":
            return ((model + question + image).sigmoid() + _EPS).log()
        product = model.sigmoid() * question.sigmoid() * image.sigmoid()
        return (product + _EPS).log() - product.log1p()

    def loss(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        question, question_logits = self.question_branch(encoded.question)
        image, image_logits = self.image_branch(mean_region(batch))
        fused, label = self.fuse(logits, question, image), drawn_label(batch)
        direct = self.fuse(self.unseen, question.detach(), self.unseen)
        return {
            "answer": cross_entropy(fused, label),
            "question": cross_entropy(question_logits, label),
            "image": cross_entropy(image_logits, label),
            "direct_effect": cross_entropy(direct, fused.detach().softmax(1)),
        }

    def predict(self, encoded: Encoded, batch: Batch) -> dict[str, Tensor]:
        question = self.question_branch.bias(encoded.question)
        image = batch.per_image(lambda images: self.image_branch.bias(mean_region(images)))
        total = self.fuse(self.logits(encoded), question, image)
        return {"total_effect": total, "direct_effect": self.fuse(self.unseen, question, self.unseen)}

    def rules(self) -> dict[RuleName, Settings]:
        published = {"type": "Difference", "of": "total_effect", "minus": "direct_effect"}
        rules: dict[RuleName, Settings] = {HEADLINE: published}
        if self.alpha is not None:
            rules = mixing_rules(published, self.alpha) | {"published": published}
        return rules | {"total_effect": {"type": "Head", "of": "total_effect"}}

    def selected_setting(self) -> str | None:
        return ALPHA if self.alpha == "auto" else None

    def confidence(self, scores: Tensor) -> Tensor:
        return scores.softmax(1)


def drawn_label(batch: Batch) -> Tensor:
    """One-hot [B, answers], drawn in proportion to the votes. All 0 for a question with no listed answer."""
    assert batch.target is not None and batch.votes is not None and batch.voted_answers is not None
    # An exponential race. torch.multinomial would refuse a row of zeros.
    winner = (batch.votes / torch.empty_like(batch.votes).exponential_()).argmax(1, keepdim=True)
    voted = (batch.votes.gather(1, winner) > 0).float()
    return torch.zeros_like(batch.target).scatter_(1, batch.voted_answers.gather(1, winner), voted)
