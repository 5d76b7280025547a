"""Graph attention as X-GGM's generator."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.errors import UserError
from vqaood.models.dropout import Dropout
from vqaood.models.generators.base import GraphGenerator
from vqaood.registry import GENERATORS, Count, Fraction


class _GATLayer(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, Dropout(dropout)
        self.project = nn.Linear(width, width, bias=False)
        # Each head's a, as its half for node i and its half for node j.
        self.score = nn.Parameter(torch.empty(heads, 2, width // heads))
        for weight, score in zip(self.project.weight.data.chunk(heads), self.score.data, strict=True):
            nn.init.xavier_normal_(weight, gain=2**0.5)
            nn.init.xavier_normal_(score.view(1, -1), gain=2**0.5)

    def forward(self, nodes: Tensor, linked: Tensor) -> Tensor:
        values = self.project(self.dropout(nodes)).unflatten(2, (self.heads, -1)).transpose(1, 2)
        own, other = (values @ self.score.mT).float().unbind(-1)
        scores = F.leaky_relu(own[..., :, None] + other[..., None, :], 0.2)
        # Not −inf, so that a node with no neighbour stays finite.
        weights = scores.masked_fill(~linked, -1e30).softmax(-1)
        return F.elu(weights @ values).transpose(1, 2).flatten(2)


class _GATStep(nn.ModuleList):
    def forward(self, nodes: Tensor, matrix: Tensor) -> Tensor:
        linked = matrix[:, None] != 0
        for layer in self:
            nodes = layer(nodes, linked)
        return nodes


@GENERATORS.register_module()
class GAT(GraphGenerator):
    """Each head is ELU(α W V), with α_ij = softmax over the j with R_ij ≠ 0 of LeakyReLU(aᵀ[W v_i, W v_j]).

    The heads share the width, where the release doubles it and then fails. R is only a mask here, so
    R-GGM's initial matrix gets no gradient.
    """

    def __init__(
        self, width: int, steps: Count = 2, layers: Count = 2, heads: Count = 2, dropout: Fraction = 0.5
    ) -> None:
        if width % heads:
            raise UserError(f"GAT's {heads} heads do not divide the backbone's width, {width}.")
        super().__init__(_GATStep(_GATLayer(width, heads, dropout) for _ in range(layers)) for _ in range(steps))
