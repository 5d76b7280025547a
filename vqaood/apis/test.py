"""Test a checkpoint on the splits that a protocol reports."""

import copy
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vqaood.apis import build
from vqaood.apis.config import differences, with_overrides
from vqaood.apis.results import RESULTS_NAME, check_results_path, predictions_path, versions, write_results
from vqaood.datasets.batches import BatchSource
from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.loaders import TestLoader
from vqaood.engine.checkpoints import Checkpoint
from vqaood.engine.distributed import joined_world
from vqaood.engine.executor import Executor
from vqaood.engine.loops import Evaluation
from vqaood.engine.runner import VQARunner
from vqaood.errors import UserError
from vqaood.evaluation.metrics import Scores, by_row, flatten
from vqaood.evaluation.tables import score_table
from vqaood.files import write_json
from vqaood.models.vqa_model import VQAModel
from vqaood.registry import TOKENIZERS
from vqaood.structures import HEADLINE, DataSpec
from vqaood.weights import load_strictly

# Weights only make sense with the settings that they were trained with.
_FROM_CHECKPOINT = ("model", "tokenizer")


def test(
    config: dict[str, Any], path: Path, out: Path | None = None, overrides: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Returns what `out` holds. The model is the checkpoint's own, changed only by `overrides`."""
    out = out or path.parent / f"test_{time.strftime('%Y%m%d_%H%M%S')}" / RESULTS_NAME
    check_results_path(out)
    checkpoint = Checkpoint.load(path)
    given = config
    config = copy.deepcopy(config | {section: checkpoint.config[section] for section in _FROM_CHECKPOINT})
    config = with_overrides(config, overrides or {})
    config["visualizer"] = {"type": "Visualizer"}
    build.check_config(config)

    with joined_world() as world, build.memory_advice(), tempfile.TemporaryDirectory() as scratch:
        dataset, spec = build.build_dataset(config), DataSpec(**checkpoint.spec)
        _check_features(checkpoint, dataset)
        _check_unseen(checkpoint, dataset)
        model = VQAModel(spec, **config["model"])
        build.check_store(model, dataset.store, training=False)
        load_strictly(model, checkpoint.state_dict, path)
        executor, tokenizer = (
            Executor(model, world, **config["executor"]),
            TOKENIZERS.build(config["tokenizer"]),
        )
        source = BatchSource(
            dataset, dataset.protocol.reported, tokenizer, spec, world.device, config["feature_placement"]
        )
        runner = VQARunner(
            config,
            Path(scratch),
            executor,
            dataset,
            TestLoader(source, world.ranks, **config["test_dataloader"]),
        )
        for section in _FROM_CHECKPOINT:
            for key, used, ignored in differences(config[section], given[section], section):
                runner.logger.info(f"Using the checkpoint's {key}={used!r}, where the config has {ignored!r}")
        return report(runner, checkpoint, path, out)


def _check_features(checkpoint: Checkpoint, dataset: VQADataset) -> None:
    trained = (checkpoint.spec["feature_width"], checkpoint.data["features"]["source"])
    offered = (dataset.store.width, dataset.store.source)
    if trained != offered:
        raise UserError(
            f"The checkpoint was trained on features of width {trained[0]} from {trained[1]}, and "
            f"{dataset.store.path} has width {offered[0]} from {offered[1]}."
        )


def _check_unseen(checkpoint: Checkpoint, dataset: VQADataset) -> None:
    reported = dataset.questions.fingerprints[dataset.rows(dataset.protocol.reported)]
    if seen := int(np.isin(reported.view(np.int64), checkpoint.seen.numpy()).sum()):
        raise UserError(
            f"The checkpoint was trained or selected on {seen:,} of the {len(reported):,} questions that protocol "
            f"{dataset.protocol_name!r} reports. Test it on the data that it was trained with, under "
            f"dataset.protocol={checkpoint.data['protocol']}."
        )


def report(runner: VQARunner, checkpoint: Checkpoint, path: Path, out: Path) -> dict[str, Any]:
    """Test the runner's model, print the table, and write the results and the predictions."""
    evaluations = runner.test()
    rows, curves = _scores(evaluations)
    files = {name: predictions_path(out, name if len(evaluations) > 1 else None) for name in evaluations}
    results = {
        "metrics": flatten(rows),
        "curves": curves,
        "seed": checkpoint.config["randomness"]["seed"],
        **runner.dataset.identity(),
        "scoring_rule": " and ".join(sorted({evaluation.metric.rule for evaluation in evaluations.values()})),
        "selection": _selection(checkpoint),
        "checkpoint": {"path": str(path), "iteration": checkpoint.iteration, "epochs": checkpoint.epochs},
        "start": checkpoint.start,
        **{key: value for part in runner.model.parts() for key, value in part.record().items()},
        "predictions": {name: file.name for name, file in files.items()},
        "precision": runner.executor.precision,
        "versions": versions("torch", "mmengine", "numpy"),
        "config": checkpoint.config | {section: runner.config[section] for section in _FROM_CHECKPOINT},
    }
    if runner.executor.world.is_main:
        for name, evaluation in evaluations.items():
            write_json(files[name], evaluation.metric.official_records(evaluation.predictions))
        write_results(out, results)
        runner.logger.info(f"Tested {path} (iteration {checkpoint.iteration}); results are in {out}")
        if "pretraining_overlap" in checkpoint.start:
            runner.logger.warning(checkpoint.start["pretraining_overlap"])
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


def _selection(checkpoint: Checkpoint) -> dict[str, Any]:
    best = checkpoint.best
    if best is None or best["iteration"] != checkpoint.iteration:
        return {"rule": "none: this is not the checkpoint that the run selected", "score": None}
    return {"rule": checkpoint.data["selection"], "score": best["score"]}
