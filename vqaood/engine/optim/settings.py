"""What `optim_wrapper` may say, and the rate and weight decay that it gives each parameter."""

import inspect
import logging
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

import msgspec
from mmengine.optim import DefaultOptimWrapperConstructor
from torch import nn

from vqaood.errors import UserError
from vqaood.registry import OPTIMIZERS, Count, NonNegative, Positive, Settings, check_settings


class Clipping(msgspec.Struct, forbid_unknown_fields=True):
    """MMEngine's `clip_grad`. A gradient that is not finite always stops the run."""

    type: Literal["norm", "value"] = "norm"
    max_norm: Positive | None = None
    norm_type: Positive | Literal["inf"] = 2.0
    clip_value: Positive | None = None
    error_if_nonfinite: bool = True

    def __post_init__(self) -> None:
        if (self.max_norm is None, self.clip_value is None) != (self.type == "value", self.type == "norm"):
            raise ValueError("clip_grad takes max_norm, or else type='value' and clip_value")


class _Custom(msgspec.Struct, forbid_unknown_fields=True):
    lr_mult: NonNegative = 1.0
    decay_mult: NonNegative = 1.0


class _Paramwise(msgspec.Struct, forbid_unknown_fields=True):
    custom_keys: dict[str, _Custom] = {}
    bias_lr_mult: NonNegative | None = None
    bias_decay_mult: NonNegative | None = None
    norm_decay_mult: NonNegative | None = None
    flat_decay_mult: NonNegative | None = None
    bypass_duplicate: bool = False


class Multipliers(NamedTuple):
    lr: float = 1.0
    decay: float = 1.0


class OptimSettings(msgspec.Struct):
    optimizer: dict[str, Any]
    lr_mult: dict[str, NonNegative] | None = None  # On the rate of the parameters under each name. The longest wins.
    paramwise_cfg: _Paramwise | None = None  # MMEngine's. Its factors multiply those of `lr_mult`.
    clip_norm: Positive | None = None
    clip_grad: Clipping | None | msgspec.UnsetType = msgspec.UNSET  # MMEngine's. It overrides `clip_norm`.
    type: Literal["OptimWrapper", "AmpOptimWrapper"] = "OptimWrapper"
    dtype: Literal["bfloat16", "float16"] | None = None
    loss_scale: Literal["dynamic"] = "dynamic"

    @classmethod
    def of(cls, section: Settings) -> Self:
        check_settings(cls, section, "optim_wrapper")
        settings = msgspec.convert(section, cls)
        OPTIMIZERS.resolve(settings.optimizer)
        if settings.dtype and settings.precision is None:
            raise UserError("optim_wrapper.dtype needs type='AmpOptimWrapper'. Or set executor.precision.")
        return settings

    @property
    def precision(self) -> str | None:
        return (self.dtype or "mixed") if self.type == "AmpOptimWrapper" else None

    @property
    def clipping(self) -> Clipping | None:
        if self.clip_grad is not msgspec.UNSET:
            return self.clip_grad
        return None if self.clip_norm is None else Clipping(max_norm=self.clip_norm)

    def multipliers(self, model: nn.Module) -> dict[str, Multipliers]:
        """For each trainable parameter, by name."""
        names = [name for name, parameter in model.named_parameters() if parameter.requires_grad]
        lr_mult, found = self.lr_mult or {}, self._paramwise_multipliers(model, names)
        for prefix in lr_mult:
            if not any(_is_under(name, prefix) for name in names):
                raise UserError(f"optim_wrapper.lr_mult names {prefix!r}, which is no part of the model.")
        for name in names:
            prefix = max((prefix for prefix in lr_mult if _is_under(name, prefix)), key=len, default="")
            found[name] = found[name]._replace(lr=found[name].lr * lr_mult.get(prefix, 1.0))
        return found

    def _paramwise_multipliers(self, model: nn.Module, names: list[str]) -> dict[str, Multipliers]:
        if self.paramwise_cfg is None:
            return dict.fromkeys(names, Multipliers())
        for key in self.paramwise_cfg.custom_keys:
            if not any(key in name for name in names):
                raise UserError(f"optim_wrapper.paramwise_cfg names {key!r}, which is in no parameter's name.")
        groups: list[Mapping[str, Any]] = []
        unit = {"optimizer": {"lr": 1.0, "weight_decay": 1.0}}
        logging.disable(logging.WARNING)  # MMEngine would log these stand-in values for every parameter.
        try:
            DefaultOptimWrapperConstructor(unit, msgspec.to_builtins(self.paramwise_cfg)).add_params(groups, model)
        finally:
            logging.disable(logging.NOTSET)
        by_parameter = {
            each["params"][0]: Multipliers(each.get("lr", 1.0), each.get("weight_decay", 1.0)) for each in groups
        }
        if any(each.decay != 1 for each in by_parameter.values()) and not self._weight_decay():
            raise UserError("optim_wrapper.paramwise_cfg scales the weight decay, so set optimizer.weight_decay.")
        return {name: by_parameter[model.get_parameter(name)] for name in names}

    def _weight_decay(self) -> float:
        rule, arguments = OPTIMIZERS.resolve(self.optimizer)
        return arguments.get("weight_decay", inspect.signature(rule).parameters["weight_decay"].default)


def _is_under(name: str, prefix: str) -> bool:
    return f"{name}.".startswith(f"{prefix}.")


def rate_scale(batch_size: int, enable: bool = False, base_batch_size: Count | None = None) -> float:
    """`auto_scale_lr`: the rate grows in proportion to the global batch."""
    if enable and base_batch_size is None:
        raise UserError("auto_scale_lr needs base_batch_size, the global batch that the rate was chosen for.")
    return batch_size / base_batch_size if enable and base_batch_size else 1.0
