"""Whether a model knows when it is wrong. Points are from 0 to 1 here, and the scores are in percent."""

from typing import Self

import msgspec
import numpy as np

RISKS, COSTS = (1, 5, 10, 20), (1, 10, 100)
ECE, RISK_AUC = "calibration_error", "risk_auc"
METRICS_OF_ABSTAINING = (
    ECE,
    RISK_AUC,
    *(f"coverage@{risk}" for risk in RISKS),
    *(f"reliability@{cost}" for cost in COSTS),
)
_BINS, _SUREST = 15, 1e-15
_SLOPES = 1 / 50, 10  # The inverse temperature stays positive, so the order of answers is kept.


class Calibration(msgspec.Struct):
    """What is fitted on the selection set."""

    temperature: float  # Divides the log-odds of the best answer, which needs no more than its confidence.
    thresholds: dict[str, float]  # For each cost of a wrong answer, the least confidence, as the model gives it.
    shift: float = 0.0  # Added to those log-odds. A temperature alone could never move a confidence across one half.

    @classmethod
    def fit(cls, confidence: np.ndarray, points: np.ndarray) -> Self:
        from scipy.optimize import minimize  # Slow to import, and most scoring fits nothing.

        thresholds = {str(cost): best_threshold(confidence, points, cost) for cost in COSTS}
        if not are_probabilities(confidence):
            return cls(1.0, thresholds)
        # As in Platt's scaling, so that a small set with no mistakes does not make every answer certain.
        targets, odds = (points * len(points) + 1) / (len(points) + 2), _log_odds(confidence)

        def loss(line: np.ndarray) -> float:
            scaled = line[0] * odds + line[1]
            return (np.logaddexp(0, scaled) - targets * scaled).mean()

        slope, shift = minimize(loss, np.array([1.0, 0.0]), bounds=[_SLOPES, (None, None)]).x.tolist()
        return cls(1 / slope, thresholds, shift)

    def __call__(self, confidence: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -_log_odds(confidence) / self.temperature - self.shift))

    def of_ranked(self, confidence: np.ndarray) -> np.ndarray:
        """For [questions, answers], best first. An answer that shared what the best left over still does."""
        calibrated = self(confidence)
        left, left_now = (1 - each[:, :1] for each in (confidence, calibrated))
        shared = np.minimum(calibrated, confidence * left_now / left.clip(_SUREST))
        shared[:, 0] = calibrated[:, 0]
        return np.where(confidence <= left + 1e-12, shared, calibrated)


def abstaining_scores(confidence: np.ndarray, points: np.ndarray, fitted: Calibration | None) -> dict[str, float]:
    """Effective reliability needs a threshold, so it is left out where nothing was fitted."""
    scores = {}
    if are_probabilities(confidence):
        scores[ECE] = calibration_error(fitted(confidence) if fitted else confidence, points)
    scores[RISK_AUC] = 100 * float(np.trapezoid(risks(confidence, points), dx=1 / len(points)))
    scores |= {f"coverage@{risk}": coverage_at(confidence, points, risk) for risk in RISKS}
    for cost, threshold in fitted.thresholds.items() if fitted else ():
        scores[f"reliability@{cost}"] = reliability(confidence, points, float(cost), threshold)
    return scores


def calibration_error(confidence: np.ndarray, points: np.ndarray) -> float:
    bins = (confidence * _BINS).astype(int).clip(max=_BINS - 1)
    return 100 * float(np.abs(np.bincount(bins, confidence - points)).sum() / len(points))


def risks(confidence: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The mean of what is lost on the most confident 1, 2, ... questions."""
    return (1 - points[np.argsort(-confidence, kind="stable")]).cumsum() / np.arange(1, len(points) + 1)


def coverage_at(confidence: np.ndarray, points: np.ndarray, risk: float) -> float:
    ends = _ends_of_ties(confidence)
    allowed = ends[risks(confidence, points)[ends] <= risk / 100 + 1e-12]
    return 100 * float(allowed.max(initial=-1) + 1) / len(points)


def best_threshold(confidence: np.ndarray, points: np.ndarray, cost: float) -> float:
    order, ends = np.argsort(-confidence, kind="stable"), _ends_of_ties(confidence)[::-1]
    totals = _rewards(points, cost)[order].cumsum().round(9)
    return float(confidence[order[ends[totals[ends].argmax()]]])


def reliability(confidence: np.ndarray, points: np.ndarray, cost: float, threshold: float) -> float:
    return 100 * float((_rewards(points, cost) * (confidence >= threshold)).mean())


def _rewards(points: np.ndarray, cost: float) -> np.ndarray:
    return np.where(points > 0, points, -cost)


def _ends_of_ties(confidence: np.ndarray) -> np.ndarray:
    """The places, by falling confidence, after which a threshold can cut."""
    return np.flatnonzero(np.diff(np.sort(confidence)[::-1], append=-np.inf))


def are_probabilities(confidence: np.ndarray) -> bool:
    return bool(((confidence >= 0) & (confidence <= 1)).all())


def _log_odds(confidence: np.ndarray) -> np.ndarray:
    inside = confidence.clip(_SUREST, 1 - _SUREST)
    return np.log(inside) - np.log1p(-inside)
