"""A checkpoint's model on a device, answering questions that belong to no prepared folder."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from vqaood.datasets.batches import Images, Inputs
from vqaood.datasets.loaders import TestLoader
from vqaood.datasets.store import FeatureStore
from vqaood.engine.building import destination
from vqaood.engine.execution.world import World
from vqaood.engine.executor import Executor
from vqaood.hardware.devices import choose_device
from vqaood.io.custom_modules import import_custom_modules
from vqaood.registry import TOKENIZERS, check_settings
from vqaood.runs.checkpoint import Checkpoint
from vqaood.runs.config import DEFAULTS, with_overrides
from vqaood.runs.loading import check_features, check_store, load_model
from vqaood.structures import Batch
from vqaood.structures.questions import Column


class Predictor:
    def __init__(
        self,
        checkpoint: Checkpoint,
        path: Path,
        store: FeatureStore | None,
        device: str | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        """`store` is only checked against the model. Modules are imported only if `overrides` name them."""
        config = with_overrides(DEFAULTS | checkpoint.config | {"custom_imports": {}}, overrides or {})
        sections: dict[str, Any] = {
            "executor": Executor,
            "test_dataloader": TestLoader,
            "custom_imports": import_custom_modules,
        }
        for section, target in sections.items():
            check_settings(target, config[section], section)
        import_custom_modules(**config["custom_imports"])
        if store is not None:
            check_features(checkpoint, store, (overrides or {}).get("dataset.trust_features", False))
        self.model = load_model(checkpoint, path, config["model"]).eval()
        if store is not None:
            check_store(self.model, store, training=False)
        self.executor = Executor(self.model, World(choose_device(device)), **config["executor"])
        self._tokenizer, self._destination = TOKENIZERS.build(config["tokenizer"]), destination(config, self.executor)
        self._batch_size = config["test_dataloader"].get("batch_size", TestLoader.BATCH_SIZE)

    def batches(self, images: Images, texts: Column) -> Iterator[Batch]:
        """The model's inputs, in the order given."""
        return self._inputs(images, texts).batches(np.arange(len(images.rows)), self._batch_size)

    def rank(self, images: Images, texts: Column, top: int) -> np.ndarray:
        """[questions, top, 2]: the best answers' indices and confidences."""
        count, inputs = min(top, len(self.model.spec.answers) - self.model.mask_top_answer), self._inputs(images, texts)
        order = inputs.by_image(np.arange(len(images.rows)))
        total = len(inputs.parts(order, self._batch_size))
        batches = tqdm(
            inputs.batches(order, self._batch_size), "Answering", total, unit=" batches", disable=None, delay=5
        )
        return torch.cat([self.executor.top_answers(batch, count) for batch in batches]).cpu().numpy()[order.argsort()]

    def _inputs(self, images: Images, texts: Column) -> Inputs:
        return Inputs(texts, images, self._tokenizer, self.model.spec, self._destination)
