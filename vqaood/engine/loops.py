"""The Runner's loops. They call every one of MMEngine's hook points, in its order."""

from typing import Any, Literal

import numpy as np
import torch
from mmengine.runner import BaseLoop
from torch import Tensor

from vqaood.datasets.loaders import TestLoader, TrainLoader
from vqaood.engine.execution.readings import as_outputs
from vqaood.errors import UserError
from vqaood.evaluation.further_metrics import data_samples
from vqaood.registry import Count
from vqaood.runs.results import Results
from vqaood.runs.scoring import Predictions, TestSet, score
from vqaood.structures import HEADLINE
from vqaood.structures.questions import Column


class TrainLoop(BaseLoop):
    """Its whole state is the iteration count, so it resumes anywhere in an epoch.

    Beside MMEngine's hook points it calls `after_step`, once an iteration and all that follows it are done.
    """

    dataloader: TrainLoader

    def __init__(
        self,
        runner: Any,
        dataloader: TrainLoader,
        max_epochs: Count = 1,
        validations_per_epoch: Count = 1,
        val_begin: Count = 1,
        val_interval: Count = 1,
        max_iters: Count | None = None,
        by_epoch: bool = True,
        type: str = "EpochBasedTrainLoop",
    ) -> None:
        """`max_iters` ends a trial run early. The learning rate still follows `max_epochs`."""
        if not by_epoch or type != "EpochBasedTrainLoop":
            raise UserError(
                "Training goes by epochs. Set train_cfg.max_epochs, with max_iters to end early and "
                "validations_per_epoch to validate more often."
            )
        super().__init__(runner, dataloader)
        self.max_epochs, self._validations = max_epochs, validations_per_epoch
        self.val_begin, self.val_interval = val_begin, val_interval
        self.max_iters = min(max_epochs * len(dataloader), max_iters or max_epochs * len(dataloader))
        self.iter = self.epoch = 0
        self.stop_training = False

    def attach(self, runner: Any) -> None:
        """It is built, and so checked, before there is a runner."""
        self._runner = runner

    @property
    def finished(self) -> bool:
        return self.stop_training or self.iter == self.max_iters

    @property
    def at_milestone(self) -> bool:
        """Whether a share of an epoch has just ended: the time to save, and perhaps to validate."""
        before, now = (done * self._validations // len(self.dataloader) for done in (self.iter - 1, self.iter))
        return now > before or self.finished

    def run(self) -> None:
        self.epoch = self.iter // len(self.dataloader)
        self.runner.call_hook("before_train")
        while not self.finished:
            self._run_epoch()
        self.runner.call_hook("after_train")

    def _run_epoch(self) -> None:
        runner, length, rates = self.runner, len(self.dataloader), self.runner.optim_wrapper
        runner.model.train()
        runner.call_hook("before_train_epoch")
        runner.executor.adopt_changes()
        parts, wants_losses = runner.model.parts(), runner.has_hook_at("after_train_iter")
        has_hooks = wants_losses or runner.has_hook_at("before_train_iter")
        for part in parts:
            part.set_epoch(self.epoch)
        for index, shares in enumerate(self.dataloader.epoch(self.epoch, self.iter % length), self.iter % length):
            rates.move_to(self.iter / length, self.max_epochs)
            runner.call_hook("before_train_iter", batch_idx=index, data_batch=shares)
            if has_hooks:
                runner.executor.take_in_weights()
            for part in parts:
                part.set_progress(self.iter / self.max_iters)
            runner.executor.rates = rates.rates
            readings = runner.executor.train_step(shares, runner.seed, self.iter, rates.factor)
            outputs = as_outputs(readings, runner.world_size) if wants_losses else None
            runner.call_hook("after_train_iter", batch_idx=index, data_batch=shares, outputs=outputs)
            self.iter += 1
            self._end_step(index + 1 == length)
            if self.finished:
                break

    def _end_step(self, ends_epoch: bool) -> None:
        runner, number = self.runner, self.epoch + 1
        if ends_epoch or self.finished:
            runner.call_hook("after_train_epoch")
        self.epoch += ends_epoch
        is_due = self.at_milestone and number >= self.val_begin and number % self.val_interval == 0
        if runner.val_loop is not None and (is_due or self.finished):
            runner.executor.readings.check()
            runner.executor.share_statistics()
            runner.validations[self.iter] = runner.val_loop.run().metrics
        runner.call_hook("after_step")


class PredictionLoop(BaseLoop):
    """Predicts some test sets in one pass, and scores them on every rank. Validation scores only the headline."""

    dataloader: TestLoader

    def __init__(
        self, runner: Any, dataloader: TestLoader, test_sets: list[TestSet], mode: Literal["val", "test"]
    ) -> None:
        super().__init__(runner, dataloader)
        self.test_sets, self._mode = test_sets, mode
        self.predictions: Predictions = {}

    def run(self) -> Results:
        runner, mode, was_training = self.runner, self._mode, self.runner.model.training
        runner.call_hook(f"before_{mode}")
        runner.call_hook(f"before_{mode}_epoch")
        runner.executor.refresh_weights()  # A hook may have swapped them, as EMAHook does.
        runner.model.eval()
        self.predictions = self._by_test_set(self._predict())
        runner.model.train(was_training)
        results = score(self.test_sets, self.predictions, with_remarks=mode == "test")
        runner.call_hook(f"after_{mode}_epoch", metrics=results.metrics)
        runner.call_hook(f"after_{mode}")
        runner.executor.refresh_weights()
        return results

    def _predict(self) -> np.ndarray:
        """Answers' indices [questions, rules]."""
        runner, mode, chosen = self.runner, self._mode, list[Tensor]()
        questions, samples = self.dataloader.questions, []
        if runner.has_hook_at(f"after_{mode}_iter"):
            samples = data_samples(questions, questions.texts)  # Each batch fills in its predictions.
        for index, batch in enumerate(self.dataloader):
            runner.call_hook(f"before_{mode}_iter", batch_idx=index, data_batch=batch)
            choices = runner.executor.predict(batch)
            chosen.append(torch.stack(list(choices.values()), 1))
            if samples:
                answers = Column(runner.model.spec.answers, choices[HEADLINE].cpu().numpy())
                places = zip(self.dataloader.places_of(index).tolist(), answers.values(), strict=True)
                outputs = [samples[place] | {"pred_answer": answer} for place, answer in places]
                runner.call_hook(f"after_{mode}_iter", batch_idx=index, data_batch=batch, outputs=outputs)
        own = torch.cat(chosen).cpu() if chosen else torch.empty(0, len(runner.model.rule_names), dtype=torch.long)
        return self.dataloader.in_order(torch.cat(runner.executor.world.gather(own)).numpy())

    def _by_test_set(self, chosen: np.ndarray) -> Predictions:
        model, predictions = self.runner.model, {}
        for each in self.test_sets:
            columns = chosen[self.dataloader.questions.in_splits(each.questions.splits.names)].T
            predictions[each.name] = {
                rule: Column(model.spec.answers, column)
                for rule, column in zip(model.rule_names, columns, strict=True)
                if self._mode == "test" or rule == HEADLINE
            }
        return predictions
