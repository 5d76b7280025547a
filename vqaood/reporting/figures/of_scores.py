"""The figures that a comparison's scores and predictions support. Each gives None where they do not."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from vqaood.reporting.comparisons import Comparison, Method, differing_keys, told_apart
from vqaood.reporting.evidence import Evidence
from vqaood.reporting.figures import score_plots
from vqaood.reporting.figures.answer_plots import answer_distributions
from vqaood.runs.results import ALL
from vqaood.structures import HEADLINE, CurvePoint
from vqaood.structures.questions import Column, Questions

_TYPES_SHOWN, _LEAST_TAIL = 6, 30
_TAIL_FACTORS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.2, 1.5, 2.0, 3.0, 5.0, np.inf)


class Drawn(NamedTuple):
    figure: Figure
    caption: str


def _in_and_out(comparison: Comparison, metric: str) -> tuple[str, str] | None:
    """The names of the ID and the OOD score that go with `metric`."""
    names = {
        (score.test_set, score.rule, score.unseen, score.column): name for name, score in comparison.scores.items()
    }
    test_set, *kind = next(key for key, name in names.items() if name == metric)
    head, tail, overall = ((HEADLINE, False, group) for group in ("head", "tail", ALL))
    candidates: list[Any] = [
        [("id", *kind), ("ood", *kind)],
        [("id", *overall), ("ood", *overall)],
        [(test_set, *head), (test_set, *tail)],
    ]
    return next(((names[pair[0]], names[pair[1]]) for pair in candidates if all(key in names for key in pair)), None)


def in_against_out(comparison: Comparison, metric: str) -> Drawn | None:
    if (names := _in_and_out(comparison, metric)) is None:
        return None
    points, curves = {}, {}
    for method in comparison.methods:
        if both := _both(method, names):
            points[method.label] = both
        along = {at: _both(method, names, at) for at in method.results.curve_points}
        for setting in dict.fromkeys(at.setting for at in along):
            means = {
                str(at.value): (both[0][0], both[1][0]) for at, both in along.items() if both and at.setting == setting
            }
            curves[method.label] = score_plots.Curve(setting, means)
    caption = "Each method's score in and out of distribution. Bars are deviations over seeds."
    caption += " A dotted line moves RMLVQA's α from the bias head (0) to the margin head (1)." * bool(curves)
    return Drawn(score_plots.in_against_out(names, points, curves), caption)


def _both(
    method: Method, names: tuple[str, str], curve: CurvePoint | None = None
) -> tuple[score_plots.Score, score_plots.Score] | None:
    inside, outside = (method.score(name, curve) for name in names)
    return (inside, outside) if inside and outside else None


def swept_values(comparison: Comparison, metric: str, baseline: Method | None) -> Iterator[tuple[str, Drawn]]:
    """A figure for each number in which some methods, alike in all else, differ."""
    metrics = list(dict.fromkeys([metric, *reversed(_in_and_out(comparison, metric) or ())]))[:2]
    for key in differing_keys([method.settings for method in comparison.methods]):
        groups: dict[str, dict[float, Method]] = {}
        for method in comparison.methods:
            others = method.settings
            if type(value := others.pop(key, None)) in (int, float):
                groups.setdefault(json.dumps(others, sort_keys=True), {})[value] = method
        swept = [group for group in groups.values() if len(group) > 1]
        firsts = [next(iter(group.values())) for group in swept]
        series = dict(
            zip(told_apart([(each.runs[0].parts, each.settings | {key: None}) for each in firsts]), swept, strict=True)
        )
        if series:
            lines = {
                name: {
                    label: {x: score for x, method in group.items() if (score := method.score(name))}
                    for label, group in series.items()
                }
                for name in metrics
            }
            levels = {
                name: (baseline.label, score[0]) for name in metrics if baseline and (score := baseline.score(name))
            }
            yield (
                key,
                Drawn(
                    score_plots.against_setting(key, lines, levels),
                    f"Scores against {key}. Bars are deviations over seeds.",
                ),
            )


def tail_sizes(comparison: Comparison, evidence: Evidence) -> Drawn | None:
    if "tail" not in evidence.accuracy.breakdown or evidence.questions.question_types.names == [""]:
        return None
    commonness = evidence.questions.commonness()
    tails = {int(mask.sum()): mask for factor in _TAIL_FACTORS if (mask := commonness < factor).sum() >= _LEAST_TAIL}
    points = {method.label: evidence.mean_points(method) for method in comparison.methods}
    lines = {label: [float(each[mask].mean()) for mask in tails.values()] for label, each in points.items()}
    shares = [100 * size / len(commonness) for size in [*tails, len(evidence.accuracy.breakdown["tail"])]]
    caption = "A tail holds the answers under some multiple of their type's mean count. The benchmark's is 1.2."
    return Drawn(score_plots.against_tail_size(shares[:-1], shares[-1], lines), caption) if tails else None


def distributions(evidence: Evidence, methods: list[Method]) -> Drawn:
    tested, everything = evidence.questions, evidence.prepared.questions
    training = everything.select(everything.in_splits(evidence.protocol.train))
    sources: dict[str, tuple[Questions, Column]] = {"Train": (training, training.main_answers())}
    sources[f"Test ({evidence.report})" if evidence.report != "test" else "Test"] = (tested, tested.main_answers())
    sources |= {f"→ {method.label}": (tested, evidence.answers(method.runs[0])) for method in methods}
    types = {
        kind: {
            name: Counter(answers[questions.question_types.map(kind.__eq__, bool)].values())
            for name, (questions, answers) in sources.items()
        }
        for kind, _ in Counter(tested.question_types.values()).most_common(_TYPES_SHOWN)
    }
    caption = (
        "Answers to the test's commonest question types: in training, in the test, and (→) as each first seed predicts."
    )
    return Drawn(answer_distributions(types), caption)
