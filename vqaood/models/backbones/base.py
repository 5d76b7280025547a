from collections.abc import Iterable

from torch import Tensor, nn

from vqaood.models.part import Part
from vqaood.structures import Batch, DataSpec, Encoded


class Backbone(Part):
    """Turns a question and its regions into `Encoded`, and reports the widths of what it returns."""

    joint_width: int
    object_width: int
    question_width: int
    word_embedding: nn.Embedding
    sees_images = True
    packs_tokens = False  # Whether it reads `batch.token_budget`.

    def forward(self, batch: Batch, objects: bool = False, words: Tensor | None = None) -> Encoded:
        """`objects` asks for the object vectors. `words` replaces `word_embedding(batch.tokens)`."""
        raise NotImplementedError

    def encode_question(self, batch: Batch) -> Tensor:
        """`Encoded.question`, without the work on the image."""
        raise NotImplementedError

    def question_parameters(self) -> Iterable[nn.Parameter]:
        """Those behind `encode_question`."""
        raise NotImplementedError

    def with_mismatches(self, batch: Batch, rows: Tensor) -> tuple[Encoded, Encoded]:
        """The batch as it is, and with question i given the image of question `rows[i]`."""
        return self(batch), self(batch.with_images(rows))

    def build_classifier(self, answers: int) -> nn.Module:
        """The answer head that this backbone was published with."""
        raise NotImplementedError

    def load_pretrained(self, spec: DataSpec, classifier: nn.Module | None) -> dict[str, object]:
        """Start a new run from the configured weights, and say what was loaded."""
        return {}
