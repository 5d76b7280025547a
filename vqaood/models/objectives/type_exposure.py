"""MUTANT's type exposure (Gokhale et al., EMNLP 2020)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.models.backbones import Backbone
from vqaood.models.layers import head, log_odds
from vqaood.models.losses import bce
from vqaood.models.objectives.base import Objective
from vqaood.registry import OBJECTIVES, Count
from vqaood.structures import Batch, DataSpec, Encoded, Losses

_COLOURS = (
    "beige black blue brown cream gold gray green grey maroon orange pink purple red silver tan teal white yellow"
)
_GROUPS, _ANSWER_WEIGHT, _GROUP_WEIGHT = 4, 0.9, 0.4


def group_of(answer: str) -> int:
    """Yes or no, a number, a colour, or any other."""
    words = set(answer.replace(",", " ").split()) - {"and", "light", "dark"}
    return [answer in ("yes", "no"), answer.isdigit(), bool(words) and words <= set(_COLOURS.split()), True].index(True)


@OBJECTIVES.register_module()
class TypeExposure(Objective):
    """π predicts the answer's group γ, and weighs a vector for each group, from which the backbone's head gives z:

    P_a = σ(z_a) π_γ(a)        loss = 0.9 BCE(P, y) + 0.4 CE(π, γ(a*))
    """

    reads_question = False
    groups: Tensor

    def __init__(self, backbone: Backbone, spec: DataSpec, width: Count | None = None) -> None:
        """`width` is that of a group's vector, and by default the joint vector's."""
        super().__init__(backbone, spec)
        joint, width = backbone.joint_width, width or backbone.joint_width
        self.kind, self.merge = head(joint, 2 * width, _GROUPS), head((_GROUPS + 1) * width, 2 * width, joint)
        self.experts = nn.ModuleList(
            nn.Sequential(*head(joint, 2 * width, width), nn.GELU(), nn.LayerNorm(width)) for _ in range(_GROUPS)
        )
        self.register_buffer("groups", torch.tensor([*map(group_of, spec.answers)]), persistent=False)

    def logits(self, encoded: Encoded) -> Tensor:
        kinds = self.kind(encoded.joint).float().log_softmax(1)
        parts = torch.stack([expert(encoded.joint) for expert in self.experts], 1) * kinds.exp()[..., None]
        scores = self.classifier(self.merge(torch.cat([parts.flatten(1), parts.sum(1)], 1))).float()
        return log_odds(F.logsigmoid(scores) + kinds.index_select(1, self.groups))

    def loss(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        assert batch.target is not None
        wrong = F.cross_entropy(self.kind(encoded.joint).float(), self.groups[batch.target.argmax(1)], reduction="none")
        return {
            "answer": _ANSWER_WEIGHT * bce(logits, batch.target),
            "group": _GROUP_WEIGHT * (wrong * batch.target.any(1)).mean(),
        }
