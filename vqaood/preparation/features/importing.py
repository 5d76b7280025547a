"""Feature files of any known layout, each recognised by its contents, into one store."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import h5py
from tqdm import tqdm

from vqaood.datasets.store import IMPORTED
from vqaood.errors import UserError, first_line
from vqaood.io.public_files import require_files
from vqaood.preparation.features import per_image
from vqaood.preparation.features.common import Entry
from vqaood.preparation.features.hdf5_layouts import read_hdf5
from vqaood.preparation.features.store_writer import BadImage, Regions, store_writer
from vqaood.preparation.features.tsv import read_tsv, read_zip

_PUBLISHED_WIDTH = 2048
_INDEX_SUFFIXES = (".json", ".pkl")
_WIDTH_SAMPLE = 32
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
        images = ((entry, _read(entry)) for entry in tqdm(entries, "Importing", unit=" images", disable=None))
        first = list(islice(images, _WIDTH_SAMPLE))
        width = width or _usual_width([image for _, image in first])
        for entry, image in chain(first, images):
            try:
                writer.add(_checked(image, width))
            except BadImage as fault:
                skipped.append(f"{entry.place}, image {entry.image_id!r}: {fault}.")
                if not skip_damaged:
                    raise UserError(skipped[0]) from fault
        if len(writer) < max(len(skipped), 1):
            found = f"{len(writer):,} usable images and {len(skipped):,} damaged entries"
            raise UserError(f"{', '.join(map(str, paths))}: found {found}. {''.join(skipped[:1])}")
    remarks = [f"Skipped {message}" for message in skipped[:_MOST_REMARKS]]
    counts = {"Damaged entries skipped": len(skipped), "Exact repeats stored once": writer.repeats}
    return remarks + [f"{name}: {count:,}" for name, count in counts.items() if count]


def _entries(path: Path, indexes: Sequence[Path]) -> Iterator[Entry]:
    if path.is_dir() or path.suffix in (*per_image.SUFFIXES, ".pickle", ".npy"):
        return per_image.read_per_image(path)
    if path.is_file():  # Peeking into a pipe would use up its start.
        if h5py.is_hdf5(path):
            return read_hdf5(path, indexes)
        with path.open("rb") as stream:
            if stream.read(4) == b"PK\x03\x04":
                return read_zip(path)
    return read_tsv(path)


def _read(entry: Entry) -> Regions | BadImage:
    try:
        return entry.read()
    except BadImage as fault:
        return fault
    except (KeyError, OSError) as error:
        return BadImage(f"part of it is missing or unreadable ({first_line(error)})")


def _usual_width(images: list[Regions | BadImage]) -> int:
    """The commonest, so that a damaged first image does not set it. Half the published width is never assumed."""
    counts = Counter(image.arrays["features"].shape[1] for image in images if isinstance(image, Regions))
    width = max(counts, key=lambda width: (counts[width], width), default=_PUBLISHED_WIDTH)
    return _PUBLISHED_WIDTH if width == _PUBLISHED_WIDTH // 2 else width


def _checked(image: Regions | BadImage, width: int) -> Regions:
    if isinstance(image, BadImage):
        raise image
    if (found := image.arrays["features"].shape[1]) != width:
        raise BadImage(
            f"its features are {found} wide and not {width}, as when a field is cut or holds float16. "
            f"If all are truly that wide, pass --width {found}"
        )
    return image
