"""One model, three slots."""

from torch import Tensor, nn

from vqaood.models.backbones import Backbone
from vqaood.models.objectives import Objective
from vqaood.models.part import Part
from vqaood.models.schemes import Scheme, Update
from vqaood.registry import BACKBONES, OBJECTIVES, SCHEMES, Settings
from vqaood.structures import Batch, DataSpec, Losses


class VQAModel(nn.Module):
    """Any backbone, objective and scheme. Building it reads no file; `load_pretrained` and `fit` do."""

    def __init__(
        self,
        spec: DataSpec,
        backbone: Settings,
        objective: Settings | None = None,
        scheme: Settings | None = None,
    ) -> None:
        super().__init__()
        self.spec = spec
        self.backbone: Backbone = BACKBONES.build(backbone, spec=spec)
        supplied = {"backbone": self.backbone, "spec": spec}
        self.objective: Objective = OBJECTIVES.build({"type": "PlainObjective", **(objective or {})}, **supplied)
        self.scheme: Scheme = SCHEMES.build({"type": "PlainScheme", **(scheme or {})}, **supplied)

    def forward(self, batch: Batch, update: Update) -> Losses:
        return update.losses(self.backbone, self.objective, batch)

    def predict(self, batch: Batch) -> dict[str, Tensor]:
        batch = batch._replace(target=None, question_type=None)
        return self.objective.predict(self.backbone(batch), batch)

    def load_pretrained(self) -> dict[str, object]:
        return self.backbone.load_pretrained(self.spec, self.objective.classifier)

    def parts(self, training: bool = True) -> list[Part]:
        """The parts that training uses, or only those that prediction does."""
        slots = [self.backbone, self.objective, *([self.scheme] if training else [])]
        return [module for slot in slots for module in slot.modules() if isinstance(module, Part)]
