"""Image files into a feature store."""

import hashlib
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from vqaood.datasets.store import FeatureStore
from vqaood.errors import UserError
from vqaood.hardware.devices import choose_device
from vqaood.hardware.memory import keep_freed_memory
from vqaood.preparation.extraction.extractor import Extractor, GridExtractor, extraction_precision, extraction_source
from vqaood.preparation.extraction.image_files import ImageFiles
from vqaood.preparation.extraction.images import read_batches
from vqaood.preparation.features.store_writer import BadImage, Regions, store_writer

Source = dict[str, Any]


def extract(
    images: ImageFiles, names: list[str], out: Path, model: str, size: int | None, grid: int, float32: bool = False
) -> FeatureStore:
    files, source = images.all_of(names), extraction_source(model, size, grid)
    weights = sorted(Path(model).iterdir()) if Path(model).is_dir() else []
    recipe = _digest((source, str(images.folder.resolve()), [_stamp(path) for path in weights]))
    return extract_with(GridExtractor, source, recipe, files, out, float32)


def extract_with(
    build: Callable[[Source, torch.device], Extractor],
    source: Source,
    recipe: str,
    files: Mapping[str, Path],
    out: Path,
    float32: bool,
) -> FeatureStore:
    """Finished work is never done again, whether the store is complete or was interrupted.

    `recipe` is a digest of all that decides the features, apart from the files.
    """
    # An image's file may be mended between runs, so each one's stamp is checked apart from the rest.
    stamps = {name: _digest(_stamp(path)) for name, path in files.items()}
    inputs = _digest((recipe, sorted(stamps.items())))
    if out.exists() and (store := FeatureStore(out)).inputs == inputs and not (float32 and "precision" in store.source):
        return store
    device = choose_device()
    precision = "float32" if float32 else extraction_precision(device)
    source, recipe = source | ({} if precision == "float32" else {"precision": precision}), _digest((recipe, precision))
    keep_freed_memory(device)
    extractor, faults = build(source, device), []
    with store_writer(out, source, recipe, inputs) as writer:
        writer.keep_only(stamps)
        remaining = [name for name in files if name not in writer]
        _check_room(out, extractor.bytes_an_image(), len(files), len(remaining))
        waiting = iter(remaining)
        with tqdm(desc="Extracting", total=len(files), initial=len(writer), unit=" images", disable=None) as progress:
            for read in read_batches([files[name] for name in remaining], extractor.size, extractor.batch_size):
                batch = {next(waiting): image for image in read}
                faults += [str(image) for image in read if isinstance(image, UserError)]
                images = {name: image for name, image in batch.items() if not isinstance(image, UserError)}
                features: Any = extractor([image.pixels for image in images.values()]) if images else []
                for (name, image), cells in zip(images.items(), features, strict=True):
                    try:
                        arrays = {"features": cells} | extractor.further_arrays
                        writer.add(Regions(name, image.size, arrays, image.digest), stamps[name])
                    except BadImage as fault:
                        faults.append(f"{files[name]}: {fault}")
                progress.update(len(batch))
        if faults:
            listed = "\n".join(faults[:10])
            raise UserError(
                f"{len(faults):,} images are unusable. Mend them and run again; the rest are kept.\n{listed}"
            )
    return FeatureStore(out)


def _check_room(out: Path, each: int, images: int, remaining: int) -> None:
    """Images are collected in one file, which lets the work resume, and are then copied into the store."""
    needed, free = each * (images + remaining), shutil.disk_usage(out.parent).free
    size = f"{out} takes {each * images / 1e6:,.0f} MB for {images:,} images"
    if needed > free:
        raise UserError(
            f"{size}, and making it needs {needed / 1e6:,.0f} MB. Its disk has {free / 1e6:,.0f} MB free. Make room, "
            "or choose another disk: --out when preparing, and dataset.tower_folder when training."
        )
    print(f"{size}. {remaining:,} are still to extract.", file=sys.stderr, flush=True)


def _stamp(path: Path) -> tuple[str, int, int]:
    status = path.stat()
    return path.name, status.st_size, status.st_mtime_ns


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
