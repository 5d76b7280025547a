"""Ranks started by torchrun: NCCL on GPUs, gloo on CPUs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from vqaood.datasets.loaders import Ranks
from vqaood.errors import UserError


@dataclass(frozen=True)
class World:
    """This process's device and peers. Alone, every collective is a no-op."""

    device: torch.device
    ranks: Ranks = Ranks()
    # Messages between the hosts. They never wait for a GPU, as NCCL's would.
    host_group: Any = None

    @property
    def is_main(self) -> bool:
        return self.ranks.rank == 0

    def sum_(self, tensor: Tensor) -> Tensor:
        if self.host_group is not None:
            dist.all_reduce(tensor)
        return tensor

    def copy_from_main_(self, tensor: Tensor) -> None:
        if self.host_group is not None:
            dist.broadcast(tensor, 0)

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, in rank order, on every rank."""
        values = [value] * self.ranks.size
        if self.host_group is not None:
            dist.all_gather_object(values, value, self.host_group)
        return values

    def any(self, flag: bool) -> bool:
        """Whether any rank's flag is set. It is also a barrier."""
        if self.host_group is None:
            return flag
        flags = torch.tensor([int(flag)])
        dist.all_reduce(flags, group=self.host_group)
        return bool(flags)


@contextmanager
def joined_world() -> Iterator[World]:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        if device.index >= torch.cuda.device_count():
            raise UserError(f"More processes were started on this machine than its {torch.cuda.device_count()} GPUs.")
        torch.cuda.set_device(device)
    if "LOCAL_RANK" not in os.environ or "WORLD_SIZE" not in os.environ:
        yield World(device)
        return
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    yield World(device, Ranks(dist.get_rank(), dist.get_world_size()), dist.new_group(backend="gloo"))
    # Not after an error: the other ranks may be inside a collective, and torchrun ends them.
    dist.destroy_process_group()
