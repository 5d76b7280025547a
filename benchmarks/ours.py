"""Ours, through the Runner with the shipped config: the data path and the logging are included."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from benchmarks.inputs import QUESTIONS_AN_IMAGE
from benchmarks.timing import Finished, Stopwatch
from vqaood.apis.train import train
from vqaood.engine.building import base_model_of
from vqaood.engine.hooks import SelectAndSaveHook
from vqaood.io.base_models import BaseModel
from vqaood.preparation.extraction.towers import TowerExtractor
from vqaood.registry import HOOKS

_EPOCHS = 5  # Over which a training run spreads its extraction.


def _seconds_an_image(base: BaseModel, folder: Path, device: torch.device) -> float:
    extractor, files = TowerExtractor(base, {"precision": "bfloat16"}, device), sorted(folder.glob("*.jpg"))
    files = files[: 4 * extractor.batch_size]
    extractor.of_images(files[: extractor.batch_size])
    start = time.perf_counter()
    extractor.of_images(files)
    return (time.perf_counter() - start) / len(files)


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

    if base := base_model_of(config):
        images = config["train_dataloader"]["batch_size"] / QUESTIONS_AN_IMAGE / (_EPOCHS if trains else 1)
        stopwatch.extracting = images * _seconds_an_image(base, Path(config["dataset"]["data_root"]), device)
    config["default_hooks"]["checkpoint"]["type"] = TimingHook.__name__
    with suppress(Finished):
        train(config)
