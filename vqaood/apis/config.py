"""Config files and overrides, as plain data with known keys."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config

from vqaood.errors import UserError, first_line, suggestion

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


def load_config(path: Path, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A config file over the defaults, with `overrides` by dotted key."""
    if not path.is_file():
        raise UserError(f"There is no config file at {path}.")
    try:
        written = Config.fromfile(path, import_custom_modules=False).to_dict()
    except Exception as error:  # A config is the user's own code.
        raise UserError(f"{path} cannot be loaded: {type(error).__name__}: {first_line(error)}") from error
    # Names that start with an underscore are the file's own variables.
    config = with_overrides(DEFAULTS, {key: value for key, value in written.items() if not key.startswith("_")})
    config = with_overrides(config, overrides or {})
    config["work_dir"] = str(config["work_dir"] or f"work_dirs/{path.resolve().parent.name}_{path.stem}")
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


def differences(saved: Any, current: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The dotted keys at which two configs differ, with both values."""
    if isinstance(saved, Mapping) and isinstance(current, Mapping):
        for name in dict.fromkeys([*saved, *current]):
            yield from differences(saved.get(name), current.get(name), f"{key}.{name}" if key else name)
    elif saved != current:
        yield key, saved, current
