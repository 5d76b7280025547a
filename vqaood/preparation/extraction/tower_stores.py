"""The store that a prepared folder keeps for each vision tower that a config has asked for."""

import hashlib
from functools import partial
from pathlib import Path

from filelock import FileLock

from vqaood.datasets.dataset import VQADataset, tower_path
from vqaood.datasets.store import FeatureStore
from vqaood.errors import UserError
from vqaood.io.base_models import BaseModel
from vqaood.preparation.custom import CUSTOM
from vqaood.preparation.extraction.image_files import ImageFiles
from vqaood.preparation.extraction.to_store import extract_with
from vqaood.preparation.extraction.towers import TowerExtractor, tower_source
from vqaood.structures.questions import Column, image_key


def use_tower(dataset: VQADataset, base: BaseModel) -> None:
    """Extracts its store if need be. Other ranks and runs wait for that."""
    if dataset.store.source.get("tower") == base.checksum:
        return
    path = tower_path(dataset.root, base.checksum, _pictures_digest(dataset), dataset.tower_folder)
    has_pictures = dataset.image_folder is not None and dataset.image_folder.is_dir()
    # Imported features do not tell whether a picture has changed, so its file is looked at.
    if not _is_whole(path, dataset) or (has_pictures and not dataset.store.knows_pixels):
        if dataset.image_folder is None or not has_pictures:
            cause = f"are no longer in {dataset.image_folder}" if dataset.image_folder else "were not given"
            raise UserError(
                f"{base.name} reads the images themselves, and those of {dataset.root} {cause}. "
                "Set dataset.images to their folder."
            )
        images = ImageFiles(
            dataset.image_folder, by_id=dataset.description.benchmark != CUSTOM or not dataset.store.knows_pixels
        )
        files = images.all_of(dataset.questions.images.names)
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            extract_with(partial(TowerExtractor, base), tower_source(base), base.checksum, files, path, float32=False)
        if not _is_whole(path, dataset):
            raise UserError(
                f"Images in {dataset.image_folder} have changed since {dataset.root} was prepared. Prepare it again."
            )
    dataset.use_store(path)


def _pictures_digest(dataset: VQADataset) -> str:
    images, store = dataset.questions.images, dataset.store
    names = sorted(images.names)
    if store.knows_pixels:
        content = store.digests[store.rows_of(Column.of(names))].tobytes()
    else:
        content = repr((store.checksum, dataset.description.image_folder)).encode()
    return hashlib.sha256(repr(names).encode() + content).hexdigest()[:12]


def _is_whole(path: Path, dataset: VQADataset) -> bool:
    """Whether it has every image, with the pixels that it had when the folder was prepared."""
    if not path.is_file():
        return False
    store, images = FeatureStore(path), dataset.questions.images
    if not all(image_key(name) in store.index for name in images.names):
        return False
    return not dataset.store.knows_pixels or bool(
        (store.digests[store.rows_of(images)] == dataset.store.digests[dataset.image_rows]).all()
    )
