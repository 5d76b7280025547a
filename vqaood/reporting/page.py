"""Tables and figures as one page that needs no other file and runs no script."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader

from vqaood.reporting.formats import Table

SIGNATURE = b'<meta name="generator" content="vqaood">'


class Picture(NamedTuple):
    name: str
    caption: str
    width: int  # On the page, in CSS pixels.
    png: bytes
    pdf: bytes

    def base64(self) -> str:
        return base64.b64encode(self.png).decode()


class Section(NamedTuple):
    tables: list[tuple[str, Table]]  # Each with the name of its file. The scores come first.
    pictures: list[Picture]


def as_html(sections: Sequence[Section]) -> str:
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True)
    return templates.get_template("page.html.jinja").render(sections=sections)
