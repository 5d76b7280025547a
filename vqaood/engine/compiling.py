"""Compiling a model's repeated layers one by one, which starts far sooner than compiling it whole."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch._functorch.config
from torch import nn

from vqaood.models.vqa_model import VQAModel

# Below this, the minute or so that compiling takes is not won back.
LEAST_ITERATIONS = 5000
# A layer has a version for each shape that it meets: a few token budgets, and the regions.
_VERSIONS = 32


def _when_training(module: nn.Module, compiled: Callable[..., Any], plain: Callable[..., Any], *arguments: Any) -> Any:
    """Prediction has shapes of its own, and too few batches to repay compiling for them."""
    return (compiled if module.training else plain)(*arguments)


class CompiledLayers:
    def __init__(self, model: VQAModel) -> None:
        torch._dynamo.config.recompile_limit = max(torch._dynamo.config.recompile_limit, _VERSIONS)
        torch._functorch.config.donated_buffer = False  # VILLA goes back through a forward pass twice.
        # So that dropout draws what it would uncompiled, and a seed means the same on both paths.
        options: dict[str, Any] = {"fallback_random": True}
        self._replaced: list[tuple[nn.Module, str]] = [spot for part in model.parts() for spot in part.hot_spots()]
        for module, method in self._replaced:
            plain = getattr(module, method)
            compiled = torch.compile(plain, dynamic=False, options=options)
            setattr(module, method, partial(_when_training, module, compiled, plain))

    @staticmethod
    def failed_with(error: Exception) -> bool:
        return isinstance(error, torch._dynamo.exc.TorchDynamoException)

    def undo(self) -> None:
        for module, method in self._replaced:
            delattr(module, method)
