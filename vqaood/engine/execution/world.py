"""This process's device and its fellow ranks: NCCL on GPUs, gloo on CPUs."""

import io
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal

import torch
import torch.distributed as dist
from torch import Tensor

from vqaood.datasets.loaders import Ranks
from vqaood.errors import UserError
from vqaood.hardware.devices import choose_device

Launcher = Literal["none", "pytorch", "slurm", "mpi"]
# Where each launcher puts a process's rank, the number of ranks, and its rank on its own machine.
_VARIABLES = {
    "pytorch": ("RANK", "WORLD_SIZE", "LOCAL_RANK"),
    "slurm": ("SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"),
    "mpi": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
}
_MESSAGE_BYTES = 4 << 20  # The store takes up to 8 MB at a time.
_joinings = count()
_joined: list["World"] = []


@dataclass(frozen=True)
class World:
    """Tensors on the device go through `mmengine.dist`. Messages between the hosts go through here."""

    device: torch.device
    ranks: Ranks = Ranks()
    # Where the ranks met. Messages through it never wait for a GPU, and need no network setting of their own.
    store: Any = None
    _rounds: Iterator[int] = field(default_factory=count)

    @property
    def is_main(self) -> bool:
        return self.ranks.rank == 0

    def gather(self, tensor: Tensor) -> list[Tensor]:
        """Every rank's host tensor, in rank order, on every rank."""
        if self.store is None:
            return [tensor]
        torch.save(tensor, own := io.BytesIO())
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


def join_world(launcher: Launcher | None = None) -> World:
    """Without a `launcher`, torchrun is recognised by its variables. A process joins once, however many runs it has."""
    if _joined and dist.is_initialized():
        return _joined[-1]
    is_launched = _take_ranks_from(launcher)
    device = choose_device(local_rank=int(os.environ["LOCAL_RANK"]) if is_launched else None)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if not is_launched:
        return World(device)
    store, rank, size = next(dist.rendezvous("env://"))
    # torchrun's store outlives a restart, and a process group.
    store = dist.PrefixStore(f"vqaood/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}/{next(_joinings)}", store)
    if not dist.is_initialized():
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo", store=store, rank=rank, world_size=size)
    _joined[:] = [World(device, Ranks(rank, size), store)]
    return _joined[-1]


@contextmanager
def joined_world(launcher: Launcher | None = None) -> Iterator[World]:
    was_joined, world = dist.is_initialized(), join_world(launcher)
    yield world
    # Not after an error: the other ranks may be inside a collective, and the launcher ends them.
    if world.store is not None and not was_joined:
        dist.destroy_process_group()


def _take_ranks_from(launcher: Launcher | None) -> bool:
    """Put a launcher's ranks into torchrun's variables. MMEngine's `init_dist` would, but it insists on a GPU."""
    by_torchrun = all(name in os.environ for name in _VARIABLES["pytorch"])
    if launcher == "none" and by_torchrun and os.environ["WORLD_SIZE"] != "1":
        raise UserError("launcher is 'none', and torchrun has started several ranks. Leave it out, or give 'pytorch'.")
    if launcher is None or launcher == "none":
        return by_torchrun
    if missing := [name for name in _VARIABLES.get(launcher, ()) if name not in os.environ]:
        raise UserError(
            f"launcher is {launcher!r}, and {missing[0]} is not set. Start it with that launcher, or leave it out."
        )
    os.environ.update(
        {own: os.environ[name] for own, name in zip(_VARIABLES["pytorch"], _VARIABLES[launcher], strict=True)}
    )
    os.environ.setdefault("MASTER_PORT", "29500")
    if "MASTER_ADDR" not in os.environ:
        if launcher != "slurm":
            raise UserError("Set MASTER_ADDR to the address of rank 0's machine.")
        hosts = subprocess.check_output(["scontrol", "show", "hostnames", os.environ["SLURM_NODELIST"]], text=True)
        os.environ["MASTER_ADDR"] = hosts.split()[0]
    return True
