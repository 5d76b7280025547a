"""The figures that a comparison's scores and predictions support. Each gives None where they do not."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from vqaood.questions import Column, Questions
from vqaood.reporting.evidence import Evidence
from vqaood.reporting.runs import Comparison, Method, differing_keys
from vqaood.visualization import scores
from vqaood.visualization.answers import answer_distributions

_TYPES_SHOWN, _LEAST_TAIL = 6, 30
_TAIL_FACTORS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.2, 1.5, 2.0, 3.0, 5.0, np.inf)


class Drawn(NamedTuple):
    figure: Figure
    caption: str


def _in_and_out(comparison: Comparison, metric: str) -> tuple[str, str] | None:
    """The names of the ID and the OOD score that go with `metric`."""
    part = metric.partition("/")[2]
    for pair in ((f"id/{part}", f"ood/{part}"), ("head", "tail"), ("id/all", "ood/all")):
        if all(name in comparison.results["metrics"] for name in pair):
            return pair
    return None


def in_against_out(comparison: Comparison, metric: str) -> Drawn | None:
    if (names := _in_and_out(comparison, metric)) is None:
        return None
    points, curves = {}, {}
    for method in comparison.methods:
        if both := _both(method, names):
            points[method.label] = both
        for setting, values in method.runs[0].results.get("curves", {}).items():
            along = {value: _both(method, names, (setting, value)) for value in values}
            curves[method.label] = scores.Curve(
                setting, {value: (at[0][0], at[1][0]) for value, at in along.items() if at}
            )
    caption = "Each method's score in and out of distribution. Bars are deviations over seeds."
    caption += " A dotted line moves RMLVQA's α from the bias head (0) to the margin head (1)." * bool(curves)
    return Drawn(scores.in_against_out(names, points, curves), caption)


def _both(
    method: Method, names: tuple[str, str], curve: tuple[str, str] | None = None
) -> tuple[scores.Score, scores.Score] | None:
    inside, outside = (method.score(name, curve) for name in names)
    return (inside, outside) if inside and outside else None


def swept_values(comparison: Comparison, metric: str, baseline: Method | None) -> Iterator[tuple[str, Drawn]]:
    """A figure for each number in which some methods, alike in all else, differ."""
    metrics = list(dict.fromkeys([metric, *reversed(_in_and_out(comparison, metric) or ())]))[:2]
    for key in differing_keys(comparison.methods):
        groups: dict[str, dict[float, Method]] = {}
        for method in comparison.methods:
            others = method.runs[0].settings
            if type(value := others.pop(key, None)) in (int, float):
                groups.setdefault(json.dumps(others, sort_keys=True), {})[value] = method
        series = {_shared_name(list(group.values())): group for group in groups.values() if len(group) > 1}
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
                    scores.against_setting(key, lines, levels), f"Scores against {key}. Bars are deviations over seeds."
                ),
            )


def _shared_name(methods: list[Method]) -> str:
    """Their label without the part in brackets that differs, or else all their labels."""
    stems = [method.label.partition(" (") for method in methods]
    if len({stem for stem, *_ in stems}) > 1:
        return " / ".join(method.label for method in methods)
    shared = sorted(set.intersection(*(set(rest.removesuffix(")").split(", ")) for *_, rest in stems)) - {""})
    return stems[0][0] + (f" ({', '.join(shared)})" if shared else "")


def tail_sizes(comparison: Comparison, evidence: Evidence) -> Drawn | None:
    if "tail" not in evidence.accuracy.breakdown or evidence.questions.question_types.names == [""]:
        return None
    commonness = evidence.questions.commonness()
    tails = {int(mask.sum()): mask for factor in _TAIL_FACTORS if (mask := commonness < factor).sum() >= _LEAST_TAIL}
    points = {method.label: evidence.mean_points(method) for method in comparison.methods}
    lines = {label: [float(each[mask].mean()) for mask in tails.values()] for label, each in points.items()}
    shares = [100 * size / len(commonness) for size in [*tails, len(evidence.accuracy.breakdown["tail"])]]
    caption = "A tail holds the answers under some multiple of their type's mean count. The benchmark's is 1.2."
    return Drawn(scores.against_tail_size(shares[:-1], shares[-1], lines), caption) if tails else None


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
