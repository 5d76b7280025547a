"""Writing a prepared folder, and saying what it holds."""

from pathlib import Path

from vqaood.datasets.prepared import PreparedData, store_paths
from vqaood.datasets.store import FeatureStore
from vqaood.io.text_tables import text_table
from vqaood.preparation import benchmarks
from vqaood.preparation.minival import minival_images
from vqaood.registry import METRICS


def write_prepared(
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
