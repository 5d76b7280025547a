"""A checkpoint's model on a device, answering questions that belong to no prepared folder."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from vqaood.datasets.batches import Images, Inputs
from vqaood.datasets.loaders import TestLoader
from vqaood.datasets.store import FeatureStore
from vqaood.engine.building import build_tokenizer, destination
from vqaood.engine.execution.world import World
from vqaood.engine.executor import Executor
from vqaood.errors import UserError
from vqaood.hardware.devices import choose_device
from vqaood.io.custom_modules import import_custom_modules
from vqaood.registry import check_settings
from vqaood.runs.checkpoint import Checkpoint
from vqaood.runs.config import DEFAULTS, with_overrides
from vqaood.runs.loading import check_features, check_store, fitted_for, load_model
from vqaood.structures import HEADLINE, Batch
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
        if any(key.startswith("model.prediction_rules") for key in overrides or ()):
            raise UserError("model.prediction_rules only adds rows to a test. Answers come from the model's own rule.")
        self.config = config = with_overrides(DEFAULTS | checkpoint.config | {"custom_imports": {}}, overrides or {})
        sections: dict[str, Any] = {
            "executor": Executor,
            "test_dataloader": TestLoader,
            "custom_imports": import_custom_modules,
        }
        for section, target in sections.items():
            check_settings(target, config[section], section)
        import_custom_modules(**config["custom_imports"])
        self.model = load_model(checkpoint, path, config["model"]).eval()
        # Without its weights, which the model has now.
        self._trained = replace(checkpoint, state_dict={}, optimizers={})
        self._trusts_features = (overrides or {}).get("dataset.trust_features", False)
        if store is not None:
            self.check(store)
        self.calibration = fitted_for(checkpoint, config["model"]).calibration
        self.executor = Executor(self.model, World(choose_device(device)), **config["executor"])
        self._tokenizer, self._destination = (
            build_tokenizer(config, self.model.spec.base_model),
            destination(config, self.executor),
        )
        self._batch_size = config["test_dataloader"].get("batch_size", TestLoader.BATCH_SIZE)

    def check(self, store: FeatureStore) -> None:
        check_features(self._trained, store, self._trusts_features)
        check_store(self.model, store, training=False)

    def threshold(self, cost: float) -> float:
        """The least confidence at which to answer."""
        if self.calibration is None:
            raise UserError(
                "This model cannot abstain, since no threshold was fitted for it. That takes a protocol with a "
                "selection set, and the settings that it was trained with."
            )
        if (name := f"{cost:g}") not in self.calibration.thresholds:
            raise UserError(
                f"To abstain, give a wrong answer one of these costs: {', '.join(self.calibration.thresholds)}."
            )
        return self.calibration.thresholds[name]

    def batches(self, images: Images, texts: Column) -> Iterator[Batch]:
        """The model's inputs, in the order given."""
        return self._inputs(images, texts).batches(np.arange(len(images.rows)), self._batch_size)

    def rank(self, images: Images, texts: Column, top: int) -> np.ndarray:
        """[questions, top, 2]: the best answers' indices and confidences, as the model gives them."""
        count = min(top, len(self.model.spec.answers) - self.model.mask_top_answer)
        return self._over(images, texts, lambda batch: self.executor.top_answers(batch, count))

    def outputs(self, images: Images, texts: Column) -> list[np.ndarray]:
        """The headline's scores [questions, answers], and the joint vectors."""

        def both(batch: Batch) -> Tensor:
            encoded = self.model.backbone(batch)
            return torch.cat([self.model.logits(batch, encoded=encoded)[HEADLINE].float(), encoded.joint.float()], 1)

        found = self._over(images, texts, lambda batch: self.executor.infer(both, batch).cpu())
        return np.split(found, [len(self.model.spec.answers)], 1)

    def _over(self, images: Images, texts: Column, work: Callable[[Batch], Tensor]) -> np.ndarray:
        inputs = self._inputs(images, texts)
        order = inputs.by_image(np.arange(len(images.rows)))
        total = len(inputs.parts(order, self._batch_size))
        batches = tqdm(
            inputs.batches(order, self._batch_size), "Answering", total, unit=" batches", disable=None, delay=5
        )
        return torch.cat([*map(work, batches)]).cpu().numpy()[order.argsort()]

    def _inputs(self, images: Images, texts: Column) -> Inputs:
        return Inputs(texts, images, self._tokenizer, self.model.spec, self._destination)
