"""LXMERT's layers."""

from torch import Tensor, nn

from vqaood.models.backbones.transformer import Attention, FeedForward, Layout


class SelfLayer(nn.Module):
    def __init__(self, width: int, heads: int, inner: int, dropout: float) -> None:
        super().__init__()
        self.attention, self.feed_forward = (
            Attention(width, heads, dropout),
            FeedForward(width, inner, dropout),
        )

    def forward(self, rows: Tensor, layout: Layout) -> Tensor:
        return self.feed_forward(self.attention(rows, layout))

    def first_only(self, rows: Tensor, layout: Layout) -> Tensor:
        """The output at each sequence's first token, [sequences, d], without the work for the others."""
        first = layout.pad(rows)[:, 0]
        return self.feed_forward(self.attention.one_way(first, Layout(layout.sequences, 1), rows, layout))


class CrossLayer(nn.Module):
    def __init__(self, width: int, heads: int, inner: int, dropout: float) -> None:
        super().__init__()
        self.cross = Attention(width, heads, dropout)
        self.language, self.vision = (SelfLayer(width, heads, inner, dropout) for _ in range(2))

    def forward(self, words: Tensor, text: Layout, regions: Tensor, image: Layout) -> tuple[Tensor, Tensor]:
        words, regions = self.cross.both_ways(words, text, regions, image)
        return self.language(words, text), self.vision(regions, image)

    def as_last(
        self, words: Tensor, text: Layout, regions: Tensor, image: Layout, objects: bool
    ) -> tuple[Tensor, Tensor | None]:
        """Only what is read after the last layer: the first token, and the regions if asked for."""
        if not objects:
            return self.language.first_only(self.cross.one_way(words, text, regions, image), text), None
        words, regions = self.cross.both_ways(words, text, regions, image)
        return self.language.first_only(words, text), self.vision(regions, image)
