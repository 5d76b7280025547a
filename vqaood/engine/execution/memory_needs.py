"""How much of a GPU a model needs, so that the rest can hold features."""

import torch
from torch import nn

from vqaood.models.layers import WeightNormLinear
from vqaood.models.vqa_model import VQAModel

_WORKSPACES = 1 << 30
_BYTES_A_PARAMETER = 14  # Gradients before they are collected, and an optimiser's state and temporaries.
_COPIES = 2  # What dropout, activations and norms keep beside each layer's input and output.


def bytes_needed(model: VQAModel, dtype: torch.dtype, training_batch: int, test_batch: int) -> int:
    """Beyond the weights. It is generous: every linear layer is taken to see every region."""
    weights = [layer.weight for layer in model.modules() if isinstance(layer, nn.Linear | WeightNormLinear)]
    widths = [sum(weight.shape) for weight in weights]
    # Training keeps every layer's activations, and prediction only those of the layer at work.
    training = training_batch * sum(widths) * model.scheme.passes_held
    values = _COPIES * model.backbone.tokens_read(model.spec) * (training + 2 * test_batch * max(widths, default=0))
    parameters = (
        sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad) if training_batch else 0
    )
    return _WORKSPACES + values * dtype.itemsize + _BYTES_A_PARAMETER * parameters
