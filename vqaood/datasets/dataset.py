"""A prepared folder under one of its protocols."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vqaood.datasets.prepared import Description, PreparedData
from vqaood.datasets.store import FeatureStore
from vqaood.errors import UserError
from vqaood.registry import DATASETS
from vqaood.structures.questions import Questions


def find_store(root: Path, description: Description) -> Path:
    paths = [root / path for path in description.store_paths]
    for path in paths:
        if path.is_file():
            return path.resolve()
    raise UserError(f"The feature store of {root} is no longer at {paths[-1]}. Set dataset.features.")


@DATASETS.register_module()
class VQADataset:
    """`protocol` defaults to the folder's first, and `features` to the store that it was prepared with."""

    def __init__(self, data_root: str, protocol: str | None = None, features: str | None = None) -> None:
        self.root, self._features = Path(data_root), features
        prepared = PreparedData.load(self.root)
        self.description, self.questions = prepared.description, prepared.questions
        self.use_protocol(protocol)
        self.store = FeatureStore(Path(features) if features else find_store(self.root, self.description))
        self.image_rows = self.store.rows_of(self.questions.images)

    def use_protocol(self, protocol: str | None) -> None:
        protocols = self.description.protocols
        self.protocol_name = protocol or next(iter(protocols))
        if self.protocol_name not in protocols:
            raise UserError(
                f"{self.root} holds {self.description.benchmark} data, which has no protocol {protocol!r}. Use "
                f"a config for that data, or set dataset.protocol to {' or '.join(protocols)}."
            )
        self.protocol = protocols[self.protocol_name]

    def is_built_by(self, settings: Mapping[str, Any]) -> bool:
        """Whether a config's `dataset` section would give this same data, which then need not be loaded again."""
        own = {"type": type(self).__name__, "data_root": str(self.root), "protocol": self.protocol_name}
        return {"features": None} | dict(settings) == own | {"features": self._features}

    def rows(self, splits: list[str]) -> np.ndarray:
        return np.flatnonzero(self.questions.in_splits(splits))

    def subset(self, splits: list[str]) -> Questions:
        return self.questions.select(self.questions.in_splits(splits))

    def fingerprints(self, splits: list[str]) -> np.ndarray:
        # Own data's ids may be row numbers, which change when a file is edited.
        return self.questions.fingerprints(self.description.benchmark != "custom")[self.rows(splits)].view(np.int64)

    def identity(self) -> dict[str, Any]:
        """What checkpoints and results record of the data."""
        return {
            "benchmark": self.description.benchmark,
            "protocol": self.protocol_name,
            "selection": self.protocol.selection,
            "splits": {
                name: {"size": len(self.rows([name])), "checksum": self.description.checksums[name]}
                for name in self.protocol.splits
            },
            "features": {"source": self.store.source, "checksum": self.store.checksum},
        }
