"""Writing a report, over an earlier report's files and no others."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from vqaood.errors import UserError, examples
from vqaood.io.reading import read_plain
from vqaood.io.writing import write_bytes, write_json
from vqaood.reporting.formats import as_csv, as_latex, as_markdown
from vqaood.reporting.page import SIGNATURE, Section, as_html

_LIST_NAME = ".vqaood_report.json"
_WRITERS = {"md": as_markdown, "tex": as_latex, "csv": as_csv}


def check_page(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--html takes the name of an .html file, not {path}. Put the work dirs first.")
    if path.exists() and SIGNATURE not in path.read_bytes():
        raise UserError(f"{path} exists and is not a vqaood report. Choose another --html.")


def write_page(path: Path, sections: Sequence[Section]) -> None:
    write_bytes(path, as_html(sections).encode())


def write_folder(folder: Path, sections: Sequence[Section]) -> None:
    files: dict[str, bytes] = {}
    named = [each for section in sections for each in section.tables if each[1].rows]
    for stem in dict(named):
        tables = [table for name, table in named if name == stem]
        files |= {f"{stem}.{suffix}": write(tables).encode() for suffix, write in _WRITERS.items()}
    for number, section in enumerate(sections, 1):
        prefix = f"table{number}_" if len(sections) > 1 else ""
        for picture in section.pictures:
            files |= {f"{prefix}{picture.name}.png": picture.png, f"{prefix}{picture.name}.pdf": picture.pdf}
    _replace_earlier(folder, files)


def _replace_earlier(folder: Path, files: Mapping[str, bytes]) -> None:
    listing = folder / _LIST_NAME
    earlier = {Path(name).name for name in read_plain(listing, list[str])} if listing.exists() else set()
    if foreign := [name for name in files if name not in earlier and (folder / name).exists()]:
        raise UserError(
            f"{folder} has files of its own that the report would replace: {examples(foreign)}. Choose another --out."
        )
    write_json(listing, sorted(earlier | files.keys()))  # First, in case this is cut short.
    for name, contents in files.items():
        write_bytes(folder / name, contents)
    for name in earlier - files.keys():  # A stale figure would pass for one of these runs.
        (folder / name).unlink(missing_ok=True)
    write_json(listing, sorted(files))
