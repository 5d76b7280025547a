"""A work dir holds one run, and only that run may write to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from vqaood.apis.config import differences
from vqaood.apis.results import RESULTS_NAME
from vqaood.datasets.dataset import VQADataset
from vqaood.engine.checkpoints import BEST, LAST, Checkpoint
from vqaood.errors import UserError

# The sections that decide what a run computes. The rest may change on resuming.
_RECIPE = (
    *("model", "tokenizer", "train_dataloader", "train_cfg", "optim_wrapper"),
    *("param_scheduler", "evaluator", "custom_hooks", "randomness"),
)
_FREE_KEYS = {"train_dataloader.micro_batches"}


def earlier_run(work_dir: Path, resume: bool) -> Checkpoint | None:
    """The checkpoint to resume from, or None for a new run."""
    if resume:
        if not (work_dir / LAST).is_file():
            raise UserError(f"There is nothing to resume: {work_dir / LAST} does not exist.")
        return Checkpoint.load(work_dir / LAST)
    if found := [name for name in (LAST, BEST, RESULTS_NAME) if (work_dir / name).exists()]:
        raise UserError(
            f"{work_dir} holds another run ({', '.join(found)}). Add --resume to go on with it, or choose "
            "another --work-dir."
        )
    return None


def check_same_run(checkpoint: Checkpoint, config: dict[str, Any], dataset: VQADataset) -> None:
    def recipe(config: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
        return {section: config[section] for section in _RECIPE} | {"data": data}

    found = differences(recipe(checkpoint.config, checkpoint.data), recipe(config, dataset.identity()))
    changes = [f"{key} was {saved!r} and is now {now!r}" for key, saved, now in found if key not in _FREE_KEYS]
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
