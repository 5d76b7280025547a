"""All that a test of a checkpoint needs, built and checked before anything is written."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from vqaood.datasets.batches import BatchSource
from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.loaders import TestLoader
from vqaood.engine.building import build_dataset, build_tokenizer, checked, destination
from vqaood.engine.execution.world import World
from vqaood.engine.executor import Executor
from vqaood.models.priors import CommonAnswers
from vqaood.runs.checkpoint import Checkpoint
from vqaood.runs.config import Config
from vqaood.runs.identity import differences
from vqaood.runs.leaks import check_unseen
from vqaood.runs.loading import FROM_CHECKPOINT, check_features, check_store, load_model, with_its_model
from vqaood.runs.test_sets import TestSet, reported_sets
from vqaood.structures import TrainingData
from vqaood.structures.questions import Questions


@dataclass
class Testing:
    config: Config
    dataset: VQADataset
    executor: Executor
    loader: TestLoader
    test_sets: list[TestSet]
    path: Path  # Of the checkpoint.
    remarks: list[str]
    weights: str | None = None  # Their fingerprint.

    @classmethod
    def of(cls, given: Config, world: World, path: Path, overrides: Mapping[str, Any] | None = None) -> Self:
        """The model is the checkpoint's own, changed only by `overrides`."""
        checkpoint = Checkpoint.load(path)
        config = checked(with_its_model(given, checkpoint, overrides))
        dataset = build_dataset(config, checkpoint.spec.get("base_model"))
        check_features(checkpoint, dataset.store, dataset.trust_features)
        check_unseen(checkpoint, dataset)
        model = load_model(checkpoint, path, config["model"])
        check_store(model, dataset.store, training=False)
        executor, splits = Executor(model, world, **config["executor"]), dataset.protocol.reported
        tokenizer = build_tokenizer(config, model.spec.base_model)
        source = BatchSource(dataset, splits, tokenizer, model.spec, destination(config, executor))
        loader = TestLoader(source, splits, world.ranks, **config["test_dataloader"])
        test_sets = reported_sets(dataset, config["evaluator"], config["test_evaluator"], checkpoint.starts_from_lxmert)
        changes = differences(*({name: each[name] for name in FROM_CHECKPOINT} for each in (config, given)))
        remarks = [f"Using the checkpoint's {key}={used!r}, where the config has {own!r}" for key, used, own in changes]
        remarks += [f"Questions cut to the tokenizer's length: {source.cut_questions:,}"] * bool(source.cut_questions)
        testing = cls(config, dataset, executor, loader, test_sets, path, remarks, checkpoint.fingerprint())
        training, then = dataset.protocol.train, checkpoint.data.get("splits", {})
        now = dataset.identity()["splits"]
        if training and all(then.get(name) == now[name] for name in training):
            return testing.with_prior(dataset.training())
        for name in (config["model"].get("prediction_rules") or {}).keys() - model.rule_names():
            remarks.append(
                f"The rule {name} is left out: it needs the training questions, and {dataset.root} has not got them"
            )
        return testing

    def with_prior(self, training: Questions) -> Self:
        """So that the test also draws the prior-correction curve."""
        model = self.executor.model
        model.common_answers = CommonAnswers(TrainingData(training, model.spec.answers)).to(self.executor.world.device)
        self.loader.prior_rows = model.common_answers.rows_of(self.loader.questions.question_types)
        return self
