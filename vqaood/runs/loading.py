"""From a checkpoint to a model, and what must hold before that model meets some data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.store import FeatureStore
from vqaood.errors import UserError
from vqaood.io.weights import load_strictly
from vqaood.models.vqa_model import VQAModel, build_model
from vqaood.registry import UnknownType
from vqaood.runs.checkpoint import Checkpoint
from vqaood.runs.config import Config, with_overrides
from vqaood.structures import DataSpec, Need

# Weights only make sense with the settings that they were trained with.
FROM_CHECKPOINT = ("model", "tokenizer")


def with_its_model(config: Config, checkpoint: Checkpoint, overrides: Mapping[str, Any] | None = None) -> Config:
    """`config` with the checkpoint's model and tokenizer, changed only by `overrides`."""
    return with_overrides(config | {name: checkpoint.config[name] for name in FROM_CHECKPOINT}, overrides or {})


def load_model(checkpoint: Checkpoint, source: Path, settings: Mapping[str, Any] | None = None) -> VQAModel:
    """The checkpoint's model, or one of other `settings` that takes the same weights. It imports nothing."""
    try:
        model = build_model(settings or checkpoint.config["model"], DataSpec(**checkpoint.spec))
    except UnknownType as error:
        if not (modules := checkpoint.config.get("custom_imports", {}).get("imports")):
            raise
        raise UserError(
            f"{error} {source} was trained with the modules {modules!r}, and a checkpoint never imports code. If you "
            "trust them, give them as --custom-imports, or import them first in Python."
        ) from error
    load_strictly(model, checkpoint.state_dict, source)
    return model


def check_features(checkpoint: Checkpoint, store: FeatureStore) -> None:
    width, source = checkpoint.spec["feature_width"], checkpoint.data["features"]["source"]
    # Precision only changes the rounding.
    if (width, source | {"precision": None}) != (store.width, store.source | {"precision": None}):
        raise UserError(
            f"The checkpoint was trained on features of width {width} from {source}, and "
            f"{store.path} has width {store.width} from {store.source}."
        )


def check_unseen(checkpoint: Checkpoint, dataset: VQADataset) -> None:
    reported = dataset.fingerprints(dataset.protocol.reported)
    if seen := int(np.isin(reported, checkpoint.seen.numpy()).sum()):
        raise UserError(
            f"The checkpoint was trained or selected on {seen:,} of the {len(reported):,} questions that protocol "
            f"{dataset.protocol_name!r} reports. Use it on the data that it was trained with, under "
            f"dataset.protocol={checkpoint.data['protocol']}."
        )


def check_store(model: VQAModel, store: FeatureStore, training: bool) -> None:
    offered = {
        Need.BOXES: "boxes" in store.arrays,
        Need.CLASS_NAMES: "object_ids" in store.arrays,
        Need.EQUAL_COUNTS: store.region_counts.min() == store.regions,
    }
    for part in model.parts(training):
        for need, advice in part.needs().items():
            if not offered[need]:
                raise UserError(f"{type(part).__name__} needs {need}, which {store.path} does not have. {advice}")
