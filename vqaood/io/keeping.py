"""Replacing data that earlier runs may point to: one writer at a time, and the old file is kept."""

import glob
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from vqaood.errors import UserError


def kept_name(path: Path, digest: str) -> Path:
    return path.with_name(f"{path.stem}.{digest}{path.suffix}")


def keep(path: Path, digest: str) -> None:
    """Give a file that is about to be replaced a second name."""
    if not (kept := kept_name(path, digest)).exists():
        try:
            os.link(path, kept)
        except OSError:  # Some file systems have no links.
            path.rename(kept)
    print(f"The earlier {path.name} is kept as {kept}. Delete it once no run needs it.", file=sys.stderr)


@contextmanager
def sole_writer(lock: Path, refusal: str) -> Iterator[None]:
    """The operating system lets go of the lock if the process dies."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock).acquire(timeout=0)
    except Timeout as error:
        raise UserError(refusal) from error
    with held:
        yield


def versions_of(path: Path) -> list[Path]:
    """The file, if it is there, and those that it has replaced."""
    return [
        *filter(Path.is_file, [path]),
        *sorted(path.parent.glob(f"{glob.escape(path.stem)}.{'[0-9a-f]' * 16}{path.suffix}")),
    ]
