"""Running a sweep's jobs over the GPUs at hand."""

import fcntl
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Event, Lock

import psutil
import torch

from vqaood.sweeps.plan import Job

LOG_NAME = "sweep.log"


def slots(gpus: Sequence[str] | None, at_once: int | None) -> list[dict[str, str]]:
    """An environment for each run that may go at one time: by default one a GPU, or one in all."""
    if gpus is None:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = (visible.split(",") if visible else list(map(str, range(64))))[: torch.cuda.device_count()]
    count = at_once or len(gpus) or 1
    cores = len(psutil.Process().cpu_affinity()) if psutil.LINUX else os.cpu_count() or 1
    shared = {"OMP_NUM_THREADS": str(max(1, cores // count))} if count > 1 else {}
    own = [{"CUDA_VISIBLE_DEVICES": gpus[slot % len(gpus)]} if gpus else {} for slot in range(count)]
    return [shared | dict(os.environ) | device for device in own]


class Scheduler:
    """Each job is a process. Ctrl-C and SIGTERM reach those that are running, which save and stop."""

    def __init__(self, environments: Sequence[dict[str, str]], say: Callable[[str], None] = print) -> None:
        self._free: SimpleQueue[dict[str, str]] = SimpleQueue()
        for environment in environments:
            self._free.put(environment)
        self._size, self._say = len(environments), say
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopping, self._starting = Event(), Lock()

    def run(self, jobs: Sequence[Job]) -> list[Job]:
        """Returns those that failed."""
        earlier = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
        with ThreadPoolExecutor(self._size) as pool:
            try:
                for retests in (False, True):
                    list(pool.map(self._attempt, [job for job in jobs if (job.needs is not None) == retests]))
            finally:
                signal.signal(signal.SIGTERM, earlier)
                with self._starting:
                    self._stopping.set()
                    for process in list(self._running):
                        process.terminate()
        return [job for job in jobs if not job.is_finished]

    def _attempt(self, job: Job) -> None:
        if job.needs is not None and not job.needs.is_file():
            self._say(f"failed    {job.name}: the run that it retests did not finish")
            return
        environment, start = self._free.get(), time.monotonic()
        try:
            self._run(job, environment)
            cause = "" if job.is_finished else _last_line(job)
        except OSError as error:
            cause = str(error)
        finally:
            self._free.put(environment)
        if not cause:
            self._say(f"finished  {job.name} ({time.monotonic() - start:,.0f} s)")
        elif not self._stopping.is_set():
            self._say(f"failed    {job.name}: {cause} (see {job.work_dir / LOG_NAME})")

    def _run(self, job: Job, environment: dict[str, str]) -> None:
        job.work_dir.mkdir(parents=True, exist_ok=True)
        with (job.work_dir / LOG_NAME).open("ab") as log:
            # The job inherits this lock with its log. So one that outlived a killed sweep is waited for.
            while not _try_to_lock(log.fileno()):
                if self._stopping.wait(1):
                    return
            with self._starting:
                if self._stopping.is_set() or job.is_finished:
                    return
                self._say(f"started   {job.name}")
                process = subprocess.Popen(
                    job.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment
                )
                self._running.add(process)
            process.wait()
            self._running.discard(process)
            if process.returncode < 0:
                log.write(f"\nkilled by {signal.Signals(-process.returncode).name}\n".encode())


def _try_to_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _last_line(job: Job) -> str:
    text = (job.work_dir / LOG_NAME).read_text(errors="replace")
    return text.rstrip().rpartition("\n")[2].removeprefix("error: ") or "it wrote no results"
