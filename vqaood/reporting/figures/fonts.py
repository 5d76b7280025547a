"""Installed fonts for the letters that matplotlib's own lacks."""

import unicodedata
from collections.abc import Collection
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_CJK = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "FULLWIDTH", "IDEOGRAPHIC")


@cache
def _installed() -> list[FT2Font]:
    """Read afresh, since matplotlib's own list misses a font that was installed after its first use."""
    fonts = []
    for path in sorted(
        font_manager.findSystemFonts(), key=lambda path: ("Sans" not in path, "Regular" not in path, path)
    ):
        with suppress(RuntimeError, OSError):
            fonts.append(FT2Font(path))
    return [font for font in fonts if font.scalable]


def families_for(letters: Collection[str]) -> tuple[list[str], set[str]]:
    """Families that have the letters, and the letters that none has."""
    families, missing = [], set(letters)
    for font in _installed():
        if found := {letter for letter in missing if font.get_char_index(ord(letter))}:
            font_manager.fontManager.addfont(str(font.fname))
            families.append(font.family_name)
            missing -= found
    return families, missing


def advice_for(letters: Collection[str]) -> str:
    scripts = {unicodedata.name(letter, "Symbols").split()[0] for letter in letters if letter.isalpha()} or {"Symbols"}
    fonts = {"Noto Sans CJK" if script in _CJK else f"Noto Sans {script.title()}" for script in scripts}
    packages = {"fonts-noto-cjk" if script in _CJK else "fonts-noto-core" for script in scripts}
    return (
        f"No installed font has letters such as {''.join(sorted(letters)[:5])}, so figures show boxes for them. "
        f"Install {' and '.join(sorted(fonts))} (on Debian or Ubuntu: apt install {' '.join(sorted(packages))})."
    )
