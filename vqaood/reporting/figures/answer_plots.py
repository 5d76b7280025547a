"""What was asked and answered."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from vqaood.reporting.figures.style import COLORS, GREY, short, wrapped

_ANSWERS_SHOWN, _ACROSS = 6, 2
_RIGHT, _WRONG = "#117733", "#B2182B"


def answer_distributions(types: Mapping[str, Mapping[str, Counter[str]]]) -> Figure:
    """A panel for each question type, with a bar of answer counts for each source."""
    down, bars = -(-len(types) // _ACROSS), max(map(len, types.values()))
    figure = Figure((10, down * (0.75 + 0.26 * bars)))
    panels = list(figure.subplots(down, _ACROSS, squeeze=False).flat)
    for axes, (name, sources) in zip(panels, types.items(), strict=False):
        shares = [
            Counter({answer: 100 * n / counts.total() for answer, n in counts.items()}) for counts in sources.values()
        ]
        shown = [answer for answer, _ in sum(shares, Counter()).most_common(_ANSWERS_SHOWN)]
        labels, left = [short(source, 24) for source in sources], np.zeros(len(sources))
        for answer, color in zip(shown, COLORS, strict=False):
            widths = np.array([each[answer] for each in shares])
            axes.barh(range(len(labels)), widths, left=left, color=color, edgecolor="white", linewidth=0.5)
            left += widths
        rest = np.array([each.total() for each in shares]) - left
        axes.barh(range(len(labels)), rest, left=left, color=GREY, edgecolor="white", linewidth=0.5)
        axes.set_yticks(range(len(labels)), labels)
        axes.set(
            xlim=(0, 100),
            ylim=(len(labels) - 0.5, -0.5),
            title=short(name or "all questions", 48),
            xlabel="% of answers",
        )
        keys = [*zip(shown, COLORS, strict=False), *([("the rest", GREY)] if rest.max() > 1e-6 else [])]
        handles, names = [Patch(color=color) for _, color in keys], [short(answer, 16) for answer, _ in keys]
        axes.legend(
            handles, names, loc="upper left", bbox_to_anchor=(1, 1.12), fontsize=7, handlelength=1, labelspacing=0.25
        )
    for axes in panels[len(types) :]:
        axes.set_axis_off()
    return figure


class Example(NamedTuple):
    question: str
    reference: str
    answers: list[tuple[str, str, bool]]  # The method, its answer, and whether that is right.
    pixels: np.ndarray | None
    aspect: float  # Height over width.
    boxes: np.ndarray  # [regions, 4], as fractions of the image
    names: Sequence[str]  # Of the boxes. Drawn only where there is no picture.


def example_panels(examples: Sequence[Example]) -> Figure:
    across = min(4, len(examples))
    down = -(-len(examples) // across)
    figure = Figure((2.7 * across, 3.7 * down))
    panels = list(figure.subplots(down, across, squeeze=False).flat)
    for axes in panels:
        axes.set_axis_off()
    for axes, example in zip(panels, examples, strict=False):
        axes.set(xlim=(0, 1), ylim=(1, 0), title=wrapped(example.question, 34))
        if example.pixels is None:
            axes.add_patch(Rectangle((0, 0), 1, 1, color="#F2F2F2"))
            axes.text(0.98, 0.98, "no picture", color="grey", fontsize=7, ha="right", va="bottom")
        else:
            axes.imshow(example.pixels, extent=(0, 1, 1, 0))
        axes.set_aspect(min(max(example.aspect, 0.5), 1.2))
        color = "#777777" if example.pixels is None else "#FFD400"
        for left, top, right, bottom in example.boxes:
            axes.add_patch(
                Rectangle((left, top), right - left, bottom - top, fill=False, color=color, linewidth=0.4, alpha=0.7)
            )
        if example.pixels is None:
            _name_boxes(axes, example)
        lines = [(f"Reference: {short(example.reference)}", "black")]
        lines += [
            (f"{'✓' if right else '✗'} {short(method, 20)}: {short(answer, 18)}", _RIGHT if right else _WRONG)
            for method, answer, right in example.answers
        ]
        for number, (line, ink) in enumerate(lines):
            axes.annotate(
                line, (0, 0), (0, -12 * (number + 1)), "axes fraction", "offset points", color=ink, fontsize=8
            )
    return figure


def _name_boxes(axes: Axes, example: Example) -> None:
    """As many as fit, in the detector's order."""
    taken: list[tuple[float, float]] = []
    for name, (left, top, *_) in zip(example.names, example.boxes, strict=False):
        x, y = min(left, 0.65) + 0.01, min(top, 0.88) + 0.01
        if all(abs(x - other_x) > 0.36 or abs(y - other_y) > 0.07 for other_x, other_y in taken):
            taken.append((x, y))
            axes.text(x, y, short(name, 18), fontsize=6, va="top")
