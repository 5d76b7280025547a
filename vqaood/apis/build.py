"""From a config to the parts of a run, refusing what cannot work before any of it starts."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

import msgspec
import torch
from mmengine.hooks import Hook
from mmengine.registry import VISBACKENDS, VISUALIZERS
from mmengine.runner import get_priority
from mmengine.utils import import_modules_from_strings

from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.loaders import TestLoader, TrainLoader
from vqaood.datasets.placement import Destination, Placement
from vqaood.datasets.store import FeatureStore
from vqaood.datasets.tokenizers import Tokenizer
from vqaood.engine.executor import Executor
from vqaood.engine.loops import TrainLoop
from vqaood.engine.optimizers import build_optimizers
from vqaood.errors import UserError, first_line
from vqaood.models.vqa_model import VQAModel
from vqaood.registry import (
    DATASETS,
    HOOKS,
    METRICS,
    OPTIMIZERS,
    PARAM_SCHEDULERS,
    TOKENIZERS,
    check_settings,
    refuse_supplied,
    resolve,
)
from vqaood.structures import DataSpec, Need

Config = dict[str, Any]


def _randomness(seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 0, deterministic: bool = False) -> None:
    """The settings of `randomness` that we take. Ranks always share the seed."""


def _scalars(
    label: str | None, feature_placement: Placement, log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"]
) -> None:
    """The settings at a config's top level."""


_REQUIRED = {"model": "backbone", "dataset": "data_root", "optim_wrapper": "optimizer"}
_SECTIONS: dict[str, Any] = {
    "model": VQAModel,
    "train_dataloader": TrainLoader,
    "test_dataloader": TestLoader,
    "train_cfg": TrainLoop,
    "optim_wrapper": build_optimizers,
    "executor": Executor,
    "randomness": _randomness,
}


def import_custom_modules(config: Config) -> None:
    if config["custom_imports"]:
        try:
            import_modules_from_strings(**config["custom_imports"])
        except (ImportError, TypeError) as error:
            raise UserError(f"custom_imports failed: {first_line(error)}. Is the module on PYTHONPATH?") from error


def check_config(config: Config) -> None:
    """Import the user's modules, then check every section. The model's parts are checked as they are built."""
    import_custom_modules(config)
    for section, key in _REQUIRED.items():
        if key not in config[section]:
            raise UserError(f"The config does not set {section}.{key}.")
    check_settings(_scalars, {key: config[key] for key in ("label", "feature_placement", "log_level")}, "The config")
    for section, target in _SECTIONS.items():
        parameters = inspect.signature(target).parameters.values()
        positional = {parameter.name for parameter in parameters if parameter.default is parameter.empty}
        refuse_supplied(config[section], positional - {_REQUIRED.get(section)}, section)
        check_settings(target, config[section], section)
    resolve(TOKENIZERS, config["tokenizer"])
    resolve(OPTIMIZERS, config["optim_wrapper"]["optimizer"])
    resolve(PARAM_SCHEDULERS, config["param_scheduler"])
    resolve(VISUALIZERS, config["visualizer"])
    for backend in config["visualizer"].get("vis_backends") or []:
        resolve(VISBACKENDS, backend)
    build_hooks(config)


def build_dataset(config: Config) -> VQADataset:
    """Also settles the metric, which is the prepared data's own unless the config names one."""
    dataset = DATASETS.build(config["dataset"])
    config["evaluator"].setdefault("type", dataset.description.metric)
    resolve(METRICS, config["evaluator"])
    return dataset


def data_spec(dataset: VQADataset, tokenizer: Tokenizer) -> DataSpec:
    vocabulary = tokenizer.make_vocabulary(dataset.questions.texts[dataset.rows(dataset.protocol.train)].names)
    store = dataset.store
    return DataSpec(
        dataset.protocol.answers,
        vocabulary,
        vocabulary.index(tokenizer.pad_token),
        store.regions,
        store.width,
    )


def destination(config: Config, executor: Executor, training: bool = False) -> Destination:
    loader, ranks = config["train_dataloader"], executor.world.ranks.size
    in_a_pass = -(-loader.get("batch_size", TrainLoader.BATCH_SIZE) // (ranks * loader.get("micro_batches", 1)))
    test_batch = config["test_dataloader"].get("batch_size", TestLoader.BATCH_SIZE)
    return executor.destination(config["feature_placement"], test_batch, in_a_pass if training else 0)


def build_hooks(config: Config) -> list[Hook]:
    hooks = []
    for settings in [*config["default_hooks"].values(), *config["custom_hooks"]]:
        if not isinstance(settings, dict):
            raise UserError(f"A hook is a dict with a type, not {settings!r}.")
        hook = HOOKS.build({key: value for key, value in settings.items() if key != "priority"})
        hook.priority = settings.get("priority", hook.priority)
        try:
            get_priority(hook.priority)
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"{hook.priority!r} is not a hook priority, such as 'LOW' or 70.") from error
        hooks.append(hook)
    return hooks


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


@contextmanager
def memory_advice() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise UserError(
            "The GPU ran out of memory. train_dataloader.micro_batches=4 cuts each batch into four passes with the "
            "same result; a smaller test_dataloader.batch_size and feature_placement=host also help."
        ) from error
