"""Ranks started by torchrun: NCCL on GPUs, gloo on CPUs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from vqaood.datasets.loaders import Ranks
from vqaood.hardware.devices import choose_device, current


@dataclass(frozen=True)
class World:
    """This process's device and peers. Alone, every collective is a no-op."""

    device: torch.device
    ranks: Ranks = Ranks()
    # Where the ranks met. Messages through it never wait for a GPU, and need no network setting of their own.
    store: Any = None
    _rounds: Iterator[int] = field(default_factory=count)

    @property
    def is_main(self) -> bool:
        return self.ranks.rank == 0

    def sum_(self, tensor: Tensor) -> Tensor:
        if self.store is not None:
            dist.all_reduce(tensor)
        return tensor

    def copy_from_main_(self, tensor: Tensor) -> None:
        if self.store is not None:
            dist.broadcast(tensor, 0)

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, in rank order, on every rank."""
        values = [value] * self.ranks.size
        if self.store is not None:
            dist.all_gather_object(values, value)
        return values

    def any(self, flag: bool) -> bool:
        """Whether any rank's flag is set. It is also a barrier."""
        if self.store is None:
            return flag
        now, rank = next(self._rounds), self.ranks.rank
        self.store.set(f"{now}/{rank}", "1" if flag else "0")
        flags = self.store.multi_get([f"{now}/{other}" for other in range(self.ranks.size)])
        self.store.delete_key(f"{now - 1}/{rank}")  # Every rank has now read it.
        return b"1" in flags


@contextmanager
def joined_world() -> Iterator[World]:
    device = choose_device(local_rank=int(os.environ.get("LOCAL_RANK", 0)))
    with current(device):
        if "LOCAL_RANK" not in os.environ or "WORLD_SIZE" not in os.environ:
            yield World(device)
            return
        store, rank, size = next(dist.rendezvous("env://"))
        # torchrun's store outlives a restart, and a script may run more than once.
        store = dist.PrefixStore(f"vqaood/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}/{next(_joinings)}", store)
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo", store=store, rank=rank, world_size=size)
        yield World(device, Ranks(rank, size), store)
        # Not after an error: the other ranks may be inside a collective, and torchrun ends them.
        dist.destroy_process_group()


_joinings = count()
