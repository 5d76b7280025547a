from collections.abc import Iterable

from torch import Tensor, nn

from vqaood.models.backbones import Backbone
from vqaood.models.part import Part
from vqaood.registry import Settings
from vqaood.structures import HEADLINE, Batch, DataSpec, Encoded, Losses, RuleName


class Objective(Part):
    """Decides the heads, the answer loss and the test-time scores. It starts with the backbone's own head."""

    classifier: nn.Module
    reads_question = True

    def __init__(self, backbone: Backbone, spec: DataSpec) -> None:
        super().__init__()
        self.classifier = backbone.build_classifier(len(spec.answers))

    def forward(self, encoded: Encoded, batch: Batch) -> Losses:
        return self.loss(self.logits(encoded), encoded, batch)

    def logits(self, encoded: Encoded) -> Tensor:
        """The model's own scores [B, answers], before any bias term. Schemes may add losses on them."""
        return self.classifier(encoded.joint).float()

    def answer_scores(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Tensor:
        """What it would answer by, for schemes that ask how that moves with the inputs."""
        return logits

    def loss(self, logits: Tensor, encoded: Encoded, batch: Batch) -> Losses:
        """Named scalars, each a mean over the batch and already weighted. The executor sums them."""
        raise NotImplementedError

    def predict(self, encoded: Encoded, batch: Batch) -> dict[str, Tensor]:
        """Each head's scores [B, answers], by name."""
        return {HEADLINE: self.logits(encoded)}

    def rules(self) -> dict[RuleName, Settings]:
        """The prediction rules that turn the heads into answers. The one under HEADLINE is the method's own."""
        return {HEADLINE: {"type": "Head"}}

    def selected_setting(self) -> str | None:
        """The setting of a curve in `rules`, if the selection set is to pick the headline from its points."""
        return None

    def confidence(self, scores: Tensor) -> Tensor:
        """The headline scores, from 0 to 1. Under BCE, each is the credit that its answer should earn."""
        return scores.sigmoid()

    def hot_spots(self) -> Iterable[tuple[nn.Module, str]]:
        return [(self, "logits"), (self, "loss")]
