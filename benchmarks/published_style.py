"""How the releases work: float32, eager, padded, an optimiser that loops, and one HDF5 read a sample."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import h5py
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from benchmarks.baseline import Baseline
from benchmarks.inputs import PER_IMAGE_FILE
from benchmarks.timing import Stopwatch
from vqaood.structures import Batch


class _Samples(Dataset):
    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline

    @cached_property
    def file(self) -> h5py.File:
        return h5py.File(self.baseline.dataset.root / PER_IMAGE_FILE)

    def __len__(self) -> int:
        return len(self.baseline.images)

    def __getitem__(self, row: int) -> dict[str, Any]:
        data, image = self.baseline, self.baseline.images[row]
        return {
            **{name: column[row] for name, column in data.columns.items()},
            **{name: self.file[f"{image}/{name}"][:] for name in ("features", "boxes")},
            **{name: data.dataset.store.arrays[name][image].astype(int) for name in ("object_ids", "attribute_ids")},
        }


class _LoopingBertAdam(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        super().__init__(parameters, {"lr": 1e-6})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is not None:
                if not self.state[weight]:
                    self.state[weight] = {"m": torch.zeros_like(weight), "v": torch.zeros_like(weight)}
                m: Tensor = self.state[weight]["m"].lerp_(weight.grad, 0.1)
                v: Tensor = self.state[weight]["v"].mul_(0.999).addcmul_(weight.grad, weight.grad, value=0.001)
                weight -= group["lr"] * (m / (v.sqrt() + 1e-6) + 0.01 * weight)


def run(config: dict[str, Any], trains: bool, stopwatch: Stopwatch, device: torch.device) -> None:
    baseline, on_gpu = Baseline(config, device, trains), device.type == "cuda"
    workers = min(4, (os.cpu_count() or 1) // 2) if on_gpu else 0
    loader = DataLoader(
        _Samples(baseline),
        baseline.batch_size,
        shuffle=trains,
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
        pin_memory=on_gpu,
        persistent_workers=workers > 0,
    )

    def batches() -> Iterator[Batch]:
        while True:
            for fields in loader:
                yield Batch(**{name: tensor.to(device) for name, tensor in fields.items()})

    if trains:
        rule = torch.optim.Adamax if baseline.is_adamax else torch.optim.Adam
        baseline.train(
            batches(),
            baseline.total_loss,
            _LoopingBertAdam if baseline.is_lxmert else partial(rule, foreach=False),
            stopwatch,
            torch.amp.GradScaler(enabled=False),
        )
    else:
        baseline.predict(batches(), baseline.choose, stopwatch)
