"""The one place that chooses a device, for training, testing, extraction and the Inferencer."""

import re
from contextlib import AbstractContextManager, nullcontext

import torch

from vqaood.errors import UserError, first_line

# PyTorch's CUDA 12.6 build has kernels for compute capabilities 5.0 to 9.0, and PyPI's for 7.5 and up.
_OLDER_BUILD = "pip install --force-reinstall torch --index-url https://download.pytorch.org/whl/cu126"
_NEWEST_BUILD = "pip install --upgrade --force-reinstall torch"


def choose_device(name: str | torch.device | None = None, local_rank: int | None = None) -> torch.device:
    """The device called `name`, or else this process's GPU, or else the CPU. One that cannot work is refused."""
    if name is None:
        name = "cpu" if not torch.cuda.is_available() else "cuda" if local_rank is None else f"cuda:{local_rank}"
    try:
        device = torch.device(name)
        if device.type == "cuda" and torch.cuda.is_available():
            return _usable_card(torch.cuda.current_device() if device.index is None else device.index)
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:  # Each back end has its own way to say no.
        raise UserError(f"The device {str(name)!r} cannot be used: {first_line(error)}") from error


def _usable_card(index: int) -> torch.device:
    if index >= (count := torch.cuda.device_count()):
        raise UserError(f"GPU {index} was asked for, and this machine has {count}, numbered from 0.")
    card = torch.cuda.get_device_capability(index)
    builds = [
        (found[1], divmod(int(found[2]), 10))
        for name in torch.cuda.get_arch_list()
        if (found := re.match(r"(sm|compute)_(\d+)", name))
    ]
    # Machine code runs on later cards of its own generation. The driver compiles "compute" code for any later card.
    if builds and not any(built <= card and (kind == "compute" or built[0] == card[0]) for kind, built in builds):
        command = _OLDER_BUILD if card < min(built for _, built in builds) else _NEWEST_BUILD
        raise UserError(
            f"torch {torch.__version__} has no kernels for {torch.cuda.get_device_name(index)} (compute capability "
            f"{card[0]}.{card[1]}). Run `{command}`, or use the CPU with CUDA_VISIBLE_DEVICES=''."
        )
    _use_precompiled_kernels()
    return torch.device("cuda", index)


def _use_precompiled_kernels() -> None:
    """From 2.13, torch builds a few ordinary operations with Triton on first use, which needs a C compiler."""
    if native := getattr(torch.backends, "python_native", None):
        native.triton.enabled = False


def current(device: torch.device) -> AbstractContextManager[object]:
    """Make `device` the card that streams, graphs and synchronisation refer to."""
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()
