"""A folder of images into a feature store."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from vqaood.datasets.store import FeatureStore
from vqaood.errors import UserError, examples
from vqaood.hardware.devices import choose_device
from vqaood.hardware.memory import keep_freed_memory
from vqaood.preparation.extraction.extractor import GridExtractor, extraction_precision, extraction_source
from vqaood.preparation.extraction.images import read_batches
from vqaood.preparation.features.store_writer import BadImage, Regions, store_writer


def extract(
    folder: Path, names: Sequence[str], out: Path, model: str, size: int | None, grid: int, float32: bool = False
) -> FeatureStore:
    """Finished work is never done again, whether the store is complete or was interrupted."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder.")
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise UserError(f"{folder} lacks {len(missing):,} of the {len(names):,} images: {examples(missing)}.")
    device, source, local = choose_device(), extraction_source(model, size, grid), Path(model).is_dir()
    weights = sorted(Path(model).iterdir()) if local else []
    recipe = _digest((source, str(folder.resolve()), [_stamp(path) for path in weights]))
    # An image's file may be mended between runs, so each one's stamp is checked apart from the rest.
    stamps = {name: _digest(_stamp(folder / name)) for name in names}
    inputs = _digest((recipe, sorted(stamps.items())))
    if out.exists() and (store := FeatureStore(out)).inputs == inputs and not (float32 and "precision" in store.source):
        return store

    precision = "float32" if float32 else extraction_precision(device)
    source, recipe = source | ({} if precision == "float32" else {"precision": precision}), _digest((recipe, precision))
    keep_freed_memory(device)
    extractor, faults = GridExtractor(source, device), []
    with store_writer(out, source, recipe, inputs) as writer:
        writer.keep_only(stamps)
        remaining = [name for name in names if name not in writer]
        with tqdm(desc="Extracting", total=len(names), initial=len(writer), unit=" images", disable=None) as progress:
            waiting = iter(remaining)
            for read in read_batches([folder / name for name in remaining], extractor.size, extractor.batch_size):
                batch = {next(waiting): image for image in read}
                faults += [str(image) for image in batch.values() if isinstance(image, UserError)]
                images = {name: image for name, image in batch.items() if not isinstance(image, UserError)}
                features: Any = extractor(np.stack([image.pixels for image in images.values()])) if images else []
                for (name, image), cells in zip(images.items(), features, strict=True):
                    try:
                        arrays = {"features": cells, "boxes": extractor.boxes}
                        writer.add(Regions(name, image.size, arrays, image.digest), stamps[name])
                    except BadImage as fault:
                        faults.append(f"{folder / name}: {fault}")
                progress.update(len(batch))
        if faults:
            listed = "\n".join(faults[:10])
            raise UserError(
                f"{len(faults):,} images are unusable. Mend them and run again; the rest are kept.\n{listed}"
            )
    return FeatureStore(out)


def _stamp(path: Path) -> tuple[str, int, int]:
    status = path.stat()
    return path.name, status.st_size, status.st_mtime_ns


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
