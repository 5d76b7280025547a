"""A prepared folder under one of its protocols."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vqaood.datasets.prepared import Description, PreparedData
from vqaood.datasets.store import FeatureStore
from vqaood.errors import UserError, suggestion
from vqaood.io.keeping import kept_name
from vqaood.registry import DATASETS
from vqaood.structures.questions import Questions


def find_store(root: Path, description: Description) -> Path:
    paths = [(root.parent if root.is_file() else root) / path for path in description.store_paths]
    kept = [kept_name(path, description.store_checksum) for path in paths] if description.store_checksum else []
    for path in [*kept, *paths]:
        if path.is_file():
            return path.resolve()
    raise UserError(f"The feature store of {root} is no longer at {paths[-1]}. Set dataset.features.")


def tower_path(root: Path, tower: str, pictures: str, folder: str | None = None) -> Path:
    """`tower` and `pictures` are digests, so that many data sets can share one `folder`."""
    return Path(folder or (root.parent if root.is_file() else root), f"tower_{tower}_{pictures}.h5")


class PreparedFolder:
    """Its questions, without their images. `protocol` defaults to the folder's first."""

    def __init__(self, data_root: str | Path, protocol: str | None = None) -> None:
        self.root = Path(data_root)
        prepared = PreparedData.load(self.root)
        self.description, self.questions = prepared.description, prepared.questions
        self.use_protocol(protocol)

    def use_protocol(self, protocol: str | None) -> None:
        protocols = self.description.protocols
        self.protocol_name = protocol or next(iter(protocols))
        if self.protocol_name not in protocols:
            raise UserError(
                f"{self.root} holds {self.description.benchmark} data, which has no protocol {protocol!r}. Use "
                f"a config for that data, or set dataset.protocol to {' or '.join(protocols)}."
            )
        self.protocol = protocols[self.protocol_name]

    def rows(self, splits: list[str]) -> np.ndarray:
        return np.flatnonzero(self.questions.in_splits(splits))

    def subset(self, splits: list[str]) -> Questions:
        return self.questions.select(self.questions.in_splits(splits))

    def named(self, names: Sequence[str]) -> Questions:
        """The questions of the test sets or splits that a user names."""
        known = {name: [name] for name in self.description.checksums} | self.protocol.reports
        for name in set(names) - known.keys():
            raise UserError(f"{self.root} has no split {name!r}. {suggestion(name, known)}")
        return self.subset(
            [split for name in names for split in ([name] if name in self.description.checksums else known[name])]
        )

    def check_trains(self) -> None:
        if not self.protocol.train:
            raise UserError(
                f"{self.root} holds only tests. To train or to use training's answers, prepare with --train."
            )

    def training(self) -> Questions:
        self.check_trains()
        return self.subset(self.protocol.train)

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
        }


@DATASETS.register_module()
class VQADataset(PreparedFolder):
    """With the images' features. `features` defaults to the store that the folder was prepared with.

    With `trust_features`, a checkpoint takes imported features that do not look like those it was trained on.
    For a backbone with its own vision tower, `images` is where the pictures are now, and `tower_folder` is where its
    store is kept, if not in the prepared folder.
    """

    def __init__(
        self,
        data_root: str,
        protocol: str | None = None,
        features: str | None = None,
        trust_features: bool = False,
        images: str | None = None,
        tower_folder: str | None = None,
    ) -> None:
        super().__init__(data_root, protocol)
        self.trust_features, self._features = trust_features, features
        folder = images or self.description.image_folder
        self.image_folder, self.tower_folder = Path(folder) if folder else None, tower_folder
        self.use_store(Path(features) if features else find_store(self.root, self.description))

    def use_store(self, path: Path) -> None:
        self.store = FeatureStore(path)
        self.image_rows = self.store.rows_of(self.questions.images)

    def is_built_by(self, settings: Mapping[str, Any]) -> bool:
        """Whether a config's `dataset` section would give this same data, which then need not be loaded again."""
        own = {"type": type(self).__name__, "data_root": str(self.root), "protocol": self.protocol_name}
        return {"features": None} | dict(settings) == own | {"features": self._features}

    @cached_property
    def contents(self) -> np.ndarray:
        """Hashes [forms, questions] of each one's words and its image's content."""
        return self.questions.contents(self.store.digests[self.image_rows])

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"features": {"source": self.store.source, "checksum": self.store.checksum}}
