"""Scores against one another, and against a setting."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vqaood.reporting.figures.style import look, short

Score = tuple[float, float | None]  # A mean, and its deviation over seeds.


class Curve(NamedTuple):
    setting: str
    points: dict[float, tuple[float, float]]  # By the setting's value.


def _legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    # Given outright, since matplotlib drops a label that starts with an underscore.
    axes.legend(handles, [short(label, 40) for label in labels], loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)


def in_against_out(
    names: tuple[str, str],
    scores: Mapping[str, tuple[Score, Score]],
    curves: Mapping[str, Sequence[Curve]],
    prior_curve: tuple[str, Sequence[tuple[float, ...]]] | None,
) -> Figure:
    figure = Figure((7.4, max(4.2, 0.19 * len(scores))))
    axes, handles = figure.subplots(), []
    for number, (label, ((x, x_error), (y, y_error))) in enumerate(scores.items()):
        style = look(number)
        handles.append(axes.errorbar(x, y, y_error, x_error, linestyle="none", elinewidth=0.8, zorder=3, **style)[0])
        for curve in curves.get(label, ()):
            axes.plot(*zip(*curve.points.values(), strict=True), ".:", color=style["color"], markersize=4, linewidth=1)
            for value in (min(curve.points), max(curve.points)) if len(curves) == 1 else ():
                text = f"{curve.setting.replace('alpha', 'α')} = {value:g}"
                axes.annotate(text, curve.points[value], (5, 5), textcoords="offset points", color=style["color"])
    axes.set(xlabel=f"Like training: {names[0]} (%)", ylabel=f"Under test: {names[1]} (%)")
    axes.margins(0.08)
    if prior_curve:
        # Its far end, where every answer is wrong, must not squeeze the methods into a corner.
        least = min(axes.get_xlim()[0], prior_curve[1][0][0] - 5)
        shown = next((end for end, place in enumerate(prior_curve[1], 1) if place[0] < least), None)
        handles += axes.plot(
            *zip(*prior_curve[1][:shown], strict=True), ".-", color="grey", markersize=4, linewidth=1.2
        )
    axes.grid(alpha=0.25)
    _legend(axes, handles, [*scores, *(prior_curve[:1] if prior_curve else ())])
    return figure


def risk_against_coverage(risks: Mapping[str, np.ndarray]) -> Figure:
    figure = Figure((7.4, max(3.6, 0.19 * len(risks))))
    axes, handles = figure.subplots(), []
    for number, line in enumerate(risks.values()):
        places = np.unique(np.linspace(len(line) // 50, len(line) - 1, 200).astype(int))
        handles += axes.plot(100 * (places + 1) / len(line), line[places], markersize=3, markevery=20, **look(number))
    axes.set(xlabel="Coverage: questions answered (%)", ylabel="Risk: those answered wrongly (%)")
    axes.grid(alpha=0.25)
    _legend(axes, handles, list(risks))
    return figure


def against_setting(
    setting: str, lines: Mapping[str, Mapping[str, Mapping[float, Score]]], levels: Mapping[str, tuple[str, float]]
) -> Figure:
    """`lines` is by metric, then by series, then by the setting's value. `levels` has each metric's baseline."""
    figure = Figure((3.6 * len(lines) + 1.4, 3.2))
    for axes, (metric, series) in zip(figure.subplots(1, len(lines), squeeze=False)[0], lines.items(), strict=True):
        handles: dict[str, Any] = {}
        for number, (label, scores) in enumerate(series.items()):
            values = sorted(scores)
            means, errors = [scores[value][0] for value in values], [scores[value][1] or 0 for value in values]
            handles[label] = axes.errorbar(values, means, errors, capsize=2, elinewidth=0.8, **look(number))[0]
        if metric in levels:
            handles[levels[metric][0]] = axes.axhline(levels[metric][1], color="grey", linestyle="--", linewidth=1)
        ticks = sorted({value for scores in series.values() for value in scores})
        if ticks[0] > 0 and ticks[-1] / ticks[0] >= 50:
            axes.set_xscale("log")
            axes.minorticks_off()
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.set(xlabel=setting, ylabel=f"{metric} (%)")
        axes.grid(alpha=0.25)
    _legend(axes, list(handles.values()), list(handles))
    return figure


def against_tail_size(shares: Sequence[float], official: float, scores: Mapping[str, Sequence[float]]) -> Figure:
    figure = Figure((7.4, max(3.6, 0.19 * len(scores))))
    axes = figure.subplots()
    handles = [axes.plot(shares, line, markersize=3, **look(number))[0] for number, line in enumerate(scores.values())]
    handles.append(axes.axvline(official, color="grey", linestyle="--", linewidth=1))
    axes.set(xlabel="Size of the tail (% of the test questions, rarest answers first)", ylabel="Accuracy on it (%)")
    axes.grid(alpha=0.25)
    _legend(axes, handles, [*scores, "The benchmark's tail"])
    return figure
