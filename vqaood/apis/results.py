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


def read_results(path: Path) -> dict[str, Any]:
    results = read_plain(path, dict[str, Any])
    RESULTS_FORMAT.check(results, path)
    return results


def check_results_path(path: Path) -> dict[str, Any] | None:
    """Only earlier results, which it returns, may be written over. So a slip in --out costs no input."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return None
    try:
        return read_results(path)
    except UserError as error:
        raise UserError(f"{path} exists and is not a vqaood results file. Choose another --out.") from error


def write_results(path: Path, results: dict[str, Any]) -> None:
    write_json(path, RESULTS_FORMAT.stamp() | results, indent=2)


def prediction_files(results: Path, reports: list[str]) -> dict[str, Path]:
    """Beside the results, and named after them unless they have the usual name."""
    stem = "predictions" if results.name == RESULTS_NAME else f"{results.stem}_predictions"
    return {name: results.with_name(f"{stem}_{name}.json" if len(reports) > 1 else f"{stem}.json") for name in reports}
