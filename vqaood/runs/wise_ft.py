"""WiSE-FT (Wortsman et al., CVPR 2022): weights part of the way back to where pre-training left them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor

from vqaood.errors import UserError
from vqaood.models.vqa_model import build_model
from vqaood.runs.checkpoint import Checkpoint
from vqaood.runs.config import Config
from vqaood.structures import CurvePoint, DataSpec

WISE = "wise_ft"
NO_START = "test_cfg.wise_ft mixes in a model's pretrained weights, and this one starts at random."
State = dict[str, Tensor]


def wise_curve(config: Config, checkpoint: Checkpoint) -> dict[CurvePoint, Callable[[State], State]]:
    if not (shares := config["test_cfg"].get("wise_ft")):
        return {}
    start = starting_weights(config["model"], DataSpec(**checkpoint.spec), checkpoint.config["randomness"]["seed"] or 0)
    return {CurvePoint(WISE, float(share)): partial(mixed, start=start, share=share) for share in sorted(shares)}


def starting_weights(settings: Mapping[str, Any], spec: DataSpec, seed: int) -> State:
    """As a run with this seed began. Both of LoRA's factors count as 0, as in FRAMES-VQA."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = build_model(settings, spec)
        if not model.load_pretrained():
            raise UserError(NO_START)
    return {name: 0 * tensor if ".lora_" in name else tensor for name, tensor in model.state_dict().items()}


def mixed(tuned: State, start: State, share: float) -> State:
    """`share` is that of the start."""
    return {
        name: each.lerp(start[name].to(each), share) if each.is_floating_point() else each
        for name, each in tuned.items()
    }
