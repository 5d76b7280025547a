"""One table, written for the terminal, Markdown, LaTeX and CSV. Users' text stays text in each."""

import csv
import html
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tabulate import LATEX_ESCAPE_RULES

from vqaood.io.text_tables import plain, text_table

# tabulate's escapes, with text symbols in place of its maths, and a few that it lacks.
_LATEX = str.maketrans(
    LATEX_ESCAPE_RULES
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}", "†": r"\dag{}"}
    | {"^": r"\textasciicircum{}"}
)
_STAND_IN = r"\ifcsname u8:\detokenize{%(letter)s}\endcsname\else\DeclareUnicodeCharacter{%(code)04X}{U+%(code)04X}\fi"


class Cell(NamedTuple):
    """A figure, with its deviation over seeds or its interval, if it has one."""

    value: float
    deviation: float | None = None
    interval: tuple[float, float] | None = None
    best: bool = False
    digits: int = 2
    signed: bool = True  # Where it has an interval.

    def text(self) -> str:
        if self.interval is not None:
            return "{} [{}, {}]".format(*(f"{each:{'+' * self.signed}.2f}" for each in (self.value, *self.interval)))
        return f"{self.value:.{self.digits}f}" + ("" if self.deviation is None else f" ± {self.deviation:.2f}")


Entry = str | Cell | None


@dataclass
class Table:
    header: list[str]
    rows: list[list[Entry]]
    title: str = ""
    quoted: list[list[Entry]] = field(default_factory=list)  # Rows that we did not measure.
    notes: list[str] = field(default_factory=list)

    def holds_figures(self, column: int) -> bool:
        return any(isinstance(row[column], Cell) for row in self.rows + self.quoted)

    @property
    def text_columns(self) -> list[int]:
        return [column for column in range(len(self.header)) if not self.holds_figures(column)]


def _written(table: Table, escape: Callable[[str], str], bold: str = "{}", italic: str = "{}") -> list[list[str]]:
    def entry(value: Entry) -> str:
        if isinstance(value, Cell):
            return bold.format(value.text()) if value.best else value.text()
        return "" if value is None else escape(plain(value))

    quoted: list[list[Entry]] = [[f"{row[0]} (quoted)", *row[1:]] for row in table.quoted]
    lines = [[*map(entry, table.header)], *([*map(entry, row)] for row in table.rows)]
    return lines + [[text and italic.format(text) for text in map(entry, row)] for row in quoted]


def as_text(table: Table) -> str:
    lines = [
        plain(table.title),
        text_table(_written(table, str), table.text_columns) if table.rows else "",
        *map(plain, table.notes),
    ]
    return "\n".join(filter(None, lines))


def as_markdown(tables: Sequence[Table]) -> str:
    def escape(text: str) -> str:
        return html.escape(re.sub(r"[\\`*_\[\]|$~#]", r"\\\g<0>", text), quote=False)

    parts = []
    for table in tables:
        lines = text_table(_written(table, escape, "**{}**", "*{}*"), table.text_columns, "pipe")
        parts += [f"## {escape(plain(table.title))}", lines, *(escape(plain(note)) for note in table.notes)]
    return "\n\n".join(parts) + "\n"


def as_latex(tables: Sequence[Table]) -> str:
    """A whole document, from which a tabular can be copied. It needs booktabs."""

    def escape(text: str) -> str:
        # The braces keep a leading [ or * from being read as an option of the line before.
        escaped = "{" + text.translate(_LATEX) + "}"
        return re.sub(r"([-,'])(?=\1)", r"\1{}", escaped)  # Two of these would join into another sign.

    lines = []
    for table in tables:
        rows = _written(table, escape, r"\textbf{{{}}}", r"\textit{{{}}}")
        if table.quoted:
            rows[1 + len(table.rows)][0] = r"\midrule " + rows[1 + len(table.rows)][0]
        # tabulate's booktabs style would escape the cells again.
        tabular = text_table(rows, table.text_columns, "latex_raw")
        for rule in (r"\toprule", r"\midrule", r"\bottomrule"):
            tabular = tabular.replace("\n\\hline\n", f"\n{rule}\n", 1)
        lines += [
            rf"\paragraph{escape(plain(table.title))}\mbox{{}}\par\medskip",
            r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            tabular + r"}\par\medskip",
            *(rf"\noindent{{\footnotesize {escape(plain(note))}}}\par" for note in table.notes),
        ]
    body = "\n".join(lines)
    # pdfLaTeX stops at a letter that its fonts lack. XeLaTeX and LuaLaTeX do not.
    stand_ins = [_STAND_IN % {"letter": letter, "code": ord(letter)} for letter in sorted(set(body)) if letter > "ÿ"]
    packages = [r"\usepackage[T1]{fontenc}", r"\usepackage{lmodern, booktabs, graphicx, iftex}"]
    preamble = [r"\documentclass{article}", *packages, r"\ifPDFTeX", *stand_ins, r"\fi"]
    return "\n".join([*preamble, r"\begin{document}", body, r"\end{document}", ""])


def as_csv(tables: Sequence[Table]) -> str:
    """One header for all the tables. A deviation and an interval's ends have columns of their own."""
    records, has_sources = [], any(table.quoted for table in tables)
    for table in tables:
        for source, rows in (("measured", table.rows), ("quoted", table.quoted)):
            for row in rows:
                record: dict[str, object] = {"table": _inert(table.title)} if len(tables) > 1 else {}
                for name, entry in zip(map(_inert, table.header), row, strict=True):
                    record |= _fields(name, entry)
                records.append(record | ({"source": source} if has_sources else {}))
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for record in records for name in record)))
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def _fields(name: str, entry: Entry) -> dict[str, object]:
    if not isinstance(entry, Cell):
        return {name: _inert(entry or "")}
    figures = {name: entry.value} | ({} if entry.deviation is None else {f"{name} deviation": entry.deviation})
    figures |= dict(zip((f"{name} low", f"{name} high"), entry.interval or (), strict=False))
    return {name: round(value, 4) for name, value in figures.items()}


def _inert(text: str) -> str:
    """A spreadsheet would run text that starts so as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")) else text
