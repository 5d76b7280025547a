"""Questions as rows of token ids. A tokenizer is its settings and a list of tokens."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer as PieceTokenizer
from tokenizers.models import WordPiece
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from vqaood.errors import UserError
from vqaood.io.hub import BERT, model_file
from vqaood.io.reading import read_text
from vqaood.registry import TOKENIZERS, Count

# Thai, kana and Chinese characters, whose words have no spaces between them.
_UNSPACED = re.compile("[\\u0e00-\\u0e7f\\u3040-\\u30ff\\u3400-\\u9fff]")


class Tokens(NamedTuple):
    ids: np.ndarray  # [questions, max_length]
    cut: np.ndarray  # Whether each question lost its end.


class Tokenizer:
    pad_token = "[PAD]"
    max_length: int
    pad_left = False
    frame: tuple[str, ...] = ()  # The tokens before and after each question, if any.

    def make_vocabulary(self, training_texts: Sequence[str]) -> list[str]:
        raise NotImplementedError

    def encode_words(self, words: list[str], index: dict[str, int]) -> Iterable[list[int]]:
        """The ids of each white-space-separated word."""
        raise NotImplementedError

    def __call__(self, texts: Sequence[str], vocabulary: Sequence[str]) -> Tokens:
        index = {token: number for number, token in enumerate(vocabulary)}
        # No token spans white space, so each distinct word is encoded once.
        words = _distinct_words(texts)
        pieces = dict(zip(words, self.encode_words(words, index), strict=True))
        frame = [index[token] for token in self.frame]
        room, padding = self.max_length - len(frame), [index[self.pad_token]] * self.max_length
        ids, cut = np.empty((len(texts), self.max_length), np.int32), np.empty(len(texts), bool)
        for row, text in enumerate(texts):
            body = [piece for word in text.split() for piece in pieces[word]]
            kept = frame[:1] + body[:room] + frame[1:]
            ids[row] = padding[len(kept) :] + kept if self.pad_left else kept + padding[len(kept) :]
            cut[row] = len(body) > room
        return Tokens(ids, cut)


def _distinct_words(texts: Sequence[str]) -> list[str]:
    return list({word for text in texts for word in text.split()})


@TOKENIZERS.register_module()
class WordTokenizer(Tokenizer):
    """UpDn's: the training questions' words. An unseen word reads as padding."""

    def __init__(self, max_length: Count = 14, pad_left: bool = True) -> None:
        self.max_length, self.pad_left = max_length, pad_left

    @staticmethod
    def _split(word: str) -> list[str]:
        word = word.lower().replace(",", "").replace("?", "").replace("'s", " 's")
        return _UNSPACED.sub(r" \g<0> ", word).split()

    def make_vocabulary(self, training_texts: Sequence[str]) -> list[str]:
        words = {part for word in _distinct_words(training_texts) for part in self._split(word)}
        return [*sorted(words), self.pad_token]

    def encode_words(self, words: list[str], index: dict[str, int]) -> Iterable[list[int]]:
        return ([index.get(part, index[self.pad_token]) for part in self._split(word)] for word in words)


@TOKENIZERS.register_module()
class WordPieceTokenizer(Tokenizer):
    """BERT's, uncased. `vocabulary` is a hub name, a folder or a vocab.txt; None takes the training words."""

    frame = ("[CLS]", "[SEP]")
    _SPECIAL = (Tokenizer.pad_token, "[UNK]", *frame)

    def __init__(self, vocabulary: str | None = BERT, max_length: Count = 20) -> None:
        if max_length <= len(self.frame):
            raise UserError(f"tokenizer.max_length={max_length} leaves no room between [CLS] and [SEP].")
        self.source, self.max_length = vocabulary, max_length
        self._normalizer, self._splitter = BertNormalizer(lowercase=True), BertPreTokenizer()

    def make_vocabulary(self, training_texts: Sequence[str]) -> list[str]:
        if self.source is None:
            text = self._normalizer.normalize_str(" ".join(_distinct_words(training_texts)))
            return [*self._SPECIAL, *sorted({word for word, _ in self._splitter.pre_tokenize_str(text)})]
        path = model_file(self.source, "vocab.txt")
        vocabulary = [line.rstrip("\r") for line in read_text(path).rstrip("\r\n").split("\n")]
        if missing := [token for token in self._SPECIAL if token not in vocabulary]:
            raise UserError(f"{path} is not a BERT vocabulary: it lacks {', '.join(missing)}.")
        return vocabulary

    def encode_words(self, words: list[str], index: dict[str, int]) -> Iterable[list[int]]:
        tokenizer = PieceTokenizer(WordPiece(dict(index), unk_token="[UNK]"))
        tokenizer.normalizer, tokenizer.pre_tokenizer = self._normalizer, self._splitter
        return (encoding.ids for encoding in tokenizer.encode_batch_fast(words))
