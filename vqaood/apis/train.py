"""Train a config, then test the checkpoint that its protocol selects."""

from typing import Any

from vqaood.engine.building import checked, memory_advice
from vqaood.engine.execution.world import joined_world
from vqaood.engine.training import Training
from vqaood.registry import RUNNERS
from vqaood.runs.config import Config


def train(config: Config, resume: bool = False) -> dict[str, Any]:
    """Returns what results.json holds. `config` comes from `load_config`."""
    config = checked(config | {"resume": resume or config["resume"]})
    runner_type, _ = RUNNERS.resolve({"type": config["runner_type"]})
    with joined_world(config["launcher"]) as world, memory_advice():
        training = Training(config, world)
        runner = runner_type(training.config, world, training.executor.model)
        runner.train(training)
        return runner.results.as_json()
