"""Counting objects from attention scores, less overlapping boxes (Zhang, Hare and Prügel-Bennett, 2018)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_MAPS, _SEGMENTS = 8, 16


def overlaps(boxes: Tensor) -> Tensor:
    """Intersection over union, [..., n, n], of boxes [..., n, 4]."""
    low, high = boxes[..., :2], boxes[..., 2:]
    shared = high[..., None, :].minimum(high[..., None, :, :]) - low[..., None, :].maximum(low[..., None, :, :])
    intersection, areas = shared.clamp_min(0).prod(-1), (high - low).clamp_min(0).prod(-1)
    return intersection / (areas[..., None] + areas[..., None, :] - intersection + 1e-12)


class Counter(nn.Module):
    """A soft one-hot count from 0 to `objects`, scaled by a confidence. It works in float32."""

    def __init__(self, objects: int = 10) -> None:
        super().__init__()
        self.objects = objects
        self.rises = nn.Parameter(torch.ones(_MAPS, _SEGMENTS))

    def curve(self, number: int, x: Tensor) -> Tensor:
        """A learned monotone map of [0, 1] onto itself, linear in each of 16 segments."""
        rises = self.rises[number].abs()
        rises = rises / rises.sum()
        segment = (x.detach() * _SEGMENTS).long().clamp(0, _SEGMENTS - 1)
        start, rise = (table.gather(0, segment.flatten()).view_as(x) for table in (rises.cumsum(0) - rises, rises))
        return start + rise * (x * _SEGMENTS - segment)

    def forward(self, scores: Tensor, boxes: Tensor) -> Tensor:
        """Scores [B, glimpses, N] and boxes [B, N, 4] to [B, glimpses, objects + 1]."""
        f = self.curve
        scores, kept = scores.float().topk(min(self.objects, scores.shape[-1]))
        distance = 1 - overlaps(boxes[:, None].take_along_dim(kept[..., None], 2))
        attention = scores.sigmoid()
        pairs = attention[..., None] * attention[..., None, :]
        edges, profiles = f(0, pairs) * f(1, distance), f(3, pairs) * f(4, distance)

        # The product goes through logarithms, since the gradient of `prod` makes the host wait.
        alike = f(2, 1 - (profiles[..., None] - profiles[..., None, :]).abs()).clamp_min(1e-20).log().sum(-3).exp()
        copies = (f(2, 1 - (attention[..., None] - attention[..., None, :]).abs()) * alike).sum(-1)
        between = (edges / (copies[..., None] * copies[..., None, :])).sum((-1, -2))
        count = (between + (f(0, attention.square()) / copies).sum(-1) + 1e-20).sqrt().clamp_max(self.objects)

        sureness = (f(5, attention) - 0.5).abs().mean(-1) + (f(6, distance) - 0.5).abs().mean((-1, -2))
        numbers = torch.arange(self.objects + 1, device=count.device)
        return F.relu(1 - (count[..., None] - numbers).abs()) * f(7, sureness)[..., None]
