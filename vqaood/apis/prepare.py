"""Prepare a benchmark, and say what was found."""

from collections.abc import Mapping
from pathlib import Path

from vqaood.datasets.prepared import FILE_NAME
from vqaood.datasets.store import IMPORTED, FeatureStore
from vqaood.errors import UserError
from vqaood.io.hub import DEFAULT_EXTRACTOR
from vqaood.preparation import benchmarks
from vqaood.preparation.custom import custom
from vqaood.preparation.demo import DEMO, write_demo
from vqaood.preparation.extraction.image_files import ImageFiles
from vqaood.preparation.features.importing import import_features
from vqaood.preparation.folder import write_prepared
from vqaood.preparation.own_files import OwnFiles
from vqaood.preparation.questions.columns import Reading
from vqaood.preparation.questions.image_cells import ImageCells
from vqaood.runs.results import OOD
from vqaood.structures.questions import Column

_OWN_STORE, _GRID = "features.h5", 6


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
    train: Path | None,
    test: Path | Mapping[str, Path] | str,
    out: Path,
    images: Path | None = None,
    features: Path | None = None,
    columns: Mapping[str, str] | None = None,
    extractor: str = DEFAULT_EXTRACTOR,
    image_size: int | None = None,
    grid: int = _GRID,
    id_size: int | None = None,
    seed: int = 0,
    float32: bool = False,
    encoding: str | None = None,
    val: Path | None = None,
    group: str | None = None,
    select_size: int | None = None,
) -> str:
    """Own questions, with a folder of `images`, a store of `features`, or images in the table itself.

    `test` is a file, several by name, or what --split takes.
    """
    cells, path = ImageCells(None if features else out / "images"), features or out / _OWN_STORE

    def identify(names: list[str]) -> dict[str, int]:
        store = (
            FeatureStore(path)
            if features
            else _extracted(
                ImageFiles(cells.folder_of(names, images)), names, path, extractor, image_size, grid, float32
            )
        )
        return dict(zip(names, store.digests[store.rows_of(Column.of(names))].tolist(), strict=True))

    tests, cut = ({}, test) if isinstance(test, str) else ({OOD: test} if isinstance(test, Path) else test, None)
    files, reading = OwnFiles(train, tests, cut, val, group), Reading(columns or {}, encoding)
    benchmark = custom(files, reading, identify, cells, id_size, select_size, seed)
    return write_prepared(benchmark, FeatureStore(path), out, 1, images=cells.folder if cells.written else images)


def prepare_benchmark(
    benchmark: benchmarks.Benchmark,
    out: Path,
    min_count: int,
    features: Path | None = None,
    images: Path | None = None,
    minival: Path | None = None,
) -> str:
    """With only `images`, the default extractor makes the store. With both, the pictures serve other vision towers."""
    if features is None and images is None:
        raise UserError("Give --features, --images or both.")
    names = sorted({question.image for questions in benchmark.splits.values() for question in questions})
    store = (
        FeatureStore(features)
        if features
        else _extracted(ImageFiles(Path(str(images)), by_id=True), names, out / _OWN_STORE)
    )
    return write_prepared(benchmark, store, out, min_count, minival, images)


def _extracted(
    images: ImageFiles,
    names: list[str],
    path: Path,
    extractor: str = DEFAULT_EXTRACTOR,
    size: int | None = None,
    grid: int = _GRID,
    float32: bool = False,
) -> FeatureStore:
    from vqaood.preparation.extraction.to_store import extract  # Imports torch.

    if path.exists() and FeatureStore(path).source == IMPORTED:
        raise UserError(f"{path} holds imported features, which extraction would replace. Choose another --out.")
    return extract(images, names, path, extractor, size, grid, float32)
