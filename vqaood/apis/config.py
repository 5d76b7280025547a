"""Config files and overrides, as plain data with known keys."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config

from vqaood.apis.config_files import read_config_file
from vqaood.errors import UserError, first_line, suggestion
from vqaood.shipped import find_config

DEFAULTS: dict[str, Any] = {
    "model": {},
    "tokenizer": {},
    "dataset": {"type": "VQADataset"},
    "feature_placement": "auto",
    "train_dataloader": {},
    "test_dataloader": {},
    "evaluator": {},
    "train_cfg": {},
    "optim_wrapper": {},
    "param_scheduler": {"type": "ConstantRate"},
    "executor": {},
    "default_hooks": {"logger": {"type": "ProgressHook"}, "checkpoint": {"type": "SelectAndSaveHook"}},
    "custom_hooks": [],
    "custom_imports": {},
    "visualizer": {"type": "Visualizer", "vis_backends": [{"type": "LocalVisBackend"}]},
    "log_level": "INFO",
    "randomness": {"seed": 0},
    "work_dir": None,
    "label": None,
}


def load_config(path: str | Path, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A config file over the defaults, with `overrides` by dotted key."""
    config = with_overrides(with_overrides(DEFAULTS, read_config_file(Path(path))), overrides or {})
    config["work_dir"] = str(
        config["work_dir"] or f"work_dirs/{find_config(path).resolve().parent.name}_{Path(path).stem}"
    )
    return config


def with_overrides(config: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    merged = Config(dict(config))
    for key, value in overrides.items():
        section = key.partition(".")[0]
        if section not in DEFAULTS:
            raise UserError(f"A config has no section {section!r}. {suggestion(section, DEFAULTS)}")
        try:
            if DEFAULTS[section] is None and section == key:
                merged[key] = value
            else:
                merged.merge_from_dict({key: value})
        except (KeyError, TypeError, IndexError) as error:
            raise UserError(f"Cannot set {key}={value!r}: {first_line(error)}") from error
        expected = type(DEFAULTS[section])
        if DEFAULTS[section] is not None and not isinstance(merged[section], expected):
            raise UserError(f"Cannot set {key}={value!r}: {section} must be a {expected.__name__}.")
    return merged.to_dict()
