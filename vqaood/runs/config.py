"""A run's config, as plain data with known keys."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config as MergedConfig

from vqaood.errors import UserError, first_line, suggestion
from vqaood.io.config_files import read_config_file
from vqaood.io.shipped import find_config

Config = dict[str, Any]

DEFAULTS: Config = {
    "model": {},
    "tokenizer": {},
    "load_from": None,
    "dataset": {"type": "VQADataset"},
    "feature_placement": "auto",
    "train_dataloader": {},
    "test_dataloader": {},
    "evaluator": {},
    "val_evaluator": [],
    "test_evaluator": [],
    "train_cfg": {},
    "val_cfg": {},
    "test_cfg": {},
    "optim_wrapper": {},
    "auto_scale_lr": {},
    "param_scheduler": {"type": "ConstantRate"},
    "executor": {},
    "default_hooks": {"logger": {"type": "ProgressHook"}, "checkpoint": {"type": "SelectAndSaveHook"}},
    "custom_hooks": [],
    "custom_imports": {},
    "visualizer": {"type": "Visualizer", "vis_backends": [{"type": "LocalVisBackend"}]},
    "log_processor": {},
    "log_level": "INFO",
    "randomness": {"seed": 0},
    "runner_type": "vqaood.VQARunner",
    "default_scope": "vqaood",
    "launcher": None,
    "resume": False,
    "work_dir": None,
    "label": None,
}
# As in MMEngine, these are one dict, a list of them, or None.
_ONE_OR_MANY = ("param_scheduler", "val_evaluator", "test_evaluator")

_NO_WORKERS = "Remove it: a batch is gathered whole from arrays, with no workers, sampler or pipeline."
_OWN_REDUCTION = "Remove it: gradients are averaged over ranks without a model wrapper, unused parameters included."
# What OpenMMLab users write from habit, where it cannot work here.
_INSTEAD = {
    **{
        f"{loader}.{key}": _NO_WORKERS
        for loader in ("train_dataloader", "test_dataloader")
        for key in ("num_workers", "persistent_workers", "pin_memory", "sampler", "batch_sampler", "collate_fn")
    },
    **{
        f"{loader}.dataset": "Set dataset.data_root: one prepared folder holds every split."
        for loader in ("train_dataloader", "test_dataloader")
    },
    "val_dataloader": "The protocol names the selection set, and test_dataloader.batch_size applies to it.",
    "data_preprocessor": "Remove it: batches are made on the device.",
    "model.data_preprocessor": "Remove it: batches are made on the device.",
    "model.init_cfg": "Set load_from, or the backbone's `pretrained` or `glove`.",
    "model.backbone.init_cfg": "Set load_from, or the backbone's `pretrained` or `glove`.",
    "model_wrapper_cfg": _OWN_REDUCTION,
    "find_unused_parameters": _OWN_REDUCTION,
    "env_cfg": "Remove it: the back end follows the device, and no worker process is started.",
    "compile": "Set executor.compile=True.",
    "experiment_name": "Set label, and work_dir.",
    "vis_backends": "Set visualizer.vis_backends. A config's own variables start with an underscore.",
    "randomness.diff_rank_seed": "Remove it: each rank already draws its own dropout and noise.",
    "optim_wrapper.accumulative_counts": "For a batch N times as large, multiply train_dataloader.batch_size by N and "
    "set train_dataloader.micro_batches=N.",
    "optim_wrapper.constructor": "Set optim_wrapper.paramwise_cfg or optim_wrapper.lr_mult.",
    "train_cfg.dynamic_intervals": "Set train_cfg.val_begin and train_cfg.val_interval.",
    "val_cfg.fp16": "Set executor.precision.",
    "test_cfg.fp16": "Set executor.precision.",
}


def read_config(path: str | Path, overrides: Mapping[str, Any] | None = None) -> Config:
    """A config file over the defaults, with `overrides` by dotted key."""
    return with_overrides(with_overrides(DEFAULTS, read_config_file(Path(path))), overrides or {})


def default_work_dir(config_file: str | Path) -> str:
    return f"work_dirs/{find_config(config_file).resolve().parent.name}_{Path(config_file).stem}"


def with_overrides(config: Mapping[str, Any], overrides: Mapping[str, Any]) -> Config:
    _refuse_habits(overrides)
    merged = MergedConfig(dict(config))
    for key, value in overrides.items():
        section, value = key.partition(".")[0], _paths_as_text(value)
        if section not in DEFAULTS:
            raise UserError(f"A config has no section {section!r}. {suggestion(section, DEFAULTS)}")
        is_flexible = DEFAULTS[section] is None or section in _ONE_OR_MANY
        if is_flexible and not merged[section]:
            merged[section] = {}
        try:
            if is_flexible and section == key and not (isinstance(value, Mapping) and isinstance(merged[key], Mapping)):
                merged[key] = value
            else:
                merged.merge_from_dict({key: value})
        except (KeyError, TypeError, IndexError) as error:
            raise UserError(f"Cannot set {key}={value!r}: {first_line(error)}") from error
        if not is_flexible and not isinstance(merged[section], expected := type(DEFAULTS[section])):
            raise UserError(f"Cannot set {key}={value!r}: {section} must be a {expected.__name__}.")
    return merged.to_dict()


def _paths_as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _paths_as_text(item) for key, item in value.items()}
    return str(value) if isinstance(value, Path) else value


def _refuse_habits(settings: Mapping[str, Any], prefix: str = "") -> None:
    for name, value in settings.items():
        for habit, advice in _INSTEAD.items():
            if f"{prefix}{name}.".startswith(f"{habit}."):
                raise UserError(f"vqaood has no {habit}. {advice}")
        if isinstance(value, Mapping):
            _refuse_habits(value, f"{prefix}{name}.")


def listed(section: Any) -> list[Any]:
    """A section that is one dict, a list of them, or None."""
    return list(section) if isinstance(section, list | tuple) else [section] if section else []


def dotted(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by dotted key."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= dotted(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat
