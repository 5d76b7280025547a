from collections.abc import Iterable
from typing import Any

import torch

from vqaood.registry import OPTIMIZERS, NonNegative, Positive

# So many steps that 1 − βᵗ is exactly 1.
_LATE_STEP = 1e9


@OPTIMIZERS.register_module()
class BertAdam(torch.optim.AdamW):
    """BERT's Adam: w ← w − lr · (m / (√v + eps) + weight_decay · w), with no bias correction.

    That is AdamW at a step so late that its corrections are 1, so torch's fused kernel serves.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: Positive = 1e-6,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: Positive = 1e-6,
        weight_decay: NonNegative = 0.01,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, lr, (betas[0], betas[1]), eps, weight_decay, fused=True, capturable=capturable)
        for group in self.param_groups:
            for weights in group["params"]:
                self.state[weights] = {
                    "step": torch.tensor(_LATE_STEP, device=weights.device),
                    "exp_avg": torch.zeros_like(weights),
                    "exp_avg_sq": torch.zeros_like(weights),
                }
