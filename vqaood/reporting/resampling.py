"""Any score of any method on the bootstrap's draws, which are the same for all."""

from functools import cache
from typing import NamedTuple

import numpy as np

from vqaood.datasets.dataset import PreparedFolder
from vqaood.evaluation.bootstrap import Bootstrap, interval
from vqaood.evaluation.pooled import pooled_statistics
from vqaood.evaluation.statistic import Statistic
from vqaood.reporting.comparisons import Method
from vqaood.reporting.evidence import Evidence, Sources
from vqaood.reporting.formats import Cell
from vqaood.runs.results import ACCURACY, GAP, ID, POOLED, Score
from vqaood.runs.saving import CONFIDENCE
from vqaood.structures.questions import Column


class Estimate(NamedTuple):
    value: np.ndarray  # On the test as it is.
    draws: np.ndarray  # The same, with a last axis for the draws.

    def minus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.draws - other.draws)

    def cell(self, signed: bool = True) -> Cell:
        return Cell(float(self.value), interval=interval(self.draws), signed=signed)


class Resampled:
    """A method's score is the mean of its seeds' scores."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.of, self._pooled, self._drawing = cache(self._estimate), cache(self._pool), cache(self._bootstrap)

    def difference(self, score: Score, method: Method, baseline: Method) -> Estimate | None:
        """None unless both have the score, on the same questions."""
        own, other = self.of(score, method), self.of(score, baseline)
        is_alike = score.test_set != POOLED or method.results.predictions.keys() == baseline.results.predictions.keys()
        return own.minus(other) if own and other and is_alike else None

    def prior_curve(self, score: Score, method: Method) -> Estimate | None:
        """An accuracy at each point of the prior-correction curve, from τ = 0 up."""
        evidence = self.sources.on(score.test_set)
        if method not in evidence.methods:
            return None
        seeds = [
            {float(name): each for name, each in evidence.details(run).items() if name != CONFIDENCE}
            for run in method.runs
        ]
        if not (taus := sorted(set.intersection(*map(set, seeds)))):
            return None
        points = [evidence.mean_points(method), *(np.mean([each[tau] for each in seeds], 0) for tau in taus)]
        return self._resample([evidence], Statistic.mean_of(evidence.accuracy.breakdown[score.group]), np.stack(points))

    def _estimate(self, score: Score, method: Method) -> Estimate | None:
        """For the headline's accuracies, their gaps and the pooled scores. The value in `score` is not read."""
        if not score.is_headline or score.by or (score.metric == ACCURACY) == (score.test_set == POOLED):
            return None
        if score.test_set == GAP:
            inside, outside = (self.of(Score(name, 0, group=score.group), method) for name in (ID, score.of))
            return inside.minus(outside) if inside and outside else None
        names = tuple(method.results.predictions) if score.test_set == POOLED else (score.test_set,)
        parts = [*map(self.sources.on, names)]
        if not parts or any(method not in part.methods for part in parts):
            return None
        if score.test_set == POOLED:
            statistic = self._pooled(names).get(score.metric)
            points = [np.concatenate([part.points(run) for part in parts]) for run in method.runs]
        else:
            rows = parts[0].accuracy.breakdown.get(score.group)
            statistic, points = None if rows is None else Statistic.mean_of(rows), [parts[0].mean_points(method)]
        if statistic is None:
            return None
        return Estimate(*(each.mean(0) for each in self._resample(parts, statistic, np.stack(points))))

    def _resample(self, parts: list[Evidence], statistic: Statistic, points: np.ndarray) -> Estimate:
        bootstrap, numbers = self._drawing(parts[0].folder)
        images = Column.joined([part.questions.images for part in parts]).map(numbers.__getitem__)
        values, draws = np.array([*map(statistic, points)]), bootstrap(statistic, points, images)
        # A draw misses some small classes, which moves all draws of a pooled score one way.
        return Estimate(values, draws + (values - np.nanmean(draws, 1))[:, None] * (statistic.least_classes > 1))

    def _pool(self, names: tuple[str, ...]) -> dict[str, Statistic]:
        return pooled_statistics([self.sources.on(name).questions for name in names])

    @staticmethod
    def _bootstrap(folder: PreparedFolder) -> tuple[Bootstrap, dict[str, int]]:
        names = sorted(folder.questions.images[folder.rows(folder.protocol.reported)].names)
        return Bootstrap(len(names)), {name: number for number, name in enumerate(names)}
