"""Score prediction files, with no model. `reading` may give `free_form`, `answer_field` and `encoding`."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from vqaood.datasets.dataset import PreparedFolder
from vqaood.errors import UserError
from vqaood.evaluation.breakdowns import Breakdown
from vqaood.io.public_files import require_files
from vqaood.preparation.questions.benchmark_files import read_annotations
from vqaood.runs.breaking_down import BreakdownOptions
from vqaood.runs.fitting import Fitted
from vqaood.runs.guarding import check_outside_run
from vqaood.runs.outside import OutsideAnswers
from vqaood.runs.results import RESULTS_NAME, Results
from vqaood.runs.saving import save_with_predictions, with_file_names
from vqaood.runs.test_sets import TestSet
from vqaood.structures.benchmarks import why_not_published
from vqaood.structures.questions import Questions


def evaluate_files(
    predictions: Path | Sequence[Path],
    files: Mapping[str, Sequence[Path]],
    rule: str | None = None,
    more: BreakdownOptions | None = None,
    vqa_ce: Sequence[Path] = (),
    **reading: Any,
) -> Results:
    """Against annotation files by split name. Splits named head and tail are scored as GQA-OOD's."""
    paths = _existing(predictions)
    require_files([*chain(*files.values()), *vqa_ce])
    questions, metric = read_annotations(files, vqa_ce)
    evaluator, breakdowns = _evaluator(metric, rule, questions), (more or BreakdownOptions()).of_columns(questions)
    return _as_one_set(paths, questions, questions.checksums(), evaluator, breakdowns, reading)


def evaluate_prepared(
    predictions: Path | Sequence[Path],
    data_root: Path,
    splits: Sequence[str] = (),
    rule: str | None = None,
    more: BreakdownOptions | None = None,
    protocol_name: str | None = None,
    work_dir: Path | None = None,
    label: str | None = None,
    **reading: Any,
) -> Results:
    """Against some `splits` together; or else each of the protocol's tests, as a run that `work_dir` then holds."""
    paths, folder = _existing(predictions), PreparedFolder(data_root, protocol_name)
    if work_dir:
        check_outside_run(work_dir, paths, folder.identity()["splits"])
    protocol, more = folder.protocol, more or BreakdownOptions()
    questions = folder.named(splits) if splits else folder.subset(protocol.reported)
    evaluator, breakdowns = _evaluator(folder.description.metric, rule, questions), more.of_columns(questions)
    mined = {}
    if (shortcuts := more.mined(folder.training)) is not None:
        breakdowns.append(shortcuts.breakdown())
        mined["shortcuts"] = shortcuts.summary()
    if splits:
        results = _as_one_set(paths, questions, folder.description.checksums, evaluator, breakdowns, reading)
        return msgspec.structs.replace(results, records=mined)
    orders = [*protocol.reports.values(), protocol.select, protocol.reported, protocol.reported + protocol.select]
    answers = OutsideAnswers.read(paths, [folder.subset(each) for each in orders], **reading)
    results, test_sets, answered = answers.as_run(folder, evaluator, breakdowns)
    config = {"label": label or paths[0].stem, "evaluator": evaluator}
    results = msgspec.structs.replace(results, config=config, records=mined, scored_file=str(paths[0].resolve()))
    if work_dir:
        results = with_file_names(results, work_dir / RESULTS_NAME)
        save_with_predictions(results, test_sets, answered, work_dir / RESULTS_NAME)
    return results


def _existing(predictions: Path | Sequence[Path]) -> list[Path]:
    require_files(paths := [predictions] if isinstance(predictions, Path) else [*predictions])
    return paths


def _evaluator(metric: str, rule: str | None, questions: Questions) -> dict[str, Any]:
    if rule and (metric != "VQAAccuracy" or (rule != "normalized" and not questions.annotators.any())):
        raise UserError("--rule chooses between the official VQA scorers, and these questions are not scored by them.")
    return {"type": metric} | ({"rule": rule} if rule else {})


def _as_one_set(
    paths: Sequence[Path],
    questions: Questions,
    checksums: Mapping[str, str],
    evaluator: Mapping[str, Any],
    breakdowns: Sequence[Breakdown],
    reading: Mapping[str, Any],
) -> Results:
    tested, answers = TestSet("test", questions, evaluator), OutsideAnswers.read(paths, [questions], **reading)
    results = answers.score([tested], {tested.name: answers.on(tested)}, Fitted(), breakdowns)
    sizes = questions.splits.counts()
    if "head" in sizes and evaluator["type"] == "GQAAccuracy" and (reason := why_not_published("gqaood", sizes)):
        results.remarks.append(f"These scores cannot be compared with published ones, since {reason}.")
    splits = {name: {"size": size, "checksum": checksums[name]} for name, size in sizes.items()}
    return msgspec.structs.replace(results, splits=splits, scored_file=str(paths[0].resolve()))
