"""Runs, sorted into the seeds of one method, and into the methods that may be compared."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

from vqaood.recipe import recipe

_PLAIN_PARTS = ("PlainObjective", "PlainScheme")


class Run(NamedTuple):
    path: Path  # Of its results file.
    results: dict[str, Any]

    @property
    def conditions(self) -> dict[str, Any]:
        """What must be equal before two scores mean the same."""
        return {key: self.results.get(key) for key in ("benchmark", "protocol", "splits", "scoring_rule")}

    @property
    def settings(self) -> dict[str, Any]:
        """What must also be equal before two runs are seeds of one method."""
        results, config = self.results, self.results.get("config", {})
        settings = {
            key: value for key, value in recipe(config).items() if not key.startswith(("randomness", "evaluator"))
        }
        settings["precision"] = config.get("executor", {}).get("precision", "auto")
        settings["features"] = results.get("features", {}).get("checksum")
        settings["selection"] = results.get("selection", {}).get("rule")
        settings["start"] = results.get("start", {}).get("checksum")
        if (trained := results.get("trained_on", {})).get("splits") not in (None, results["splits"]):
            checksums = " ".join(split["checksum"][:6] for split in trained["splits"].values())
            settings["trained_on"] = f"{trained['protocol']} {checksums}"
        if results.get("seed") is None and "reference" not in results:  # Someone else's weights or predictions.
            settings["file"] = str(self.path)
        return settings

    @property
    def label(self) -> str:
        config = self.results.get("config", {})
        kinds = [config.get("model", {}).get(slot, {}).get("type") for slot in ("backbone", "objective", "scheme")]
        parts = " + ".join(kind for kind in kinds if kind and kind not in _PLAIN_PARTS).replace("XGGM", "X-GGM")
        return config.get("label") or parts or f"{self.path.parent.name}/{self.path.name}"


@dataclass
class Method:
    label: str
    runs: list[Run]

    @property
    def is_trained(self) -> bool:
        return "checkpoint" in self.runs[0].results

    def score(self, metric: str, curve: tuple[str, str] | None = None) -> tuple[float, float | None] | None:
        """The mean over seeds and, with two or more, their sample deviation. `curve` is a setting and its value."""
        scores = [
            run.results["metrics"] if curve is None else run.results["curves"][curve[0]][curve[1]] for run in self.runs
        ]
        if not all(metric in each for each in scores):
            return None
        values = [each[metric] for each in scores]
        return fmean(values), stdev(values) if len(values) > 1 else None


@dataclass
class Comparison:
    """Methods that were scored on the same questions, under one protocol and one rule."""

    methods: list[Method]

    @property
    def results(self) -> dict[str, Any]:
        """Of one run, for what they all share."""
        return self.methods[0].runs[0].results

    @property
    def title(self) -> str:
        named = [
            (name, self.results.get(key))
            for name, key in (("", "benchmark"), ("protocol ", "protocol"), ("scoring rule ", "scoring_rule"))
        ]
        return ", ".join(f"{name}{value}" for name, value in named if value)

    def method(self, label: str | None) -> Method | None:
        return next((method for method in self.methods if method.label == label), None)


def comparisons(runs: Iterable[Run], say: Callable[[str], None]) -> list[Comparison]:
    found = []
    for comparable in _grouped(runs, lambda run: run.conditions):
        seeds = _grouped(comparable, lambda run: (run.label, run.settings))
        methods = [Method(group[0].label, _one_a_seed(group, say)) for group in seeds]
        for label, count in Counter(method.label for method in methods).items():
            if count > 1:
                _tell_apart([method for method in methods if method.label == label])
        found.append(Comparison(methods))
    return found


def differing_keys(methods: Sequence[Method]) -> list[str]:
    settings = [method.runs[0].settings for method in methods]
    keys = dict.fromkeys(key for each in settings for key in each)
    return [key for key in keys if any(each.get(key) != settings[0].get(key) for each in settings)]


def _grouped(runs: Iterable[Run], key: Callable[[Run], object]) -> list[list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(json.dumps(key(run), sort_keys=True), []).append(run)
    return list(groups.values())


def _one_a_seed(runs: list[Run], say: Callable[[str], None]) -> list[Run]:
    """A copy or a second test of a run is no further evidence."""
    by_seed: dict[object, Run] = {}
    for run in runs:
        if (first := by_seed.setdefault(run.results.get("seed"), run)) is not run:
            say(f"{run.path} is left out: it repeats the settings and the seed of {first.path}.")
    return list(by_seed.values())


def _tell_apart(methods: list[Method]) -> None:
    keys = differing_keys(methods)
    endings = [key.rpartition(".")[2] for key in keys]
    names = [ending if endings.count(ending) == 1 else key for key, ending in zip(keys, endings, strict=True)]
    for method in methods:
        settings = method.runs[0].settings
        own = ", ".join(
            f"{name}={settings[key]}" for key, name in zip(keys, names, strict=True) if settings.get(key) is not None
        )
        method.label += f" ({own})" if own else ""
