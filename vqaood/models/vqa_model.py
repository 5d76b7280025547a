"""One model, three slots."""

from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor, nn

from vqaood.errors import UserError
from vqaood.models.backbones import Backbone
from vqaood.models.objectives import Objective
from vqaood.models.part import Part
from vqaood.models.schemes import Scheme, Update
from vqaood.registry import BACKBONES, MODELS, OBJECTIVES, PREDICTION_RULES, SCHEMES, Settings
from vqaood.structures import HEADLINE, Batch, DataSpec, RuleName
from vqaood.structures.rule_names import Heads


@MODELS.register_module()
class VQAModel(nn.Module):
    """Any backbone, objective and scheme. Building it reads no file; `load_pretrained` and `fit` do."""

    def __init__(
        self,
        spec: DataSpec,
        backbone: Settings,
        objective: Settings | None = None,
        scheme: Settings | None = None,
        prediction_rules: Mapping[str, Settings] | None = None,
        mask_top_answer: bool = False,
    ) -> None:
        """`prediction_rules` are reported beside the objective's. `mask_top_answer` applies to them all."""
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
        rules = self.objective.rules()
        for name, settings in (prediction_rules or {}).items():
            if name in rules:
                raise UserError(f"model.prediction_rules cannot replace the objective's own rule {name!r}.")
            rules[name] = settings
        self._rules = {name: PREDICTION_RULES.build(settings) for name, settings in rules.items()}
        self._masking = PREDICTION_RULES.build({"type": "MaskTopAnswer" if mask_top_answer else "Head"})
        self.rule_names = list(rules)

    def forward(self, batch: Batch, work: Update | Callable[[Batch], Any]) -> Any:
        """An update's losses, or any other function of a batch: the executor lends its weights for this call."""
        return work.losses(self.backbone, self.objective, batch) if isinstance(work, Update) else work(batch)

    def predict(self, batch: Batch) -> dict[RuleName, Tensor]:
        """Scores [B, answers] under each prediction rule. A rule may read the heads and the rules before it."""
        batch = batch.unlabelled()
        scores = Heads(self.objective.predict(self.backbone(batch), batch))
        for name, rule in self._rules.items():
            scores[name] = rule(scores)
        return {name: self._masking({HEADLINE: scores[name]}) for name in self._rules}

    def load_pretrained(self) -> dict[str, object]:
        loaded = self.backbone.load_pretrained(self.spec, self.objective.classifier)
        self.scheme.start_from(self.backbone)
        return loaded

    def parts(self, training: bool = True) -> list[Part]:
        """The parts that training uses, or only those that prediction does."""
        slots = [self.backbone, self.objective, *([self.scheme] if training else [])]
        return [module for slot in slots for module in slot.modules() if isinstance(module, Part)]


def build_model(settings: Settings, spec: DataSpec) -> VQAModel:
    return MODELS.build({"type": VQAModel.__name__, **settings}, spec=spec)
