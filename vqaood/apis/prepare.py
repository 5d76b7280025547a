"""Prepare a benchmark, and say what was found."""

from collections.abc import Mapping
from pathlib import Path

from vqaood.datasets.prepared import FILE_NAME
from vqaood.datasets.store import IMPORTED, FeatureStore
from vqaood.errors import UserError
from vqaood.io.hub import DEFAULT_EXTRACTOR
from vqaood.preparation import benchmarks
from vqaood.preparation.custom import Shift, custom
from vqaood.preparation.demo import DEMO, write_demo
from vqaood.preparation.features.importing import import_features
from vqaood.preparation.folder import write_prepared

_OWN_STORE = "features.h5"


def prepare_demo(out: Path, train_scenes: int = 4000, test_scenes: int = 1000, seed: int = 0) -> str:
    """Write synthetic files in the benchmarks' layouts, and read them as a user's would be."""
    if not (out / "source").is_dir() and any((out / name).exists() for name in (_OWN_STORE, FILE_NAME)):
        raise UserError(f"{out} holds other data, which the demo would replace. Choose another --out.")
    files = write_demo(out / "source", train_scenes, test_scenes, seed)
    import_features([files.features], out / _OWN_STORE)
    benchmark = benchmarks.vqacp(files.train, files.test, seed=seed)._replace(name=DEMO)
    summary = write_prepared(benchmark, FeatureStore(out / _OWN_STORE), out, benchmarks.VQA_MIN_COUNT)
    return f"Synthetic scenes: scores on them say nothing about real images.\n{summary}"


def prepare_custom(
    train: Path,
    test: Path | Shift,
    out: Path,
    images: Path | None = None,
    features: Path | None = None,
    columns: Mapping[str, str] | None = None,
    extractor: str = DEFAULT_EXTRACTOR,
    image_size: int | None = None,
    grid: int = 6,
    id_size: int | None = None,
    seed: int = 0,
    float32: bool = False,
) -> str:
    """Own questions, with a folder of `images` or a store of `features`. `test` is a file or a shift to cut."""
    benchmark, remarks = custom(train, test, columns or {}, id_size, seed)
    if features is not None:
        store = FeatureStore(features)
    elif images is not None:
        from vqaood.preparation.extraction.to_store import extract  # Imports torch.

        _check_not_imported(out / _OWN_STORE)
        names = sorted({question.image for questions in benchmark.splits.values() for question in questions})
        store = extract(images, names, out / _OWN_STORE, extractor, image_size, grid, float32)
    else:
        raise UserError("Own data needs --images or --features.")
    return "\n".join([*remarks, write_prepared(benchmark, store, out, min_count=1, images=images)])


def _check_not_imported(path: Path) -> None:
    if path.exists() and FeatureStore(path).source == IMPORTED:
        raise UserError(f"{path} holds imported features, which extraction would replace. Choose another --out.")
