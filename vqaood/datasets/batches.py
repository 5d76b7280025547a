"""Questions and their images as columns on the device, from which batches are gathered whole."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.placement import FeatureBank, Placement
from vqaood.datasets.tokenizers import Tokenizer
from vqaood.questions import Column
from vqaood.structures import Batch, DataSpec


class Images(NamedTuple):
    """Arrays as a store has them, and the row of each question's image."""

    arrays: Mapping[str, np.ndarray]
    region_counts: np.ndarray
    rows: np.ndarray


class Inputs:
    def __init__(
        self,
        texts: Column,
        images: Images,
        tokenizer: Tokenizer,
        spec: DataSpec,
        device: torch.device,
        placement: Placement = "auto",
    ) -> None:
        self.device = device
        tokens = tokenizer(texts.names, spec.vocabulary)
        self.cut_questions = int(tokens.cut[texts.codes].sum())
        self._lengths = (tokens.ids != spec.pad_id).sum(1)[texts.codes]
        self._tokens = self.to_device(tokens.ids[texts.codes])

        used, self._images = np.unique(images.rows, return_inverse=True)
        self._device_images = self.to_device(self._images)
        self.features = FeatureBank(images.arrays["features"], used, device, placement)
        small = {name: array[used] for name, array in images.arrays.items() if name != "features"}
        if images.region_counts.min() < (regions := images.arrays["features"].shape[1]):
            small["region_mask"] = np.arange(regions) < images.region_counts[used, None]
        self._per_image = {name: self.to_device(array) for name, array in small.items()}

    def to_device(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        return (tensor.long() if array.dtype.kind == "i" else tensor).to(self.device)

    def gather(self, on_host: np.ndarray, on_device: Tensor) -> Batch:
        """An unlabelled batch. The rows come on both sides, so that neither waits for the other."""
        images = self._device_images[on_device]
        per_image: dict[str, Any] = {name: column[images] for name, column in self._per_image.items()}
        return Batch(
            tokens=self._tokens[on_device],
            features=self.features.gather(self._images[on_host], images),
            token_budget=self.token_budget(on_host),
            **per_image,
        )

    def batches(self, rows: np.ndarray, size: int) -> Iterator[Batch]:
        device_rows = self.to_device(rows)
        for first in range(0, len(rows), size):
            yield self.gather(rows[first : first + size], device_rows[first : first + size])

    def token_budget(self, rows: np.ndarray) -> int:
        """Whole tokens a question: so few distinct budgets arise that each can have its CUDA graph."""
        return len(rows) * math.ceil(self._lengths[rows].mean())


class BatchSource(Inputs):
    """The questions of some splits, numbered from 0 in the data set's order."""

    def __init__(
        self,
        dataset: VQADataset,
        splits: list[str],
        tokenizer: Tokenizer,
        spec: DataSpec,
        device: torch.device,
        placement: Placement = "auto",
    ) -> None:
        self.questions, store = dataset.subset(splits), dataset.store
        images = Images(store.arrays, store.region_counts, dataset.image_rows[dataset.rows(splits)])
        super().__init__(self.questions.texts, images, tokenizer, spec, device, placement)

    def rows(self, splits: list[str]) -> np.ndarray:
        return np.flatnonzero(self.questions.in_splits(splits))
