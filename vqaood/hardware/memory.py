"""The host's memory."""

import ctypes
import os
import platform
from pathlib import Path

import psutil
import torch

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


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


def keep_freed_memory(device: torch.device) -> None:
    """For work on a CPU, have glibc reuse large blocks.

    It would return each one to the kernel, which must then clear it again.
    """
    if device.type == "cpu" and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
