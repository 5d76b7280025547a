"""A work dir holds one run, and only that run may write to it."""

import time
from contextlib import AbstractContextManager
from pathlib import Path

from vqaood.errors import UserError
from vqaood.io.keeping import sole_writer
from vqaood.runs.checkpoint import BEST, LAST, Checkpoint
from vqaood.runs.results import RESULTS_NAME

CONFIG_NAME, CONFIG_HEADER = "config.py", "# The config of this run, written by vqaood.\n"


def earlier_run(work_dir: Path, resume: bool) -> Checkpoint | None:
    """The checkpoint to resume from, or None for a new run."""
    config = work_dir / CONFIG_NAME
    if config.is_file() and not config.read_bytes().startswith(CONFIG_HEADER.rstrip().encode()):
        raise UserError(f"A run would write over {config}. Rename it, or choose another --work-dir.")
    if resume:
        if not (work_dir / LAST).is_file():
            raise UserError(f"There is nothing to resume: {work_dir / LAST} does not exist.")
        return Checkpoint.load(work_dir / LAST)
    if found := [path.name for name in (LAST, BEST, RESULTS_NAME, "predictions*.json") for path in work_dir.glob(name)]:
        raise UserError(
            f"{work_dir} holds another run ({', '.join(found)}). Add --resume to go on with it, or choose "
            "another --work-dir."
        )
    return None


def new_test_folder(work_dir: Path) -> Path:
    return work_dir / f"test_{time.strftime('%Y%m%d_%H%M%S')}"


def check_unclaimed(work_dir: Path) -> None:
    if work_dir.exists():
        with claimed(work_dir):
            pass


def claimed(work_dir: Path) -> AbstractContextManager[None]:
    return sole_writer(work_dir / ".lock", f"Another process is training in {work_dir}. Choose another --work-dir.")
