"""RMLVQA (Basu, Addepalli and Babu, CVPR 2023), as released."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from vqaood.errors import UserError
from vqaood.models.backbones import Backbone
from vqaood.models.heads import CosineHead, add_angular_margin
from vqaood.models.losses import cross_entropy
from vqaood.models.objectives.base import Objective
from vqaood.models.objectives.mixing import ALPHA, Alpha, mixing_rules
from vqaood.models.priors import AnswerFrequencies
from vqaood.registry import LOSSES, OBJECTIVES, Count, Positive, Settings
from vqaood.structures import HEADLINE, Batch, DataSpec, Encoded, Losses, RuleName

_BETA_STEP, _PUBLISHED_ALPHA = 0.1, 0.5


@OBJECTIVES.register_module()
class RMLVQA(Objective):
    """A margin head c = cos(x, W), and the backbone's classifier z as the bias-injecting head.

    With p the answer frequencies of the question's type:

        r = p + N(0, σ²)      l = softmax(z / T over the answers with p > 0)      β = 1 − 0.1 ⌊epoch / 15⌋
        m = 1 − (β r + (1 − β) l  on the right answers,  r  on the others)
        loss = CE(s · cos(arccos c + m), y) + CE(z, y) + contrastive(x)
        prediction = α softmax(c / ‖c‖) + (1 − α) softmax(z / ‖z‖ / T)

    α is 0.5 as published, or with "auto" is chosen on the selection set. Without `ensemble`, or with no
    bias-injecting head to train, the margin head predicts alone.
    """

    reads_question = False
    beta: Tensor

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        frequency_margins: bool = True,
        randomized_margins: bool = True,
        bias_injection: bool = True,
        learned_margins: bool = True,
        contrastive: bool = True,
        ensemble: bool = True,
        scale: Positive = 16.0,
        sigma: Positive = 0.1,
        margin_temperature: Positive = 0.2,
        beta_interval: Count = 15,
        min_votes: Count = 50,
        max_entropy: Positive = 4.5,
        contrastive_loss: Settings | None = None,
        alpha: Alpha | None = None,
        ensemble_temperature: Positive = 0.2,
    ) -> None:
        super().__init__(backbone, spec)
        self.is_mixed = ensemble and bias_injection
        if not self.is_mixed and alpha not in (None, "auto", 1):
            raise UserError(
                f"alpha={alpha} mixes RMLVQA's two heads, and with {'bias_injection' if ensemble else 'ensemble'}"
                "=False the margin head answers alone. Set that to True, or leave alpha out."
            )
        self.frequency_margins, self.randomized_margins = frequency_margins, randomized_margins
        self.bias_injection, self.learned_margins = bias_injection, learned_margins
        self.scale, self.sigma, self.margin_temperature = scale, sigma, margin_temperature
        self.beta_interval, self.ensemble_temperature = beta_interval, ensemble_temperature
        self.alpha: Alpha = _PUBLISHED_ALPHA if alpha is None else alpha
        self.margin_head = CosineHead(backbone.joint_width, len(spec.answers))
        self.frequencies = AnswerFrequencies(min_votes, max_entropy)
        contrast = LOSSES.build({"type": "BatchContrastiveLoss", **(contrastive_loss or {})})
        self.contrastive = contrast if contrastive else None
        self.register_buffer("beta", torch.ones(()), persistent=False)

    def set_epoch(self, epoch: int) -> None:
        self.beta.fill_(max(0.0, 1 - _BETA_STEP * (epoch // self.beta_interval)))

    def unclipped_parameters(self) -> Iterable[nn.Parameter]:
        return self.margin_head.parameters()

    def logits(self, encoded: Encoded) -> Tensor:
        return self.scale * self.margin_head(encoded.joint)

    def loss(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        assert batch.target is not None
        biased = self.classifier(encoded.joint).float()
        with_margin = add_angular_margin(logits / self.scale, self.margins(biased, batch))
        losses = {"angular": cross_entropy(self.scale * with_margin, batch.target)}
        if self.bias_injection:
            losses["bias_injection"] = cross_entropy(biased, batch.target)
        if self.contrastive is not None:
            losses["contrastive"] = self.contrastive(encoded.joint, batch.target.argmax(1))
        return losses

    def margins(self, logits: Tensor, batch: Batch) -> Tensor:
        """In radians, for every answer. The gradient flows into `logits`, as in the release."""
        assert batch.target is not None
        frequency = self.frequencies(batch.question_type)
        ease = frequency if self.frequency_margins else torch.zeros_like(frequency)
        if self.randomized_margins:
            ease = ease + self.draw_noise(ease.shape, batch)
        if self.learned_margins:
            learned = (logits.masked_fill(frequency == 0, -1000) / self.margin_temperature).softmax(1)
            ease = torch.where(batch.target > 0, learned.lerp(ease, self.beta), ease)
        return 1 - ease

    def draw_noise(self, shape: torch.Size, batch: Batch) -> Tensor:
        return torch.normal(0.0, self.sigma, shape, device=batch.tokens.device)

    def predict(self, encoded: Encoded, batch: Batch) -> dict[str, Tensor]:
        heads = {"margin_head": self.margin_head(encoded.joint)}
        return heads | ({"bias_head": self.classifier(encoded.joint).float()} if self.bias_injection else {})

    def rules(self) -> dict[RuleName, Settings]:
        margin_head = {"type": "Head", "of": "margin_head"}
        if not self.bias_injection:
            return {HEADLINE: margin_head, "margin_head": margin_head}
        heads = {"first": "margin_head", "second": "bias_head"}
        mix = {"type": "Ensemble", **heads, "temperature": self.ensemble_temperature, "scale": self.scale}
        rules = mixing_rules(mix, self.alpha) | {name: {"type": "Head", "of": name} for name in heads.values()}
        if not self.is_mixed or self.alpha != _PUBLISHED_ALPHA:
            rules["published"] = mix | {ALPHA: _PUBLISHED_ALPHA}
        return rules if self.is_mixed else rules | {HEADLINE: margin_head}

    def selected_setting(self) -> str | None:
        return ALPHA if self.is_mixed and self.alpha == "auto" else None

    def confidence(self, scores: Tensor) -> Tensor:
        return (scores if self.is_mixed else self.scale * scores).softmax(1)
