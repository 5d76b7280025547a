"""Train a config, then test the checkpoint that its protocol selects."""

import copy
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from vqaood.apis import build
from vqaood.apis.outcome import report
from vqaood.apis.results import RESULTS_NAME
from vqaood.apis.work_dir import check_same_run, claimed, earlier_run
from vqaood.datasets.batches import BatchSource
from vqaood.datasets.loaders import TestLoader, TrainLoader
from vqaood.engine.checkpoints import BEST, LAST, Checkpoint
from vqaood.engine.distributed import World, joined_world
from vqaood.engine.executor import Executor
from vqaood.engine.runner import VQARunner
from vqaood.errors import UserError
from vqaood.hardware.memory import keep_freed_memory
from vqaood.models.vqa_model import VQAModel
from vqaood.registry import TOKENIZERS
from vqaood.structures import DataSpec, TrainingData
from vqaood.weights import load_strictly


def train(config: dict[str, Any], resume: bool = False) -> dict[str, Any]:
    """Returns what results.json holds. `config` comes from `load_config`."""
    with joined_world() as world, build.memory_advice():
        return train_in(world, config, resume)


def train_in(world: World, config: dict[str, Any], resume: bool = False) -> dict[str, Any]:
    config = copy.deepcopy(config)
    build.check_config(config)
    work_dir, seed = Path(config["work_dir"]), config["randomness"]["seed"]
    resumed = earlier_run(work_dir, resume)
    dataset = build.build_dataset(config)
    if resumed is not None:
        check_same_run(resumed, config, dataset)
    protocol, tokenizer = dataset.protocol, TOKENIZERS.build(config["tokenizer"])
    spec = DataSpec(**resumed.spec) if resumed else build.data_spec(dataset, tokenizer)

    keep_freed_memory(world.device)
    torch.manual_seed(seed)
    model = VQAModel(spec, **config["model"])
    hooks = build.build_hooks(config)
    _check_hooks(model, hooks)
    build.check_store(model, dataset.store, training=True)
    if resumed is not None:
        load_strictly(model, resumed.state_dict, work_dir / LAST)
    start = resumed.start if resumed else model.load_pretrained()
    training = TrainingData(dataset.subset(protocol.train), spec.answers)
    remarks = [remark for part in model.parts() if (remark := part.fit(training))]

    executor = Executor(model, world, **config["executor"])
    executor.build_optimizers(config["optim_wrapper"])
    source = BatchSource(dataset, protocol.splits, tokenizer, spec, build.destination(config, executor, training=True))
    loader = TrainLoader(source, protocol.train, spec.answers, seed, world.ranks, **config["train_dataloader"])
    test_loader = TestLoader(source, world.ranks, **config["test_dataloader"])

    with claimed(work_dir) if world.is_main else nullcontext():
        if not resume:
            earlier_run(work_dir, resume)  # One may have finished while this one was loading.
        runner = VQARunner(config, work_dir, executor, dataset, test_loader, hooks)
        runner.start = start
        _log_start(runner, source, resumed)
        for remark in remarks:
            runner.logger.info(remark)
        runner.fit(loader, resumed)
        world.any(False)  # Rank 0 has written the checkpoint.
        best = Checkpoint.load(work_dir / BEST)
        load_strictly(model, best.state_dict, work_dir / BEST)
        return report(runner, best, work_dir / BEST, work_dir / RESULTS_NAME)


def _check_hooks(model: VQAModel, hooks: list[Any]) -> None:
    present = {kind.__name__ for hook in hooks for kind in type(hook).__mro__}
    for name in (model.scheme.required_hook, "SelectAndSaveHook"):
        if name is not None and name not in present:
            raise UserError(
                f"This run needs the hook dict(type={name!r}). A config's custom_hooks replaces its parent's, "
                "so list the parent's hooks again."
            )


def _log_start(runner: VQARunner, source: BatchSource, resumed: Checkpoint | None) -> None:
    log, spec, start = runner.logger.info, runner.model.spec, runner.start
    sizes = ", ".join(f"{name} {split['size']:,}" for name, split in runner.dataset.identity()["splits"].items())
    log(f"Protocol {runner.dataset.protocol_name}: {sizes}; {len(spec.answers):,} answers")
    log(f"Features: {source.features.size / 1e6:,.0f} MB, placement {source.features.placement}")
    log(f"Questions cut to the tokenizer's length: {source.cut_questions:,}")
    log(f"Parameters: {sum(parameter.numel() for parameter in runner.model.parameters()):,}")
    if resumed is not None:
        log(f"Resuming after iteration {resumed.iteration}")
    elif start:
        log(f"From {start['source']} ({start['kind']}), loaded {start['loaded']}")
    else:
        log("All weights start at random")
