"""Starting a new run from another run's weights (`load_from`), whose answers and words may differ."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from vqaood.errors import UserError, examples
from vqaood.io.base_models import open_base_model
from vqaood.io.reading import checksum
from vqaood.io.weights import load_strictly
from vqaood.models.vqa_model import VQAModel, build_model
from vqaood.registry import BACKBONES
from vqaood.runs.checkpoint import Checkpoint

_LISTS = ("answers", "vocabulary")


def start_from(checkpoint: Checkpoint, source: Path, model: VQAModel, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Load what the two models share, and describe it. The backbone must be whole, and the method may differ."""
    if (base := checkpoint.spec.get("base_model")) and model.spec.base_model:
        open_base_model(model.spec.base_model["name"], base)
    own, state, shared = model.state_dict(), dict(checkpoint.state_dict), []
    for field in _LISTS:
        new, old = getattr(model.spec, field), checkpoint.spec[field]
        shared.append(f"{len(set(new) & set(old)):,} of {len(new):,}")
        if new != old:
            longer: dict[str, Any] = {field: [*new, ""]}
            with torch.device("meta"):  # One more entry shows which axes of which tensors follow the list.
                grown = build_model(settings, replace(model.spec, **longer)).state_dict()
            for name in own.keys() & state.keys():
                for axis, (size, other) in enumerate(zip(own[name].shape, grown[name].shape, strict=True)):
                    if size != other and state[name].dim() == own[name].dim() and state[name].shape[axis] == len(old):
                        state[name] = _rearranged(state[name], old, new, axis, own[name])

    fitting = {name for name, tensor in state.items() if name in own and tensor.shape == own[name].shape}
    if unknown := [name for name in state if name not in fitting and name.startswith("backbone.")]:
        raise UserError(f"The backbone in {source} is not the configured one: it has {examples(unknown, 3)}.")
    then, now = _whole_numbers(checkpoint.config["model"]["backbone"]), _whole_numbers(settings["backbone"])
    if changed := [f"{name}={then[name]}" for name in then.keys() & now.keys() if then[name] != now[name]]:
        raise UserError(f"The backbone in {source} is not the configured one: it has {', '.join(sorted(changed))}.")
    load_strictly(
        model,
        {name: state[name] for name in fitting},
        source,
        may_lack=("objective.", "scheme.", *["backbone."] * bool(base)),
    )
    afresh = sorted({".".join(name.split(".")[:2]) for name in own.keys() - fitting})
    return {
        "source": str(source),
        "checksum": checksum(source),
        "kind": checkpoint.start.get("kind", "checkpoint"),
        "loaded": f"rows for {shared[0]} answers and {shared[1]} tokens, and all other weights"
        + (f" but {', '.join(afresh)}" if afresh else ""),
    }


def _whole_numbers(backbone: Mapping[str, Any]) -> dict[str, int]:
    """Some, such as the number of heads, change what weights mean and leave their shapes alone."""
    kind, given = BACKBONES.resolve(backbone)
    defaults = {name: parameter.default for name, parameter in inspect.signature(kind).parameters.items()}
    return {name: value for name, value in (defaults | given).items() if type(value) is int}


def _rearranged(saved: Tensor, old: Sequence[str], new: Sequence[str], axis: int, fresh: Tensor) -> Tensor:
    """`saved` with `axis` in the order of `new`. An entry that `old` lacks keeps its fresh values."""
    index = {name: row for row, name in enumerate(old)}
    rows = torch.tensor([index.get(name, -1) for name in new])
    result = saved.movedim(axis, 0)[rows]
    fresh = fresh.movedim(axis, 0)[rows < 0]
    # Another axis may not have been rearranged yet.
    result[rows < 0] = fresh if fresh.shape[1:] == result.shape[1:] else 0
    return result.movedim(0, axis)
