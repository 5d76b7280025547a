"""Hints that come ready made."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from vqaood.errors import UserError
from vqaood.io.public_files import require_files
from vqaood.io.reading import read_plain
from vqaood.models.hints.base import Hints, rows_by_id
from vqaood.registry import HINTS
from vqaood.structures import TrainingData
from vqaood.structures.batch import TrainingImages


@HINTS.register_module()
class HintFile(Hints):
    """JSON or a pickle: question id → a score for each region, in the order of the store's."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self.path = Path(path)

    def derive(self, data: TrainingData, images: TrainingImages) -> np.ndarray:
        require_files([self.path])
        given = {str(name): scores for name, scores in read_plain(self.path, dict[Any, Any]).items()}
        table, rows = np.zeros((len(data.questions), images.regions), np.float32), rows_by_id(data, [*given], self.path)
        counts = images.region_counts[images.rows]
        scores = {name: self._numbers(name, given[name]) for name in rows}
        if unfit := [name for name, row in rows.items() if len(scores[name]) not in (counts[row], images.regions)]:
            raise UserError(
                f"{self.path} has another number of regions than the store for {len(unfit):,} of {len(rows):,} "
                f"questions: {unfit[0]!r} has {len(scores[unfit[0]])}, and its image {counts[rows[unfit[0]]]}. "
                "Hints follow their authors' regions, so with other features derive them anew."
            )
        for name, row in rows.items():
            table[row, : len(scores[name])] = scores[name]
        if not np.isfinite(table).all():
            raise UserError(f"{self.path}: {(~np.isfinite(table)).any(1).sum():,} questions' hints are not finite.")
        return table.clip(0) / table.max(1, keepdims=True, initial=1)

    def _numbers(self, name: str, scores: Any) -> np.ndarray:
        with suppress(TypeError, ValueError):
            if (numbers := np.asarray(scores, np.float32)).ndim == 1:
                return numbers
        raise UserError(f"{self.path}: the hints of {name!r} are not numbers in one flat list.")


@HINTS.register_module()
class RandomHints(Hints):
    """A control. A gain that these also give does not come from looking at the right regions."""

    def derive(self, data: TrainingData, images: TrainingImages) -> np.ndarray:
        return np.random.default_rng(0).random((len(data.questions), images.regions), np.float32)
