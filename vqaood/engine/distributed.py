"""Ranks started by torchrun: NCCL on GPUs, gloo on CPUs."""

import io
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

_MESSAGE_BYTES = 4 << 20  # The store takes up to 8 MB at a time.
_joinings = count()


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

    def gather(self, tensors: dict[str, Tensor]) -> list[dict[str, Tensor]]:
        """Every rank's host tensors, in rank order, on every rank."""
        if self.store is None:
            return [tensors]
        torch.save(tensors, own := io.BytesIO())
        return [torch.load(io.BytesIO(message), weights_only=True) for message in self._exchange(own.getvalue())]

    def any(self, flag: bool) -> bool:
        """Whether any rank's flag is set. It is also a barrier."""
        return flag if self.store is None else b"1" in self._exchange(b"1" if flag else b"0")

    def _exchange(self, message: bytes) -> list[bytes]:
        now, rank, ranks = next(self._rounds), self.ranks.rank, range(self.ranks.size)
        for start in range(0, len(message), _MESSAGE_BYTES):
            self.store.append(f"{now}/{rank}", message[start : start + _MESSAGE_BYTES])
        self.store.set(f"{now}/{rank}/sent", "")
        self.store.wait([f"{now}/{other}/sent" for other in ranks])
        for key in (f"{now - 1}/{rank}", f"{now - 1}/{rank}/sent"):  # Every rank has now read the last round's.
            self.store.delete_key(key)
        return self.store.multi_get([f"{now}/{other}" for other in ranks])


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
