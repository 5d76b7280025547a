"""Each contender runs in a process of its own, so that its start-up and its memory are its own too."""

import importlib
import multiprocessing
import os
import platform
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.cases import CASES
from vqaood.apis.results import versions
from vqaood.evaluation.tables import text_table


def benchmark(cases: Sequence[str], contenders: Sequence[str], overrides: dict[str, Any]) -> dict[str, Any]:
    """`cases` of the result is in questions a second, and `details` holds the rest."""
    with tempfile.TemporaryDirectory() as folder:
        results = _apart(_set_up, Path(folder), cases, overrides)
        for case in cases:
            results["cases"][case], details = {}, results["details"][case]
            for contender in contenders:
                details[contender] = timing = _apart(_time, Path(folder), case, contender, overrides)
                results["cases"][case][contender] = details["batch_size"] / timing["seconds_an_iteration"]
                print(f"{case}, {contender}: {timing['seconds_an_iteration']:.4g} s an iteration", flush=True)
            if "ours" in contenders:
                rate = details["gflop_an_iteration"] / details["ours"]["seconds_an_iteration"]
                details["ours"]["share_of_matrix_rate"] = rate / results["matrix_gflop_per_second"]
    return results


def table(results: dict[str, Any]) -> str:
    rows = [["", "questions/s", "s/iteration", "ours is", "start-up s", "peak GB", "of matrix rate"]]
    for case, speeds in results["cases"].items():
        for contender, speed in speeds.items():
            timing = results["details"][case][contender]
            rows.append(
                [
                    f"{case}, {contender}",
                    f"{speed:,.1f}",
                    f"{timing['seconds_an_iteration']:.4g}",
                    f"{speeds['ours'] / speed:.2f}×" if "ours" in speeds and contender != "ours" else "",
                    f"{timing['seconds_to_first_iteration']:.1f}",
                    f"{timing['peak_memory_gb']:.1f}",
                    f"{timing['share_of_matrix_rate']:.0%}" if contender == "ours" else "",
                ]
            )
    precision = "bfloat16" if results["bf16"] else "float32"
    return f"{results['device']}: {results['matrix_gflop_per_second']:,.0f} GFLOP/s in {precision}\n{text_table(rows)}"


def _apart(function: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _device() -> Any:
    import torch

    return torch.device("cuda", 0) if torch.cuda.is_available() else torch.device("cpu")


def _set_up(folder: Path, cases: Sequence[str], overrides: dict[str, Any]) -> dict[str, Any]:
    import torch

    from benchmarks.inputs import case_config, write_inputs
    from benchmarks.timing import matrix_product_rate
    from benchmarks.work import operations
    from vqaood.engine.executor import has_bfloat16

    write_inputs(folder)
    device, details = _device(), {}
    for name in cases:
        config = case_config(CASES[name], folder, overrides)
        work = operations(config, CASES[name].trains, device) / 1e9
        details[name] = {"batch_size": config["train_dataloader"]["batch_size"], "gflop_an_iteration": work}
    bfloat16 = has_bfloat16(device)
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "bf16": bfloat16,
        "cases": {},
        "matrix_gflop_per_second": matrix_product_rate(device, torch.bfloat16 if bfloat16 else torch.float32) / 1e9,
        "host": {"machine": platform.machine(), "cores": os.cpu_count(), "threads": torch.get_num_threads()},
        "versions": versions("torch", "transformers"),
        "details": details,
    }


def _time(folder: Path, case: str, contender: str, overrides: dict[str, Any]) -> dict[str, Any]:
    from benchmarks.inputs import case_config
    from benchmarks.timing import Stopwatch

    config, stopwatch = case_config(CASES[case], folder, overrides), Stopwatch(_device())
    importlib.import_module(f"benchmarks.{contender}").run(config, CASES[case].trains, stopwatch, _device())
    return stopwatch.summary()
