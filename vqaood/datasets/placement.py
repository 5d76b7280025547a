"""Where region features live while a model runs: on the device, in host memory, or in a memory map."""

from collections import deque
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vqaood.hardware.memory import host_memory

Placement = Literal["auto", "device", "host", "mmap"]
_LOAD_BYTES = 256 << 20


class Destination(NamedTuple):
    """Where batches go, and what decides where their features wait."""

    device: torch.device
    dtype: torch.dtype = torch.float16  # Of the features: a store's own, or bfloat16.
    placement: Placement = "auto"
    reserve: int = 0  # Bytes that the model will need on the device, beyond what it holds now.


def choose_placement(size: int, to: Destination) -> Placement:
    if to.placement != "auto":
        return to.placement
    if to.device.type == "cuda":
        free, _ = torch.cuda.mem_get_info(to.device)
        if size <= max(free - to.reserve, free // 50):
            return "device"
    return "host" if size <= host_memory() // 2 else "mmap"


class FeatureBank:
    """The rows `used` of a store's features, gathered a whole batch at a time."""

    def __init__(self, stored: np.ndarray, used: np.ndarray, to: Destination) -> None:
        self.size = len(used) * stored[0].nbytes
        self.placement = choose_placement(self.size, to)
        self._stored, self._used, self._to = stored, used, to
        self._loaded: Tensor | None = None
        if self.placement != "mmap":
            home = to.device if self.placement == "device" else torch.device("cpu")
            self._loaded = torch.empty((len(used), *stored.shape[1:]), dtype=to.dtype, device=home)
            step = max(1, _LOAD_BYTES // stored[0].nbytes)
            for start in range(0, len(used), step):
                self._loaded[start : start + step] = torch.from_numpy(stored[used[start : start + step]])
        self._uploads = _Uploads(to.device) if to.device.type == "cuda" else None

    def gather(self, on_host: np.ndarray, on_device: Tensor) -> Tensor:
        """Features on the device, for positions in `used` that are given on both sides."""
        if self._loaded is not None and self._loaded.device == on_device.device:
            return self._loaded.flatten(1).index_select(0, on_device).unflatten(1, self._loaded.shape[1:])
        dtype = torch.float16 if self._loaded is None else self._loaded.dtype
        staged = torch.empty((len(on_host), *self._stored.shape[1:]), dtype=dtype, pin_memory=bool(self._uploads))
        if self._loaded is None:
            # With mode="raise", numpy would gather into a buffer of its own first.
            np.take(self._stored, self._used[on_host], axis=0, out=staged.numpy(), mode="clip")
        else:
            torch.index_select(self._loaded, 0, torch.from_numpy(on_host), out=staged)
        if self._uploads:
            return self._uploads.send(staged, self._to.dtype)
        return staged.to(self._to.device, self._to.dtype)


class _Uploads:
    """Copies to a GPU while it works on the batch before, and stays no further ahead than that.

    It holds each upload until the GPU has read it. `record_stream` would leave that to the allocator, which on
    torch 2.11 never lets go again once a graph's capture has failed.
    """

    def __init__(self, device: torch.device) -> None:
        self._device, self._stream = device, torch.cuda.Stream(device)
        self._in_flight: deque[tuple[torch.cuda.Event, Tensor, Tensor]] = deque()

    def send(self, staged: Tensor, dtype: torch.dtype) -> Tensor:
        if len(self._in_flight) > 1:
            self._in_flight[0][0].synchronize()
            self._in_flight.popleft()
        compute = torch.cuda.current_stream(self._device)
        with torch.cuda.stream(self._stream):
            uploaded = staged.to(self._device, non_blocking=True)
        compute.wait_stream(self._stream)
        features = uploaded.to(dtype, copy=True)
        self._in_flight.append((compute.record_event(), staged, uploaded))
        return features
