"""Where region features live while a model runs: on the device, in host memory, or in a memory map."""

import os
from collections import deque
from pathlib import Path
from typing import Literal

import numpy as np
import psutil
import torch
from torch import Tensor

Placement = Literal["auto", "device", "host", "mmap"]
# What training LXMERT at its published batch size may need beside the features.
_DEVICE_RESERVE = 16 << 30
_LOAD_BYTES = 256 << 20


def host_memory() -> int:
    """Bytes that this process may take: its share of what is free, within a container's or a job's limit."""
    limits = [psutil.virtual_memory().available]
    if psutil.LINUX and (allowed := psutil.Process().rlimit(psutil.RLIMIT_DATA)[0]) > 0:
        limits.append(allowed)
    membership = Path("/proc/self/cgroup")
    for line in membership.read_text().splitlines() if membership.exists() else []:
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for folder in (group, *group.parents):
            for path in (folder / "memory.max", "memory" / folder / "memory.limit_in_bytes"):
                path = "/sys/fs/cgroup" / path
                if os.access(path, os.R_OK) and (limit := path.read_text().strip()).isdigit():
                    limits.append(int(limit))
    return min(limits) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def choose_placement(size: int, device: torch.device) -> Placement:
    if device.type == "cuda":
        free, _ = torch.cuda.mem_get_info(device)
        if size <= max(free - _DEVICE_RESERVE, free // 20):
            return "device"
    return "host" if size <= host_memory() // 2 else "mmap"


class FeatureBank:
    """The rows `used` of a store's features, gathered a whole batch at a time."""

    def __init__(self, stored: np.ndarray, used: np.ndarray, device: torch.device, placement: Placement) -> None:
        self.size = len(used) * stored[0].nbytes
        self.placement = choose_placement(self.size, device) if placement == "auto" else placement
        self._stored, self._used, self._device = stored, used, device
        self._loaded: Tensor | None = None
        if self.placement != "mmap":
            home = device if self.placement == "device" else torch.device("cpu")
            self._loaded = torch.empty((len(used), *stored.shape[1:]), dtype=torch.float16, device=home)
            step = max(1, _LOAD_BYTES // stored[0].nbytes)
            for start in range(0, len(used), step):
                self._loaded[start : start + step] = torch.from_numpy(stored[used[start : start + step]])
        if device.type == "cuda":
            self._copy_stream = torch.cuda.Stream(device)
            self._in_flight: deque[torch.cuda.Event] = deque()

    def gather(self, on_host: np.ndarray, on_device: Tensor) -> Tensor:
        """Features on the device, for positions in `used` that are given on both sides."""
        if self._loaded is not None and self._loaded.device == on_device.device:
            return self._loaded.index_select(0, on_device)
        to_gpu = self._device.type == "cuda"
        staged = torch.empty((len(on_host), *self._stored.shape[1:]), dtype=torch.float16, pin_memory=to_gpu)
        if self._loaded is None:
            # With mode="raise", numpy would gather into a buffer of its own first.
            np.take(self._stored, self._used[on_host], axis=0, out=staged.numpy(), mode="clip")
        else:
            torch.index_select(self._loaded, 0, torch.from_numpy(on_host), out=staged)
        return self._upload(staged) if to_gpu else staged

    def _upload(self, staged: Tensor) -> Tensor:
        """Copy while the GPU works on the batch before, and stay no further ahead than that."""
        compute = torch.cuda.current_stream(self._device)
        self._in_flight.append(compute.record_event())
        if len(self._in_flight) > 1:
            self._in_flight.popleft().synchronize()
        with torch.cuda.stream(self._copy_stream):
            features = staged.to(self._device, non_blocking=True)
        compute.wait_stream(self._copy_stream)
        features.record_stream(compute)
        return features
