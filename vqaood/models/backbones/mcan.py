"""Deep modular co-attention (Yu et al., CVPR 2019), at its "small" size."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from vqaood.hardware.precision import products_in
from vqaood.models.backbones.recurrent import RecurrentBackbone
from vqaood.models.backbones.transformer import Attention, FeedForward, Layout
from vqaood.models.dropout import Dropout
from vqaood.models.layers import softmax_over
from vqaood.registry import BACKBONES, Count, Fraction
from vqaood.structures import Batch, DataSpec, Encoded


class _Norm(nn.LayerNorm):
    """The release's, which divides by the unbiased deviation plus ε."""

    def forward(self, x: Tensor) -> Tensor:
        centred = x.float() - x.float().mean(-1, keepdim=True)
        deviation = centred.norm(dim=-1, keepdim=True) / (x.shape[-1] - 1) ** 0.5
        return torch.addcmul(self.bias, centred / (deviation + 1e-6), self.weight)


class _Layer(nn.Module):
    """Self-attention, attention to the question if it is `guided`, and a feed-forward network."""

    def __init__(self, width: int, heads: int, dropout: float, guided: bool) -> None:
        super().__init__()
        self.attention = Attention(width, heads, dropout, _Norm)
        self.guided = Attention(width, heads, dropout, _Norm) if guided else None
        activation = nn.Sequential(nn.ReLU(inplace=True), Dropout(dropout))
        self.feed_forward = FeedForward(width, 4 * width, dropout, _Norm, activation)

    def forward(self, rows: Tensor, layout: Layout, words: Tensor, text: Layout) -> Tensor:
        rows = self.attention(rows, layout)
        return self.feed_forward(rows if self.guided is None else self.guided.one_way(rows, layout, words, text))


class _Pooling(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(width, width), nn.ReLU(), Dropout(dropout), nn.Linear(width, 1))
        self.out = nn.Linear(width, 2 * width)

    def forward(self, grid: Tensor, mask: Tensor | None) -> Tensor:
        return self.out((softmax_over(self.score(grid).mT, mask) @ grid)[:, 0])


@BACKBONES.register_module()
class MCAN(RecurrentBackbone):
    """An encoder over an LSTM's states, a decoder over the regions, and the sum of the two, each pooled.

    The object vectors are the decoder's outputs.
    """

    def __init__(
        self,
        spec: DataSpec,
        width: Count = 512,
        heads: Count = 8,
        layers: Count = 6,
        word_width: Count = 300,
        dropout: Fraction = 0.1,
        glove: str | None = None,
    ) -> None:
        super().__init__(spec, word_width, glove)
        self.joint_width, self.question_width, self.object_width, self.pad_id = 2 * width, 2 * width, width, spec.pad_id
        self.lstm = nn.LSTM(word_width, width, batch_first=True)
        self.feature_input = nn.Linear(spec.feature_width, width)
        self.encoder = nn.ModuleList(_Layer(width, heads, dropout, guided=False) for _ in range(layers))
        self.decoder = nn.ModuleList(_Layer(width, heads, dropout, guided=True) for _ in range(layers))
        self.question_pooling, self.image_pooling = _Pooling(width, dropout), _Pooling(width, dropout)
        self.norm = _Norm(2 * width)

    def forward(self, batch: Batch, objects: bool = False, words: Tensor | None = None) -> Encoded:
        question, words, text = self._read(batch, words)
        image = Layout.of_regions(batch)
        regions = image.pack(batch.per_image(lambda images: self.feature_input(images.features)))
        for layer in self.decoder:
            regions = layer(regions, image, words, text)
        regions = image.pad(regions)
        joint = self.norm(question + self.image_pooling(regions, batch.region_mask))
        return Encoded(joint, regions if objects else None, question)

    def encode_question(self, batch: Batch) -> Tensor:
        return self._read(batch, None)[0]

    def question_parameters(self) -> Iterable[nn.Parameter]:
        return nn.ModuleList([self.word_embedding, self.lstm, self.encoder, self.question_pooling]).parameters()

    def _read(self, batch: Batch, words: Tensor | None) -> tuple[Tensor, Tensor, Layout]:
        mask = batch.tokens != self.pad_id
        # A question of unseen words alone is all padding, and still needs something to attend to.
        mask = mask | ~mask.any(1, keepdim=True)
        text = Layout.of(mask)
        # Autocast would run cuDNN's kernels in float16, where these small gradients vanish.
        with products_in(torch.float32, mask.device):
            rows = text.pack(self.lstm(self.embed(batch, words))[0])
        for layer in self.encoder:
            rows = layer(rows, text, rows, text)
        return self.question_pooling(text.pad(rows), mask), rows, text

    def hot_spots(self) -> Iterable[tuple[nn.Module, str]]:
        return [(layer, "forward") for layer in (*self.encoder, *self.decoder)]

    def build_classifier(self, answers: int) -> nn.Module:
        return nn.Linear(self.joint_width, answers)
