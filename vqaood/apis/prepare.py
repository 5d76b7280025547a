"""Prepare a benchmark, and say what was found."""

from collections.abc import Mapping
from pathlib import Path

from vqaood.datasets.prepare import benchmarks
from vqaood.datasets.prepare.custom import Shift, custom
from vqaood.datasets.prepare.demo import DEMO, write_demo
from vqaood.datasets.prepare.features.importing import import_features
from vqaood.datasets.prepared import FILE_NAME, PreparedData, store_paths
from vqaood.datasets.pretraining import minival_images
from vqaood.datasets.store import IMPORTED, FeatureStore
from vqaood.downloads import DEFAULT_EXTRACTOR
from vqaood.errors import UserError
from vqaood.evaluation.tables import text_table
from vqaood.registry import METRICS

_OWN_STORE = "features.h5"


def prepare(
    benchmark: benchmarks.Benchmark,
    store: FeatureStore,
    out: Path,
    min_count: int,
    minival: Path | None = None,
    images: Path | None = None,
) -> str:
    """Write a prepared folder, and return its summary."""
    prepared = benchmark.prepare(min_count, store_paths(store.path, out), minival_images(store, minival))
    prepared.description.image_folder = str(images.resolve()) if images else None
    store.rows_of(prepared.questions.images)
    prepared.save(out)
    return f"{store.describe()}\n{summarize(prepared)}\n\nPrepared in {out}"


def prepare_demo(out: Path, train_scenes: int = 4000, test_scenes: int = 1000, seed: int = 0) -> str:
    """Write synthetic files in the benchmarks' layouts, and read them as a user's would be."""
    if not (out / "source").is_dir() and any((out / name).exists() for name in (_OWN_STORE, FILE_NAME)):
        raise UserError(f"{out} holds other data, which the demo would replace. Choose another --out.")
    files = write_demo(out / "source", train_scenes, test_scenes, seed)
    import_features([files.features], out / _OWN_STORE)
    benchmark = benchmarks.vqacp(files.train, files.test, seed=seed)._replace(name=DEMO)
    summary = prepare(benchmark, FeatureStore(out / _OWN_STORE), out, benchmarks.VQA_MIN_COUNT)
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
        from vqaood.datasets.prepare.extraction import extract  # Imports torch.

        _check_not_imported(out / _OWN_STORE)
        names = sorted({question.image for questions in benchmark.splits.values() for question in questions})
        store = extract(images, names, out / _OWN_STORE, extractor, image_size, grid, float32)
    else:
        raise UserError("Own data needs --images or --features.")
    return "\n".join([*remarks, prepare(benchmark, store, out, min_count=1, images=images)])


def _check_not_imported(path: Path) -> None:
    if path.exists() and FeatureStore(path).source == IMPORTED:
        raise UserError(f"{path} holds imported features, which extraction would replace. Choose another --out.")


def summarize(prepared: PreparedData) -> str:
    description, questions = prepared.description, prepared.questions
    key = METRICS.build({"type": description.metric}, questions=questions).key
    sections = []
    for name, protocol in description.protocols.items():
        reachable = key.best_reachable(protocol.answers)
        roles = [("train", protocol.train), ("select", protocol.select)]
        roles += [(f"report {report}", splits) for report, splits in protocol.reports.items()]
        rows = [["", "questions", "images", "answer listed", "best score"]]
        for role, splits in roles:
            if splits:
                mask = questions.in_splits(splits)
                counts = [f"{mask.sum():,}", f"{len(questions.images[mask].names):,}"]
                shares = [f"{100 * (reachable[mask] > 0).mean():.2f}%", f"{100 * reachable[mask].mean():.2f}"]
                rows.append([f"{role} ({' + '.join(splits)})", *counts, *shares])
        title = f"Protocol {name}: {len(protocol.answers):,} answers; selection: {protocol.selection}"
        sections.append(f"\n{title}\n{text_table(rows)}")
    return "\n".join(sections)
