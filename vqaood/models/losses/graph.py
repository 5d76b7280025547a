"""X-GGM's two losses on what the generator makes."""

from torch import Tensor, nn

from vqaood.registry import LOSSES


@LOSSES.register_module()
class ConsistencyLoss(nn.Module):
    """Gradient distribution consistency: ½ σ² · mean (Y + ε/σ²)², as in the release."""

    def forward(self, generated: Tensor, noise: Tensor, sigma: float) -> Tensor:
        return 0.5 * sigma**2 * (generated.float() + noise / sigma**2).square().mean()


@LOSSES.register_module()
class DivergenceLoss(nn.Module):
    """Symmetric KL: mean (p − q)(log p − log q), with p and q softmaxes along the last axis."""

    def forward(self, generated: Tensor, target: Tensor) -> Tensor:
        log_p, log_q = generated.float().log_softmax(-1), target.float().log_softmax(-1)
        return ((log_p.exp() - log_q.exp()) * (log_p - log_q)).mean()
