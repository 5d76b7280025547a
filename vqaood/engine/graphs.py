"""Running a function of a batch from a CUDA graph, one for each name and shape."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from mmengine.logging import print_log
from torch import Tensor

from vqaood.errors import first_line
from vqaood.structures import Batch

# Eager calls before a capture. They are real steps, so warming up changes nothing that training would not.
WARMUP_CALLS = 2


class CudaRecorder:
    """The calls into CUDA. All graphs share a memory pool, so a result must be copied before the next replay."""

    def __init__(self, device: torch.device) -> None:
        self._stream, self._pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Work on the stream that captures, so that libraries set up their workspaces for it."""
        main = torch.cuda.current_stream()
        self._stream.wait_stream(main)
        with torch.cuda.stream(self._stream):
            yield
        main.wait_stream(self._stream)

    def record(self, work: Callable[[], Tensor]) -> tuple[Callable[[], None], Tensor]:
        """Capture `work` without running it. Returns how to replay it, and where its result will be."""
        graph = torch.cuda.CUDAGraph()
        try:
            # NCCL's watchdog thread goes on calling CUDA during a capture.
            with (
                self.aside(),
                torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"),
            ):
                result = work()
        except RuntimeError:
            # A failed capture leaves the random generator in capture mode, until another one ends.
            with torch.cuda.graph(torch.cuda.CUDAGraph()):
                torch.zeros(1, device=self._stream.device)
            raise
        return graph.replay, result


class _Graph(NamedTuple):
    replay: Callable[[], None]
    inputs: tuple[Batch, ...]
    result: Tensor


class Graphs:
    """With no recorder, or after a capture has failed, functions are simply called."""

    def __init__(self, recorder: CudaRecorder | None) -> None:
        self._recorder = recorder
        self._calls: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, _Graph] = {}

    def run(self, name: Hashable, function: Callable[..., Tensor], *batches: Batch) -> Tensor:
        """`function(*batches)`. The same name and shapes must always mean the same operations."""
        if self._recorder is None:
            return function(*batches)
        key = (name, *(_signature(field) for batch in batches for field in batch))
        if key not in self._graphs:
            self._calls[key] += 1
            if self._calls[key] <= WARMUP_CALLS:
                with self._recorder.aside():
                    result = function(*batches)
                return result.clone()
            inputs = tuple(batch.map(torch.clone) for batch in batches)
            try:
                replay, result = self._recorder.record(lambda: function(*inputs))
            except RuntimeError as error:
                cause = first_line(error.__context__ or error)  # Ending a failed capture raises a vaguer error.
                print_log(f"Going on without CUDA graphs, since capture failed: {cause}", "current")
                self._recorder = None
                self._graphs.clear()
                return function(*batches)
            self._graphs[key] = _Graph(replay, inputs, result)
        graph = self._graphs[key]
        for static, batch in zip(graph.inputs, batches, strict=True):
            for target, source in zip(static, batch, strict=True):
                if isinstance(target, Tensor) and isinstance(source, Tensor):
                    target.copy_(source)
        graph.replay()
        return graph.result.clone()


def _signature(field: object) -> Hashable:
    return (field.shape, field.dtype) if isinstance(field, Tensor) else field
