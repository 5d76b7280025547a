"""Writing a prepared folder, and saying what it holds."""

from pathlib import Path

from vqaood.datasets.prepared import PreparedData, store_paths
from vqaood.datasets.store import FeatureStore
from vqaood.errors import UserError, examples
from vqaood.evaluation.prior_shift import prior_shift
from vqaood.io.text_tables import text_table
from vqaood.preparation import benchmarks
from vqaood.preparation.custom import CUSTOM
from vqaood.preparation.minival import minival_images
from vqaood.preparation.repeats import repeats_of_tests
from vqaood.registry import METRICS
from vqaood.runs.results import ID
from vqaood.structures.benchmarks import SUBSET, why_not_published


def write_prepared(
    benchmark: benchmarks.Benchmark,
    store: FeatureStore,
    out: Path,
    min_count: int,
    minival: Path | None = None,
    images: Path | None = None,
) -> str:
    """Write a prepared folder, and return its summary."""
    settings, remarks = (min_count, store_paths(store.path, out), minival_images(store, minival)), [*benchmark.remarks]
    prepared = benchmark.prepare(*settings)
    repeats, are_too_many = repeats_of_tests(prepared.questions, store, next(iter(benchmark.protocols.values())))
    if repeats.any() and repeats.sum() >= len(benchmark.splits["train"]):
        raise UserError("The test asks every training question too, of the same image. Are these the right files?")
    if are_too_many:
        prepared = benchmark.without(repeats).prepare(*settings)
        remarks.append(f"Left out of training, since the test asks the same of the same image: {repeats.sum():,}")
    elif repeats.any():
        remarks.append(
            f"Training questions that the test repeats, kept so that the splits stay whole: {repeats.sum():,}"
        )
    description = prepared.description
    if reason := why_not_published(benchmark.name, prepared.questions.splits.counts()):
        remarks.append(f"Scores here cannot be compared with published ones, since {reason}.")
    remarks += _shifts(prepared) if benchmark.name == CUSTOM else []
    description.image_folder = str(images.resolve()) if images else None
    description.store_checksum = store.checksum if store.source["kind"] == "extracted" else None
    prepared.save(out)
    return "\n".join([*remarks, store.describe(), summarize(prepared), f"\nPrepared in {out}"])


def _shifts(prepared: PreparedData) -> list[str]:
    questions, protocol = prepared.questions, prepared.description.protocols[CUSTOM]
    training = questions.select(questions.in_splits(protocol.train))
    return [
        f"Test {name}: {prior_shift(training, questions.select(questions.in_splits(splits)))}"
        for name, splits in protocol.reports.items()
        if name != ID and protocol.train
    ]


def summarize(prepared: PreparedData) -> str:
    description, questions = prepared.description, prepared.questions
    key = METRICS.build({"type": description.metric}, questions=questions).key
    sections = []
    for name, protocol in description.protocols.items():
        reachable = key.best_reachable(protocol.answers)
        roles = [("train", protocol.train), ("select", protocol.select)]
        roles += [(f"report {report}", splits) for report, splits in protocol.reports.items()]
        rows = [["", "questions", "images", *["answer listed", "best score"] * bool(protocol.train)]]
        for role, splits in roles:
            if splits:
                mask = questions.in_splits(splits)
                counts = [f"{mask.sum():,}", f"{len(questions.images[mask].names):,}"]
                shares = [f"{100 * (reachable[mask] > 0).mean():.2f}%", f"{100 * reachable[mask].mean():.2f}"]
                rows.append([f"{role} ({' + '.join(splits)})", *counts, *shares[: 2 * bool(protocol.train)]])
        title = f"Protocol {name}: {len(protocol.answers):,} answers; selection: {protocol.selection}"
        sections.append(f"\n{title}\n{text_table(rows)}")
    further = [name for name in questions.metadata if not name.startswith(SUBSET)]
    return "\n".join(sections + [f"\nOther columns, kept for --by: {examples(further, 20)}"] * bool(further))
