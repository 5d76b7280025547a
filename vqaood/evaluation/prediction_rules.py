"""Prediction rules: from a model's heads to the scores whose best answer is predicted. All run in one pass."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from vqaood.registry import PREDICTION_RULES, Fraction, Positive
from vqaood.structures import HEADLINE, RuleName


class PredictionRule:
    """It may be replayed from a CUDA graph, so it never branches on a tensor's value."""

    def __call__(self, heads: Mapping[RuleName, Tensor]) -> Tensor:
        raise NotImplementedError


@PREDICTION_RULES.register_module()
class Head(PredictionRule):
    """One head, as it is."""

    def __init__(self, of: str = HEADLINE) -> None:
        self.of = of

    def __call__(self, heads: Mapping[RuleName, Tensor]) -> Tensor:
        return heads[self.of]


@PREDICTION_RULES.register_module()
class Difference(Head):
    """One head minus another: CF-VQA's total effect, less the question's direct effect."""

    def __init__(self, of: str, minus: str) -> None:
        super().__init__(of)
        self.minus = minus

    def __call__(self, heads: Mapping[RuleName, Tensor]) -> Tensor:
        return heads[self.of] - heads[self.minus]


@PREDICTION_RULES.register_module()
class Ensemble(PredictionRule):
    """RMLVQA's mix of two heads c and z:  α softmax(c / ‖c‖) + (1 − α) softmax(z / ‖z‖ / T)."""

    def __init__(self, first: str, second: str, alpha: Fraction = 0.5, temperature: Positive = 0.2) -> None:
        self.first, self.second, self.alpha, self.temperature = first, second, alpha, temperature

    def __call__(self, heads: Mapping[RuleName, Tensor]) -> Tensor:
        by_second = (F.normalize(heads[self.second]) / self.temperature).softmax(1)
        return by_second.lerp(F.normalize(heads[self.first]).softmax(1), self.alpha)


@PREDICTION_RULES.register_module()
class MaskTopAnswer(Head):
    """The second-best answer, to show how far a benchmark can be gamed."""

    def __call__(self, heads: Mapping[RuleName, Tensor]) -> Tensor:
        return heads[self.of].scatter(1, heads[self.of].argmax(1, True), -torch.inf)
