"""The finished runs in and under some folders."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from vqaood.errors import UserError
from vqaood.reporting.later_tests import with_later_tests
from vqaood.reporting.runs import Run
from vqaood.runs.results import RESULTS_NAME, Results


def find_runs(paths: Sequence[Path], say: Callable[[str], None]) -> list[Run]:
    files = {file.resolve(): file for path in paths for file in _results_files(path, say)}
    if not files:
        raise UserError(f"There is no {RESULTS_NAME} in or under {', '.join(map(str, paths))}.")
    return with_later_tests([Run(file, Results.load(file)) for file in files.values()])


def _results_files(path: Path, say: Callable[[str], None]) -> Iterator[Path]:
    """A work dir's own results. Other tests in its folders get rows of their own only if named."""
    if path.is_file() or (path / RESULTS_NAME).is_file():
        yield path if path.is_file() else path / RESULTS_NAME
    elif (path / "last.pth").exists():
        say(f"{path} is left out: its run has not finished.")
    else:
        folders = (folder for folder in path.iterdir() if folder.is_dir() and not folder.name.startswith("."))
        for folder in sorted(folders, key=_with_numbers_in_order):
            yield from _results_files(folder, say)


def _with_numbers_in_order(folder: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), folder.name)
