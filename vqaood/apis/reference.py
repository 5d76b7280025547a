"""Rows of a table that need no training: the training prior, its inverse, and a pretrained model as it is."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from vqaood.datasets.dataset import VQADataset
from vqaood.errors import UserError
from vqaood.evaluation.prior_answers import LABELS, Reference, prior_predictor
from vqaood.io.base_models import open_base_model
from vqaood.runs.guarding import earlier_results
from vqaood.runs.identity import RunIdentity, untouched_kind
from vqaood.runs.outside import OutsideAnswers
from vqaood.runs.results import RESULTS_NAME, Results, Selection
from vqaood.runs.saving import save_with_predictions, with_file_names
from vqaood.runs.scoring import Answered, Predictions, on_dataset, score
from vqaood.runs.test_sets import TestSet, reported_sets
from vqaood.structures import HEADLINE


def reference(
    kind: Reference, dataset: VQADataset, work_dir: Path, evaluator: dict[str, Any], label: str | None = None
) -> Results:
    """Write results and predictions as a run does."""
    config = _planned(kind, dataset, work_dir, evaluator, label or LABELS[kind])
    answer = prior_predictor(kind, dataset.training(), dataset.protocol.answers)
    test_sets = reported_sets(dataset, config["evaluator"])
    predictions = {each.name: Answered({HEADLINE: answer(each.questions)}) for each in test_sets}
    results = on_dataset(score(test_sets, predictions), dataset)
    return _saved(replace(results, reference=kind, config=config), test_sets, predictions, work_dir)


def untouched(
    model: str, dataset: VQADataset, work_dir: Path, evaluator: dict[str, Any], label: str | None = None
) -> Results:
    """A pretrained model that simply writes its answers."""
    from vqaood.engine.generating import generated_answers  # Imports torch.
    from vqaood.runs.provenance import of_base_model

    base, features = open_base_model(model), dataset.identity()["features"]
    kind = untouched_kind(model)
    config = _planned(kind, dataset, work_dir, evaluator, label or f"{Path(model).name}, untouched")
    answers, start = generated_answers(base, dataset)
    results, test_sets, predictions = OutsideAnswers(answers, model, free_form=True).as_run(
        dataset, config["evaluator"]
    )
    results = replace(results, reference=kind, config=config, start=start, features=features)
    return _saved(of_base_model(results, base.checksum, dataset), test_sets, predictions, work_dir)


def _planned(kind: str, dataset: VQADataset, work_dir: Path, evaluator: dict[str, Any], label: str) -> dict[str, Any]:
    out, config = (
        work_dir / RESULTS_NAME,
        {"label": label, "evaluator": {"type": dataset.description.metric} | evaluator},
    )
    earlier, planned = earlier_results(out), RunIdentity.planned(config, dataset, kind)
    if any(work_dir.glob("*.pth")) or (earlier and planned.obstacles_to_skipping(RunIdentity.of_results(earlier, out))):
        raise UserError(f"{work_dir} holds another run. Choose another --work-dir.")
    return config


def _saved(results: Results, test_sets: list[TestSet], predictions: Predictions, work_dir: Path) -> Results:
    selection = replace(results.selection or Selection(""), rule="none: nothing is trained")
    results = with_file_names(replace(results, selection=selection), work_dir / RESULTS_NAME)
    save_with_predictions(results, test_sets, predictions, work_dir / RESULTS_NAME)
    return results
