"""Compiling a model's repeated layers one by one, which starts far sooner than compiling it whole."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
import torch._functorch.config
from torch import nn

from vqaood.engine.optim.optimizers import FlatOptimizer
from vqaood.models.vqa_model import VQAModel

# Below these, the minutes that compiling takes are not won back. On a GPU it saves about as much on any iteration.
# On a CPU it saves a share of the work, here counted as questions × parameters.
_LEAST_GPU_ITERATIONS, _LEAST_CPU_WORK = 5000, 5e12
# A layer has a version for each shape that it meets: a few token budgets, and the regions.
_VERSIONS = 32


def repays_compiling(model: VQAModel, device: torch.device, iterations: int, batch_size: int) -> bool:
    """Decided from the run's size and never from a clock, so that a resumed run computes as it did before."""
    if device.type == "cuda":
        return iterations >= _LEAST_GPU_ITERATIONS
    parameters = sum(parameter.numel() for parameter in model.parameters())
    return device.type == "cpu" and iterations * batch_size * parameters >= _LEAST_CPU_WORK


def _when_training(module: nn.Module, compiled: Callable[..., Any], plain: Callable[..., Any], *arguments: Any) -> Any:
    """Prediction has shapes of its own, and too few batches to repay compiling for them."""
    return (compiled if module.training else plain)(*arguments)


class CompiledLayers:
    """The parts' hot spots and the optimisers' steps. Each is compiled when it is first called."""

    def __init__(self, model: VQAModel, optimizers: Iterable[FlatOptimizer]) -> None:
        torch.compiler.config.recompile_limit = max(torch.compiler.config.recompile_limit, _VERSIONS)
        torch._functorch.config.donated_buffer = False  # VILLA goes back through a forward pass twice.
        # On a GPU, small independent kernels share a launch. Most are the last stages of a bias's gradient.
        options: dict[str, Any] = {"combo_kernels": next(model.parameters()).is_cuda}
        self._replaced: list[tuple[nn.Module, str]] = [spot for part in model.parts() for spot in part.hot_spots()]
        for module, method in self._replaced:
            plain = getattr(module, method)
            compiled = torch.compile(plain, dynamic=False, options=options)
            setattr(module, method, partial(_when_training, module, compiled, plain))
        self._optimizers = [optimizer for optimizer in optimizers if optimizer.compilable]
        for optimizer in self._optimizers:
            # As one graph, so that it fails either before it changes a weight or not at all.
            optimizer.compiled_step = torch.compile(optimizer.step_by_formula, dynamic=False, fullgraph=True)

    @staticmethod
    def failed_with(error: Exception) -> bool:
        return isinstance(error, torch._dynamo.exc.TorchDynamoException)

    def undo(self) -> None:
        for module, method in self._replaced:
            delattr(module, method)
        for optimizer in self._optimizers:
            optimizer.compiled_step = None
