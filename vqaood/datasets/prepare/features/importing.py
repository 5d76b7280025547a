"""Feature files of any known layout, each recognised by its contents, into one store."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import h5py
from tqdm import tqdm

from vqaood.datasets.prepare.features import per_image
from vqaood.datasets.prepare.features.common import Entry
from vqaood.datasets.prepare.features.hdf5_layouts import read_hdf5
from vqaood.datasets.prepare.features.tsv import read_tsv, read_zip
from vqaood.datasets.store import IMPORTED
from vqaood.datasets.store_writer import BadImage, Regions, store_writer
from vqaood.downloads import require_files
from vqaood.errors import UserError, first_line

_PUBLISHED_WIDTH = 2048
_INDEX_SUFFIXES = (".json", ".pkl")
_MOST_REMARKS = 20


def import_features(
    paths: Sequence[Path], out: Path, width: int | None = None, skip_damaged: bool = False
) -> list[str]:
    """Returns remarks on what was left out."""
    require_files(paths)
    indexes = [path for path in paths if path.suffix in _INDEX_SUFFIXES]
    entries = chain.from_iterable(_entries(path, indexes) for path in paths if path not in indexes)
    skipped = []
    with store_writer(out, IMPORTED) as writer:
        for entry in tqdm(entries, "Importing", unit=" images", disable=None):
            try:
                writer.add(_read(entry, width))
            except BadImage as fault:
                skipped.append(f"{entry.place}, image {entry.image_id!r}: {fault}.")
                if not skip_damaged:
                    raise UserError(skipped[0]) from fault
        if not len(writer):
            raise UserError(f"No usable images were found in {', '.join(map(str, paths))}. {''.join(skipped[:1])}")
    remarks = [f"Skipped {message}" for message in skipped[:_MOST_REMARKS]]
    counts = {"Damaged entries skipped": len(skipped), "Exact repeats stored once": writer.repeats}
    return remarks + [f"{name}: {count:,}" for name, count in counts.items() if count]


def _entries(path: Path, indexes: Sequence[Path]) -> Iterator[Entry]:
    if path.is_dir() or path.suffix in per_image.SUFFIXES:
        return per_image.read_per_image(path)
    if path.is_file():  # Peeking into a pipe would use up its start.
        if h5py.is_hdf5(path):
            return read_hdf5(path, indexes)
        with path.open("rb") as stream:
            if stream.read(4) == b"PK\x03\x04":
                return read_zip(path)
    return read_tsv(path)


def _read(entry: Entry, width: int | None) -> Regions:
    try:
        image = entry.read()
    except (KeyError, OSError) as error:
        raise BadImage(f"part of it is missing or unreadable ({first_line(error)})") from error
    found = image.arrays["features"].shape[1]
    if width is None and found == _PUBLISHED_WIDTH // 2:
        raise BadImage(
            f"its features are half the usual {_PUBLISHED_WIDTH} wide, as when a field is cut or holds float16. "
            f"If that is their true width, pass --width {found}"
        )
    if width not in (None, found):
        raise BadImage(f"its features are {found} wide, and --width is {width}")
    return image
