"""Prediction rules: from a model's heads to the scores whose best answer is predicted. All run in one pass."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from vqaood.registry import PREDICTION_RULES, Fraction, NonNegative, Positive
from vqaood.structures import HEADLINE, RuleName
from vqaood.structures.rule_names import PRIOR_ANSWERS, PRIOR_SHARES, PROBABILITIES


class PredictionRule:
    """It may be replayed from a CUDA graph, so it never branches on a tensor's value."""

    needs_prior = False  # If so, it runs only in a test on prepared data, where the questions' types are known.

    def __call__(self, heads: Mapping[RuleName, Tensor]) -> Tensor:
        raise NotImplementedError

    def as_logits(self, scores: Tensor, heads: Mapping[RuleName, Tensor]) -> Tensor:
        """Its scores, in the same order, on the scale that the objective's `confidence` takes."""
        return scores


@PREDICTION_RULES.register_module()
class Head(PredictionRule):
    """One head, as it is."""

    def __init__(self, of: str = HEADLINE) -> None:
        self.of = of

    def __call__(self, heads: Mapping[RuleName, Tensor]) -> Tensor:
        return heads[self.of]


@PREDICTION_RULES.register_module()
class Difference(Head):
    """One head minus α times another: CF-VQA's total effect, less the question's direct effect."""

    def __init__(self, of: str, minus: str, alpha: Fraction = 1.0) -> None:
        super().__init__(of)
        self.minus, self.alpha = minus, alpha

    def __call__(self, heads: Mapping[RuleName, Tensor]) -> Tensor:
        return heads[self.of] - self.alpha * heads[self.minus]


@PREDICTION_RULES.register_module()
class Ensemble(PredictionRule):
    """RMLVQA's mix of two heads c and z:  α softmax(c / ‖c‖) + (1 − α) softmax(z / ‖z‖ / T). s scales the cosines c."""

    def __init__(
        self, first: str, second: str, alpha: Fraction = 0.5, temperature: Positive = 0.2, scale: Positive = 16.0
    ) -> None:
        self.first, self.second, self.alpha, self.temperature, self.scale = first, second, alpha, temperature, scale

    def __call__(self, heads: Mapping[RuleName, Tensor]) -> Tensor:
        by_second = (F.normalize(heads[self.second]) / self.temperature).softmax(1)
        return by_second.lerp(F.normalize(heads[self.first]).softmax(1), self.alpha)

    def as_logits(self, scores: Tensor, heads: Mapping[RuleName, Tensor]) -> Tensor:
        """The mix is nearly flat. This gives back what the norms took away: it is s c at α = 1, and z at 0."""
        first, second = (heads[name].norm(dim=1, keepdim=True) for name in (self.first, self.second))
        return (scores / scores.amax(1, True)).log() * (self.temperature * second).lerp(self.scale * first, self.alpha)


@PREDICTION_RULES.register_module()
class Blend(PredictionRule):
    """α times one head's logits, and 1 − α times another's."""

    def __init__(self, first: str, second: str, alpha: Fraction = 0.5) -> None:
        self.first, self.second, self.alpha = first, second, alpha

    def __call__(self, heads: Mapping[RuleName, Tensor]) -> Tensor:
        return heads[self.second].lerp(heads[self.first], self.alpha)


@PREDICTION_RULES.register_module()
class PriorCorrection(PredictionRule):
    """The answers that are common in the question's type share out their probability in proportion to p / prior^τ."""

    needs_prior = True

    def __init__(self, tau: NonNegative = 1.0) -> None:
        self.tau = tau

    def __call__(self, heads: Mapping[RuleName, Tensor]) -> Tensor:
        scores, answers, prior = heads[PROBABILITIES], heads[PRIOR_ANSWERS], heads[PRIOR_SHARES]
        before, tiny = scores.gather(1, answers) * (prior > 0), torch.finfo(scores.dtype).tiny
        logits = before.clamp_min(tiny).log() - self.tau * prior.clamp_min(tiny).log()
        after = logits.masked_fill(prior == 0, torch.finfo(scores.dtype).min).softmax(1) * before.sum(1, True)
        return scores.scatter_add(1, answers, after - before)


@PREDICTION_RULES.register_module()
class MaskTopAnswer(Head):
    """The second-best answer, to show how far a benchmark can be gamed."""

    def __call__(self, heads: Mapping[RuleName, Tensor]) -> Tensor:
        return heads[self.of].scatter(1, heads[self.of].argmax(1, True), -torch.inf)
