"""The backbones that attend to the regions once, and multiply the result with the question."""

from torch import Tensor

from vqaood.errors import UserError
from vqaood.models.backbones.base import Backbone
from vqaood.models.backbones.recurrent import GRUBackbone
from vqaood.structures import Batch, Encoded


class AttendingBackbone(GRUBackbone):
    def projected(self, batch: Batch) -> list[Tensor]:
        """The regions, as each attention head reads them."""
        raise NotImplementedError

    def attended(self, question: Tensor, regions: list[Tensor], batch: Batch) -> Tensor:
        """[B, feature width]"""
        raise NotImplementedError

    def fuse(self, question: Tensor, image: Tensor) -> Tensor:
        raise NotImplementedError

    def in_parts(self, batch: Batch) -> tuple[Encoded, Tensor, list[Tensor]]:
        """With what `attended` and `projected` gave."""
        question, regions = self.encode_question(batch), self.projected(batch)
        image = self.attended(question, regions, batch)
        return Encoded(self.fuse(question, image), None, question), image, regions


def attending(backbone: Backbone, user: object) -> AttendingBackbone:
    if not isinstance(backbone, AttendingBackbone):
        raise UserError(
            f"{type(user).__name__} works on the attended image vector of UpDn, which "
            f"{type(backbone).__name__} does not have."
        )
    return backbone
