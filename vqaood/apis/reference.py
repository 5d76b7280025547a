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
from vqaood.runs.saving import save_with_predictions, with_file_names
from vqaood.runs.scoring import Answered, on_dataset, score
from vqaood.runs.test_sets import reported_sets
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
    answer = prior_predictor(kind, dataset.training(), dataset.protocol.answers)
    test_sets = reported_sets(dataset, evaluator)
    predictions = {each.name: Answered({HEADLINE: answer(each.questions)}) for each in test_sets}
    results = msgspec.structs.replace(
        with_file_names(on_dataset(score(test_sets, predictions), dataset), out),
        reference=kind,
        selection=Selection("none: nothing is trained"),
        config=config,
    )
    save_with_predictions(results, test_sets, predictions, out)
    return results
