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
from vqaood.engine.runner import CONFIG_HEADER, CONFIG_NAME
from vqaood.errors import UserError

# The sections that decide what a run computes. The rest may change on resuming.
_RECIPE = (
    *("model", "tokenizer", "train_dataloader", "train_cfg", "optim_wrapper"),
    *("param_scheduler", "evaluator", "custom_hooks", "randomness"),
)
# These files may move, as they do between a cluster's jobs.
_FILE_KEYS = {
    "tokenizer.vocabulary",
    *(f"model.backbone.{name}" for name in ("pretrained", "pretrained_answers", "glove")),
    *(f"model.scheme.relations.{name}" for name in ("object_names", "attribute_names", "encoder")),
}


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
    def recipe(config: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
        return {section: config[section] for section in _RECIPE} | {"data": data}

    found = differences(recipe(checkpoint.config, checkpoint.data), recipe(config, dataset.identity()))
    changes = [f"{key} was {saved!r} and is now {now!r}" for key, saved, now in found if not _is_free(key, saved, now)]
    if checkpoint.spec["answers"] != dataset.protocol.answers:
        changes.append("the answer list has changed")
    if changes:
        raise UserError(f"Cannot resume, since this is not the same run: {'; '.join(changes[:4])}.")


def _is_free(key: str, saved: object, now: object) -> bool:
    has_moved = (
        key in _FILE_KEYS and isinstance(saved, str) and isinstance(now, str) and Path(saved).name == Path(now).name
    )
    return has_moved or key == "train_dataloader.micro_batches"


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
