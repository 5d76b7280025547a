"""From a config to the parts that training and testing share, refusing what cannot work before any of it starts."""

import copy
import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import torch
from mmengine.registry import VISBACKENDS, VISUALIZERS
from mmengine.runner import LogProcessor

from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.loaders import TestLoader, TrainLoader
from vqaood.datasets.placement import Destination, Placement
from vqaood.datasets.tokenizers import BaseModelTokenizer, Tokenizer
from vqaood.engine.execution.world import Launcher
from vqaood.engine.executor import Executor
from vqaood.engine.hooks.building import build_hooks
from vqaood.engine.loops import TrainLoop
from vqaood.engine.optim.settings import OptimSettings, rate_scale
from vqaood.engine.optim.wrapper import check_schedulers
from vqaood.errors import UserError, suggestion
from vqaood.evaluation.metrics import Accuracy
from vqaood.io.base_models import BaseModel
from vqaood.io.custom_modules import import_custom_modules
from vqaood.models.backbones.pretrained import PretrainedBackbone
from vqaood.preparation.demo import DEMO, SHAPES
from vqaood.registry import BACKBONES, DATASETS, METRICS, TOKENIZERS, Fraction, check_settings, refuse_supplied
from vqaood.runs.checkpoint import LAST
from vqaood.runs.config import Config, listed
from vqaood.structures import DataSpec, TrainingData
from vqaood.structures.batch import TrainingImages, TrainingWords
from vqaood.structures.questions import Questions


def _randomness(seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 0, deterministic: bool = False) -> None:
    """The settings of `randomness` that we take. Ranks always share the seed."""


def _scalars(
    label: str | None,
    feature_placement: Placement,
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"],
    load_from: str | None,
    launcher: Launcher | None,
    default_scope: Literal["vqaood"],
) -> None:
    """The settings at a config's top level."""


def _only_loop(type: Literal["ValLoop", "TestLoop"] = "ValLoop") -> None:
    """`val_cfg` has nothing to set."""


def _test_loop(type: Literal["ValLoop", "TestLoop"] = "TestLoop", wise_ft: Sequence[Fraction] = ()) -> None:
    """Each of `wise_ft` is a share of the starting weights, at which the tests are predicted again."""


_REQUIRED = {"model": "backbone", "dataset": "data_root", "optim_wrapper": "optimizer"}
_SECTIONS: dict[str, Any] = {
    "train_dataloader": TrainLoader,
    "test_dataloader": TestLoader,
    "train_cfg": TrainLoop,
    "val_cfg": _only_loop,
    "test_cfg": _test_loop,
    "executor": Executor,
    "randomness": _randomness,
    "auto_scale_lr": rate_scale,
    "log_processor": LogProcessor,
    "custom_imports": import_custom_modules,
}


def checked(given: Config) -> Config:
    """A copy, once the user's modules are imported and every section is checked. The model is, as it is built."""
    config = copy.deepcopy(given)
    for section, key in _REQUIRED.items():
        if key not in config[section]:
            raise UserError(f"The config does not set {section}.{key}.")
    check_settings(_scalars, {key: config[key] for key in inspect.signature(_scalars).parameters}, "The config")
    if config["log_processor"].get("type") == LogProcessor.__name__:
        del config["log_processor"]["type"]
    for section, target in _SECTIONS.items():
        parameters = inspect.signature(target).parameters.values()
        positional = {parameter.name for parameter in parameters if parameter.default is parameter.empty}
        refuse_supplied(config[section], positional, section)
        check_settings(target, config[section], section)
    import_custom_modules(**config["custom_imports"])
    TOKENIZERS.resolve(config["tokenizer"])
    OptimSettings.of(config["optim_wrapper"])
    check_schedulers(listed(config["param_scheduler"]))
    _check_visualizer(config["visualizer"])
    build_hooks(config)
    _settle_metrics(config)
    _settle_precision(config)
    if (
        config["resume"]
        and config["load_from"]
        and Path(config["load_from"]).resolve() == Path(config["work_dir"], LAST).resolve()
    ):
        config["load_from"] = None  # OpenMMLab's way to say the same.
    return config


def _check_visualizer(visualizer: dict[str, Any]) -> None:
    backends = [(VISBACKENDS, backend) for backend in visualizer.get("vis_backends") or []]
    for registry, settings in [(VISUALIZERS, visualizer), *backends]:
        if (kind := registry.get(name := str(settings.get("type")))) is None:
            raise UserError(f"There is no {registry.name} type {name!r}. {suggestion(name, registry.module_dict)}")
        check_settings(kind, {key: value for key, value in settings.items() if key != "type"}, name)


def _settle_metrics(config: Config) -> None:
    """A metric that cannot take the benchmark's place is reported beside it."""
    further: list[dict[str, Any]] = []
    if "type" in config["evaluator"] and not issubclass(METRICS.resolve(config["evaluator"])[0], Accuracy):
        further, config["evaluator"] = [config["evaluator"]], {}
    for section in ("val_evaluator", "test_evaluator"):
        config[section] = [*further, *listed(config[section])]
        for settings in config[section]:
            if issubclass(METRICS.resolve(settings)[0], Accuracy):
                raise UserError(
                    f"{section} is for further metrics. Set the benchmark's own, {settings['type']}, as evaluator."
                )


def _settle_precision(config: Config) -> None:
    if (asked := OptimSettings.of(config["optim_wrapper"]).precision) is None:
        return
    given = config["executor"].get("precision", "auto")
    if given == "float32" or (given not in ("auto", asked) and asked != "mixed"):
        raise UserError(f"--amp or AmpOptimWrapper asks for {asked} precision, and executor.precision is {given}.")
    config["executor"]["precision"] = asked if given == "auto" else given


def base_model_of(config: Config, trained_on: Mapping[str, Any] | None = None) -> BaseModel | None:
    """The pretrained model whose tower and tokenizer the backbone needs, if it has one."""
    kind, settings = BACKBONES.resolve(config["model"]["backbone"])
    if not issubclass(kind, PretrainedBackbone):
        return None
    name = settings.get("pretrained", inspect.signature(kind).parameters["pretrained"].default)
    return kind.open_base(name, trained_on)


def build_dataset(config: Config, trained_on: Mapping[str, Any] | None = None, training: bool = False) -> VQADataset:
    dataset = DATASETS.build(config["dataset"])
    if training:
        dataset.check_trains()
    name_the_metric(config, dataset)
    use_store_for(config, dataset, trained_on)
    return dataset


def use_store_for(config: Config, dataset: VQADataset, trained_on: Mapping[str, Any] | None = None) -> None:
    if base := base_model_of(config, trained_on):
        from vqaood.preparation.extraction.tower_stores import use_tower  # Imports transformers.

        build_tokenizer(config, trained_on)  # What is wrong with that is said before the long work.
        use_tower(dataset, base)


def build_tokenizer(config: Config, trained_on: Mapping[str, Any] | None = None) -> Tokenizer:
    tokenizer, base = TOKENIZERS.build(config["tokenizer"]), base_model_of(config, trained_on)
    if isinstance(tokenizer, BaseModelTokenizer) != (base is not None):
        raise UserError(
            "BLIP and DecoderVLM, and no other backbone, take BaseModelTokenizer. Start from its own config."
        )
    if base:
        tokenizer.use(base)
    return tokenizer


def name_the_metric(config: Config, dataset: VQADataset) -> None:
    """It is the prepared data's own, unless the config names one."""
    config["evaluator"].setdefault("type", dataset.description.metric)
    METRICS.resolve(config["evaluator"])


def data_spec(
    dataset: VQADataset, tokenizer: Tokenizer, questions: Questions, further_words: Sequence[str] = ()
) -> DataSpec:
    texts = questions.texts.names
    vocabulary = tokenizer.make_vocabulary([*texts, *further_words])
    store, pad_id = dataset.store, vocabulary.index(tokenizer.pad_token)
    return DataSpec(
        dataset.protocol.answers,
        vocabulary,
        pad_id,
        store.regions,
        store.width,
        tokenizer.length_for(texts, vocabulary),
        tokenizer.base.identity() if isinstance(tokenizer, BaseModelTokenizer) else None,
    )


def training_data(dataset: VQADataset, questions: Questions, tokenizer: Tokenizer, spec: DataSpec) -> TrainingData:
    store, rows = dataset.store, dataset.image_rows[dataset.rows(dataset.protocol.train)]
    images = TrainingImages(
        store.arrays, store.region_counts, rows, [*SHAPES] if dataset.description.benchmark == DEMO else None
    )
    words = TrainingWords(lambda texts: [*tokenizer.sequences(texts, spec.vocabulary)], tokenizer.closing)
    return TrainingData(questions, spec.answers, images, words)


def destination(config: Config, executor: Executor, training: bool = False) -> Destination:
    loader, ranks = config["train_dataloader"], executor.world.ranks.size
    in_a_pass = -(-loader.get("batch_size", TrainLoader.BATCH_SIZE) // (ranks * loader.get("micro_batches", 1)))
    test_batch = config["test_dataloader"].get("batch_size", TestLoader.BATCH_SIZE)
    return executor.destination(config["feature_placement"], test_batch, in_a_pass if training else 0)


@contextmanager
def memory_advice() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise UserError(
            "The GPU ran out of memory. train_dataloader.micro_batches=4 cuts each batch into four passes of one "
            "update; a smaller test_dataloader.batch_size and feature_placement=host also help."
        ) from error
