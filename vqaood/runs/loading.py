"""From a checkpoint to a model, and what must hold before that model meets some data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from vqaood.datasets.feature_profile import why_unlike
from vqaood.datasets.store import IMPORTED, FeatureStore
from vqaood.errors import UserError
from vqaood.io.keeping import kept_name
from vqaood.io.weights import load_strictly
from vqaood.models.vqa_model import VQAModel, build_model
from vqaood.registry import UnknownType
from vqaood.runs.checkpoint import Checkpoint
from vqaood.runs.config import Config, with_overrides
from vqaood.runs.fitting import Fitted
from vqaood.runs.identity import differences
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
    if chosen := fitted_for(checkpoint, settings).chosen:
        model.choose(chosen)
    return model


def fitted_for(checkpoint: Checkpoint, settings: Mapping[str, Any] | None = None) -> Fitted:
    """What still holds under `settings`. A temperature and scores belong to the very answers that they came from."""
    fitted, own = msgspec.convert(checkpoint.fitted, Fitted), checkpoint.config["model"]
    changed = {
        key
        for key, *_ in differences(own, settings or own)
        if not key.startswith(("prediction_rules.", "backbone.pretrained", "backbone.glove"))
    }
    return Fitted(fitted.chosen) if changed else fitted


def check_features(checkpoint: Checkpoint, store: FeatureStore, trust: bool = False) -> None:
    width, trained_on = checkpoint.spec["feature_width"], checkpoint.data["features"]
    source, kept = trained_on["source"], kept_name(store.path, trained_on.get("checksum", ""))
    advice = f" Its own store is kept as {kept}: give that as dataset.features or --features." * kept.is_file()
    # Precision only changes the rounding.
    if (width, source | {"precision": None}) != (store.width, store.source | {"precision": None}):
        raise UserError(
            f"The checkpoint was trained on features of width {width} from {source}, and "
            f"{store.path} has width {store.width} from {store.source}.{advice}"
        )
    is_unknown = source == IMPORTED and trained_on.get("checksum") != store.checksum and not trust
    if is_unknown and checkpoint.feature_profile and (reason := why_unlike(checkpoint.feature_profile, store)):
        raise UserError(
            f"{store.path} does not hold the kind of features that the checkpoint was trained on: {reason}.{advice} "
            "If they do come from the same extractor, set dataset.trust_features=True."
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
