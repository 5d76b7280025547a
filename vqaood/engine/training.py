"""All that training needs, built and checked before anything is written."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vqaood.datasets.batches import BatchSource
from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.feature_profile import profile_of
from vqaood.datasets.loaders import TestLoader, TrainLoader
from vqaood.datasets.twins import Twins
from vqaood.engine.building import build_dataset, build_tokenizer, checked, data_spec, destination, training_data
from vqaood.engine.execution.world import World
from vqaood.engine.executor import Executor
from vqaood.engine.hooks.building import build_hooks, check_hooks
from vqaood.engine.loops import TrainLoop
from vqaood.engine.optim.settings import rate_scale
from vqaood.engine.optim.wrapper import RateWrapper
from vqaood.engine.testing import Testing
from vqaood.errors import UserError, suggestion
from vqaood.hardware.memory import keep_freed_memory
from vqaood.models.vqa_model import VQAModel, build_model
from vqaood.registry import SCHEMES
from vqaood.runs.checkpoint import BEST, LAST, Checkpoint, is_lxmert
from vqaood.runs.config import Config, listed
from vqaood.runs.fine_tuning import start_from
from vqaood.runs.fitting import fit_on
from vqaood.runs.identity import RunIdentity
from vqaood.runs.leaks import check_unseen, repeated_in_training, seen_questions
from vqaood.runs.loading import check_features, check_store, load_model
from vqaood.runs.results import SELECT
from vqaood.runs.scoring import Answered
from vqaood.runs.test_sets import TestSet, reported_sets
from vqaood.runs.wise_ft import NO_START
from vqaood.runs.work_dir import check_unclaimed, earlier_run
from vqaood.structures import HEADLINE, TrainingData


def new_model(config: Config, dataset: VQADataset) -> VQAModel:
    """With the random weights that the seed gives."""
    scheme, _ = SCHEMES.resolve({"type": "PlainScheme", **(config["model"].get("scheme") or {})})
    spec = data_spec(dataset, build_tokenizer(config), dataset.training(), scheme.writes_words)
    torch.manual_seed(config["randomness"]["seed"])
    return build_model(config["model"], spec)


class Training:
    def __init__(self, config: Config, world: World, model: VQAModel | None = None) -> None:
        """`model` may be one that `new_model` has built already."""
        self.config = config = checked(config)
        self.work_dir, self.remarks = Path(config["work_dir"]), list[str]()
        self.resumed = earlier_run(self.work_dir, config["resume"])
        if world.is_main:
            check_unclaimed(self.work_dir)
        self.dataset = dataset = build_dataset(
            config, self.resumed.spec.get("base_model") if self.resumed else None, training=True
        )
        self._identity = RunIdentity.planned(config, dataset)
        keep_freed_memory(world.device)
        protocol = dataset.protocol
        questions = dataset.training()
        self.seen, self._profile = seen_questions(dataset), profile_of(dataset.store)
        if repeats := repeated_in_training(dataset):
            self.remarks.append(f"Reported questions that training asks of the same image: {repeats:,}")
        self.start: dict[str, Any] = {}
        model = (
            self._resumed_model(self.resumed) if self.resumed else self._started(model or new_model(config, dataset))
        )
        training = training_data(dataset, questions, build_tokenizer(config, model.spec.base_model), model.spec)
        self.remarks += [remark for part in model.parts() if (remark := part.fit(training))]

        self.executor = Executor(model, world, **config["executor"])
        self.executor.build_optimizers(config["optim_wrapper"])
        self._build_loaders(model, world, training)
        self.final_test.with_prior(questions)
        if config["test_cfg"].get("wise_ft") and not self.start:
            raise UserError(NO_START)
        self._build_rates()
        self.selection_set = None
        if protocol.select:
            self.selection_set = TestSet(
                SELECT, dataset.subset(protocol.select), config["evaluator"], config["val_evaluator"]
            )
        self._check_validation(model)

    def checkpoint(self, iteration: int, best: dict[str, Any] | None, with_optimizers: bool) -> Checkpoint:
        model, optimizers = self.executor.model, self.executor.optimizers if with_optimizers else {}
        return Checkpoint(
            state_dict=dict(model.state_dict()),
            config=self.config | {"resume": False},
            spec=dataclasses.asdict(model.spec),
            data=self._identity.data,
            seen=torch.from_numpy(self.seen),
            start=self.start,
            iteration=iteration,
            epochs=iteration / len(self.loader),
            best=best,
            feature_profile=self._profile,
            optimizers={name: optimizer.state_dict() for name, optimizer in optimizers.items()},
        )

    def _resumed_model(self, resumed: Checkpoint) -> VQAModel:
        self.config["load_from"] = self.config["load_from"] or resumed.config.get("load_from")
        if obstacles := self._identity.obstacles_to_resuming(RunIdentity.of_checkpoint(resumed)):
            raise UserError(f"Cannot resume from {LAST}, since this is not the same run: {'; '.join(obstacles[:4])}.")
        self.config["tokenizer"] = resumed.config["tokenizer"]
        self.start, self.seen = resumed.start, np.union1d(self.seen, resumed.seen.numpy())
        self.remarks.append(f"Resuming after iteration {resumed.iteration}")
        model = load_model(resumed, self.work_dir / LAST, self.config["model"])
        check_store(model, self.dataset.store, training=True)
        return model

    def _started(self, model: VQAModel) -> VQAModel:
        check_store(model, self.dataset.store, training=True)
        if source := self.config["load_from"]:
            earlier = Checkpoint.load(Path(source))
            check_features(earlier, self.dataset.store, self.dataset.trust_features)
            check_unseen(earlier, self.dataset)
            if model.spec.base_model:
                model.load_pretrained()  # For the answers that the earlier run lacks.
            self.start = start = start_from(earlier, Path(source), model, self.config["model"])
            self.seen = np.union1d(self.seen, earlier.seen.numpy())
        else:
            self.start = start = model.load_pretrained()
        loaded = start and f"From {start['source']} ({start['kind']}), loaded {start['loaded']}"
        self.remarks.append(loaded or "All weights start at random")
        return model

    def _build_loaders(self, model: VQAModel, world: World, training: TrainingData) -> None:
        config, dataset, protocol, spec = self.config, self.dataset, self.dataset.protocol, model.spec
        to = destination(config, self.executor, training=True)
        tokenizer = build_tokenizer(config, spec.base_model)
        source = BatchSource(dataset, protocol.splits, tokenizer, spec, to)
        seed = config["randomness"]["seed"]
        self.loader = TrainLoader(source, protocol.train, spec.answers, seed, world.ranks, **config["train_dataloader"])
        if (twins := model.scheme.twins(training)) is not None:
            self.loader.twins = Twins(twins, training.questions, dataset.store, tokenizer, spec, to)
            self.remarks.append(f"Twins with other words or another image: {self.loader.twins.edited:,}")
        self.selection_loader, loader = (
            TestLoader(source, splits, world.ranks, **config["test_dataloader"])
            for splits in (protocol.select, protocol.reported)
        )
        tested = reported_sets(dataset, config["evaluator"], config["test_evaluator"], is_lxmert(self.start))
        self.final_test = Testing(config, dataset, self.executor, loader, tested, self.work_dir / BEST, [])
        sizes = ", ".join(f"{name} {split['size']:,}" for name, split in dataset.identity()["splits"].items())
        sizes_of = {
            trains: sum(each.numel() for each in model.parameters() if each.requires_grad is trains)
            for trains in (True, False)
        }
        self.remarks[:0] = [
            f"Protocol {dataset.protocol_name}: {sizes}; {len(spec.answers):,} answers",
            f"Features: {source.features.size / 1e6:,.0f} MB, placement {source.features.placement}",
            f"Questions cut to the tokenizer's length: {source.cut_questions:,}",
            f"Parameters: {sum(sizes_of.values()):,}" + f", of which {sizes_of[True]:,} train" * bool(sizes_of[False]),
        ]

    def _build_rates(self) -> None:
        self.loop = TrainLoop(None, self.loader, **self.config["train_cfg"])
        if narrowing := self.executor.model.scheme.narrowing():
            self.loader.narrow(math.ceil(narrowing[0] * self.loop.max_iters), narrowing[1])
        scale = rate_scale(self.loader.batch_size, **self.config["auto_scale_lr"])
        if self.config["auto_scale_lr"].get("enable"):
            self.remarks.append(f"The learning rate is scaled by {scale:g} for a batch of {self.loader.batch_size}")
        self.optim_wrapper = RateWrapper(self.executor.rates, self.executor.base_rate * scale)
        self.optim_wrapper.add_schedulers(
            listed(self.config["param_scheduler"]), self.loop.max_epochs, len(self.loader)
        )

    def _check_validation(self, model: VQAModel) -> None:
        """Left alone, MMEngine would skip or fail only at the first validation."""
        monitors = check_hooks(build_hooks(self.config), model.scheme.required_hook)
        monitors |= {
            type(each).__name__: [each.monitor] for each in self.optim_wrapper.schedulers if hasattr(each, "monitor")
        }
        if self.selection_set is None:
            users = [*monitors, *["train_cfg.val_interval"] * (self.loop.val_interval > 1)]
            users += ["train_cfg.val_begin"] * (self.loop.val_begin > 1)
            users += ["val_evaluator"] * any(
                each not in self.config["test_evaluator"] for each in self.config["val_evaluator"]
            )
            if users:
                raise UserError(
                    f"{users[0]} needs a selection set, and protocol {self.dataset.protocol_name!r} has none: it keeps "
                    "the last epoch. Remove it, or use a protocol that selects."
                )
        elif monitors:
            perfect = self.selection_set.questions.main_answers()
            known = fit_on(self.selection_set, Answered({HEADLINE: perfect})).metrics
            for user, names in monitors.items():
                for name in set(names) - {*known, "auto"}:
                    raise UserError(
                        f"{user} watches {name!r}, which validation does not give. {suggestion(name, known)}"
                    )
