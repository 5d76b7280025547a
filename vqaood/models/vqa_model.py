"""One model, three slots."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from vqaood.errors import UserError
from vqaood.models.backbones import Backbone
from vqaood.models.objectives import Objective
from vqaood.models.part import Part
from vqaood.models.schemes import Scheme, Update
from vqaood.registry import BACKBONES, OBJECTIVES, SCHEMES, Settings
from vqaood.structures import Batch, DataSpec


class VQAModel(nn.Module):
    """Any backbone, objective and scheme. Building it reads no file; `load_pretrained` and `fit` do."""

    def __init__(
        self,
        spec: DataSpec,
        backbone: Settings,
        objective: Settings | None = None,
        scheme: Settings | None = None,
        mask_top_answer: bool = False,
    ) -> None:
        """`mask_top_answer` predicts the second-best answer, to show how far a benchmark can be gamed."""
        super().__init__()
        self.spec, self.mask_top_answer = spec, mask_top_answer
        self.backbone: Backbone = BACKBONES.build(backbone, spec=spec)
        supplied = {"backbone": self.backbone, "spec": spec}
        self.objective: Objective = OBJECTIVES.build({"type": "PlainObjective", **(objective or {})}, **supplied)
        self.scheme: Scheme = SCHEMES.build({"type": "PlainScheme", **(scheme or {})}, **supplied)
        for part in self.parts():
            if part.needs_images and not self.backbone.sees_images:
                raise UserError(
                    f"{type(part).__name__} needs a model that sees the image, and {backbone['type']} does not."
                )
        self.scheme.check(self.objective)

    def forward(self, batch: Batch, work: Update | Callable[[Batch], Any]) -> Any:
        """An update's losses, or any other function of a batch: the executor lends its weights for this call."""
        return work.losses(self.backbone, self.objective, batch) if isinstance(work, Update) else work(batch)

    def predict(self, batch: Batch) -> dict[str, Tensor]:
        batch = batch.unlabelled()
        rules = self.objective.predict(self.backbone(batch), batch)
        if self.mask_top_answer:
            return {name: scores.scatter(1, scores.argmax(1, True), -torch.inf) for name, scores in rules.items()}
        return rules

    def load_pretrained(self) -> dict[str, object]:
        loaded = self.backbone.load_pretrained(self.spec, self.objective.classifier)
        self.scheme.start_from(self.backbone)
        return loaded

    def parts(self, training: bool = True) -> list[Part]:
        """The parts that training uses, or only those that prediction does."""
        slots = [self.backbone, self.objective, *([self.scheme] if training else [])]
        return [module for slot in slots for module in slot.modules() if isinstance(module, Part)]
