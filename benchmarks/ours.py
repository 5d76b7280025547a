"""Ours, through the Runner with the shipped config: the data path and the logging are included."""

from contextlib import suppress
from typing import Any

import torch

from benchmarks.timing import Finished, Stopwatch
from vqaood.apis.train import train
from vqaood.engine.hooks import SelectAndSaveHook
from vqaood.registry import HOOKS


def run(config: dict[str, Any], trains: bool, stopwatch: Stopwatch, device: torch.device) -> None:
    @HOOKS.register_module(force=True)
    class TimingHook(SelectAndSaveHook):
        """Times in place of saving: a generated epoch is so short that saves would be out of proportion."""

        def before_train(self, runner: Any) -> None:
            while not trains:
                runner.model.eval()
                for batch in runner.test_dataloader:
                    runner.executor.predict(batch)
                    stopwatch.tick()

        def after_step(self, runner: Any) -> None:
            stopwatch.tick()

    config["default_hooks"]["checkpoint"]["type"] = TimingHook.__name__
    with suppress(Finished):
        train(config)
