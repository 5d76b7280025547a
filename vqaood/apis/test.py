"""Test a checkpoint on the splits that a protocol reports."""

import copy
import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vqaood.apis import build
from vqaood.apis.config import with_overrides
from vqaood.apis.inferencer import Inferencer, check_features
from vqaood.apis.outcome import FROM_CHECKPOINT, report
from vqaood.apis.results import RESULTS_NAME, check_results_path
from vqaood.datasets.batches import BatchSource
from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.loaders import TestLoader
from vqaood.datasets.prepare.unlabelled import read_unlabelled
from vqaood.engine.checkpoints import Checkpoint
from vqaood.engine.distributed import joined_world
from vqaood.engine.executor import Executor
from vqaood.engine.runner import VQARunner
from vqaood.errors import UserError
from vqaood.evaluation.metrics import GQAAccuracy, VQAAccuracy
from vqaood.files import write_json
from vqaood.models.vqa_model import VQAModel
from vqaood.recipe import differences
from vqaood.registry import TOKENIZERS
from vqaood.structures import DataSpec
from vqaood.weights import load_strictly


def test(
    config: dict[str, Any], path: Path, out: Path | None = None, overrides: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Returns what `out` holds. The model is the checkpoint's own, changed only by `overrides`."""
    out = out or _new_folder(path) / RESULTS_NAME
    check_results_path(out)
    checkpoint = Checkpoint.load(path)
    given = config
    config = copy.deepcopy(config | {section: checkpoint.config[section] for section in FROM_CHECKPOINT})
    config = with_overrides(config, overrides or {})
    config["visualizer"] = {"type": "Visualizer"}
    build.check_config(config)

    with joined_world() as world, build.memory_advice(), tempfile.TemporaryDirectory() as scratch:
        dataset, spec = build.build_dataset(config), DataSpec(**checkpoint.spec)
        check_features(checkpoint, dataset.store)
        _check_unseen(checkpoint, dataset)
        model = VQAModel(spec, **config["model"])
        build.check_store(model, dataset.store, training=False)
        load_strictly(model, checkpoint.state_dict, path)
        executor, tokenizer = (
            Executor(model, world, **config["executor"]),
            TOKENIZERS.build(config["tokenizer"]),
        )
        source = BatchSource(dataset, dataset.protocol.reported, tokenizer, spec, build.destination(config, executor))
        runner = VQARunner(
            config,
            Path(scratch),
            executor,
            dataset,
            TestLoader(source, world.ranks, **config["test_dataloader"]),
        )
        for key, used, ignored in differences(
            *({name: each[name] for name in FROM_CHECKPOINT} for each in (config, given))
        ):
            runner.logger.info(f"Using the checkpoint's {key}={used!r}, where the config has {ignored!r}")
        return report(runner, checkpoint, path, out)


def submit(
    config: dict[str, Any],
    path: Path,
    questions: Sequence[Path],
    out: Path | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Path:
    """Answer files of unlabelled questions, in the format of the benchmark's evaluation server."""
    out = out or _new_folder(path) / "submission.json"
    if out.exists():
        raise UserError(f"{out} exists. Choose another --out.")
    if int(os.environ.get("RANK", 0)):
        return out
    build.check_config(config)
    asked = read_unlabelled(questions, need_ids=True)
    # Only the store is needed, and the test images are often in one of their own.
    features = config["dataset"].get("features") or build.build_dataset(config).store.path
    inferencer = Inferencer(path, features, overrides=overrides)
    answers = inferencer.best_answers(asked.images, asked.texts)
    is_gqa = "gqaood" in (inferencer.benchmark, config["dataset"].get("protocol")) or asked.keyed_by_id
    metric = GQAAccuracy if is_gqa else VQAAccuracy
    write_json(out, metric.records([str(name) for name in asked.ids] if is_gqa else asked.ids, answers))
    print(f"{len(answers):,} answers, in {'GQA' if is_gqa else 'VQA'}'s format, are in {out}")
    return out


def _new_folder(checkpoint: Path) -> Path:
    return checkpoint.parent / f"test_{time.strftime('%Y%m%d_%H%M%S')}"


def _check_unseen(checkpoint: Checkpoint, dataset: VQADataset) -> None:
    reported = dataset.fingerprints(dataset.protocol.reported)
    if seen := int(np.isin(reported, checkpoint.seen.numpy()).sum()):
        raise UserError(
            f"The checkpoint was trained or selected on {seen:,} of the {len(reported):,} questions that protocol "
            f"{dataset.protocol_name!r} reports. Test it on the data that it was trained with, under "
            f"dataset.protocol={checkpoint.data['protocol']}."
        )
