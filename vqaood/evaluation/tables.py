"""Tables for the terminal."""

from collections.abc import Mapping, Sequence


def text_table(rows: Sequence[Sequence[str]]) -> str:
    """Labels on the left, and figures aligned right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    )


def score_table(rows: Mapping[str, Mapping[str, float]]) -> str:
    names = list(dict.fromkeys(name for scores in rows.values() for name in scores))
    body = [
        [row or "score", *(f"{scores[name]:.2f}" if name in scores else "-" for name in names)]
        for row, scores in rows.items()
    ]
    return text_table([["", *names], *body])
