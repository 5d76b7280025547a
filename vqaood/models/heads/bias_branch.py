from torch import Tensor, nn

from vqaood.models.layers import mlp


class BiasBranch(nn.Module):
    """Answers from one modality, and sends no gradient back into it: u = MLP(sg(x)), and logits Lin(u)."""

    def __init__(self, inputs: int, width: int, answers: int) -> None:
        super().__init__()
        self.mlp, self.classifier = mlp(inputs, width, width, answers), nn.Linear(answers, answers)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """u and the logits, both [B, answers]."""
        bias = self.bias(x)
        return bias, self.classifier(bias).float()

    def bias(self, x: Tensor) -> Tensor:
        return self.mlp(x.detach()).float()
