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
from vqaood.apis.outcome import FROM_CHECKPOINT, report
from vqaood.apis.results import RESULTS_NAME, check_results_path
from vqaood.datasets.batches import BatchSource
from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.loaders import TestLoader
from vqaood.engine.checkpoints import Checkpoint
from vqaood.engine.distributed import joined_world
from vqaood.engine.executor import Executor
from vqaood.engine.runner import VQARunner
from vqaood.errors import UserError
from vqaood.models.vqa_model import VQAModel
from vqaood.registry import TOKENIZERS
from vqaood.structures import DataSpec
from vqaood.weights import load_strictly


def test(
    config: dict[str, Any], path: Path, out: Path | None = None, overrides: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Returns what `out` holds. The model is the checkpoint's own, changed only by `overrides`."""
    out = out or path.parent / f"test_{time.strftime('%Y%m%d_%H%M%S')}" / RESULTS_NAME
    check_results_path(out)
    checkpoint = Checkpoint.load(path)
    given = config
    config = copy.deepcopy(config | {section: checkpoint.config[section] for section in FROM_CHECKPOINT})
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
        for section in FROM_CHECKPOINT:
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
    reported = dataset.fingerprints(dataset.protocol.reported)
    if seen := int(np.isin(reported, checkpoint.seen.numpy()).sum()):
        raise UserError(
            f"The checkpoint was trained or selected on {seen:,} of the {len(reported):,} questions that protocol "
            f"{dataset.protocol_name!r} reports. Test it on the data that it was trained with, under "
            f"dataset.protocol={checkpoint.data['protocol']}."
        )
