from torch import Tensor, nn

from vqaood.models.part import Part
from vqaood.structures import Batch, DataSpec, Encoded


class Backbone(Part):
    """Turns a question and its regions into `Encoded`, and reports the widths of what it returns."""

    joint_width: int
    object_width: int
    question_width: int
    word_embedding: nn.Embedding

    def forward(self, batch: Batch, objects: bool = False, words: Tensor | None = None) -> Encoded:
        """`objects` asks for the object vectors. `words` replaces `word_embedding(batch.tokens)`."""
        raise NotImplementedError

    def build_classifier(self, answers: int) -> nn.Module:
        """The answer head that this backbone was published with."""
        raise NotImplementedError

    def load_pretrained(self, spec: DataSpec, classifier: nn.Module | None) -> dict[str, object]:
        """Start a new run from the configured weights, and say what was loaded."""
        return {}
