"""Checkpoints: tensors and plain values only, written atomically."""

import hashlib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from vqaood.errors import UserError, examples
from vqaood.io.formats import FileFormat
from vqaood.io.weights import read_tensors
from vqaood.io.writing import replacing

CHECKPOINT_FORMAT = FileFormat("checkpoint", 2)
LAST, BEST = "last.pth", "best.pth"


def is_lxmert(start: dict[str, Any]) -> bool:
    """Whether a run's starting weights go back to LXMERT's pre-training."""
    return start.get("kind") == "LXMERT"


@dataclass
class Checkpoint:
    """All that prediction needs, and in `last.pth` all that resuming does."""

    state_dict: dict[str, Tensor]
    config: dict[str, Any]
    spec: dict[str, Any]  # A DataSpec: the answer list, the token vocabulary and the sizes.
    data: dict[str, Any]  # The protocol, the splits and the feature source.
    seen: Tensor  # Hashes of the questions that trained or selected it.
    start: dict[str, Any]  # The pretrained weights that the run started from.
    iteration: int
    epochs: float
    best: dict[str, Any] | None  # The best selection score so far, and its iteration.
    feature_profile: dict[str, Any] = field(default_factory=dict)
    fitted: dict[str, Any] = field(default_factory=dict)  # A `Fitted`, if these weights were validated.
    optimizers: dict[str, Any] = field(default_factory=dict)
    progress: dict[str, Any] = field(default_factory=dict)  # Validations' scores, and whether a hook ended the run.
    extras: dict[str, Any] = field(default_factory=dict)  # What hooks add. In the file, these stand at the top level.

    @property
    def starts_from_lxmert(self) -> bool:
        return is_lxmert(self.start)

    def fingerprint(self) -> str:
        """Tells these weights from any other run's, without reading them all."""
        samples = (tensor.flatten()[:: tensor.numel() // 16 + 1].cpu().numpy() for tensor in self.state_dict.values())
        return hashlib.sha256(b"".join(sample.tobytes() for sample in samples)).hexdigest()[:16]

    def contents(self) -> dict[str, Any]:
        """As in the file, and as MMEngine's hooks see it."""
        own = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return CHECKPOINT_FORMAT.stamp() | own.pop("extras") | own

    @classmethod
    def of_contents(cls, contents: dict[str, Any]) -> Self:
        own = {entry.name: contents[entry.name] for entry in fields(cls) if entry.name in contents}
        known = {*own, *CHECKPOINT_FORMAT.stamp()}
        return cls(**own, extras={name: value for name, value in contents.items() if name not in known})

    def save(self, path: Path) -> None:
        with replacing(path) as scratch:
            torch.save(self.contents(), scratch)
            if self.extras and (unsafe := torch.serialization.get_unsafe_globals_in_checkpoint(scratch)):
                raise UserError(
                    f"A hook put {examples(unsafe)} into the checkpoint, which could then not be loaded safely. "
                    "Save only tensors and built-in values."
                )

    @classmethod
    def load(cls, path: Path) -> Self:
        contents = read_tensors(path)
        CHECKPOINT_FORMAT.check(contents, path)
        objective = contents["config"]["model"].get("objective") or {}
        if objective.get("type") == "RMLVQA" and False in (objective.get("ensemble"), objective.get("bias_injection")):
            objective.pop("alpha", None)  # Format 1 could hold one that had no effect, which is now refused.
        return cls.of_contents(contents)
