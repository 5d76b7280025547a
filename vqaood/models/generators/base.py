from collections.abc import Iterable

import torch
from torch import Tensor, nn


def without_diagonal(matrix: Tensor) -> Tensor:
    return matrix.masked_fill(torch.eye(matrix.shape[-1], dtype=torch.bool, device=matrix.device), 0)


class GraphGenerator(nn.Module):
    """Each step encodes nodes V [B, N, d] over a matrix R [B, N, N], then makes a new R from them.

    R_ij = sigmoid(S_ij / max_k S_ik) with S = V Vᵀ, as in the release. The paper's Eq. 6 has no maximum,
    and is 1 everywhere at its width.
    """

    def __init__(self, steps: Iterable[nn.Module]) -> None:
        super().__init__()
        self.steps = nn.ModuleList(steps)

    def forward(self, nodes: Tensor, matrix: Tensor, keep_matrix: bool = False) -> tuple[Tensor, Tensor]:
        """With `keep_matrix`, every step sees the given matrix."""
        for step in self.steps:
            nodes = step(nodes, matrix)
            if not keep_matrix:
                # The maximum cancels the factor, which keeps the product within float16's range.
                similarity = (nodes / 64 @ nodes.mT).float()
                # The floor only matters for a node that is all zeros.
                matrix = without_diagonal((similarity / similarity.amax(-1, keepdim=True).clamp_min(1e-12)).sigmoid())
        return nodes, matrix
