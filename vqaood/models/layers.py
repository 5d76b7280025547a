"""Layers that several parts share."""

from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.hardware.precision import products_in
from vqaood.structures import Batch


def block(inputs: int, outputs: int, eps: float = 1e-5) -> nn.Sequential:
    """Linear, exact GELU, LayerNorm."""
    return nn.Sequential(nn.Linear(inputs, outputs), nn.GELU(), nn.LayerNorm(outputs, eps))


def head(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(*block(inputs, hidden), nn.Linear(hidden, outputs))


def cosine_contrast(anchor: Tensor, near: Tensor, far: Tensor) -> Tensor:
    """[B]: softplus(cos(anchor, far) − cos(anchor, near))"""
    anchor = anchor.float()
    to_near, to_far = (F.cosine_similarity(anchor, each.float()) for each in (near, far))
    return F.softplus(to_far - to_near)


def last_layer_apart(head: nn.Module) -> tuple[nn.Module, Any]:
    """An answer head's other layers, and its last linear one."""
    if not isinstance(head, nn.Sequential):
        return nn.Identity(), head
    *earlier, final = head
    inner, last = last_layer_apart(final)
    return nn.Sequential(*earlier, inner), last


def leading_padding(tokens: Tensor, pad_id: int) -> Tensor:
    """A mask [B, T] of the padding before each question. An unseen word within one is not marked."""
    return (tokens == pad_id).cumprod(1).bool()


def log_odds(log_chances: Tensor) -> Tensor:
    inside = log_chances.clamp_max(-1e-12)
    return inside - (-inside.expm1()).log()


def mean_region(batch: Batch) -> Tensor:
    if batch.region_mask is None:
        return batch.features.mean(1)
    return (batch.features * batch.region_mask[..., None]).sum(1) / batch.region_mask.sum(1, keepdim=True)


class WeightNormLinear(nn.Module):
    """An affine layer with weight g · V / ‖V‖, and one gain g for the whole matrix."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        start = nn.Linear(inputs, outputs)
        self.weight_g = nn.Parameter(start.weight.detach().norm())
        self.weight_v, self.bias = start.weight, start.bias

    @property
    def weight(self) -> Tensor:
        return self.weight_v * (self.weight_g / self.weight_v.norm())

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


def fully_connected(inputs: int, outputs: int) -> nn.Sequential:
    """UpDn's FC: a weight-normalised layer and ReLU."""
    return nn.Sequential(WeightNormLinear(inputs, outputs), nn.ReLU(inplace=True))


def init_like_bert(network: nn.Module, width: int) -> None:
    """N(0, 0.02) at BERT's width. Narrower networks get the same gain, or their attention never takes off."""
    for module in network.modules():
        if isinstance(module, nn.Linear | nn.Embedding):
            nn.init.normal_(module.weight, std=0.02 * (768 / width) ** 0.5)
        if isinstance(module, nn.Linear):
            nn.init.zeros_(module.bias)


def cosines(first: Tensor, second: Tensor) -> Tensor:
    """Between the rows of [..., m, d] and of [..., n, d]. Always in float32: angles need the digits."""
    with products_in(torch.float32, first.device):
        return F.normalize(first.float(), dim=-1) @ F.normalize(second.float(), dim=-1).mT


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers with ReLU between them."""
    layers = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


def softmax_over(scores: Tensor, mask: Tensor | None) -> Tensor:
    """Over the last dimension of [B, k, n], leaving out where `mask` [B, n] is False."""
    return (scores if mask is None else scores.masked_fill(~mask[:, None], torch.finfo(scores.dtype).min)).softmax(-1)
