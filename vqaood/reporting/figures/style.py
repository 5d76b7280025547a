import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text

from vqaood.reporting.figures.fonts import families_for

# Paul Tol's "muted" set, which colour-blind readers can tell apart.
COLORS = ["#332288", "#CC6677", "#44AA99", "#DDCC77", "#88CCEE", "#882255", "#117733", "#999933", "#AA4499"]
GREY = "#C8C8C8"
MARKERS = "os^Dv"
_STYLE: Any = {
    "text.parse_math": False,  # A dollar sign in a question is a dollar sign.
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def with_fonts(figure: Figure) -> set[str]:
    """Give its texts whatever further fonts they need. Returns the letters that no installed font has."""
    own, texts = get_font(findfont(FontProperties())), figure.findobj(Text)
    letters = {letter for text in texts for letter in text.get_text() if letter.isprintable()}
    if not (lacking := {letter for letter in letters if not own.get_char_index(ord(letter))}):
        return set()
    families, missing = families_for(lacking)
    for text in texts:
        text.set_fontfamily([own.family_name, *families])
    return missing


def look(number: int) -> dict[str, Any]:
    """A colour and a marker for the nth series."""
    return {"color": COLORS[number % len(COLORS)], "marker": MARKERS[number % len(MARKERS)]}


def short(text: str, width: int = 28) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else f"{text[: width - 1]}…"


def wrapped(text: str, width: int, lines: int = 3) -> str:
    return textwrap.fill(text, width, max_lines=lines, placeholder="…")


def rendered(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(
        file, format=kind, dpi=160, bbox_inches="tight", metadata={"CreationDate": None} if kind == "pdf" else None
    )
    return file.getvalue()
