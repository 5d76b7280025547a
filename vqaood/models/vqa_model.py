"""One model, three slots."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from torch import Tensor, nn

from vqaood.errors import UserError
from vqaood.models.backbones import Backbone
from vqaood.models.objectives import Objective
from vqaood.models.part import Part
from vqaood.models.priors import CommonAnswers
from vqaood.models.schemes import Scheme, Update
from vqaood.registry import BACKBONES, MODELS, OBJECTIVES, PREDICTION_RULES, SCHEMES, Settings
from vqaood.structures import HEADLINE, Batch, CurvePoint, DataSpec, Encoded, RuleName
from vqaood.structures.rule_names import PROBABILITIES, TAU, Heads

_TAUS = (0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 20.0)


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
            if (part.reads_question or part.needs_blind_question) and not self.backbone.question_is_blind:
                raise UserError(
                    f"{type(part).__name__} needs a question vector that has not seen the image, and "
                    f"{backbone['type']}'s has."
                )
        self.scheme.check(self.objective)
        self.backbone.gives_question = any(part.reads_question for part in self.parts())
        rules = self.objective.rules()
        for name, settings in (prediction_rules or {}).items():
            if name in rules:
                raise UserError(f"model.prediction_rules cannot replace the objective's own rule {name!r}.")
            rules[name] = settings
        rules |= {CurvePoint(TAU, tau): {"type": "PriorCorrection", "tau": tau} for tau in _TAUS}
        self._rules = {name: PREDICTION_RULES.build(settings) for name, settings in rules.items()}
        self._masking = PREDICTION_RULES.build({"type": "MaskTopAnswer" if mask_top_answer else "Head"})
        # The rules of which the selection set picks one as the headline, and the one that it has picked.
        setting = self.objective.selected_setting()
        self.choices = [name for name in rules if isinstance(name, CurvePoint) and name.setting == setting]
        self.chosen: CurvePoint | None = None
        self.common_answers: CommonAnswers | None = None

    def choose(self, point: CurvePoint) -> None:
        """It has no effect on a model whose setting is fixed."""
        if point in self.choices:
            self.chosen, self._rules[HEADLINE] = point, self._rules[point]

    def rule_names(self, with_prior: bool = False) -> list[RuleName]:
        return [name for name, rule in self._rules.items() if with_prior or not rule.needs_prior]

    def forward(self, batch: Batch, work: Update | Callable[[Batch], Any]) -> Any:
        """An update's losses, or any other function of a batch: the executor lends its weights for this call."""
        return work.losses(self.backbone, self.objective, batch) if isinstance(work, Update) else work(batch)

    def predict(self, batch: Batch) -> dict[RuleName, Tensor]:
        """Scores [B, answers] under each prediction rule. A rule may read the heads and the rules before it."""
        return self._apply_rules(self.backbone(batch.unlabelled()), batch)

    def logits(
        self, batch: Batch, of: Collection[RuleName] = (HEADLINE,), encoded: Encoded | None = None
    ) -> dict[RuleName, Tensor]:
        """The same, with the scores `of` some rules as the objective's `confidence` takes them."""
        return self._apply_rules(encoded or self.backbone(batch.unlabelled()), batch, of)

    def _apply_rules(
        self, encoded: Encoded, batch: Batch, as_logits: Collection[RuleName] = ()
    ) -> dict[RuleName, Tensor]:
        scores = Heads(self.objective.predict(encoded, batch.unlabelled()))
        names = self.rule_names(batch.prior_rows is not None)

        def logits_of(name: RuleName) -> Tensor:
            return self._rules[name].as_logits(scores[name], scores)

        for name in names:
            if self._rules[name].needs_prior and PROBABILITIES not in scores:
                assert self.common_answers is not None
                scores.update(self.common_answers(batch.prior_rows))
                scores[PROBABILITIES] = self.objective.confidence(logits_of(HEADLINE))
            scores[name] = self._rules[name](scores)
        return {
            name: self._masking({HEADLINE: logits_of(name) if name in as_logits else scores[name]}) for name in names
        }

    def load_pretrained(self) -> dict[str, object]:
        loaded = self.backbone.load_pretrained(self.spec, self.objective.classifier)
        self.backbone.start_heads(self.spec, self.objective)
        self.scheme.start_from(self.backbone)
        return loaded

    def parts(self, training: bool = True) -> list[Part]:
        """The parts that training uses, or only those that prediction does."""
        slots = [self.backbone, self.objective, *([self.scheme] if training else [])]
        return [module for slot in slots for module in slot.modules() if isinstance(module, Part)]


def build_model(settings: Settings, spec: DataSpec) -> VQAModel:
    return MODELS.build({"type": VQAModel.__name__, **settings}, spec=spec)
