"""Reading and loading weights without running code, and without leaving any at random by mistake."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from vqaood.errors import UserError, examples
from vqaood.io.reading import refuse_stand_ins


def read_tensors(path: Path) -> Any:
    """A safetensors file, or a torch file that holds only tensors and built-in values."""
    if not path.is_file():
        raise UserError(f"{path} does not exist.")
    with path.open("rb") as stream:
        start = stream.read(200)
    is_zip = start.startswith(b"PK")
    if not is_zip:
        refuse_stand_ins(path, start)
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True, mmap=is_zip)
    except Exception as error:  # Damaged input surfaces as almost any type.
        raise UserError(
            f"{path} is damaged, or holds more than tensors and plain values ({type(error).__name__}). "
            "Files that could run code are never loaded."
        ) from error


def load_strictly(
    module: nn.Module, state: Mapping[str, Tensor], source: object, may_lack: tuple[str, ...] = ()
) -> None:
    """Load every tensor of `state`. Only names that start with one of `may_lack` may be absent from it."""
    own = module.state_dict()
    faults = {
        "missing": [name for name in own if name not in state and not name.startswith(may_lack)],
        "not in the model": [name for name in state if name not in own],
        "of another shape": [
            f"{name}: {list(tensor.shape)} for {list(own[name].shape)}"
            for name, tensor in state.items()
            if name in own and tensor.shape != own[name].shape
        ],
    }
    if found := [f"{len(names)} {fault} ({examples(names, 3)})" for fault, names in faults.items() if names]:
        raise UserError(f"The weights in {source} do not fit the configured model: {'; '.join(found)}.")
    module.load_state_dict(state, strict=False)
