"""Tables as text."""

import re
from collections.abc import Collection, Sequence

from tabulate import DataRow, TableFormat, tabulate

_PLAIN = TableFormat(None, None, None, None, DataRow("", "  ", ""), DataRow("", "  ", ""), 0, None)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def plain(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return _CONTROL.sub(" ", text)


def text_table(rows: Sequence[Sequence[str]], left: Collection[int] = (0,), style: str | None = None) -> str:
    """The first row is the header. Columns are aligned right, apart from those in `left`. `style` is tabulate's."""
    alignment = ["left" if column in left else "right" for column in range(len(rows[0]))]
    if style is None:  # As a row, the header takes no extra padding.
        return tabulate(rows, tablefmt=_PLAIN, colalign=alignment, disable_numparse=True)
    return tabulate(rows, "firstrow", style, colalign=alignment, disable_numparse=True)
