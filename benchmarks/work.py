"""How much arithmetic a case takes on our path, to set its speed against the machine's limit."""

from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode
from torch.utils.module_tracker import ModuleTracker

from vqaood.datasets.batches import BatchSource
from vqaood.datasets.loaders import Ranks, TestLoader, TrainLoader
from vqaood.datasets.placement import Destination
from vqaood.engine.building import build_dataset, build_tokenizer, data_spec, training_data
from vqaood.models.schemes import XGGM
from vqaood.models.vqa_model import VQAModel


class _NoModules(ModuleTracker):
    """Counts by module are not needed, and their hooks forbid a gradient with respect to an input."""

    def __enter__(self) -> "_NoModules":
        return self

    def __exit__(self, *arguments: object) -> None:
        pass


def operations(config: dict[str, Any], trains: bool, device: torch.device) -> int:
    """Floating-point operations in one iteration's matrix products."""
    dataset, tokenizer = build_dataset(config), build_tokenizer(config)
    spec, size = data_spec(dataset, tokenizer, dataset.training()), config["train_dataloader"]["batch_size"]
    source = BatchSource(
        dataset, ["train", "test"], tokenizer, spec, Destination(torch.device("cpu"), placement="mmap")
    )
    ((batch, _),) = next(
        TrainLoader(
            source, ["train"], spec.answers, 0, Ranks(), **config["train_dataloader"] | {"micro_batches": 1}
        ).epoch(0)
    )
    if not trains:
        batch = next(iter(TestLoader(source, ["test"], Ranks(), size)))
    # LXMERT's work follows from shapes alone, so it is counted without being done. UpDn's GRU reads the tokens.
    counted_on = torch.device("meta" if config["model"]["backbone"]["type"] == "LXMERT" else "cpu")
    with counted_on:
        model = VQAModel(spec, **config["model"])
    data = training_data(dataset, dataset.training(), tokenizer, spec)
    for part in model.parts():
        part.set_precision(torch.float32)
        part.fit(data)
    if model.scheme.twins(data) is not None:
        batch = batch._replace(twin_tokens=batch.tokens, twin_target=batch.target)
    model.to(counted_on)
    batch = batch._replace(features=batch.features.float(), free_shapes=device.type == "cpu")
    batch = batch.map(lambda tensor: tensor.to(counted_on))
    model.scheme.start_iteration(1, np.random.default_rng(0))  # The first may have updates that are rare.
    if isinstance(model.scheme, XGGM):
        model.scheme.branch = "relation"
    counter = FlopCounterMode(display=False)
    counter.mod_tracker = _NoModules()
    with counter:
        if not trains:
            model.eval().predict(batch)
        for update in model.scheme.updates() if trains else []:
            torch.stack(list(model(batch, update).values())).sum().backward()
    return counter.get_total_flops()
