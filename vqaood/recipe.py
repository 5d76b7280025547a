"""The part of a config that decides what a run computes."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

_SECTIONS = (
    *("model", "tokenizer", "train_dataloader", "train_cfg", "optim_wrapper"),
    *("param_scheduler", "evaluator", "custom_hooks", "randomness"),
)
# These files may move, as they do between a cluster's jobs.
_FILE_KEYS = {
    "tokenizer.vocabulary",
    *(f"model.backbone.{name}" for name in ("pretrained", "pretrained_answers", "glove")),
    *(f"model.scheme.relations.{name}" for name in ("object_names", "attribute_names", "encoder")),
}


def dotted(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by dotted key."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= dotted(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat


def recipe(config: Mapping[str, Any]) -> dict[str, Any]:
    """By dotted key, with files by name alone."""
    flat = dotted({section: config[section] for section in _SECTIONS if section in config})
    flat.pop("train_dataloader.micro_batches", None)
    return {key: _plain(PurePath(value).name if key in _FILE_KEYS and value else value) for key, value in flat.items()}


def _plain(value: Any) -> Any:
    """JSON has no tuples."""
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def differences(saved: Mapping[str, Any], current: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """The dotted keys at which two sets of settings differ, with both values."""
    saved, current = dotted(saved), dotted(current)
    for key in saved | current:
        if saved.get(key) != current.get(key):
            yield key, saved.get(key), current.get(key)


def described_changes(saved: Mapping[str, Any], current: Mapping[str, Any]) -> list[str]:
    return [f"{key} was {before!r} and is now {now!r}" for key, before, now in differences(saved, current)]
