"""D-VQA (Wen et al., NeurIPS 2021)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from vqaood.models.backbones import Backbone
from vqaood.models.backbones.attending import AttendingBackbone
from vqaood.models.layers import WeightNormLinear, cosine_contrast, fully_connected, mean_region
from vqaood.models.losses import bce
from vqaood.models.objectives import Objective
from vqaood.models.schemes.base import Update
from vqaood.models.schemes.randimg import chance_of_answer
from vqaood.models.schemes.ssl import SSL, released_target
from vqaood.registry import SCHEMES, Fraction, NonNegative
from vqaood.structures import Batch, DataSpec, Encoded, Losses

_QUESTION_SHARE = 0.7
# The batch encoded; its images' vectors; and a function that encodes it with shuffled images, and shuffled questions.
_Passes = tuple[Encoded, Tensor, Callable[[Tensor, Tensor], list[Encoded]]]


class _Bias(nn.Module):
    """What one modality alone makes of the answer: its gated vector n, and its logits."""

    def __init__(self, inputs: int, width: int, answers: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*fully_connected(inputs, width), *fully_connected(width, width))
        self.gate, self.classifier = WeightNormLinear(width, 1), WeightNormLinear(width, answers)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        vector = self.layers(x.detach())
        return self.gate(vector).sigmoid() * vector, self.classifier(vector)


@SCHEMES.register_module()
class DVQA(SSL):
    """The two modalities' bias vectors are mixed into n, and e = FC(sg(h) − n) is the joint vector h without them:

        loss = the objective's + BCE(z_q) + BCE(z_v) + BCE(z_e) + softplus(cos(h, n) − cos(h, e))

    After the fraction `start`, the right answer is also penalised with shuffled images, and with shuffled questions.
    The image's vector is UpDn's attended one. On other backbones it is the regions' mean, which is our choice.
    """

    passes_held, reads_question = 3, True

    def __init__(
        self, backbone: Backbone, spec: DataSpec, weight: NonNegative = 3.0, start: Fraction = 12 / 25
    ) -> None:
        super().__init__(backbone, spec, weight, start)
        width, answers = backbone.joint_width, len(spec.answers)
        self.question, self.image = (
            _Bias(backbone.question_width, width, answers),
            _Bias(spec.feature_width, width, answers),
        )
        self.share, self.debias = WeightNormLinear(width, 1), fully_connected(width, width)
        self.classifier = WeightNormLinear(width, answers)

    def updates(self) -> list[Update]:
        return [Update("mismatched" if self.started else "debiased", self.losses)]

    def losses(self, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        batch = batch._replace(target=(target := released_target(batch)))
        encoded, image, mismatched = (
            _in_parts(backbone, batch) if isinstance(backbone, AttendingBackbone) else _whole(backbone, batch)
        )
        (of_question, question_logits), (of_image, image_logits) = self.question(encoded.question), self.image(image)
        both = torch.stack([of_question, of_image])
        bias = (self.share(both).softmax(0) * both).sum(0)
        debiased = self.debias(encoded.joint.detach() - bias)
        losses = objective(encoded, batch) | {
            "question": bce(question_logits, target),
            "image": bce(image_logits, target),
            "debiased": bce(self.classifier(debiased), target),
            "contrast": cosine_contrast(encoded.joint, debiased, bias).mean(),
        }
        if not self.started:
            return losses
        images, questions = (self.draw_images(len(target), target.device) for _ in range(2))
        wrong_image, wrong_question = (
            self.weight * chance_of_answer(objective.logits(each), target) for each in mismatched(images, questions)
        )
        return losses | {"wrong_image": wrong_image, "wrong_question": _QUESTION_SHARE * wrong_question}


def _in_parts(backbone: AttendingBackbone, batch: Batch) -> _Passes:
    """As released, all three passes share the question's vector and the regions' projection."""
    encoded, image, regions = backbone.in_parts(batch)

    def fused(question: Tensor, own: list[Tensor], images: Batch) -> Encoded:
        return Encoded(backbone.fuse(question, backbone.attended(question, own, images)), None, question)

    def mismatched(images: Tensor, questions: Tensor) -> list[Encoded]:
        return [
            fused(encoded.question, [each.index_select(0, images) for each in regions], batch.with_images(images)),
            fused(encoded.question.index_select(0, questions), regions, batch),
        ]

    return encoded, image, mismatched


def _whole(backbone: Backbone, batch: Batch) -> _Passes:
    def mismatched(images: Tensor, questions: Tensor) -> list[Encoded]:
        return [backbone(batch.with_images(images)), backbone(batch._replace(tokens=batch.tokens[questions]))]

    return backbone(batch), mean_region(batch), mismatched
