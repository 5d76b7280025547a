"""A model's named optimisers, each a torch optimiser over flat segments."""

import inspect
from collections.abc import Mapping
from typing import Any

import mmengine.optim  # noqa: F401  Registers torch's optimisers.
import torch
from torch import Tensor, nn

from vqaood.engine.flat import Segment
from vqaood.errors import UserError
from vqaood.models.vqa_model import VQAModel
from vqaood.registry import OPTIMIZERS, NonNegative, Positive, Settings, resolve

# Rules that treat each weight alone, and so give the same result on a flat buffer as on its tensors.
_ELEMENTWISE = (torch.optim.Adam, torch.optim.Adamax, torch.optim.SGD, torch.optim.RMSprop)


class FlatOptimizer:
    def __init__(self, segments: list[Segment], settings: Settings, clip_norm: float | None) -> None:
        self.segments, self.clip_norm = segments, clip_norm
        rule, arguments = resolve(OPTIMIZERS, settings)
        if not issubclass(rule, _ELEMENTWISE):
            raise UserError(f"{rule.__name__} is not supported. Use BertAdam, Adam, AdamW, Adamax, SGD or RMSprop.")
        device = segments[0].master.device
        self.capturable = device.type == "cuda" and "capturable" in inspect.signature(rule).parameters
        if self.capturable:
            arguments["capturable"] = True
        if rule in (torch.optim.Adam, torch.optim.AdamW):
            arguments.setdefault("fused", True)
        try:
            self.rule = rule([{"params": [segment.master]} for segment in segments], **arguments)
        except (TypeError, ValueError, IndexError) as error:
            raise UserError(f"{rule.__name__} cannot take {arguments}: {error}") from error
        self.base_lr: float = self.rule.defaults["lr"]
        self._fused = bool(self.rule.defaults.get("fused"))
        if self.capturable or self._fused:  # A graph would freeze a Python number.
            for group in self.rule.param_groups:
                group["lr"] = torch.tensor(self.base_lr, device=device)
        self.set_rate(1.0)

    def set_rate(self, factor: float) -> None:
        for segment, group in zip(self.segments, self.rule.param_groups, strict=True):
            rate = self.base_lr * segment.lr_mult * factor
            group["lr"] = group["lr"].fill_(rate) if isinstance(group["lr"], Tensor) else rate

    def step(self, clip: bool) -> Tensor:
        """Clip, step and refresh the working copies. Returns the gradient's norm before clipping."""
        clipped = [segment.gradient for segment in self.segments if segment.clipped]
        norm = torch.stack([_squared_norm(gradient) for gradient in clipped]).sum().sqrt()
        divisor = None
        if clip and self.clip_norm is not None:
            divisor = ((norm + 1e-6) / self.clip_norm).clamp_min(1)
            if not self._fused or len(clipped) < len(self.segments):
                for gradient in clipped:
                    gradient.div_(divisor)
                divisor = None
        # Fused kernels divide by `grad_scale` as they read the gradient, which saves a pass.
        self.rule.grad_scale = divisor
        self.rule.step()
        for segment in self.segments:
            segment.refresh()
        return norm

    def state_dict(self) -> dict[str, dict[str, Tensor]]:
        """The state by parameter name, so that a checkpoint does not depend on the buffers' layout."""
        state: dict[str, dict[str, Tensor]] = {}
        for segment in self.segments:
            for key, value in self.rule.state[segment.master].items():
                parts = segment.views(value) if value.dim() else dict.fromkeys(segment.working, value)
                state.setdefault(key, {}).update(parts)
        return state

    def load_state_dict(self, state: Mapping[str, Mapping[str, Tensor]]) -> None:
        for segment in self.segments:
            own = self.rule.state[segment.master]
            for key, saved in state.items():
                if key == "step":
                    home = segment.master.device if self.capturable or self._fused else "cpu"
                    own[key] = saved[next(iter(segment.working))].to(home, copy=True)
                    continue
                if key not in own:
                    own[key] = torch.zeros_like(segment.master)
                for name, view in segment.views(own[key]).items():
                    view.copy_(saved[name])


def _squared_norm(flat: Tensor) -> Tensor:
    # In two stages: on a CPU, one float32 sum over 10⁸ values loses digits.
    rows = flat.view(-1, 64) if flat.device.type == "cpu" else flat[None]
    return torch.linalg.vector_norm(rows, dim=1).square().sum()


def product_weights(model: nn.Module) -> dict[str, nn.Parameter]:
    """The parameters that autocast would round anyway, so that a low-precision copy can be kept."""
    layers = ((name, module) for name, module in model.named_modules() if isinstance(module, nn.Linear))
    return {key: weight for name, layer in layers for key, weight in layer.named_parameters(name)}


def build_optimizers(
    model: VQAModel,
    dtype: torch.dtype,
    optimizer: Settings,
    lr_mult: Mapping[str, NonNegative] | None = None,
    clip_norm: Positive | None = None,
) -> dict[str, FlatOptimizer]:
    """`lr_mult` scales the rate of the parameters under each name, such as "backbone". The longest wins."""
    lr_mult = lr_mult or {}
    named = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
    for prefix in lr_mult:
        if not any(_is_under(name, prefix) for name in named):
            raise UserError(f"optim_wrapper.lr_mult names {prefix!r}, which is no part of the model.")
    owned = {name: set(members) for name, members in model.scheme.optimized(model.backbone, model.objective).items()}
    unclipped = {parameter for part in model.parts() for parameter in part.unclipped_parameters()}
    in_products = product_weights(model)

    groups: dict[Any, dict[str, nn.Parameter]] = {}
    for name, parameter in named.items():
        owners = tuple(owner for owner, members in owned.items() if parameter in members)
        prefix = max((prefix for prefix in lr_mult if _is_under(name, prefix)), key=len, default="")
        low_precision = dtype if dtype != torch.float32 and name in in_products else None
        key = (owners, lr_mult.get(prefix, 1.0), parameter not in unclipped, low_precision)
        groups.setdefault(key, {})[name] = parameter
    segments = [(key[0], Segment(members, *key[1:])) for key, members in groups.items() if key[0]]
    return {
        name: FlatOptimizer([segment for owners, segment in segments if name in owners], optimizer, clip_norm)
        for name in owned
    }


def _is_under(name: str, prefix: str) -> bool:
    return f"{name}.".startswith(f"{prefix}.")
