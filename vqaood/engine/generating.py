"""A pretrained model, as it is, writing its answers to a prepared folder's questions."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm

from vqaood.datasets.batches import BatchSource
from vqaood.datasets.dataset import VQADataset
from vqaood.engine.building import build_tokenizer, data_spec
from vqaood.engine.execution.world import World
from vqaood.engine.executor import Executor
from vqaood.evaluation.predictions import NO_ANSWER, Prediction
from vqaood.hardware.devices import choose_device
from vqaood.hardware.memory import keep_freed_memory
from vqaood.io.base_models import BaseModel
from vqaood.models.backbones.pretrained import PretrainedBackbone
from vqaood.models.vqa_model import build_model
from vqaood.preparation.extraction.tower_stores import use_tower

_BATCH_SIZE, _MOST_TOKENS = 64, 16


def generated_answers(base: BaseModel, dataset: VQADataset) -> tuple[list[Prediction], dict[str, Any]]:
    """To the tests and the selection set; and what was loaded."""
    use_tower(dataset, base)
    splits, device = dataset.protocol.reported + dataset.protocol.select, choose_device()
    keep_freed_memory(device)
    backbone = {"type": base.family.backbone, "pretrained": base.name, "tuning": "head"}
    tokenizer = build_tokenizer({"tokenizer": {"type": "BaseModelTokenizer"}, "model": {"backbone": backbone}})
    spec = replace(data_spec(dataset, tokenizer, dataset.subset(splits)), answers=[""])
    executor = Executor(build_model({"backbone": backbone}, spec).eval(), World(device))
    model = executor.model.backbone
    assert isinstance(model, PretrainedBackbone)
    source = BatchSource(dataset, splits, tokenizer, spec, executor.destination("auto", _BATCH_SIZE))
    order = source.by_image(np.arange(len(source.questions)))
    batches = tqdm(
        source.batches(order, _BATCH_SIZE),
        "Answering",
        len(source.parts(order, _BATCH_SIZE)),
        unit=" batches",
        disable=None,
    )
    written = (
        each
        for batch in batches
        for each in zip(*executor.infer(partial(model.generate, most_tokens=_MOST_TOKENS), batch), strict=True)
    )
    predictions = [
        Prediction(name, "", "", answer.strip() or NO_ANSWER, confidence=repr(chance))
        for name, (answer, chance) in zip(source.questions.ids[order].values(), written, strict=True)
    ]
    return predictions, model.load_pretrained(spec, None) | {"loaded": "all"}
