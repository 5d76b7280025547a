"""results.json: flat metrics in percent, and what is needed to trust and compare them."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from vqaood import __version__
from vqaood.errors import UserError
from vqaood.files import FileFormat, read_plain, write_json

RESULTS_FORMAT = FileFormat("results file", 1)
RESULTS_NAME = "results.json"


def versions(*packages: str) -> dict[str, str]:
    return {"vqaood": __version__, "python": platform.python_version()} | {name: version(name) for name in packages}


def check_results_path(path: Path) -> None:
    """Only earlier results may be written over, so that a slip in --out costs no input."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    try:
        RESULTS_FORMAT.check(read_plain(path, dict[str, Any]), path)
    except UserError as error:
        raise UserError(f"{path} exists and is not a vqaood results file. Choose another --out.") from error


def write_results(path: Path, results: dict[str, Any]) -> None:
    write_json(path, RESULTS_FORMAT.stamp() | results, indent=2)


def predictions_path(results: Path, report: str | None) -> Path:
    """Beside the results, and named after them unless they have the usual name."""
    stem = "predictions" if results.name == RESULTS_NAME else f"{results.stem}_predictions"
    return results.with_name(f"{stem}_{report}.json" if report else f"{stem}.json")
