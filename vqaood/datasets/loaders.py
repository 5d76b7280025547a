"""Which rows each rank sees, and when. The order follows from the seed and the epoch alone."""

import math
from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import torch

from vqaood.datasets.batches import BatchSource, soft_targets
from vqaood.datasets.twins import Twins
from vqaood.errors import UserError
from vqaood.registry import Count
from vqaood.structures import Batch, Share
from vqaood.structures.labels import sparse_labels
from vqaood.structures.questions import Questions


class Ranks(NamedTuple):
    rank: int = 0
    size: int = 1


def _cut(first: int, size: int, parts: int) -> list[slice]:
    return [slice(first + size * n // parts, first + size * (n + 1) // parts) for n in range(parts)]


class TrainLoader:
    """Shuffled global batches. Each is cut into a part a rank, and that into `micro_batches` passes.

    With `questions_per_image`, up to so many about one image stay together, and a model's work on it is shared.
    """

    BATCH_SIZE = 128

    def __init__(
        self,
        source: BatchSource,
        splits: list[str],
        answers: list[str],
        seed: int,
        ranks: Ranks,
        batch_size: Count = BATCH_SIZE,
        drop_last: bool = True,
        micro_batches: Count = 1,
        questions_per_image: Count = 1,
    ) -> None:
        self._source, self._rows, self._seed, self._ranks = source, source.rows(splits), seed, ranks
        self.batch_size, self._micro_batches, self._answer_count = batch_size, micro_batches, len(answers)
        self._per_image = questions_per_image
        self.twins: Twins | None = None
        self._narrowed: tuple[int, np.ndarray] | None = None
        self._batches = (math.floor if drop_last else math.ceil)(len(self._rows) / batch_size)
        if not self._batches:
            raise UserError(
                f"train_dataloader.batch_size={batch_size} exceeds the {len(self._rows)} training questions."
            )
        if batch_size < ranks.size * micro_batches:
            raise UserError(
                f"train_dataloader.batch_size={batch_size} is the global batch. It cannot be cut into "
                f"{ranks.size} ranks of {micro_batches} micro-batches."
            )
        self.questions = source.questions.select(source.questions.in_splits(splits))
        self._labels = [source.to_device(column) for column in sparse_labels(self.questions, answers)]
        self._question_types = source.to_device(self.questions.question_types.codes)

    def narrow(self, iteration: int, mask: np.ndarray) -> None:
        """From that iteration on, only these questions are drawn. They repeat, so that an epoch keeps its length."""
        self._narrowed = iteration, np.flatnonzero(mask)

    def __len__(self) -> int:
        return self._batches

    @property
    def dataset(self) -> Questions:
        """Under the name that MMEngine's hooks use."""
        return self.questions

    def epoch(self, epoch: int, start: int = 0) -> Iterator[list[Share]]:
        """This rank's shares of each batch of an epoch, from batch `start` on."""
        source, rng = self._source, np.random.default_rng([self._seed, epoch])
        most = self._per_image
        order = rng.permutation(len(self._rows)) if most == 1 else source.in_runs(self._rows, most, rng)
        if self._narrowed:
            iteration, kept = self._narrowed
            late = order[max(0, iteration - epoch * len(self)) * self.batch_size :]
            rounds = np.tile(kept, (len(late) // len(kept) + 1, 1))
            late[:] = rng.permuted(rounds, axis=1).ravel()[: len(late)]
        rows, steps = self._rows[order], [self._passes(step) for step in range(start, len(self))]
        device_order, device_rows = source.to_device(order), source.to_device(rows)
        shared = source.sharing([rows[part] for parts, _ in steps for part in parts]) if self._per_image > 1 else None
        for parts, weight in steps:
            own, shares = slice(parts[0].start, parts[-1].stop), []
            whole = self._labelled(source.gather(rows[own], device_rows[own]), device_order[own])
            whole = self.twins.beside(whole, order[own], device_order[own]) if self.twins else whole
            for part in parts:
                batch = whole
                if len(parts) > 1:
                    batch = whole.map(itemgetter(slice(part.start - own.start, part.stop - own.start)))
                    batch = batch._replace(token_budget=source.token_budget(rows[part]))
                if shared is not None:
                    _, distinct, image_of = next(shared)
                    batch = batch._replace(distinct_images=distinct, image_of=image_of)
                shares.append(Share(batch, weight * len(batch.tokens)))
            yield shares

    def _passes(self, step: int) -> tuple[list[slice], float]:
        """This rank's places in the epoch's order, and the weight of each of their questions."""
        first = step * self.batch_size
        size = min(self.batch_size, len(self._rows) - first)
        own = _cut(first, size, self._ranks.size)[self._ranks.rank]
        if own.stop == own.start:  # A short last batch can leave a rank empty-handed. It must still join the reduction.
            return [slice(first, first + 1)], 0.0
        return _cut(own.start, own.stop - own.start, min(self._micro_batches, own.stop - own.start)), 1 / size

    def _labelled(self, batch: Batch, positions: torch.Tensor) -> Batch:
        answers, scores, votes = (column[positions] for column in self._labels)
        target = soft_targets(answers, scores, self._answer_count)
        return batch._replace(
            target=target,
            voted_answers=answers,
            votes=votes,
            question_type=self._question_types[positions],
            rows=positions,
        )


class TestLoader:
    """Unlabelled batches, image by image. The ranks take consecutive runs, so that no row is repeated or padded."""

    BATCH_SIZE = 512

    def __init__(self, source: BatchSource, splits: list[str], ranks: Ranks, batch_size: Count = BATCH_SIZE) -> None:
        self._source, self.batch_size, rows = source, batch_size, source.rows(splits)
        self.questions = source.questions.select(source.questions.in_splits(splits))
        self._order = source.by_image(rows)
        self._own = np.array_split(self._order, ranks.size)[ranks.rank]  # Places in `questions`.
        self._rows = rows[self._own]
        self._parts = source.parts(self._rows, batch_size)
        self.prior_rows: np.ndarray | None = None  # For each of `questions`.

    def __len__(self) -> int:
        return len(self._parts)

    def __iter__(self) -> Iterator[Batch]:
        batches = self._source.batches(self._rows, self.batch_size)
        if self.prior_rows is None:
            return batches
        rows = self._source.to_device(self.prior_rows[self._own])
        return (batch._replace(prior_rows=rows[part]) for batch, part in zip(batches, self._parts, strict=True))

    def places_of(self, batch: int) -> np.ndarray:
        """Where in `questions` the rows of this rank's batch number `batch` are."""
        return self._own[self._parts[batch]]

    def in_order(self, values: np.ndarray) -> np.ndarray:
        """What all ranks' batches gave, one rank after another, back in the order of `questions`."""
        return values[self._order.argsort()]
