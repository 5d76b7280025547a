"""A model's named optimisers, each a torch optimiser over flat segments."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from vqaood.engine.execution.flat_buffers import Segment
from vqaood.engine.optim.bert_adam import BertAdam
from vqaood.engine.optim.loss_scale import LossScale
from vqaood.engine.optim.settings import Clipping, OptimSettings
from vqaood.errors import UserError
from vqaood.models.vqa_model import VQAModel
from vqaood.registry import OPTIMIZERS, Settings

# Rules that treat each weight alone, and so give the same result on a flat buffer as on its tensors.
_ELEMENTWISE = (torch.optim.Adam, torch.optim.Adamax, torch.optim.SGD, torch.optim.RMSprop)
_WITH_FORMULA = (torch.optim.Adam, torch.optim.AdamW, torch.optim.Adamax, BertAdam)
_LOSS_SCALE = "loss_scale"


class FlatOptimizer:
    def __init__(
        self, segments: list[Segment], settings: Settings, clipping: Clipping | None, dtype: torch.dtype
    ) -> None:
        self.segments, self.clipping = segments, clipping
        rule, arguments = OPTIMIZERS.resolve(settings)
        if not issubclass(rule, _ELEMENTWISE):
            raise UserError(f"{rule.__name__} is not supported. Use BertAdam, Adam, AdamW, Adamax, SGD or RMSprop.")
        device = segments[0].master.device
        self.capturable = device.type == "cuda" and "capturable" in inspect.signature(rule).parameters
        if self.capturable:
            arguments["capturable"] = True
        if rule in (torch.optim.Adam, torch.optim.AdamW):
            arguments.setdefault("fused", not arguments.get("foreach"))
        try:
            self.rule = rule([{"params": [segment.master]} for segment in segments], **arguments)
        except (TypeError, ValueError, IndexError) as error:
            raise UserError(f"{rule.__name__} cannot take {arguments}: {error}") from error
        self.base_lr: float = self.rule.defaults["lr"]
        self._fused = bool(self.rule.defaults.get("fused"))
        self.loss_scale = LossScale(device) if dtype == torch.float16 else None
        self._is_adamax = rule is torch.optim.Adamax
        is_variant = arguments.get("amsgrad") or arguments.get("maximize")
        self.compilable = rule in _WITH_FORMULA and not is_variant
        self.compiled_step: Callable[[bool, Tensor], Tensor] | None = None
        self._betas = torch.tensor(self.rule.defaults.get("betas", ()), device=device)
        if self.capturable or self._fused or self.compilable:  # A graph would freeze a Python number.
            for group in self.rule.param_groups:
                group["lr"] = torch.tensor(self.base_lr, device=device)
        self._groups = self.rule.param_groups
        self._states = [self.rule.state[segment.master] for segment in segments]
        for segment, state in zip(segments, self._states, strict=True):
            if self.compilable and not state:  # As the rule's first step would, which a compiled one bypasses.
                moments = ("exp_avg", "exp_inf" if self._is_adamax else "exp_avg_sq")
                state.update({name: torch.zeros_like(segment.master) for name in moments})
                state["step"] = torch.zeros((), device=device)
        for segment, group in zip(segments, self._groups, strict=True):
            group["weight_decay"] *= segment.multipliers.decay
        self._rates: list[float] = []

    def set_rates(self, by_multiplier: Mapping[float, float], factor: float) -> None:
        rates = [by_multiplier[segment.multipliers.lr] * factor for segment in self.segments]
        for group, rate in zip(self._groups, rates, strict=True) if rates != self._rates else ():
            group["lr"] = group["lr"].fill_(rate) if isinstance(group["lr"], Tensor) else rate
        self._rates = rates

    def forget(self) -> None:
        """Start afresh, from the weights as they now are."""
        for segment, state in zip(self.segments, self._states, strict=True):
            segment.refresh()
            for value in state.values():
                value.zero_()

    def step(self, clip: bool) -> Tensor:
        """Clip, step and refresh the working copies. Returns the gradient's norm before clipping."""
        if self.compiled_step is not None:
            # Worked out here, or the compiler would take these powers again for every weight.
            return self.compiled_step(clip, 1 / (1 - self._betas ** (self._states[0]["step"] + 1)))
        norm, divisor = self._measure(clip)
        if divisor is not None and not (self._fused and all(segment.clipped for segment in self.segments)):
            for segment in self.segments:
                if segment.clipped:
                    segment.gradient.div_(divisor)
            divisor = None
        # Fused kernels divide by `grad_scale` as they read the gradient, which saves a pass.
        self.rule.grad_scale = divisor
        self.rule.step()
        for segment in self.segments:
            segment.refresh()
        return norm

    def step_by_formula(self, clip: bool, corrections: Tensor) -> Tensor:
        """The same for Adam and Adamax, for the compiler to make into one pass. `corrections` are 1 / (1 − βᵗ)."""
        norm, divisor = self._measure(clip)
        for segment, group, state in zip(self.segments, self._groups, self._states, strict=True):
            weights, (first_beta, second_beta), decay = segment.master, group["betas"], group["weight_decay"]
            gradient = segment.gradient * (1 / divisor) if divisor is not None and segment.clipped else segment.gradient
            if group.get("decoupled_weight_decay"):
                weights.mul_(1 - group["lr"] * decay)
            elif decay:
                gradient = gradient + decay * weights
            if self._is_adamax:
                size = state["exp_inf"].copy_((state["exp_inf"] * second_beta).maximum(gradient.abs() + group["eps"]))
            else:
                squares = state["exp_avg_sq"].lerp_(gradient.square(), 1 - second_beta)
                size = (squares * corrections[1]).sqrt() + group["eps"]
            weights.sub_(state["exp_avg"].lerp_(gradient, 1 - first_beta) / size * (group["lr"] * corrections[0]))
            state["step"].add_(1)
            segment.refresh()
        return norm

    def _measure(self, clip: bool) -> tuple[Tensor, Tensor | None]:
        """The gradient's norm, and what clipping divides it by."""
        if self.loss_scale:
            self.loss_scale.unscale_([segment.gradient for segment in self.segments])
        clipping, gradients = self.clipping if clip else None, [each.gradient for each in self.segments if each.clipped]
        order = float(clipping.norm_type) if clipping else 2.0
        norm = torch.linalg.vector_norm(torch.stack([_norm(gradient, order) for gradient in gradients]), order)
        if clipping and clipping.clip_value:
            for gradient in gradients:
                gradient.clamp_(-clipping.clip_value, clipping.clip_value)
        return norm, ((norm + 1e-6) / clipping.max_norm).clamp_min(1) if clipping and clipping.max_norm else None

    def state_dict(self) -> dict[str, dict[str, Tensor]]:
        """The state by parameter name, so that a checkpoint does not depend on the buffers' layout."""
        state: dict[str, dict[str, Tensor]] = {}
        for segment in self.segments:
            for key, value in self.rule.state[segment.master].items():
                parts = segment.views(value) if value.dim() else dict.fromkeys(segment.working, value)
                state.setdefault(key, {}).update(parts)
        return state | ({_LOSS_SCALE: self.loss_scale.state} if self.loss_scale else {})

    def load_state_dict(self, state: Mapping[str, Mapping[str, Tensor]]) -> None:
        state = dict(state)
        for name, value in state.pop(_LOSS_SCALE, {}).items():
            if self.loss_scale:  # The precision may have changed.
                self.loss_scale.state[name].copy_(value)
        for segment, own in zip(self.segments, self._states, strict=True):
            for key, saved in state.items():
                if key == "step":
                    home = segment.master.device if self.capturable or self._fused else "cpu"
                    own[key] = saved[next(iter(segment.working))].to(home, copy=True)
                    continue
                if key not in own:
                    own[key] = torch.zeros_like(segment.master)
                for name, view in segment.views(own[key]).items():
                    view.copy_(saved[name])


def _norm(flat: Tensor, order: float) -> Tensor:
    # In two stages on a CPU, where one float32 sum over 10⁸ values loses digits.
    values = torch.linalg.vector_norm(flat.view(-1, 64), order, 1) if flat.is_cpu else flat
    return values.square().sum().sqrt() if order == 2 and flat.is_cpu else torch.linalg.vector_norm(values, order)


def product_weights(model: nn.Module, dtype: torch.dtype = torch.float32) -> dict[str, nn.Parameter]:
    """The parameters that autocast would round anyway, so that a low-precision copy can be kept.

    With another `dtype`, those that are kept in it already.
    """
    layers = ((name, module) for name, module in model.named_modules() if isinstance(module, nn.Linear))
    return {
        key: weight for name, layer in layers for key, weight in layer.named_parameters(name) if weight.dtype == dtype
    }


def build_optimizers(model: VQAModel, dtype: torch.dtype, optim_wrapper: Settings) -> dict[str, FlatOptimizer]:
    settings = OptimSettings.of(optim_wrapper)
    owned = {name: set(members) for name, members in model.scheme.optimized(model.backbone, model.objective).items()}
    unclipped = {parameter for part in model.parts() for parameter in part.unclipped_parameters()}
    in_products = product_weights(model)

    groups: dict[Any, dict[str, nn.Parameter]] = {}
    for name, multipliers in settings.multipliers(model).items():
        parameter = model.get_parameter(name)
        owners = tuple(owner for owner, members in owned.items() if parameter in members)
        low_precision = dtype if dtype != torch.float32 and name in in_products else None
        groups.setdefault((owners, multipliers, parameter not in unclipped, low_precision), {})[name] = parameter
    segments = [(key[0], Segment(members, *key[1:])) for key, members in groups.items() if key[0]]
    return {
        name: FlatOptimizer(
            [each for owners, each in segments if name in owners], settings.optimizer, settings.clipping, dtype
        )
        for name in owned
    }
