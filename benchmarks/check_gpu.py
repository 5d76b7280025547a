"""Every GPU check, then the headline benchmark, in under nine minutes. It writes one file to send us."""

import os
import platform
import subprocess
import sys
import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psutil
import torch

from benchmarks.cases import HEADLINE_CASES
from benchmarks.harness import benchmark, kill_with_children, table
from vqaood.errors import UserError, errors_reported
from vqaood.hardware.devices import choose_device
from vqaood.io.writing import write_json

_SECONDS, _TEST_SECONDS = 520, 240
_LOG_TAIL = 40_000
_ROOT = Path(__file__).parents[1]


def run_tests(seconds: float) -> dict[str, Any]:
    command = [sys.executable, "-m", "pytest", "-m", "gpu and not slow", "-v", "--tb=short", "--durations=10"]
    with subprocess.Popen(command, cwd=_ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as tests:
        try:
            log, outcome = tests.communicate(timeout=seconds)[0], "failed" if tests.returncode else "passed"
        except subprocess.TimeoutExpired:
            kill_with_children(tests.pid)
            log, outcome = tests.communicate()[0], "out of time"
    return {"outcome": outcome, "log": log.replace(str(Path.home()), "~")[-_LOG_TAIL:]}


def check_gpu(out: Path) -> bool:
    deadline = psutil.Process().create_time() + _SECONDS
    os.environ["HF_HUB_OFFLINE"] = "1"
    if (device := choose_device()).type != "cuda":
        raise UserError(f"torch {torch.__version__} finds no CUDA device.")
    card = torch.cuda.get_device_properties(device)
    report: dict[str, Any] = {
        "card": {"name": card.name, "capability": f"{card.major}.{card.minor}", "gib": card.total_memory / 2**30},
        "versions": {"python": platform.python_version(), "torch": str(torch.__version__), "cuda": torch.version.cuda},
    }
    print(f"Running the tests on {card.name}", flush=True)
    with ThreadPoolExecutor() as pool:
        if card.total_memory > 38 << 30 and (os.cpu_count() or 1) >= 8:
            # The tuned port compiles for minutes. Where there is room, that fills torch's cache during the tests.
            pool.submit(benchmark, ["xggm_lxmert_train"], ["tuned_port"], {}, _TEST_SECONDS, quiet=True)
        report["tests"] = run_tests(_TEST_SECONDS)
    print(f"Tests: {report['tests']['outcome']}", flush=True)
    write_json(out, report, indent=2)
    contenders = ["ours", "tuned_port", "published_style"]
    report["benchmark"] = benchmark(list(HEADLINE_CASES), contenders, {}, deadline - time.time())
    write_json(out, report, indent=2)
    print(f"{table(report['benchmark'])}\nPlease send us {out}")
    return report["tests"]["outcome"] == "passed" and all(
        "ours" in each for each in report["benchmark"]["cases"].values()
    )


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu_check.json"))
    with errors_reported():
        sys.exit(not check_gpu(parser.parse_args().out))
