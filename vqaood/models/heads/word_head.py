"""An answer head that starts as a pretrained model's own head over words."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.hardware.precision import products_in

_LATER_TOKENS, _LONGER = 0.1, 2.0


class WordHead(nn.Module):
    """The log-odds of a softmax over the answers. Their sigmoid is that softmax, so either kind of loss suits it."""

    def __init__(self, width: int, answers: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(0.02 * torch.randn(answers, width)), nn.Parameter(torch.zeros(answers))

    def forward(self, joint: Tensor) -> Tensor:
        with products_in(torch.float32, joint.device):
            chances = F.linear(joint.float(), self.weight, self.bias).log_softmax(1)
        # Only the best answer can be so near 1 that 1 − p would lose its digits.
        is_best = torch.zeros_like(chances, dtype=torch.bool).scatter_(1, chances.argmax(1, True), True)
        others = chances.masked_fill(is_best, -100)
        return chances - torch.where(is_best, others.logsumexp(1, True), (-others.exp()).log1p())


def answer_rows(words: nn.Linear, spellings: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
    """Weights and biases, each answer's from its first token.

    Those that share it differ by a little of their later tokens. A longer answer starts below its first word.
    """
    table, first = words.weight.detach(), [ids[0] for ids in spellings]
    mean = table.mean(0, dtype=torch.float32)
    later = [table[list(ids[1:])].float().mean(0) - mean if len(ids) > 1 else 0 * mean for ids in spellings]
    weight = table[first].float() + _LATER_TOKENS * torch.stack(later)
    bias = -_LONGER * torch.tensor([len(ids) > 1 for ids in spellings], device=table.device)
    return weight - weight.mean(0), bias if words.bias is None else bias + words.bias.detach()[first].float()
