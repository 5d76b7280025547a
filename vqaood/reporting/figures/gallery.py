"""Every figure that a comparison supports."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from vqaood.errors import UserError
from vqaood.reporting.comparisons import Comparison, Method
from vqaood.reporting.evidence import Evidence
from vqaood.reporting.figures import of_scores
from vqaood.reporting.figures.fonts import advice_for
from vqaood.reporting.figures.of_models import ModelFigures
from vqaood.reporting.figures.of_scores import Drawn
from vqaood.reporting.figures.style import rendered, styled, with_fonts
from vqaood.reporting.page import Picture
from vqaood.reporting.tables import disagreements

_PIXELS_AN_INCH = 100
Wanted = dict[str, Callable[[], Drawn | None]]


def pictures(
    comparison: Comparison,
    metric: str,
    baseline: Method | None,
    shown: list[Method],
    test_sets: list[Evidence],
    images: Path | None,
    say: Callable[[str], None],
) -> list[Picture]:
    """`shown` are the one or two methods to look at closely. A figure whose files are gone is left out.

    The figures of any test set but the first end in its name.
    """
    wanted: Wanted = {}
    for number, names in enumerate(of_scores.shifts_for(comparison, metric)):
        ending = f"_{comparison.scores[names[1]].test_set}" * bool(number)
        wanted[f"id_ood{ending}"] = partial(of_scores.in_against_out, comparison, names, baseline)
    for number, evidence in enumerate(test_sets):
        own = _of_test_set(evidence, [each for each in shown if each in evidence.methods], images, not number)
        wanted |= {f"{name}_{evidence.name}" if number else name: draw for name, draw in own.items()}
    with styled():
        drawn: dict[str, Drawn | None] = {}
        for name, draw in wanted.items():
            try:
                drawn[name] = draw()
            except UserError as error:
                say(f"The figure {name} is left out: {error}")
        drawn |= {f"swept_{key}": figure for key, figure in of_scores.swept_values(comparison, metric, baseline)}
        found = {name: each for name, each in drawn.items() if each}
        if missing := set().union(*(with_fonts(each.figure) for each in found.values())):
            say(advice_for(missing))
        return [_picture(name, each) for name, each in found.items()]


def _of_test_set(evidence: Evidence, shown: list[Method], images: Path | None, is_first: bool) -> Wanted:
    inside = ModelFigures(evidence, images)
    wanted: Wanted = {
        "examples": partial(inside.examples, shown, disagreements(evidence, shown)),
        "answer_distributions": partial(of_scores.distributions, evidence, shown),
        "tail_size": partial(of_scores.tail_sizes, evidence),
        "risk_coverage": partial(of_scores.risk_against_coverage, evidence),
    }
    if is_first:
        wanted["joint_features"] = partial(inside.joint_features, [method for method in shown if method.is_trained])
        if graphs := [method for method in [*shown[::-1], *evidence.methods] if "relations" in method.results.records]:
            wanted["relations"] = partial(inside.relations, graphs[0])
    return wanted


def _picture(name: str, drawn: Drawn) -> Picture:
    figure, caption = drawn
    width = round(figure.get_figwidth() * _PIXELS_AN_INCH)
    # A setting's name comes from a results file, and becomes a file's name.
    return Picture(re.sub(r"[^\w.]", "_", name), caption, width, rendered(figure, "png"), rendered(figure, "pdf"))
