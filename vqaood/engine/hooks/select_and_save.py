import signal
import threading
from typing import Any

from mmengine.hooks import Hook

from vqaood.errors import UserError
from vqaood.registry import HOOKS, Count
from vqaood.runs.checkpoint import BEST, LAST


@HOOKS.register_module()
class SelectAndSaveHook(Hook):
    """Keeps `last.pth`, to resume from, and `best.pth`, the weights that the protocol selects.

    `last.pth` is written at each validation, every `interval` iterations if given, and on SIGTERM or Ctrl-C.
    """

    priority = "VERY_LOW"

    def __init__(self, interval: Count | None = None) -> None:
        self.interval = interval
        self._stopping, self._saved_at = False, -1
        self._earlier_handlers: dict[int, Any] = {}

    def before_train(self, runner: Any) -> None:
        self._saved_at = runner.iter if runner.best else -1
        # A run may have been killed between writing the two files.
        self._save_if_best(runner)
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._earlier_handlers[number] = signal.signal(number, self._ask_to_stop)

    def after_val_epoch(self, runner: Any, metrics: dict[str, float]) -> None:
        if not runner.dataset.protocol.picks_epoch:
            return
        score = metrics[runner.dataset.protocol.select_by]
        if runner.best is None or score > runner.best["score"]:
            runner.best = {"score": score, "iteration": runner.iter}

    def after_step(self, runner: Any) -> None:
        if runner.train_loop.finished and not runner.dataset.protocol.picks_epoch:
            runner.best = {"score": None, "iteration": runner.iter}
        stopping = runner.executor.world.any(self._stopping)
        if stopping or runner.train_loop.at_milestone or (self.interval and runner.iter % self.interval == 0):
            self._save(runner, LAST)
            self._save_if_best(runner)
        if stopping:
            runner.executor.world.any(True)  # No rank exits, and has torchrun end rank 0, before the save.
            raise UserError(f"Stopped after iteration {runner.iter}, which is saved. Add --resume to go on.")

    def after_train(self, runner: Any) -> None:
        self.after_run(runner)  # In the test that follows, Ctrl-C stops at once.
        if self._saved_at != runner.iter and runner.train_loop.stop_training:  # By a hook that runs after this one.
            runner.best = runner.best or {"score": None, "iteration": runner.iter}
            self._save(runner, LAST)
            self._save_if_best(runner)

    def after_run(self, runner: Any) -> None:
        while self._earlier_handlers:
            signal.signal(*self._earlier_handlers.popitem())

    def _ask_to_stop(self, number: int, frame: object) -> None:
        self._stopping = True

    def _save_if_best(self, runner: Any) -> None:
        if runner.best is not None and runner.best["iteration"] == runner.iter:
            self._save(runner, BEST)

    def _save(self, runner: Any, name: str) -> None:
        runner.save_checkpoint(runner.work_dir, name, save_optimizer=name == LAST)
        self._saved_at = runner.iter
