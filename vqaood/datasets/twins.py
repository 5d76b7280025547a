"""Paired rows: an edited copy of each training question, gathered beside it."""

import numpy as np
from torch import Tensor

from vqaood.datasets.batches import Images, Inputs, soft_targets
from vqaood.datasets.placement import Destination
from vqaood.datasets.store import FeatureStore
from vqaood.datasets.tokenizers import Tokenizer
from vqaood.structures import Batch, DataSpec
from vqaood.structures.labels import sparse_labels
from vqaood.structures.questions import Questions


class Twins:
    def __init__(
        self,
        twins: Questions,
        originals: Questions,
        store: FeatureStore,
        tokenizer: Tokenizer,
        spec: DataSpec,
        to: Destination,
    ) -> None:
        images = Images.in_store(store, twins.images)
        moved = images.rows != store.rows_of(originals.images)
        self.edited, self._have_own_images = (
            int((moved | (twins.texts.hashes() != originals.texts.hashes())).sum()),
            moved.any(),
        )
        self._inputs = Inputs(
            twins.texts, images, tokenizer, spec, to if moved.any() else to._replace(placement="mmap")
        )
        self._labels, self._answers = (
            [*map(self._inputs.to_device, sparse_labels(twins, spec.answers)[:2])],
            len(spec.answers),
        )

    def beside(self, batch: Batch, on_host: np.ndarray, on_device: Tensor) -> Batch:
        """For the batch of these training rows."""
        answers, scores = (column[on_device] for column in self._labels)
        batch = batch._replace(
            twin_tokens=self._inputs.tokens(on_device), twin_target=soft_targets(answers, scores, self._answers)
        )
        return batch.with_twin_images(self._inputs.gather(on_host, on_device)) if self._have_own_images else batch
