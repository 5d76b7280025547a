"""Prepare a benchmark, and say what was found."""

from pathlib import Path

from vqaood.datasets.prepare import benchmarks
from vqaood.datasets.prepare.demo import write_demo
from vqaood.datasets.prepare.tsv import import_tsv
from vqaood.datasets.prepared import PreparedData, store_paths
from vqaood.datasets.store import FeatureStore
from vqaood.errors import UserError
from vqaood.evaluation.tables import text_table
from vqaood.registry import METRICS


def prepare(benchmark: benchmarks.Benchmark, store: FeatureStore, out: Path, min_count: int) -> str:
    """Write a prepared folder, and return its summary."""
    prepared = benchmark.prepare(min_count, store_paths(store.path, out))
    store.rows_of(prepared.questions.images)
    prepared.save(out)
    return f"{store.describe()}\n{summarize(prepared)}\n\nPrepared in {out}"


def prepare_demo(out: Path, train_scenes: int = 4000, test_scenes: int = 1000, seed: int = 0) -> str:
    """Write synthetic files in the benchmarks' layouts, and read them as a user's would be."""
    if not (out / "source").is_dir() and any((out / name).exists() for name in ("features.h5", "dataset.h5")):
        raise UserError(f"{out} holds other data, which the demo would replace. Choose another --out.")
    files = write_demo(out / "source", train_scenes, test_scenes, seed)
    import_tsv([files.features], out / "features.h5")
    benchmark = benchmarks.vqacp(files.train, files.test, seed=seed)._replace(name="synthetic demo")
    summary = prepare(benchmark, FeatureStore(out / "features.h5"), out, benchmarks.VQA_MIN_COUNT)
    return f"Synthetic scenes: scores on them say nothing about real images.\n{summary}"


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
