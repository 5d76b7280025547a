"""What a good engineer would write in a day: bfloat16 autocast where the hardware has it, a fused optimiser,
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
from vqaood.engine.executor import has_bfloat16
from vqaood.structures import Batch


def run(config: dict[str, Any], trains: bool, stopwatch: Stopwatch, device: torch.device) -> None:
    baseline, in_bfloat16 = Baseline(config, device), has_bfloat16(device)
    per_image = {
        name: torch.from_numpy(np.array(array)).to(device) for name, array in baseline.dataset.store.arrays.items()
    }
    per_image["features"] = per_image["features"].to(torch.bfloat16 if in_bfloat16 else torch.float32)
    per_image |= {name: per_image[name].long() for name in ("object_ids", "attribute_ids")}
    columns = {name: column.to(device) for name, column in baseline.columns.items()}
    images = torch.from_numpy(baseline.images).to(device)

    def batches() -> Iterator[Batch]:
        while True:
            for rows in torch.randperm(len(images), device=device).split(baseline.batch_size):
                fields: dict[str, Any] = {name: column[rows] for name, column in columns.items()}
                fields |= {name: array[images[rows]] for name, array in per_image.items()}
                yield Batch(**fields)

    def tuned(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        function = torch.autocast(device.type, torch.bfloat16, in_bfloat16)(function)
        return torch.compile(function, mode="reduce-overhead") if device.type == "cuda" else function

    if trains:
        adamax, adam = partial(torch.optim.Adamax, foreach=True), partial(torch.optim.AdamW, lr=1e-6, fused=True)
        baseline.train(batches(), tuned(baseline.total_loss), adamax if baseline.is_adamax else adam, stopwatch)
    else:
        baseline.predict(batches(), tuned(baseline.choose), stopwatch)
