"""What is inside a model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from vqaood.reporting.figures.style import COLORS, GREY, short, wrapped


class Relations(NamedTuple):
    question: str
    names: Sequence[str]
    target: np.ndarray
    generated: np.ndarray


def relation_matrices(cases: Sequence[Relations]) -> Figure:
    regions = len(cases[0].names)
    side = 3.2 if regions <= 12 else 5.0
    figure = Figure((2 * side + 1.2, side * len(cases)))
    for row, case in zip(figure.subfigures(len(cases), squeeze=False).flat, cases, strict=True):
        row.suptitle(wrapped(case.question, 90, 2))
        for axes, title, matrix in zip(row.subplots(1, 2), ("Target", "Generated"), case[2:], strict=True):
            # The diagonal is 0 by construction, and would take up the colour scale.
            image = axes.imshow(np.ma.masked_array(matrix, np.eye(regions, dtype=bool)), cmap="viridis")
            names, size = [short(name, 22) for name in case.names], min(8, 215 / regions)
            axes.set_xticks(range(regions), names, rotation=90, fontsize=size)
            axes.set_yticks(range(regions), names, fontsize=size)
            axes.set_title(title)
            axes.tick_params(length=0)
            row.colorbar(image, ax=axes, shrink=0.7, format="%.2f")
    return figure


def joint_features(features: Mapping[str, np.ndarray], groupings: Mapping[str, Sequence[str]]) -> Figure:
    """A row of t-SNE maps for each method, coloured by each grouping's commonest values."""
    figure = Figure((5 * len(groupings), 3.4 * len(features)))
    panels = figure.subplots(len(features), len(groupings), squeeze=False)
    for row, (method, vectors) in zip(panels, features.items(), strict=True):
        places = TSNE(
            perplexity=min(30, (len(vectors) - 1) / 3), metric="cosine", init="random", random_state=0
        ).fit_transform(vectors)
        for axes, (grouping, values) in zip(row, groupings.items(), strict=True):
            shown = [value for value, _ in Counter(values).most_common(len(COLORS))]
            groups = [
                (short(value or "none", 20), np.asarray(values) == value, color)
                for value, color in zip(shown, COLORS, strict=False)
            ]
            if (rest := ~np.isin(values, shown)).any():
                groups.append(("the rest", rest, GREY))
            handles = [
                axes.scatter(*places[rows].T, s=7, color=color, linewidths=0, zorder=color != GREY)
                for _, rows, color in groups
            ]
            axes.legend(
                handles,
                [name for name, *_ in groups],
                loc="upper left",
                bbox_to_anchor=(1, 1),
                fontsize=7,
                markerscale=2,
            )
            axes.set(title=f"{short(method, 32)}, by {grouping}", xticks=[], yticks=[])
            axes.spines[:].set_visible(False)
    return figure
