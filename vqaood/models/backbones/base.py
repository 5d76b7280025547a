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
    question_is_blind = True  # Whether `Encoded.question` has not seen the image.
    packs_tokens = False  # Whether it reads `batch.token_budget`.
    gives_question = True  # The model clears it if no part reads `Encoded.question`, which may then be left empty.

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

    def seeing_only(self, batch: Batch, regions: Tensor) -> Batch:
        """With those that the mask `regions` [B, N] leaves out hidden. It may differ between an image's questions."""
        return batch.with_features(batch.features)._replace(region_mask=regions)

    def for_several_passes(self, batch: Batch) -> Batch:
        """With the work done that passes over the same features can share. It lasts for one update."""
        return batch

    def blanking(self, batch: Batch, regions: Tensor) -> Batch:
        """With the features of those that the mask `regions` [B, N] marks set to 0."""
        return batch.with_features(batch.features * ~regions[..., None])

    def object_count(self, spec: DataSpec) -> int:
        return spec.regions

    def tokens_read(self, spec: DataSpec) -> int:
        """About how many rows a linear layer sees for each question."""
        return spec.regions

    def as_objects(self, batch: Batch) -> Batch:
        """With a region for each of `Encoded.objects`."""
        return batch

    def start_heads(self, spec: DataSpec, objective: nn.Module) -> None:
        """In a new run, give the objective's heads their starting weights."""

    def build_classifier(self, answers: int) -> nn.Module:
        """The answer head that this backbone was published with."""
        raise NotImplementedError

    def load_pretrained(self, spec: DataSpec, classifier: nn.Module | None) -> dict[str, object]:
        """Start a new run from the configured weights, and say what was loaded."""
        return {}
