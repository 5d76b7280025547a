"""Checkpoints: tensors and plain values only, written atomically."""

import hashlib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from vqaood.files import FileFormat, replacing
from vqaood.weights import read_tensors

CHECKPOINT_FORMAT = FileFormat("checkpoint", 1)
LAST, BEST = "last.pth", "best.pth"


@dataclass
class Checkpoint:
    """All that prediction needs, and in `last.pth` all that resuming does."""

    state_dict: dict[str, Tensor]
    config: dict[str, Any]
    spec: dict[str, Any]  # A DataSpec: the answer list, the token vocabulary and the sizes.
    data: dict[str, Any]  # The protocol, the splits and the feature source.
    seen: Tensor  # Fingerprints of the questions that trained or selected it.
    start: dict[str, Any]  # The pretrained weights that the run started from.
    iteration: int
    epochs: float
    best: dict[str, Any] | None  # The best selection score so far, and its iteration.
    optimizers: dict[str, Any] = field(default_factory=dict)

    def fingerprint(self) -> str:
        """Tells these weights from any other run's, without reading them all."""
        samples = (tensor.flatten()[:: tensor.numel() // 16 + 1].cpu().numpy() for tensor in self.state_dict.values())
        return hashlib.sha256(b"".join(sample.tobytes() for sample in samples)).hexdigest()[:16]

    def save(self, path: Path) -> None:
        contents = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        with replacing(path) as scratch:
            torch.save(CHECKPOINT_FORMAT.stamp() | contents, scratch)

    @classmethod
    def load(cls, path: Path) -> Self:
        contents = read_tensors(path)
        CHECKPOINT_FORMAT.check(contents, path)
        return cls(**{entry.name: contents[entry.name] for entry in fields(cls)})
