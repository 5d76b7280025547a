"""The Runner's loops."""

from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import torch
from mmengine.runner import BaseLoop

from vqaood.datasets.loaders import TestLoader, TrainLoader
from vqaood.evaluation.metrics import Accuracy, Scores
from vqaood.questions import Column
from vqaood.registry import Count
from vqaood.structures import HEADLINE


class TrainLoop(BaseLoop):
    """Its whole state is the iteration count, so it resumes anywhere in an epoch.

    Beside MMEngine's hook points it calls `after_step`, once an iteration and its validation are done.
    """

    dataloader: TrainLoader

    def __init__(
        self,
        runner: Any,
        dataloader: TrainLoader,
        max_epochs: Count = 1,
        validations_per_epoch: Count = 1,
        max_iters: Annotated[int, msgspec.Meta(ge=1)] | None = None,
    ) -> None:
        """`max_iters` ends a trial run early. The learning rate still follows `max_epochs`."""
        super().__init__(runner, dataloader)
        self.max_epochs, self._validations = max_epochs, validations_per_epoch
        self.max_iters = min(max_epochs * len(dataloader), max_iters or max_epochs * len(dataloader))
        self.iter, self.rate_factor = 0, 1.0

    @property
    def epoch(self) -> int:
        return self.iter // len(self.dataloader)

    @property
    def at_milestone(self) -> bool:
        """Whether a share of an epoch has just ended: the time to validate and to save."""
        before, now = (done * self._validations // len(self.dataloader) for done in (self.iter - 1, self.iter))
        return now > before or self.iter == self.max_iters

    def run(self) -> None:
        self.runner.call_hook("before_train")
        while self.iter < self.max_iters:
            self._run_epoch()
        self.runner.call_hook("after_train")

    def _run_epoch(self) -> None:
        runner, start = self.runner, self.iter % len(self.dataloader)
        runner.call_hook("before_train_epoch")
        runner.model.train()
        parts = runner.model.parts()
        for part in parts:
            part.set_epoch(self.epoch)
        for index, shares in enumerate(self.dataloader.epoch(self.epoch, start), start):
            runner.call_hook("before_train_iter", batch_idx=index, data_batch=shares)
            for part in parts:
                part.set_progress(self.iter / self.max_iters)
            self.rate_factor = runner.schedule(self.iter / len(self.dataloader), self.max_epochs)
            runner.executor.train_step(shares, runner.seed, self.iter, self.rate_factor)
            runner.call_hook("after_train_iter", batch_idx=index, data_batch=shares, outputs=None)
            self.iter += 1
            if self.at_milestone:
                runner.validate()
            runner.call_hook("after_step")
            if self.iter == self.max_iters:
                break
        runner.call_hook("after_train_epoch")


class Evaluation(NamedTuple):
    metric: Accuracy
    predictions: Column  # The headline's.
    scores: dict[str, Scores]  # By the objective's prediction rule.


class EvaluationLoop(BaseLoop):
    """Predicts some splits, and scores them on every rank."""

    dataloader: TestLoader

    def __init__(self, runner: Any, dataloader: TestLoader, splits: list[str], metric: Accuracy) -> None:
        super().__init__(runner, dataloader)
        self.splits, self.metric = splits, metric

    def run(self, headline_only: bool = False) -> Evaluation:
        model, executor = self.runner.model, self.runner.executor
        was_training = model.training
        model.eval()
        batches = [executor.predict(batch) for batch in self.dataloader.batches(self.splits)]
        model.train(was_training)
        own = {name: torch.cat([batch[name] for batch in batches]).cpu() for name in (batches[0] if batches else ())}
        parts = [part for part in executor.world.gather(own) if part]
        predictions = {
            name: Column(
                model.spec.answers,
                self.dataloader.in_order(self.splits, np.concatenate([part[name] for part in parts])),
            )
            for name in ([HEADLINE] if headline_only else parts[0])
        }
        scores = {name: self.metric(column) for name, column in predictions.items()}
        return Evaluation(self.metric, predictions[HEADLINE], scores)
