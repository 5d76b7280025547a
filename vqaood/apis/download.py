"""Fetch the benchmarks' public files."""

from collections.abc import Sequence
from pathlib import Path

from vqaood.errors import UserError
from vqaood.io.public_files import SOURCES
from vqaood.io.transfer import fetch


def download(names: Sequence[str], out: Path) -> str:
    """One failure does not stop the rest. All are reported at the end, with where else to look."""
    fetched, failures = [], []
    for source in (SOURCES[name] for name in names):
        failed = []
        for file in source.files:
            try:
                fetched.append(str(fetch(file.url, out / file.name, file.sha256)))
            except UserError as error:
                failed.append(str(error))
        failures += [*failed, source.otherwise] if failed else []
    if failures:
        raise UserError("\n".join(filter(None, failures)))
    return "\n".join(fetched)
