"""Tables for the terminal."""

from collections.abc import Mapping, Sequence

_REPORTS = ("ood", "id", "gap")


def text_table(rows: Sequence[Sequence[str]]) -> str:
    """Labels on the left, and figures aligned right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    )


def score_table(metrics: Mapping[str, float]) -> str:
    """Flat metrics with a row for each split's prefix and a column for each name."""
    reports: dict[str, dict[str, str]] = {}
    for key, value in metrics.items():
        prefix, _, name = key.partition("/")
        row, name = (prefix, name) if prefix in _REPORTS and name else ("score", key)
        reports.setdefault(row, {})[name] = f"{value:.2f}"
    names = list(dict.fromkeys(name for scores in reports.values() for name in scores))
    body = [[row, *(scores.get(name, "-") for name in names)] for row, scores in reports.items()]
    return text_table([["", *names], *body])
