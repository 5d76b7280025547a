"""Runs, sorted into the seeds of one method, and into the methods that may be compared."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any

from vqaood.reporting.runs import Run
from vqaood.runs.results import ALL, ID, Results, Score
from vqaood.structures import CurvePoint


@dataclass(eq=False)
class Method:
    label: str
    runs: list[Run]

    @property
    def results(self) -> Results:
        """Of its first seed."""
        return self.runs[0].results

    @property
    def settings(self) -> dict[str, Any]:
        return self.runs[0].identity.row

    @property
    def is_trained(self) -> bool:
        return self.results.checkpoint is not None

    def score(self, name: str, point: CurvePoint | None = None) -> tuple[float, float | None] | None:
        """The mean over seeds and, with two or more, their sample deviation."""
        scores = [run.named(point) for run in self.runs]
        if not all(name in each for each in scores):
            return None
        values = [each[name].value for each in scores]
        return fmean(values), stdev(values) if len(values) > 1 else None


@dataclass
class Comparison:
    """Methods that were scored on the same questions, under one protocol and one rule."""

    methods: list[Method]

    @property
    def results(self) -> Results:
        """Of one run, for what they all share."""
        return self.methods[0].results

    @cached_property
    def scores(self) -> dict[str, Score]:
        """What each flat name that any run has stands for."""
        return {name: score for method in self.methods for run in method.runs for name, score in run.named().items()}

    @property
    def test_sets(self) -> list[str]:
        """Those for which some method has the predictions of all its seeds."""
        names = (
            name
            for method in self.methods
            for name in [*method.results.predictions, *method.runs[0].later]
            if all(run.holder_of(name) for run in method.runs)
        )
        return [*dict.fromkeys(names)]

    @property
    def shifts(self) -> list[tuple[str, str]]:
        """For each test, the names of an ID and an OOD score: its head and tail, or else `id` and itself."""
        names = {
            (each.test_set, each.group): name
            for name, each in self.scores.items()
            if each == Score(each.test_set, each.value, group=each.group)
        }
        pairs = []
        for name in (score.test_set for score in self.scores.values() if score.is_overall and score.test_set != ID):
            keys = (
                [(name, "head"), (name, "tail")]
                if (name, "tail") in names and (name, "head") in names
                else [(ID, ALL), (name, ALL)]
            )
            pairs += [(names[keys[0]], names[keys[1]])] if keys[0] in names else []
        return pairs

    @property
    def plain_method(self) -> Method | None:
        """The first that is only a backbone which sees the image."""
        plain = (each for each in self.methods if each.is_trained and len(each.runs[0].kinds) == 1)
        return next(
            (
                each
                for each in plain
                if each.runs[0].parts != "QuestionOnly" and not each.settings.get("model.mask_top_answer")
            ),
            None,
        )

    @property
    def title(self) -> str:
        results = self.results
        named = {"": results.benchmark, "protocol ": results.protocol, "scoring rule ": results.scoring_rule}
        return ", ".join(f"{name}{value}" for name, value in named.items() if value)

    def method(self, label: str | None) -> Method | None:
        return next((method for method in self.methods if method.label == label), None)


def comparisons(runs: Iterable[Run], say: Callable[[str], None]) -> list[Comparison]:
    found = []
    for comparable in _grouped(runs, lambda run: run.identity.table):
        seeds = _grouped(comparable, lambda run: (run.label, run.identity.row))
        methods = [Method(group[0].label, _one_a_seed(group, say)) for group in seeds]
        for method, label in zip(methods, told_apart([(each.label, each.settings) for each in methods]), strict=True):
            method.label = label
        found.append(Comparison(methods))
    return found


def differing_keys(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for each in settings for key in each)
    return [key for key in keys if any(each.get(key) != settings[0].get(key) for each in settings)]


def told_apart(named: Sequence[tuple[str, Mapping[str, Any]]]) -> list[str]:
    """Each name, followed by the settings in which it differs from its namesakes."""
    labels = []
    for name, settings in named:
        keys = differing_keys([others for other, others in named if other == name])
        endings = {key: key.rpartition(".")[2] for key in keys}
        counts = Counter(endings.values())
        own = ", ".join(
            f"{ending if counts[ending] == 1 else key}={settings[key]}"
            for key, ending in endings.items()
            if settings.get(key) is not None
        )
        labels.append(f"{name} ({own})" if own else name)
    return labels


def _grouped(runs: Iterable[Run], key: Callable[[Run], object]) -> list[list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(json.dumps(key(run), sort_keys=True), []).append(run)
    return list(groups.values())


def _one_a_seed(runs: list[Run], say: Callable[[str], None]) -> list[Run]:
    """A copy or a second test of a run is no further evidence."""
    by_seed: dict[object, Run] = {}
    for run in runs:
        if (first := by_seed.setdefault(run.results.seed, run)) is not run:
            say(f"{run.path} is left out: it repeats the settings and the seed of {first.path}.")
    return list(by_seed.values())
