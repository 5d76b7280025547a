"""Every figure that a comparison supports."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from vqaood.errors import UserError
from vqaood.reporting.comparisons import Comparison, Method
from vqaood.reporting.evidence import Evidence
from vqaood.reporting.figures import of_scores
from vqaood.reporting.figures.of_models import ModelFigures
from vqaood.reporting.figures.of_scores import Drawn
from vqaood.reporting.figures.style import rendered, styled
from vqaood.reporting.page import Picture

_PIXELS_AN_INCH = 100


def pictures(
    comparison: Comparison,
    metric: str,
    baseline: Method | None,
    shown: list[Method],
    evidence: Evidence | None,
    example_rows: np.ndarray,
    images: Path | None,
    say: Callable[[str], None],
) -> list[Picture]:
    """`shown` are the one or two methods to look at closely. A figure whose files are gone is left out."""
    wanted: dict[str, Callable[[], Drawn | None]] = {}
    if evidence is not None:
        inside = ModelFigures(evidence, images)
        if len(shown) == 2:
            wanted["examples"] = partial(inside.examples, (shown[0], shown[1]), example_rows)
        wanted["answer_distributions"] = partial(of_scores.distributions, evidence, shown)
        wanted["tail_size"] = partial(of_scores.tail_sizes, comparison, evidence)
        wanted["joint_features"] = partial(inside.joint_features, [method for method in shown if method.is_trained])
        if with_graphs := [
            method for method in [*shown[::-1], *comparison.methods] if "relations" in method.results.records
        ]:
            wanted["relations"] = partial(inside.relations, with_graphs[0])

    with styled():
        drawn = {"id_ood": of_scores.in_against_out(comparison, metric)}
        drawn |= {f"swept_{key}": figure for key, figure in of_scores.swept_values(comparison, metric, baseline)}
        for name, draw in wanted.items():
            try:
                drawn[name] = draw()
            except UserError as error:
                say(f"The figure {name} is left out: {error}")
        return [_picture(name, *each) for name, each in drawn.items() if each]


def _picture(name: str, figure: Figure, caption: str) -> Picture:
    width = round(figure.get_figwidth() * _PIXELS_AN_INCH)
    # A setting's name comes from a results file, and becomes a file's name.
    return Picture(re.sub(r"[^\w.]", "_", name), caption, width, rendered(figure, "png"), rendered(figure, "pdf"))
