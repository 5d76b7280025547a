"""Each contender runs in a process of its own, so that its start-up and its memory are its own too."""

import importlib
import multiprocessing
import os
import platform
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any

import psutil

from benchmarks.cases import CASES
from vqaood.errors import first_line
from vqaood.io.text_tables import text_table
from vqaood.runs.results import versions


def benchmark(
    cases: Sequence[str],
    contenders: Sequence[str],
    overrides: dict[str, Any],
    seconds: float | None = None,
    quiet: bool = False,
    timed: float | None = None,
) -> dict[str, Any]:
    """`cases` of the result is in questions a second, and `details` holds the rest.

    Within a limit of `seconds`, the contenders go in turn, and one that fails or does not fit is only noted.
    """
    deadline = None if seconds is None else time.monotonic() + seconds
    turns = (
        list(product(cases, contenders)) if deadline is None else [pair[::-1] for pair in product(contenders, cases)]
    )
    with tempfile.TemporaryDirectory() as folder:
        results = _apart(None, _set_up, Path(folder), cases, overrides)
        for case, contender in (turn for turn in turns if turn[1] in CASES[turn[0]].contenders):
            details = results["details"][case]
            try:
                details[contender] = timing = _apart(deadline, _time, Path(folder), case, contender, overrides, timed)
            except Exception as error:
                if deadline is None:
                    raise
                details[contender] = {"error": first_line(error)}
                line = f"not timed: {first_line(error)}"
            else:
                results["cases"][case][contender] = details["batch_size"] / timing["seconds_an_iteration"]
                rate = details["gflop_an_iteration"] / (timing["seconds_an_iteration"] - timing["of_which_extracting"])
                if contender == "ours":
                    timing["share_of_matrix_rate"] = rate / results["matrix_gflop_per_second"]
                line = f"{timing['seconds_an_iteration']:.4g} s an iteration"
            if not quiet:
                print(f"{case}, {contender}: {line}", flush=True)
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
    precision = results["precision"]
    return f"{results['device']}: {results['matrix_gflop_per_second']:,.0f} GFLOP/s in {precision}\n{text_table(rows)}"


def cost_table(results: dict[str, Any]) -> str:
    """Each method against its plain model, where both were timed. Empty if none was."""
    speeds = {case: timed["ours"] for case, timed in results["cases"].items() if "ours" in timed}
    work = {case: each["gflop_an_iteration"] / each["batch_size"] for case, each in results["details"].items()}
    rows = [["times the plain model's", "time", "passes", "time / passes", "arithmetic"]]
    for case, speed in speeds.items():
        if (plain := CASES[case].plain) in speeds:
            seconds, passes = speeds[plain] / speed, CASES[case].passes.plain_iterations
            rows.append([case, *(f"{x:.2f}" for x in (seconds, passes, seconds / passes, work[case] / work[plain]))])
    return text_table(rows) if rows[1:] else ""


def kill_with_children(pid: int) -> None:
    parent = psutil.Process(pid)
    for process in [*parent.children(recursive=True), parent]:
        process.kill()


def _apart(deadline: float | None, function: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        worker = pool.submit(os.getpid).result()
        try:
            return pool.submit(function, *arguments).result(deadline and max(0, deadline - time.monotonic()))
        except TimeoutError:
            kill_with_children(worker)
            raise TimeoutError("out of time") from None


def _device() -> Any:
    from vqaood.hardware.devices import choose_device

    return choose_device()


def _set_up(folder: Path, cases: Sequence[str], overrides: dict[str, Any]) -> dict[str, Any]:
    import torch

    from benchmarks.inputs import DEMO, PICTURES, case_config, write_inputs
    from benchmarks.timing import matrix_product_rate
    from benchmarks.work import operations
    from vqaood.apis.prepare import prepare_demo
    from vqaood.hardware.precision import fastest_precision

    write_inputs(folder)
    if any(CASES[case].on_demo for case in cases):
        prepare_demo(folder / DEMO)
    if names := {name for case in cases if (name := CASES[case].base_model)}:
        from benchmarks.base_models import write_model, write_pictures

        write_pictures(folder / PICTURES, folder / "features.h5")
        for name in names:
            write_model(folder / name, name)
    device, details = _device(), {}
    for name in cases:
        config = case_config(CASES[name], folder, overrides)
        work = operations(config, CASES[name].trains, device) / 1e9
        details[name] = {"batch_size": config["train_dataloader"]["batch_size"], "gflop_an_iteration": work}
    precision = fastest_precision(device)
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "bf16": precision == "bfloat16",
        "precision": precision,
        "cases": {name: {} for name in cases},
        "matrix_gflop_per_second": matrix_product_rate(device, getattr(torch, precision)) / 1e9,
        "host": {"machine": platform.machine(), "cores": os.cpu_count(), "threads": torch.get_num_threads()},
        "versions": versions("torch", "transformers"),
        "details": details,
    }


def _time(folder: Path, case: str, contender: str, overrides: dict[str, Any], timed: float | None) -> dict[str, Any]:
    from benchmarks.inputs import case_config
    from benchmarks.timing import Stopwatch

    config, stopwatch = case_config(CASES[case], folder, overrides), Stopwatch(_device(), timed)
    importlib.import_module(f"benchmarks.{contender}").run(config, CASES[case].trains, stopwatch, _device())
    return stopwatch.summary()
