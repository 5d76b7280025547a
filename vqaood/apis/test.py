"""Test a checkpoint on the splits that a protocol reports."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vqaood.engine.building import memory_advice
from vqaood.engine.execution.world import joined_world
from vqaood.engine.hooks.building import watches_tests
from vqaood.engine.testing import Testing
from vqaood.registry import RUNNERS
from vqaood.runs.config import Config
from vqaood.runs.guarding import check_out
from vqaood.runs.results import RESULTS_NAME
from vqaood.runs.work_dir import new_test_folder


def test(
    config: Config, path: Path, out: Path | None = None, overrides: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Returns what `out` holds. The model is the checkpoint's own, changed only by `overrides`."""
    out = out or new_test_folder(path.parent) / RESULTS_NAME
    with joined_world(config["launcher"]) as world, memory_advice(), tempfile.TemporaryDirectory() as scratch:
        testing = Testing.of(config, world, path, overrides)
        check_out(out, testing.weights)
        runner_type, _ = RUNNERS.resolve({"type": config["runner_type"]})
        # A test keeps a log only where a hook may have something to put beside it.
        logs = (
            {"work_dir": str(out.parent)}
            if watches_tests(testing.config)
            else {"work_dir": scratch, "visualizer": None}
        )
        runner = runner_type(testing.config | logs, world, testing.executor.model)
        runner.test(testing, out)
        return runner.results.as_json()
