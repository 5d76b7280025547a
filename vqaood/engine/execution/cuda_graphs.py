"""Running a function of a batch from a CUDA graph, one for each name and shape."""

from collections import Counter, OrderedDict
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
# Each holds a copy of a batch. Beyond this many, the one that was used longest ago goes.
MOST_GRAPHS = 24


class CudaRecorder:
    """The calls into CUDA. All graphs share a memory pool, so a result must be copied before the next replay."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._stream = device, torch.cuda.Stream(device)
        self._pool = torch.cuda.graph_pool_handle()

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Work on the stream that captures, so that libraries set up their workspaces for it."""
        main = torch.cuda.current_stream(self._device)
        self._stream.wait_stream(main)
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            main.wait_stream(self._stream)

    def record(self, work: Callable[[], Tensor]) -> tuple[Callable[[], None], Tensor]:
        """Capture `work` without running it. Returns how to replay it, and where its result will be."""
        graph = torch.cuda.CUDAGraph()
        try:
            # NCCL's watchdog thread goes on calling CUDA during a capture.
            with self.aside(), torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
                result = work()
        except RuntimeError:
            # A failed capture leaves the random generator in capture mode, until another one ends.
            with self.aside(), torch.cuda.graph(torch.cuda.CUDAGraph(), stream=self._stream):
                torch.zeros(1, device=self._device)
            raise
        return graph.replay, result

    def release(self) -> None:
        """Give back the pool's memory, once its graphs are gone."""
        torch.cuda.synchronize(self._device)
        torch.cuda.empty_cache()
        self._pool = torch.cuda.graph_pool_handle()


class _Graph(NamedTuple):
    replay: Callable[[], None]
    inputs: tuple[Batch, ...]
    result: Tensor


class CudaGraphs:
    """With no recorder, or after a capture has failed, functions are simply called."""

    def __init__(self, recorder: CudaRecorder | None) -> None:
        self._recorder = recorder
        self._calls: Counter[Hashable] = Counter()
        self._graphs: OrderedDict[Hashable, _Graph] = OrderedDict()

    def __len__(self) -> int:
        return len(self._graphs)

    def run(self, name: Hashable, function: Callable[..., Tensor], *batches: Batch, trains: bool = False) -> Tensor:
        """`function(*batches)`. The same name and shapes must always mean the same operations.

        Unless it `trains`, it must be safe to start again.
        """
        if self._recorder is None:
            return function(*batches)
        key = (name, *(_signature(field) for batch in batches for field in batch))
        if key not in self._graphs:
            if self._calls[key] < WARMUP_CALLS:
                result = self._warm_up(self._recorder, lambda: function(*batches), trains)
                self._calls[key] += 1
                return result
            if not self._capture(self._recorder, key, function, batches):
                self._release()
                self._recorder = None
                return function(*batches)
        self._graphs.move_to_end(key)
        graph = self._graphs[key]
        for static, batch in zip(graph.inputs, batches, strict=True):
            for target, source in zip(static, batch, strict=True):
                if isinstance(target, Tensor) and isinstance(source, Tensor):
                    target.copy_(source)
        graph.replay()
        return graph.result.clone()

    def reset(self) -> None:
        """For when the functions have changed, and must warm up again."""
        self._calls.clear()
        self._release()

    def _release(self) -> None:
        """Drop every graph, and its memory. Each is captured again when it is next needed."""
        self._graphs.clear()
        if self._recorder is not None:
            self._recorder.release()

    def _warm_up(self, recorder: CudaRecorder, work: Callable[[], Tensor], trains: bool) -> Tensor:
        """Eager work cannot use the graphs' pool, which would otherwise hold a second set of activations."""
        if self._graphs and not trains:
            try:
                return self._aside(recorder, work)
            except torch.OutOfMemoryError:
                pass  # Retried below, where no traceback holds on to the first attempt's tensors.
        if self._graphs:
            self._release()
        return self._aside(recorder, work)

    @staticmethod
    def _aside(recorder: CudaRecorder, work: Callable[[], Tensor]) -> Tensor:
        with recorder.aside():
            result = work()
        return result.clone()

    def _capture(
        self, recorder: CudaRecorder, key: Hashable, function: Callable[..., Tensor], batches: tuple[Batch, ...]
    ) -> bool:
        try:
            inputs = tuple(batch.map(torch.clone) for batch in batches)
            replay, result = recorder.record(lambda: function(*inputs))
        except RuntimeError as error:
            cause = first_line(error.__context__ or error)  # Ending a failed capture raises a vaguer error.
            print_log(f"Going on without CUDA graphs, since capture failed: {cause}", "current")
            return False
        self._graphs[key] = _Graph(replay, inputs, result)
        if len(self._graphs) > MOST_GRAPHS:
            self._graphs.popitem(last=False)
        return True


def _signature(field: object) -> Hashable:
    return (field.shape, field.dtype) if isinstance(field, Tensor) else field
