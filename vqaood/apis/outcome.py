"""Testing a runner's model, and writing down what came of it."""

from pathlib import Path
from typing import Any

from vqaood.apis.results import prediction_files, versions, write_results
from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.pretraining import seen_by_lxmert
from vqaood.engine.checkpoints import Checkpoint
from vqaood.engine.loops import Evaluation
from vqaood.engine.runner import VQARunner
from vqaood.evaluation.metrics import Scores, by_row, flatten, scoring_rule
from vqaood.evaluation.tables import score_table
from vqaood.files import write_json
from vqaood.registry import METRICS
from vqaood.structures import HEADLINE

# Weights only make sense with the settings that they were trained with.
FROM_CHECKPOINT = ("model", "tokenizer")


def report(runner: VQARunner, checkpoint: Checkpoint, path: Path, out: Path) -> dict[str, Any]:
    """Print the table, and write the results and the predictions."""
    evaluations = runner.test()
    rows, curves = _scores(evaluations)
    overlap, headline = None, by_row({HEADLINE: {name: each.scores[HEADLINE] for name, each in evaluations.items()}})
    if checkpoint.start.get("kind") == "LXMERT":
        overlap = _overlap(runner.dataset)
        rows |= _unseen_scores(runner, evaluations)
    files = prediction_files(out, list(evaluations))
    results = {
        "metrics": flatten(rows),
        "headline": list(flatten(headline)),
        "curves": curves,
        "seed": checkpoint.config["randomness"]["seed"],
        **runner.dataset.identity(),
        "reported": runner.dataset.protocol.reported,
        "scoring_rule": scoring_rule(evaluation.metric for evaluation in evaluations.values()),
        "selection": _selection(checkpoint),
        "checkpoint": {
            "path": str(path.resolve()),
            "fingerprint": checkpoint.fingerprint(),
            "iteration": checkpoint.iteration,
            "epochs": checkpoint.epochs,
        },
        "trained_on": {key: checkpoint.data.get(key) for key in ("protocol", "splits")},
        "start": checkpoint.start,
        "pretraining_overlap": overlap,
        **{key: value for part in runner.model.parts() for key, value in part.record().items()},
        "predictions": {name: file.name for name, file in files.items()},
        "data_root": str(runner.dataset.root.resolve()),
        "precision": runner.executor.precision,
        "versions": versions("torch", "mmengine", "numpy"),
        "config": checkpoint.config
        | {section: runner.config[section] for section in (*FROM_CHECKPOINT, "dataset", "evaluator", "label")},
    }
    if runner.executor.world.is_main:
        for name, evaluation in evaluations.items():
            write_json(files[name], evaluation.metric.official_records(evaluation.predictions))
        write_results(out, results)
        runner.logger.info(f"Tested {path} (iteration {checkpoint.iteration}); results are in {out}")
        if seen := [name for name in runner.dataset.protocol.reported if overlap and overlap[name]]:
            runner.logger.warning(f"The public LXMERT weights were pre-trained on questions of: {', '.join(seen)}")
        print(score_table(rows))
    return results


def _scores(evaluations: dict[str, Evaluation]) -> tuple[dict[str, Scores], dict[str, dict[str, Scores]]]:
    """The table's rows, and flat metrics at each value of each curve."""
    rules: dict[str, dict[str, Scores]] = {}
    curves: dict[str, dict[str, Scores]] = {}
    for rule in next(iter(evaluations.values())).scores:
        reports = {name: evaluation.scores[rule] for name, evaluation in evaluations.items()}
        setting, is_point, value = rule.partition("=")
        if is_point:
            curves.setdefault(setting, {})[value] = flatten(by_row({HEADLINE: reports}))
        else:
            rules[rule] = reports
    return by_row(rules), curves


def _overlap(dataset: VQADataset) -> dict[str, int | None]:
    """How many of each split's questions LXMERT's pre-training covered. None stands for unknown."""
    seen = seen_by_lxmert(dataset.description, dataset.questions)
    return {name: None if seen is None else int(seen[dataset.rows([name])].sum()) for name in dataset.protocol.splits}


def _unseen_scores(runner: VQARunner, evaluations: dict[str, Evaluation]) -> dict[str, Scores]:
    """The headline again, on the questions that pre-training left out, where it left out only some."""
    reports: dict[str, Scores] = {}
    for name, (metric, predictions, _) in evaluations.items():
        seen, reports[name] = seen_by_lxmert(runner.dataset.description, metric.questions), {}
        if seen is not None and seen.any() and not seen.all():
            unseen = METRICS.build(runner.config["evaluator"], questions=metric.questions.select(~seen))
            reports[name] = unseen(predictions[~seen])
    return {row: scores for row, scores in by_row({"unseen": reports}).items() if scores}


def _selection(checkpoint: Checkpoint) -> dict[str, Any]:
    best = checkpoint.best
    if best is None or best["iteration"] != checkpoint.iteration:
        return {"rule": "none: this is not the checkpoint that the run selected", "score": None}
    return {"rule": checkpoint.data["selection"], "score": best["score"]}
