"""Generative bias (Cho et al., CVPR 2023)."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.errors import UserError
from vqaood.models.backbones import Backbone, UpDn
from vqaood.models.layers import mlp
from vqaood.models.losses import bce, unexplained
from vqaood.models.objectives import Objective, PlainObjective
from vqaood.models.schemes.base import MAIN_OPTIMIZER, Scheme, Update
from vqaood.registry import SCHEMES, Count, NonNegative
from vqaood.structures import Batch, DataSpec, Losses

_BIAS = "bias"
_BATCH_NORM_EPS = 0.8  # As released. A momentum was probably meant.


@SCHEMES.register_module()
class GenB(Scheme):
    """A second UpDn f learns to imitate the model's logits z from generated regions, z_g = f(G(ε), question).

        f and G:  BCE(z_g, y) − log D(z_g) + w · Σ over z > 0 of z (log z − z_g)
        D:        −log D(z) − log(1 − D(z_g))
        model:    BCE(z, clamp Γ(y, f(real regions, question))),  after f's step

    The release also steps D and the model on gradients left over from the updates before. We do not.
    """

    needs_images = True

    def __init__(
        self,
        backbone: Backbone,
        spec: DataSpec,
        distillation_weight: NonNegative = 5.0,
        noise_width: Count = 128,
        generator_widths: Sequence[Count] = (256, 512, 1024),
        discriminator_widths: Sequence[Count] = (1024, 512, 256),
    ) -> None:
        super().__init__(backbone, spec)
        self.distillation_weight, self.noise_width = distillation_weight, noise_width
        widths = [noise_width, *generator_widths]
        self.bias_model = UpDn(spec, backbone.joint_width, backbone.word_embedding.embedding_dim)
        self.bias_head = self.bias_model.build_classifier(len(spec.answers))
        blocks = [
            (nn.Linear(*sizes), nn.BatchNorm1d(sizes[1], _BATCH_NORM_EPS, track_running_stats=False), nn.LeakyReLU(0.2))
            for sizes in pairwise(widths)
        ]
        last = nn.Linear(widths[-1], spec.feature_width)
        self.generator = nn.Sequential(*(layer for block in blocks for layer in block), last, nn.ReLU(inplace=True))
        self.discriminator = mlp(len(spec.answers), *discriminator_widths, 1)
        for layer in (*self.generator, *self.discriminator):
            if isinstance(layer, nn.Linear):
                nn.init.kaiming_normal_(layer.weight)
                nn.init.zeros_(layer.bias)

    def check(self, objective: Objective) -> None:
        if not isinstance(objective, PlainObjective):
            raise UserError(f"GenB sets the model's targets itself, so it cannot take {type(objective).__name__}.")

    def start_from(self, backbone: Backbone) -> None:
        self.bias_model.word_embedding.load_state_dict(backbone.word_embedding.state_dict())

    def updates(self) -> list[Update]:
        return [Update(_BIAS, self.bias_losses, _BIAS), Update("debiased", self.debiased_losses)]

    def optimized(self, backbone: Backbone, objective: Objective) -> dict[str, Iterable[nn.Parameter]]:
        return {MAIN_OPTIMIZER: [*backbone.parameters(), *objective.parameters()], _BIAS: self.parameters()}

    def unclipped_parameters(self) -> Iterable[nn.Parameter]:
        return self.discriminator.parameters()

    def hot_spots(self) -> Iterable[tuple[nn.Module, str]]:
        return [(self.generator, "forward")]

    def bias_losses(self, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        """f, G and D step together. The stop-gradients give each its own loss."""
        assert batch.target is not None
        with torch.no_grad():
            real = objective.logits(backbone(batch))
        generated = self._bias_logits(batch.with_features(self.draw_regions(batch)))
        fixed = {name: weight.detach() for name, weight in self.discriminator.named_parameters()}
        fooled = torch.func.functional_call(self.discriminator, fixed, generated).float()
        on_real, on_generated = self.discriminator(torch.stack([real, generated.detach()])).float()
        positive = real.relu()
        distillation = (positive.xlogy(positive) - positive * generated).sum(1).mean()
        return {
            "answer": bce(generated, batch.target),
            "adversarial": F.softplus(-fooled).mean(),
            "distillation": self.distillation_weight * distillation,
            "discriminator": F.softplus(-on_real).mean() + F.softplus(on_generated).mean(),
        }

    def debiased_losses(self, backbone: Backbone, objective: Objective, batch: Batch) -> Losses:
        assert batch.target is not None
        self.eval()
        with torch.no_grad():
            bias = self._bias_logits(batch)
        self.train()
        return objective(backbone(batch), batch._replace(target=unexplained(batch.target, bias).clamp(0, 1)))

    def draw_regions(self, batch: Batch) -> Tensor:
        grid = batch.features.shape[:2]
        # BatchNorm needs two rows, and a last batch may have one question with one region.
        noise = torch.randn(max(grid.numel(), 2), self.noise_width, device=batch.features.device)
        return self.generator(noise)[: grid.numel()].unflatten(0, grid)

    def _bias_logits(self, batch: Batch) -> Tensor:
        return self.bias_head(self.bias_model(batch).joint).float()
