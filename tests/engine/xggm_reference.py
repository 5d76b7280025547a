"""X-GGM's reference runs, loaded into our model."""

from pathlib import Path

import numpy as np
import torch

from vqaood.engine.executor import Executor
from vqaood.models.published import from_lxmert
from vqaood.models.vqa_model import VQAModel
from vqaood.structures import Batch, DataSpec, Share

REFERENCE = Path(__file__).parents[1] / "reference"
BRANCHES = ("relation", "node", "relation")
WEIGHTS = {"relation": (6.0, 48.0), "node": (6.6, 0.165)}


def load(name):
    return {key: torch.from_numpy(value) for key, value in np.load(REFERENCE / f"{name}.npz").items()}


def under(values, prefix):
    return {key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)}


def our_state(published):
    return from_lxmert(published, heads=2).state


def replay(values, generator, world, **executor_settings):
    """The model after the three iterations, and the executor's readings."""
    model = VQAModel(
        DataSpec(list("abcdefghijk"), [str(token) for token in range(40)], 0, 36, 24),
        backbone=dict(
            type="LXMERT", width=16, heads=2, feed_forward=32, positions=20, dropout=0,
            language_layers=2, object_layers=1, cross_layers=2,
        ),
        scheme=dict(
            type="XGGM", generator=dict(type=generator, dropout=0), sigma=0.7, order="plain_first",
            relation_beta=WEIGHTS["relation"][1], node_beta=WEIGHTS["node"][1],
        ),
    )  # fmt: skip
    model.load_state_dict(our_state(under(values, "initial/")))
    executor = Executor(model, world, **executor_settings)
    executor.build_optimizers(dict(optimizer=dict(type="BertAdam", lr=4e-3), lr_mult=dict(backbone=0.25), clip_norm=5))
    values = {key: value.to(world.device) for key, value in values.items()}
    rows, columns = torch.triu_indices(36, 36, 1)
    for iteration, branch in enumerate(BRANCHES):
        inputs, noise = under(values, f"batch{iteration}/"), values[f"update{2 * iteration + 1}/noise"]
        noise = noise[:, rows, columns] if branch == "relation" else noise
        model.scheme.branch = branch
        model.scheme.draw_noise = lambda shape, batch, noise=noise: noise
        model.scheme.relations.forward = lambda batch, inputs=inputs: inputs["relations"]
        budget = int(inputs["tokens"].count_nonzero()) + 2
        batch = Batch(
            inputs["tokens"], inputs["features"], inputs["boxes"], target=inputs["target"], token_budget=budget
        )
        executor.train_step([Share(batch, 1.0)], seed=0, iteration=iteration)
    return model, executor.readings.take()


def expected_reading(values, number, update):
    expected = {name: float(value) for name, value in under(values, f"update{number}/").items() if not value.dim()}
    if update != "plain":
        expected["consistency"] *= WEIGHTS[update][0]
        expected["divergence"] *= WEIGHTS[update][1]
    return expected
