"""A work dir holds one run, and only that run may write to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from vqaood.apis.results import RESULTS_NAME
from vqaood.datasets.dataset import VQADataset
from vqaood.engine.checkpoints import BEST, LAST, Checkpoint
from vqaood.engine.runner import CONFIG_HEADER, CONFIG_NAME
from vqaood.errors import UserError
from vqaood.recipe import described_changes, recipe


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


def check_same_run(checkpoint: Checkpoint, config: dict[str, Any], dataset: VQADataset) -> None:
    saved = recipe(checkpoint.config) | {"data": checkpoint.data}
    changes = described_changes(saved, recipe(config) | {"data": dataset.identity()})
    if checkpoint.spec["answers"] != dataset.protocol.answers:
        changes.append("the answer list has changed")
    if changes:
        raise UserError(f"Cannot resume, since this is not the same run: {'; '.join(changes[:4])}.")


@contextmanager
def claimed(work_dir: Path) -> Iterator[None]:
    """The operating system lets go of the lock if the process dies."""
    work_dir.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work_dir / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise UserError(f"Another process is training in {work_dir}. Choose another --work-dir.") from error
    with lock:
        yield
