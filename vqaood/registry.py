"""The registries, each a child of MMEngine's, and building from settings that are checked first."""

import importlib
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any

import msgspec
from mmengine import registry as stock
from mmengine.registry import Registry

from vqaood.errors import UserError, suggestion

Settings = Mapping[str, Any]
# A constructor that uses these annotations has its settings' ranges checked.
Count = Annotated[int, msgspec.Meta(ge=1)]
Whole = Annotated[int, msgspec.Meta(ge=0)]
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
NonNegative = Annotated[float, msgspec.Meta(ge=0)]


class UnknownType(UserError):
    """A name that nothing is registered under."""


def check_settings(target: Callable[..., Any], settings: Settings, owner: str) -> None:
    """Refuse a setting that `target` does not take, or whose value does not fit its annotation."""
    parameters = inspect.signature(target).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    for key, value in settings.items():
        if key not in parameters:
            if not takes_any:
                optional = [name for name, known in parameters.items() if known.default is not known.empty]
                raise UserError(f"{owner} has no setting {key!r}. {suggestion(key, optional or parameters)}")
        elif target.__module__.startswith("vqaood."):
            try:
                msgspec.convert(value, parameters[key].annotation)
            except msgspec.ValidationError as error:
                raise UserError(f"{owner} cannot take {key}={value!r}: {error}.") from error


def refuse_supplied(settings: Settings, supplied: Iterable[str], owner: str) -> None:
    for key in settings.keys() & set(supplied):
        raise UserError(f"{owner} takes its {key} from the rest of the run, so that cannot be set.")


class CheckedRegistry(Registry):
    """It finds only what is registered. `Registry.get` imports any dotted name, which a checkpoint could abuse."""

    def __init__(self, name: str, parent: Registry, home: str, scope: str = "vqaood", stock_home: str = "") -> None:
        """`home` is the module that registers ours, and `stock_home` the one that registers MMEngine's."""
        super().__init__(name, build_func=_build, parent=parent, scope=scope, locations=[f"vqaood.{home}"])
        self._homes = [f"vqaood.{home}", *filter(None, [stock_home])]

    def resolve(self, settings: Settings) -> tuple[Any, dict[str, Any]]:
        """The class that `settings` names by its `type`, and the checked arguments for it."""
        if not isinstance(settings, Mapping):
            raise UserError(f"A {self.name} is a dict with a type, not {settings!r}.")
        arguments = dict(settings)
        target = self._find(arguments.pop("type", None))
        check_settings(target, arguments, target.__name__)
        return target, arguments

    def _find(self, name: object) -> Any:
        scope, _, key = str(name).rpartition(".")
        for home in self._homes:  # MMEngine's may import torch, so they come last.
            importlib.import_module(home)
            relatives = [
                self.parent.children.get(scope or "vqaood"),
                self.parent if scope in ("", "mmengine") else None,
            ]
            searched = [self] * (scope in ("", "vqaood")) + [each for each in relatives if each is not None]
            for registry in searched:
                if key in registry.module_dict:
                    return registry.module_dict[key]
        known = [*self.module_dict, *(self.parent.module_dict if len(self._homes) > 1 else [])]
        raise UnknownType(f"There is no {self.name} type {name!r}. {suggestion(name, known)}")


def _build(settings: Settings, registry: CheckedRegistry, **supplied: Any) -> Any:
    target, arguments = registry.resolve(settings)
    refuse_supplied(arguments, supplied, target.__name__)
    return target(**supplied, **arguments)


DATASETS = CheckedRegistry("dataset", stock.DATASETS, "datasets.dataset")
METRICS = CheckedRegistry("metric", stock.METRICS, "evaluation.metrics", stock_home="mmengine.evaluator")

# MMEngine allows one child for each scope. A part may also be registered in MODELS, as elsewhere in OpenMMLab.
MODELS = CheckedRegistry("model", stock.MODELS, "models.vqa_model")
BACKBONES = CheckedRegistry("backbone", stock.MODELS, "models.backbones", "vqaood_backbones")
OBJECTIVES = CheckedRegistry("objective", stock.MODELS, "models.objectives", "vqaood_objectives")
SCHEMES = CheckedRegistry("scheme", stock.MODELS, "models.schemes", "vqaood_schemes")
GENERATORS = CheckedRegistry("graph generator", stock.MODELS, "models.generators", "vqaood_generators")
RELATIONS = CheckedRegistry("target relations", stock.MODELS, "models.relations", "vqaood_relations")
HINTS = CheckedRegistry("kind of hints", stock.MODELS, "models.hints", "vqaood_hints")
LOSSES = CheckedRegistry("loss", stock.MODELS, "models.losses", "vqaood_losses")
TOKENIZERS = CheckedRegistry("tokenizer", stock.TASK_UTILS, "datasets.tokenizers", "vqaood_tokenizers")
PREDICTION_RULES = CheckedRegistry("prediction rule", stock.TASK_UTILS, "evaluation.prediction_rules", "vqaood_rules")

OPTIMIZERS = CheckedRegistry("optimizer", stock.OPTIMIZERS, "engine.optim.bert_adam", stock_home="mmengine.optim")
PARAM_SCHEDULERS = CheckedRegistry(
    "learning-rate schedule", stock.PARAM_SCHEDULERS, "engine.optim.schedules", stock_home="mmengine.optim"
)
HOOKS = CheckedRegistry("hook", stock.HOOKS, "engine.hooks", stock_home="mmengine.hooks")
RUNNERS = CheckedRegistry("runner", stock.RUNNERS, "engine.runner")
RUNNERS.build_func = stock.RUNNERS.build_func
