"""Counterfactual samples synthesizing (Chen et al., CVPR 2020), and contrasting them (Liang et al., EMNLP 2020)."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from vqaood.models.backbones import Backbone
from vqaood.models.content_words import ContentWords
from vqaood.models.hints import build_hints
from vqaood.models.layers import cosine_contrast, leading_padding
from vqaood.models.objectives import Objective
from vqaood.models.schemes.base import Scheme, Update
from vqaood.models.schemes.gs import supervision
from vqaood.models.sensitivity import Watched, mean_over
from vqaood.registry import SCHEMES, Count, Fraction, NonNegative, Settings
from vqaood.structures import Batch, DataSpec, Encoded, Losses, TrainingData

_CANDIDATES, _SHARPNESS, _CRITICAL_SHARE = 9, 10, 0.65


@SCHEMES.register_module()
class CSS(Scheme):
    """The first update is the plain one, and finds the word or hinted regions to which the answer is most sensitive.

    The second hides those. Its target lacks the `dropped_answers` that the model gives when it sees only them.
    A batch takes the regions with probability `image_share`, and with no hints never. `rate` scales the second update's
    learning rate, and `supervision_weight` adds gradient supervision to it.
    """

    needs_images = takes_gradients = True
    trains_on_kept = False
    critical_words: Tensor
    critical_regions: Tensor

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        hints: Settings | None = None,
        image_share: Fraction = 0.5,
        dropped_answers: Count = 5,
        rate: NonNegative = 1.0,
        supervision_weight: NonNegative = 0.0,
    ) -> None:
        super().__init__(backbone, spec)
        self.hints, self.content = build_hints(hints, optional=True), ContentWords(spec)
        self.image_share, self.rate, self.supervision_weight = (
            image_share * (spec.regions > 1),
            rate,
            supervision_weight,
        )
        self.dropped_answers, self.on_image = min(dropped_answers, len(spec.answers)), False
        self.takes_second_gradients, self._spec = supervision_weight > 0, spec
        for name in ("critical_words", "critical_regions"):  # By training row, from the first update to the second.
            self.register_buffer(name, torch.empty(0), persistent=False)

    def fit(self, data: TrainingData) -> None:
        self.critical_words = torch.zeros(len(data.questions), dtype=torch.long)
        self.critical_regions = torch.zeros(len(data.questions), self._spec.regions, dtype=torch.bool)

    def start_iteration(self, iteration: int, draw: np.random.Generator) -> None:
        self.on_image = self.hints.are_given and draw.random() < self.image_share

    def updates(self) -> list[Update]:
        side = "regions" if self.on_image else "words"
        return [
            Update(f"finding_{side}", partial(self.first_losses, self.on_image)),
            Update(f"hiding_{side}", partial(self.second_losses, self.on_image), rate=self.rate),
        ]

    def first_losses(self, on_image: bool, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        assert batch.target is not None
        watched = Watched.of(
            backbone, objective, batch, None if on_image else backbone.word_embedding(batch.tokens), False
        )
        sensitivity = watched.sensitivity(batch.target > 0)
        if on_image:
            hints, candidates = self.hints(batch).topk(min(_CANDIDATES, self._spec.regions - 1))
            is_hinted = hints > 0  # Derived hints mark few regions, and for many questions none.
            chosen = self.choose(sensitivity.gather(1, candidates).masked_fill(~is_hinted, -torch.inf)) & is_hinted
            self.critical_regions[batch.rows] = torch.zeros_like(sensitivity, dtype=torch.bool).scatter_(
                1, candidates, chosen
            )
        else:
            self.critical_words[batch.rows] = sensitivity.masked_fill(~self.content(batch), -torch.inf).argmax(1)
        return watched.losses(objective, batch)

    def choose(self, sensitivity: Tensor) -> Tensor:
        """Among the candidates, in the hints' order. As released, the sensitivities decide only how many."""
        shares = (_SHARPNESS * sensitivity.sort(descending=True).values).softmax(1)
        count = (shares.cumsum(1) <= _CRITICAL_SHARE).sum(1, True).clamp_min(1)
        return torch.arange(shares.shape[1], device=shares.device) < count

    def second_losses(self, on_image: bool, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        batch = backbone.for_several_passes(batch)
        assert batch.target is not None
        critical, kept, hidden = self._by_regions(backbone, batch) if on_image else self._by_words(batch)
        is_edited = critical.any(1)
        with torch.set_grad_enabled(self.trains_on_kept):
            alone = backbone(kept)
            known = objective.answer_scores(objective.logits(alone), alone, kept).topk(self.dropped_answers).indices
        target = torch.where(is_edited[:, None], batch.target.scatter(1, known, 0), batch.target)
        without = backbone(hidden)
        losses = objective(without, hidden._replace(target=target)) | self.contrast(
            backbone, batch, alone, without, is_edited
        )
        if self.supervision_weight:
            if on_image:
                whole, blanked = (
                    Watched.of(backbone, objective, each) for each in (batch, backbone.blanking(batch, critical))
                )
            else:
                words = backbone.word_embedding(batch.tokens)
                whole, blanked = (
                    Watched.of(backbone, objective, batch, each) for each in (words, words * ~critical[..., None])
                )
            losses["supervision"] = self.supervision_weight * supervision(whole, blanked, batch, is_edited)
        return losses

    def contrast(self, backbone: Backbone, batch: Batch, kept: Encoded, hidden: Encoded, counted: Tensor) -> Losses:
        return {}

    def _by_regions(self, backbone: Backbone, batch: Batch) -> tuple[Tensor, Batch, Batch]:
        real = torch.ones_like(self.critical_regions[batch.rows]) if batch.region_mask is None else batch.region_mask
        critical = self.critical_regions[batch.rows] & real
        critical &= (real & ~critical).any(1, True)  # Something must be left to look at.
        kept = torch.where(critical.any(1, True), critical, real)
        return critical, backbone.seeing_only(batch, kept), backbone.seeing_only(batch, real & ~critical)

    def _by_words(self, batch: Batch) -> tuple[Tensor, Batch, Batch]:
        content, tokens, pad = self.content(batch), batch.tokens, self._spec.pad_id
        critical = content & (
            torch.arange(tokens.shape[1], device=tokens.device) == self.critical_words[batch.rows, None]
        )
        # As released, padding on the left reads as the vocabulary's last word in this one pass.
        kept = tokens.masked_fill(leading_padding(tokens, pad), max(pad - 1, 0)).masked_fill(content & ~critical, pad)
        return critical, batch._replace(tokens=kept), batch._replace(tokens=tokens.masked_fill(critical, pad))


@SCHEMES.register_module()
class CL(CSS):
    """CSS with the one most sensitive region, and a further term:  2 · softplus(cos(h, h⁻) − cos(h, h⁺))

    h, h⁺ and h⁻ are the joint vectors of the question, of its critical part alone, and of the rest. h is computed
    afresh, where the release's is stale.
    """

    trains_on_kept, passes_held = True, 3

    def choose(self, sensitivity: Tensor) -> Tensor:
        return torch.arange(sensitivity.shape[1], device=sensitivity.device) == sensitivity.argmax(1, True)

    def contrast(self, backbone: Backbone, batch: Batch, kept: Encoded, hidden: Encoded, counted: Tensor) -> Losses:
        whole = backbone(batch).joint
        return {"contrast": 2 * mean_over(cosine_contrast(whole, kept.joint, hidden.joint), counted)}
