"""The Runner's training loop. It calls every one of MMEngine's hook points, in its order."""

from typing import Any

from mmengine.runner import BaseLoop

from vqaood.datasets.loaders import TrainLoader
from vqaood.engine.execution.readings import as_outputs
from vqaood.errors import UserError
from vqaood.registry import Count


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
            runner.validations[self.iter] = runner.val_loop.run()
        runner.call_hook("after_step")
