"""Compiling a model's repeated layers one by one, which starts far sooner than compiling it whole."""

from typing import Any

import torch
from torch import nn

from vqaood.models.vqa_model import VQAModel

# Below this, the minute or so that compiling takes is not won back.
LEAST_ITERATIONS = 5000
# A layer has a version for each of: training or not, masked or not, and its first shape or any.
_VERSIONS = 32


class CompiledLayers:
    def __init__(self, model: VQAModel) -> None:
        torch._dynamo.config.recompile_limit = max(torch._dynamo.config.recompile_limit, _VERSIONS)
        # So that dropout draws what it would uncompiled, and a seed means the same on both paths.
        options: dict[str, Any] = {"fallback_random": True}
        self._replaced: list[tuple[nn.Module, str]] = [spot for part in model.parts() for spot in part.hot_spots()]
        for module, method in self._replaced:
            setattr(module, method, torch.compile(getattr(module, method), options=options))

    @staticmethod
    def failed_with(error: Exception) -> bool:
        return isinstance(error, torch._dynamo.exc.TorchDynamoException)

    def undo(self) -> None:
        for module, method in self._replaced:
            delattr(module, method)
