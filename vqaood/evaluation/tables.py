"""Tables for the terminal."""

from collections.abc import Collection, Mapping, Sequence


def text_table(rows: Sequence[Sequence[str]], left: Collection[int] = (0,)) -> str:
    """Columns are aligned right, apart from those in `left`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join((text.ljust if n in left else text.rjust)(widths[n]) for n, text in enumerate(row)).rstrip()
        for row in rows
    )


def score_table(rows: Mapping[str, Mapping[str, float]]) -> str:
    names = list(dict.fromkeys(name for scores in rows.values() for name in scores))
    body = [
        [row or "score", *(f"{scores[name]:.2f}" if name in scores else "-" for name in names)]
        for row, scores in rows.items()
    ]
    return text_table([["", *names], *body])
