"""The visually grounded question encoder (KV and Mittal, ECCV 2020), on UpDn. A reconstruction: there is no release."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqaood.errors import UserError
from vqaood.io.public_files import DETECTOR_CLASSES
from vqaood.models.backbones.gru import GRU
from vqaood.models.backbones.updn import UpDn
from vqaood.models.layers import fully_connected, leading_padding, mlp, softmax_over
from vqaood.models.pretrained.glove import phrase_vectors
from vqaood.models.relations import object_names as read_object_names
from vqaood.registry import BACKBONES, Count, Fraction
from vqaood.structures import Batch, DataSpec, Encoded, Need


@BACKBONES.register_module()
class VGQE(UpDn):
    """Each word x attends to the regions by their labels l, and a two-way GRU reads it fused with what it finds:

        α = softmax_i Lin(Lin(l_i ⊙ x))        g = FC(Σ α_i v_i) ⊙ FC(MLP(x))

    With `class_names`, l is a vector for the region's class, from GloVe if that is given. Otherwise it is Lin(v_i).
    """

    question_is_blind = False

    def __init__(
        self,
        spec: DataSpec,
        width: Count = 1024,
        word_width: Count = 300,
        attention_dropout: Fraction = 0.2,
        classifier_dropout: Fraction = 0.5,
        glove: str | None = None,
        class_names: bool = False,
        object_names: str | None = None,
    ) -> None:
        super().__init__(spec, width, word_width, attention_dropout, classifier_dropout, glove)
        if width % 2:
            raise UserError(f"VGQE's width is shared by two directions, so it must be even, and is {width}.")
        half, self.class_names, self._object_names = width // 2, class_names, object_names
        self.labels = (
            nn.Embedding(DETECTOR_CLASSES["object_ids"], word_width)
            if class_names
            else nn.Linear(spec.feature_width, word_width)
        )
        # Their biases would be the same for every region, and so have no effect.
        self.match, self.match_score = nn.Linear(word_width, half, bias=False), nn.Linear(half, 1, bias=False)
        self.found, self.word = (
            fully_connected(spec.feature_width, width),
            nn.Sequential(mlp(word_width, half, half), *fully_connected(half, width)),
        )
        for name, weight in (*self.found.named_parameters(), *self.word.named_parameters()):
            if name.endswith(("weight", "weight_g")):  # He's scale. At torch's, almost nothing would reach the GRU.
                weight.data *= 6**0.5
        self.gru, self.backward_gru = GRU(width, half), GRU(width, half)

    def encode_question(self, batch: Batch, words: Tensor | None = None) -> Tensor:
        words = self.embed(batch, words)
        labels = batch.per_image(lambda images: self.labels(images.object_ids if self.class_names else images.features))
        # Two linear layers with nothing between them are one vector.
        weights = softmax_over(words * (self.match_score.weight @ self.match.weight) @ labels.mT, batch.region_mask)
        found, words = (weights @ batch.features).flatten(0, 1), words.flatten(0, 1)
        places = torch.arange(len(words), device=words.device)
        if batch.free_shapes:  # All of a question's padding is grounded alike, so its last token stands for it.
            repeats = F.pad(leading_padding(batch.tokens, self._pad_id)[:, 1:], (0, 1)).flatten()
            found, words = (each.index_select(0, places[~repeats]) for each in (found, words))
            places = (~repeats).cumsum(0) - (~repeats).long()
        grounded, places = self.found(found) * self.word(words), places.view_as(batch.tokens)
        return torch.cat(
            [self.gru.state_after(grounded, places), self.backward_gru.state_after(grounded, places.flip(1))], 1
        )

    def with_mismatches(self, batch: Batch, rows: Tensor) -> tuple[Encoded, Encoded]:
        return self(batch), self(batch.with_images(rows))

    def needs(self) -> dict[Need, str]:
        return {Need.CLASS_NAMES: "Set model.backbone.class_names=False."} if self.class_names else {}

    def load_pretrained(self, spec: DataSpec, classifier: nn.Module | None) -> dict[str, object]:
        if self.class_names and self.glove:
            names = [
                name.partition(",")[0] for name in read_object_names(self._object_names, "model.backbone.object_names")
            ]
            self.labels.weight.data.copy_(
                torch.from_numpy(phrase_vectors(names, Path(self.glove), self.word_embedding.embedding_dim))
            )
        return super().load_pretrained(spec, classifier)
