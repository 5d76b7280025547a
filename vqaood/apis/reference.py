"""Rows of a table that need no training: answering from the training prior, or against it."""

from pathlib import Path
from typing import Any

import msgspec

from vqaood.datasets.dataset import VQADataset
from vqaood.errors import UserError
from vqaood.evaluation.prior_answers import LABELS, Reference, prior_predictor
from vqaood.runs.guarding import earlier_results
from vqaood.runs.identity import RunIdentity
from vqaood.runs.results import RESULTS_NAME, Results, Selection
from vqaood.runs.scoring import on_dataset, prediction_names, reported_sets, save_with_predictions, score
from vqaood.structures import HEADLINE


def reference(
    kind: Reference, dataset: VQADataset, work_dir: Path, evaluator: dict[str, Any], label: str | None = None
) -> Results:
    """Write results and predictions as a run does."""
    out, evaluator = work_dir / RESULTS_NAME, {"type": dataset.description.metric} | evaluator
    config, earlier = {"label": label or LABELS[kind], "evaluator": evaluator}, earlier_results(out)
    planned = RunIdentity.planned(config, dataset, kind)
    if any(work_dir.glob("*.pth")) or (earlier and planned.obstacles_to_skipping(RunIdentity.of_results(earlier, out))):
        raise UserError(f"{work_dir} holds another run. Choose another --work-dir.")
    answer = prior_predictor(kind, dataset.subset(dataset.protocol.train), dataset.protocol.answers)
    test_sets = reported_sets(dataset, evaluator)
    predictions: Any = {each.name: {HEADLINE: answer(each.questions)} for each in test_sets}
    results = msgspec.structs.replace(
        on_dataset(score(test_sets, predictions), dataset),
        reference=kind,
        selection=Selection("none: nothing is trained"),
        predictions=prediction_names(test_sets, out),
        config=config,
    )
    save_with_predictions(results, test_sets, predictions, out)
    return results
