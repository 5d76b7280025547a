"""No command writes over a run's results or predictions."""

import glob
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vqaood.errors import UserError
from vqaood.runs.results import RESULTS_NAME, Results, predictions_stem

_RUN_FILES = ("last.pth", "best.pth")


def earlier_results(path: Path) -> Results | None:
    """Whatever else is at `path` is refused, so that a slip in --out costs no input."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return None
    try:
        return Results.load(path)
    except UserError as error:
        raise UserError(f"{path} exists and is not a vqaood results file. Choose another --out.") from error


def check_out(path: Path, weights: str | None = None, scored: Path | None = None) -> None:
    """test.py gives its weights' fingerprint, and evaluate.py its file. Each may only replace its own output."""
    if path.name == RESULTS_NAME and any(path.with_name(name).exists() for name in _RUN_FILES):
        raise UserError(f"{path} is the place of a training run's own results. Choose another --out.")
    if (earlier := earlier_results(path)) is not None:
        is_other_file = earlier.scored_file not in (None, scored and str(scored.resolve()))
        if is_other_file or earlier.reference or (earlier.checkpoint and earlier.checkpoint.fingerprint) != weights:
            raise UserError(f"{path} holds the results of another run. Choose another --out.")
    elif weights is not None:
        stem = predictions_stem(path)
        if found := next(path.parent.glob(f"{glob.escape(stem)}*.json"), None):
            raise UserError(f"The predictions could take the place of {found}. Choose another --out.")


def check_outside_run(work_dir: Path, scored: Sequence[Path], splits: Mapping[str, Any]) -> None:
    """The same file may be scored into its work dir again, on the same questions."""
    out = work_dir / RESULTS_NAME
    earlier = earlier_results(out)
    if any(work_dir.glob("*.pth")) or (earlier and earlier.scored_file != str(scored[0].resolve())):
        raise UserError(f"{work_dir} holds another run. Choose another --work-dir.")
    if earlier and earlier.splits != splits:
        raise UserError(f"{work_dir} holds a run on other questions. Choose another --work-dir.")
    own = [work_dir / name for name in earlier.predictions.values()] if earlier else []
    for found in work_dir.glob(f"{predictions_stem(out)}*.json"):
        if found not in own or any(map(found.samefile, scored)):
            raise UserError(f"The run's predictions could take the place of {found}. Choose another --work-dir.")
