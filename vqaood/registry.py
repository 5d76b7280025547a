"""The registries, and building from settings that are checked first."""

import importlib
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any

import msgspec
from mmengine import registry as mmengine_registry
from mmengine.registry import Registry

from vqaood.errors import UserError, suggestion

Settings = Mapping[str, Any]
# A constructor that uses these annotations has its settings' ranges checked.
Count = Annotated[int, msgspec.Meta(ge=1)]
Whole = Annotated[int, msgspec.Meta(ge=0)]
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
NonNegative = Annotated[float, msgspec.Meta(ge=0)]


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


def resolve(registry: Registry, settings: Settings) -> tuple[Any, dict[str, Any]]:
    """The class that `settings` names by its `type`, and the checked arguments for it."""
    arguments = dict(settings)
    name = arguments.pop("type", None)
    # Registry.get would do this too, but it logs, and MMEngine's logger takes seconds to import torch.
    for location in registry._locations:
        importlib.import_module(location)
    target = (registry.module_dict.get(name) or registry.get(name)) if isinstance(name, str) else None
    if target is None:
        known = [*registry.module_dict, *(registry.parent.module_dict if registry.parent is not None else [])]
        raise UserError(f"There is no {registry.name} type {name!r}. {suggestion(name, known)}")
    check_settings(target, arguments, name)
    return target, arguments


def _build(settings: Settings, registry: Registry, **supplied: Any) -> Any:
    target, arguments = resolve(registry, settings)
    refuse_supplied(arguments, supplied, target.__name__)
    return target(**supplied, **arguments)


def _registry(name: str, location: str, parent: Registry | None = None) -> Registry:
    return Registry(name, build_func=_build, parent=parent, scope="vqaood", locations=[f"vqaood.{location}"])


DATASETS = _registry("dataset", "datasets.dataset")
TOKENIZERS = _registry("tokenizer", "datasets.tokenizers")
METRICS = _registry("metric", "evaluation.metrics")

BACKBONES = _registry("backbone", "models.backbones")
OBJECTIVES = _registry("objective", "models.objectives")
SCHEMES = _registry("scheme", "models.schemes")
GENERATORS = _registry("graph generator", "models.generators")
RELATIONS = _registry("target relations", "models.relations")
LOSSES = _registry("loss", "models.losses")

OPTIMIZERS = _registry("optimizer", "engine.bert_adam", mmengine_registry.OPTIMIZERS)
PARAM_SCHEDULERS = _registry("learning-rate schedule", "engine.schedules")
HOOKS = _registry("hook", "engine.hooks", mmengine_registry.HOOKS)
