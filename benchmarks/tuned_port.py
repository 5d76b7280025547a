"""What a good engineer would write in a day: 16-bit autocast where the hardware has it, a fused optimiser,
the data on the device and, on a GPU, the whole loss compiled with CUDA graphs.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.baseline import Baseline
from benchmarks.timing import Stopwatch
from vqaood.hardware.precision import fastest_precision
from vqaood.structures import Batch


def run(config: dict[str, Any], trains: bool, stopwatch: Stopwatch, device: torch.device) -> None:
    baseline, dtype = Baseline(config, device, trains), getattr(torch, fastest_precision(device))
    per_image = {
        name: torch.from_numpy(np.array(array)).to(device) for name, array in baseline.dataset.store.arrays.items()
    }
    per_image["features"] = per_image["features"].to(dtype)
    per_image |= {name: per_image[name].long() for name in ("object_ids", "attribute_ids")}
    columns = {name: column.to(device) for name, column in baseline.columns.items()}
    images = torch.from_numpy(baseline.images).to(device)

    def batches() -> Iterator[Batch]:
        while True:
            for rows in (torch.randperm if trains else torch.arange)(len(images), device=device).split(
                baseline.batch_size
            ):
                fields: dict[str, Any] = {name: column[rows] for name, column in columns.items()}
                fields |= {name: array[images[rows]] for name, array in per_image.items()}
                yield Batch(**fields)

    def tuned(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        function = torch.autocast(device.type, dtype, dtype != torch.float32)(function)
        return torch.compile(function, mode="reduce-overhead") if device.type == "cuda" else function

    if trains:
        adamax, adam = partial(torch.optim.Adamax, foreach=True), partial(torch.optim.AdamW, lr=1e-6, fused=True)
        scaler = torch.amp.GradScaler(device.type, enabled=dtype == torch.float16)
        baseline.train(batches(), tuned(baseline.total_loss), adamax if baseline.is_adamax else adam, stopwatch, scaler)
    else:
        baseline.predict(batches(), tuned(baseline.choose), stopwatch)
