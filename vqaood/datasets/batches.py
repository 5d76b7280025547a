"""Questions and their images as columns on the device, from which batches are gathered whole."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.placement import Destination, FeatureBank
from vqaood.datasets.store import FeatureStore
from vqaood.datasets.tokenizers import Tokenizer
from vqaood.structures import Batch, DataSpec
from vqaood.structures.questions import Column

# On a GPU each shape is captured, and perhaps compiled, so sizes are rounded up until few are left.
_IMAGE_COUNTS, _DEVIATIONS, _TOKEN_STEP = 8, 5, 8


class Images(NamedTuple):
    """Arrays as a store has them, and the row of each question's image."""

    arrays: Mapping[str, np.ndarray]
    region_counts: np.ndarray
    rows: np.ndarray

    @classmethod
    def in_store(cls, store: FeatureStore, names: Column) -> "Images":
        return cls(store.arrays, store.region_counts, store.rows_of(names))


class Inputs:
    def __init__(self, texts: Column, images: Images, tokenizer: Tokenizer, spec: DataSpec, to: Destination) -> None:
        self.device = to.device
        tokens = tokenizer(texts.names, spec.vocabulary, spec.question_length)
        self.cut_questions = int(tokens.cut[texts.codes].sum())
        self._lengths = (tokens.ids != spec.pad_id).sum(1)[texts.codes]
        self._widths, self._tokens = (
            tokens.widths[texts.codes],
            torch.from_numpy(tokens.ids[texts.codes]).to(self.device),
        )

        used, self._images = np.unique(images.rows, return_inverse=True)
        self._device_images = self.to_device(self._images)
        small = {name: array[used] for name, array in images.arrays.items() if name != "features"}
        if images.region_counts.min() < (regions := images.arrays["features"].shape[1]):
            small["region_mask"] = np.arange(regions) < images.region_counts[used, None]
        self._per_image = {name: self.to_device(array) for name, array in small.items()}
        self.features = FeatureBank(images.arrays["features"], used, to)

    def to_device(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        return (tensor.long() if array.dtype.kind == "i" else tensor).to(self.device)

    def gather(self, on_host: np.ndarray, on_device: Tensor) -> Batch:
        """An unlabelled batch of random rows. They come on both sides, so that neither waits for the other."""
        features = self.features.gather(self._images[on_host], self._device_images[on_device])
        return self._batch(on_host, on_device, features, self.token_budget(on_host))

    def tokens(self, rows: Tensor) -> Tensor:
        """At the width of the longest question of all."""
        return self._tokens[rows].long()

    def in_runs(self, rows: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
        """A random order of `rows` in which an image's questions come in runs of like size, at most `most` long."""
        order = np.lexsort((rng.random(len(rows)), self._images[rows]))
        _, firsts, images, counts = np.unique(self._images[rows[order]], True, True, True)
        runs = -(-counts // most)
        run_of = (runs.cumsum() - runs)[images] + (np.arange(len(rows)) - firsts[images]) * runs[images] // counts[
            images
        ]
        return order[np.argsort(rng.permutation(runs.sum())[run_of], kind="stable")]

    def sharing(self, parts: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, Tensor, Tensor]]:
        """For each part of some rows: a row for each of its images, on both sides, and `Batch.image_of`."""
        shared = [self._shared_images(part) for part in parts]
        sent = self._sent([array for pair in shared for array in pair])
        return ((distinct, next(sent), next(sent)) for distinct, _ in shared)

    def _sent(self, indices: Sequence[np.ndarray]) -> Iterator[Tensor]:
        """In one transfer, since each one makes the host wait."""
        return iter(self.to_device(np.concatenate(indices)).split([*map(len, indices)]) if indices else ())

    def by_image(self, rows: np.ndarray) -> np.ndarray:
        """The order of `rows` that puts each image's questions side by side."""
        return np.lexsort((self._images[rows], self._widths[rows]))

    def parts(self, rows: np.ndarray, size: int) -> list[slice]:
        """Batches of consecutive `rows`. Questions that are longer than training's get batches of their own."""
        edges = [0, *(np.flatnonzero(np.diff(self._widths[rows])) + 1).tolist(), len(rows)]
        return [
            slice(first, min(first + size, end)) for start, end in pairwise(edges) for first in range(start, end, size)
        ]

    def batches(self, rows: np.ndarray, size: int) -> Iterator[Batch]:
        """For prediction. Each batch says which of its questions share an image, and fetches that image once."""
        parts = [rows[part] for part in self.parts(rows, size)]
        for part, on_device, (distinct, device_distinct, image_of) in zip(
            parts, self._sent(parts), self.sharing(parts), strict=True
        ):
            features = self.features.gather(
                self._images[part[distinct]], self._device_images[on_device[device_distinct]]
            )
            batch = self._batch(part, on_device, features.index_select(0, image_of), self._tight_budget(part))
            has_repeats = len(distinct) < len(part)
            yield batch._replace(distinct_images=device_distinct, image_of=image_of) if has_repeats else batch

    def token_budget(self, rows: np.ndarray) -> int:
        """For random rows. On a GPU, one budget covers all but a rare batch, so each update has one graph."""
        if self.device.type == "cuda":
            mean, deviation = self._length_statistics
            usual = _round_up(len(rows) * mean + _DEVIATIONS * deviation * len(rows) ** 0.5, _TOKEN_STEP)
            if self._lengths[rows].sum() <= usual:
                return usual
        return self._whole_tokens(rows)

    def _batch(self, on_host: np.ndarray, rows: Tensor, features: Tensor, token_budget: int) -> Batch:
        images = self._device_images[rows]
        per_image: dict[str, Any] = {name: column[images] for name, column in self._per_image.items()}
        tokens = self._tokens[rows, : self._widths[on_host].max()].long()
        return Batch(tokens, features, token_budget=token_budget, **per_image)

    def _shared_images(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, distinct, image_of = np.unique(self._images[rows], return_index=True, return_inverse=True)
        if self.device.type == "cuda":
            count = min(len(rows), _round_up(len(distinct), math.ceil(len(rows) / _IMAGE_COUNTS)))
            distinct = np.resize(distinct, count)
        return distinct, image_of

    def _tight_budget(self, rows: np.ndarray) -> int:
        if self.device.type == "cuda":
            return self._whole_tokens(rows)
        return _round_up(self._lengths[rows].sum(), _TOKEN_STEP)

    def _whole_tokens(self, rows: np.ndarray) -> int:
        return _round_up(self._lengths[rows].sum(), len(rows))

    @cached_property
    def _length_statistics(self) -> tuple[float, float]:
        return float(self._lengths.mean()), float(self._lengths.std())


def soft_targets(answers: Tensor, scores: Tensor, count: int) -> Tensor:
    """[B, count], from each question's listed answers."""
    return scores.new_zeros(len(scores), count).scatter_add_(1, answers, scores)


def _round_up(value: float, step: int) -> int:
    return step * math.ceil(value / step)


class BatchSource(Inputs):
    """The questions of some splits, numbered from 0 in the data set's order."""

    def __init__(
        self, dataset: VQADataset, splits: list[str], tokenizer: Tokenizer, spec: DataSpec, to: Destination
    ) -> None:
        self.questions, store = dataset.subset(splits), dataset.store
        images = Images(store.arrays, store.region_counts, dataset.image_rows[dataset.rows(splits)])
        super().__init__(self.questions.texts, images, tokenizer, spec, to)

    def rows(self, splits: list[str]) -> np.ndarray:
        return np.flatnonzero(self.questions.in_splits(splits))
