"""Maximising functional entropy (Gat et al., NeurIPS 2020)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from vqaood.errors import UserError
from vqaood.hardware.precision import products_in
from vqaood.models.backbones import Backbone
from vqaood.models.backbones.attending import attending
from vqaood.models.layers import last_layer_apart
from vqaood.models.objectives import Objective
from vqaood.models.schemes.base import Scheme, Update
from vqaood.registry import SCHEMES, Count, NonNegative
from vqaood.structures import Batch, DataSpec, Losses

_COPIES = 3


@SCHEMES.register_module()
class MFE(Scheme):
    """Three noisy copies of the question vector q and the attended image v give z̃. With p = softmax(z), as released:

        ℓ = mean (softplus(p) − z̃ p)      I_x = mean ‖∂ℓ / ∂x‖² / ℓ      loss = the objective's + λ √(I_q⁻² + I_v⁻²)

    I falls with the square of a pass's questions × answers. λ is given for `entries` of those, and is scaled to match.
    """

    needs_images = takes_gradients = takes_second_gradients = True

    def __init__(
        self, backbone: Backbone, spec: DataSpec, weight: NonNegative = 1e-10, entries: Count = 512 * 2274
    ) -> None:
        super().__init__(attending(backbone, self), spec)
        self.weight, self.entries = weight, entries

    def check(self, objective: Objective) -> None:
        if type(objective).logits is not Objective.logits:
            raise UserError(
                f"MFE perturbs what the backbone's own head reads, and {type(objective).__name__} has "
                "layers of its own there."
            )

    def updates(self) -> list[Update]:
        return [Update("regularised", self.losses)]

    def losses(self, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        backbone = attending(backbone, self)
        encoded, image, _ = backbone.in_parts(batch)
        logits = objective.logits(encoded)
        with products_in(torch.float32, logits.device):
            noisy = [self._with_noise(each.float().repeat_interleave(_COPIES, 0)) for each in (encoded.question, image)]
            (layers, last), chances = last_layer_apart(objective.classifier), logits.softmax(1)
            # Σ z̃ p without z̃, so that the widest layer sees each question once and not each copy.
            hidden = layers(backbone.fuse(*noisy)).unflatten(0, (-1, _COPIES)).mean(1)
            agreement = (hidden * (chances @ last.weight)).sum() + (chances @ last.bias).sum()
            level = F.softplus(chances).mean() - agreement / chances.numel()
            gradients = torch.autograd.grad(level, noisy, create_graph=True)
        # In float64, since the squares of these inverses pass float32's range.
        inverses = torch.stack([level / each.double().square().sum(1).mean().clamp_min(1e-30) for each in gradients])
        weight = self.weight * (self.entries / logits.numel()) ** 2
        return objective.loss(logits, encoded, batch) | {"information": (weight * inverses.norm()).float()}

    def _with_noise(self, rows: Tensor) -> Tensor:
        # A feature that is the same in every row has a deviation with no gradient.
        return rows + self.draw_noise(rows) * rows.var(0).clamp_min(1e-20).sqrt()

    def draw_noise(self, like: Tensor) -> Tensor:
        return torch.randn_like(like)
