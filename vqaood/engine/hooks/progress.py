import time
from collections import defaultdict
from datetime import timedelta
from statistics import fmean
from typing import Any

from mmengine.hooks import Hook

from vqaood.engine.execution.readings import GRAD_NORM
from vqaood.registry import HOOKS, Count


@HOOKS.register_module()
class ProgressHook(Hook):
    """Logs mean losses, speed and the time remaining, and sends them to the visualizer's back ends.

    Between its lines, the host does not wait for the device.
    """

    priority = "BELOW_NORMAL"

    def __init__(self, interval: Count = 100) -> None:
        self.interval = interval

    def before_train(self, runner: Any) -> None:
        self._start = self._previous = (runner.iter, time.perf_counter())

    def after_step(self, runner: Any) -> None:
        done = runner.iter
        # The first line comes at once, as a sign of life.
        if done % self.interval and done != self._start[0] + 1 and not runner.train_loop.finished:
            return
        history = defaultdict(list)
        for reading in runner.executor.readings.take():
            for name, value in reading.values.items():
                history[f"{reading.update}/{name}"].append(value)
        means = {name: fmean(values) for name, values in sorted(history.items())}

        now, loop = time.perf_counter(), runner.train_loop
        speed = (done - self._previous[0]) * loop.dataloader.batch_size / (now - self._previous[1])
        remaining = (runner.max_iters - done) * (now - self._start[1]) / (done - self._start[0])
        self._previous = (done, now)
        rate = runner.optim_wrapper.base_rate
        losses = "  ".join(f"{name} {value:.4g}" for name, value in means.items() if not name.endswith(GRAD_NORM))
        runner.logger.info(
            f"Epoch {done / len(loop.dataloader):.2f}/{runner.max_epochs}  iteration {done}/{runner.max_iters}  "
            f"remaining {timedelta(seconds=round(remaining))}  {speed:,.0f} questions/s  lr {rate:.2e}  {losses}"
        )
        runner.visualizer.add_scalars({**means, "lr": rate, "questions_per_second": speed}, step=done)

    def after_val_epoch(self, runner: Any, metrics: dict[str, float]) -> None:
        scores = "  ".join(f"{name} {value:.2f}" for name, value in metrics.items())
        runner.logger.info(f"Selection set after iteration {runner.iter}: {scores}")
        runner.visualizer.add_scalars({f"select/{name}": value for name, value in metrics.items()}, step=runner.iter)
