"""Timing iterations after a warm-up, and the machine's own limit."""

import statistics
import sys
import time

import psutil
import torch


class Finished(Exception):
    """Enough iterations have been timed."""


class Stopwatch:
    """Call `tick` after each iteration. It raises Finished when it has its windows."""

    def __init__(self, device: torch.device, seconds: float | None = None) -> None:
        self._device = device
        # The warm-up has to meet, compile and capture each update's common shapes.
        self._warmup, self._window, self._seconds = (40, 10, 3.0) if device.type == "cuda" else (4, 1, 30.0)
        self._seconds = seconds or self._seconds
        self.extracting = 0.0  # An iteration's share of the seconds that are spent once, before the loop.
        self._ticks, self._marks, self._startup = 0, list[float](), 0.0

    def tick(self) -> None:
        self._ticks += 1
        is_mark = self._ticks >= self._warmup and (self._ticks - self._warmup) % self._window == 0
        if self._ticks == 1 or is_mark:
            _wait_for(self._device)
        if self._ticks == 1:
            self._startup = time.time() - psutil.Process().create_time()
        if is_mark:
            self._marks.append(time.perf_counter())
            # Quick iterations vary more, and cost little to repeat.
            if len(self._marks) > 5 and self._marks[-1] - self._marks[0] > self._seconds:
                raise Finished

    def summary(self) -> dict[str, float]:
        windows = [later - earlier for earlier, later in zip(self._marks, self._marks[1:], strict=False)]
        return {
            "seconds_an_iteration": statistics.median(windows) / self._window + self.extracting,
            "of_which_extracting": self.extracting,
            "seconds_to_first_iteration": self._startup,
            "peak_memory_gb": _peak_memory(self._device) / 1e9,
        }


def _wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize()


def _peak_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved()
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def matrix_product_rate(device: torch.device, dtype: torch.dtype) -> float:
    """The best of several large products, in operations a second."""
    size = 8192 if device.type == "cuda" else 2048
    matrix, seconds = torch.randn(size, size, device=device, dtype=dtype), []
    for _ in range(10):
        _wait_for(device)
        start = time.perf_counter()
        torch.mm(matrix, matrix)
        _wait_for(device)
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / min(seconds)
