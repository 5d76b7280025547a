"""The figures that a comparison's scores and predictions support. Each gives None where they do not."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from msgspec.structs import replace

from vqaood.evaluation.abstaining import risks
from vqaood.reporting.comparisons import Comparison, Method, differing_keys, told_apart
from vqaood.reporting.evidence import Evidence
from vqaood.reporting.figures import score_plots
from vqaood.reporting.figures.answer_plots import answer_distributions
from vqaood.runs.results import GAP, ID, OOD
from vqaood.runs.saving import CONFIDENCE
from vqaood.structures import CurvePoint
from vqaood.structures.questions import Column, Questions
from vqaood.structures.rule_names import TAU

_TYPES_SHOWN, _LEAST_TAIL = 6, 30
_TAIL_FACTORS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.2, 1.5, 2.0, 3.0, 5.0, np.inf)


class Drawn(NamedTuple):
    figure: Figure
    caption: str


def shifts_for(comparison: Comparison, metric: str) -> list[tuple[str, str]]:
    """The names of each test's ID and OOD score. Those that go with `metric` come first."""
    asked, pairs = comparison.scores[metric], comparison.shifts
    like_it = {
        each.test_set: name
        for name, each in comparison.scores.items()
        if replace(each, test_set=asked.test_set, value=asked.value) == asked
    }
    tested = {GAP: asked.of, ID: OOD}.get(asked.test_set, asked.test_set)
    others = [pair for pair in pairs if comparison.scores[pair[1]].test_set != tested]
    own = (
        [(like_it[ID], like_it[tested])]
        if {ID, tested} <= like_it.keys()
        else [pair for pair in pairs if pair not in others]
    )
    return own + others


def in_against_out(comparison: Comparison, names: tuple[str, str], baseline: Method | None) -> Drawn | None:
    points, curves, prior_curve = {}, dict[str, list[score_plots.Curve]](), None
    for method in comparison.methods:
        if both := _both(method, names):
            points[method.label] = both
        along = {
            at: (both[0][0], both[1][0]) for at in method.results.curve_points if (both := _both(method, names, at))
        }
        for setting in dict.fromkeys(at.setting for at in along):
            means = {at.value: place for at, place in along.items() if at.setting == setting}
            if setting != TAU:
                curves.setdefault(method.label, []).append(score_plots.Curve(setting, means))
            elif method is baseline:
                start = tuple(score[0] for score in points[method.label])
                prior_curve = f"{method.label}, prior divided out", [start, *means.values()]
    caption = f"Each method's {names[0]} against its {names[1]}. Bars are deviations over seeds."
    caption += " A method must lie above the grey line, which the baseline reaches by dividing out its prior." * bool(
        prior_curve
    )
    caption += " A dotted line moves a method's own mix: of its heads (α), or of its weights (WiSE-FT)." * bool(curves)
    return Drawn(score_plots.in_against_out(names, points, curves, prior_curve), caption) if points else None


def risk_against_coverage(evidence: Evidence) -> Drawn | None:
    lines = {
        method.label: 100 * risks(confidence, evidence.points(method.runs[0]) / 100)
        for method in evidence.methods
        if (confidence := evidence.details(method.runs[0]).get(CONFIDENCE)) is not None
    }
    caption = f"On {evidence.name}: how often each first seed is wrong if it gives only its most confident answers."
    return Drawn(score_plots.risk_against_coverage(lines), caption) if lines else None


def _both(
    method: Method, names: tuple[str, str], curve: CurvePoint | None = None
) -> tuple[score_plots.Score, score_plots.Score] | None:
    inside, outside = (method.score(name, curve) for name in names)
    return (inside, outside) if inside and outside else None


def swept_values(comparison: Comparison, metric: str, baseline: Method | None) -> Iterator[tuple[str, Drawn]]:
    """A figure for each number in which some methods, alike in all else, differ."""
    metrics = list(
        dict.fromkeys([metric, *(name for pair in shifts_for(comparison, metric) for name in reversed(pair))])
    )[:2]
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


def tail_sizes(evidence: Evidence) -> Drawn | None:
    if "tail" not in evidence.accuracy.breakdown or evidence.questions.question_types.names == [""]:
        return None
    commonness = evidence.questions.commonness()
    tails = {int(mask.sum()): mask for factor in _TAIL_FACTORS if (mask := commonness < factor).sum() >= _LEAST_TAIL}
    points = {method.label: evidence.mean_points(method) for method in evidence.methods}
    lines = {label: [float(each[mask].mean()) for mask in tails.values()] for label, each in points.items()}
    shares = [100 * size / len(commonness) for size in [*tails, len(evidence.accuracy.breakdown["tail"])]]
    caption = "A tail holds the answers under some multiple of their type's mean count. The benchmark's is 1.2."
    return Drawn(score_plots.against_tail_size(shares[:-1], shares[-1], lines), caption) if tails else None


def distributions(evidence: Evidence, methods: list[Method]) -> Drawn:
    tested, training = evidence.questions, evidence.folder.subset(evidence.folder.protocol.train)
    sources: dict[str, tuple[Questions, Column]] = (
        {"Train": (training, training.main_answers())} if len(training) else {}
    )
    sources[f"Test ({evidence.name})" if evidence.name != "test" else "Test"] = (tested, tested.main_answers())
    sources |= {f"→ {method.label}": (tested, evidence.answers(method.runs[0])) for method in methods}
    types = {
        kind: {
            name: Counter(answers[questions.question_types.map(kind.__eq__, bool)].values())
            for name, (questions, answers) in sources.items()
        }
        for kind, _ in Counter(tested.question_types.values()).most_common(_TYPES_SHOWN)
    }
    caption = f"Answers to {evidence.name}'s commonest question types. An arrow marks what a first seed predicts."
    return Drawn(answer_distributions(types), caption)
