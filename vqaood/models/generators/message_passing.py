"""Generators whose steps pass messages over R, and sum a readout of every layer's state."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from vqaood.models.dropout import Dropout
from vqaood.models.generators.base import GraphGenerator
from vqaood.models.layers import block
from vqaood.registry import GENERATORS, Count, Fraction


class _Step(nn.Module):
    """H_0 = V;  H_l+1 = layer_l(H_l, R);  V ← Σ_l readout_l(H_l). A single readout serves every l."""

    def __init__(self, layers: Iterable[nn.Module], readouts: Iterable[nn.Module], dropout: float = 0) -> None:
        super().__init__()
        self.layers, self.readouts, self.dropout = (
            nn.ModuleList(layers),
            nn.ModuleList(readouts),
            Dropout(dropout),
        )

    def forward(self, nodes: Tensor, matrix: Tensor) -> Tensor:
        total = self.dropout(self.readouts[0](nodes))
        for depth, layer in enumerate(self.layers, 1):
            nodes = layer(nodes, matrix)
            total = total + self.dropout(self.readouts[depth % len(self.readouts)](nodes))
        return total


def _released_step(layer: Callable[[int], nn.Module], width: int, layers: int, dropout: float) -> _Step:
    return _Step((layer(width) for _ in range(layers)), (block(width, width) for _ in range(layers + 1)), dropout)


class _GCNLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.message, self.norm = nn.Linear(width, width, bias=False), nn.LayerNorm(width)

    def forward(self, nodes: Tensor, matrix: Tensor) -> Tensor:
        return self.norm(nodes + self.message(matrix @ nodes))


class _GINLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.eps, self.update = nn.Parameter(torch.zeros(1)), block(width, width)

    def forward(self, nodes: Tensor, matrix: Tensor) -> Tensor:
        return self.update(nodes + (1 + self.eps) * (matrix @ nodes))


class _PrintedLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.message = nn.Linear(width, width)

    def forward(self, nodes: Tensor, matrix: Tensor) -> Tensor:
        return self.message(matrix @ nodes).sigmoid()


@GENERATORS.register_module()
class GCN(GraphGenerator):
    """H ← LayerNorm(H + W R H), as in the release."""

    def __init__(self, width: int, steps: Count = 2, layers: Count = 2, dropout: Fraction = 0.5) -> None:
        super().__init__(_released_step(_GCNLayer, width, layers, dropout) for _ in range(steps))


@GENERATORS.register_module()
class GIN(GraphGenerator):
    """H ← Block(H + (1 + e) R H), as in the release."""

    def __init__(self, width: int, steps: Count = 2, layers: Count = 1, dropout: Fraction = 0.5) -> None:
        super().__init__(_released_step(_GINLayer, width, layers, dropout) for _ in range(steps))


@GENERATORS.register_module()
class PrintedGCN(GraphGenerator):
    """The paper's Eq. 4 and 5: H ← sigmoid(R H W + b);  V = Σ_l ReLU(H_l W_a + b_a).

    All nodes share the weights, where the paper prints a matrix for each.
    """

    def __init__(self, width: int, steps: Count = 2, layers: Count = 2) -> None:
        super().__init__(
            _Step(
                (_PrintedLayer(width) for _ in range(layers)),
                [nn.Sequential(nn.Linear(width, width), nn.ReLU())],
            )
            for _ in range(steps)
        )
