"""Questions as rows of token ids. A tokenizer is its settings and a list of tokens."""

import re
from array import array
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import islice
from os.path import commonprefix
from typing import Literal, NamedTuple

import numpy as np
from tokenizers import Tokenizer as PieceTokenizer
from tokenizers.models import WordPiece
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from vqaood.errors import UserError
from vqaood.io.base_models import BaseModel
from vqaood.io.hub import BERT, model_file
from vqaood.io.model_families import QUESTION
from vqaood.io.reading import read_text
from vqaood.registry import TOKENIZERS, Count
from vqaood.structures.scripts import UNSPACED

MAX_LENGTH = 256
_LONGER_STEP = 16
_UNSPACED = re.compile(f"[{UNSPACED}]")
Length = Count | Literal["auto"]


class Tokens(NamedTuple):
    ids: np.ndarray  # [questions, the greatest width]
    widths: np.ndarray  # How many of those each question takes, with its padding.
    cut: np.ndarray  # Whether it lost its end.


class Tokenizer:
    """With `max_length="auto"`, questions are read whole, up to MAX_LENGTH tokens."""

    pad_token = "[PAD]"
    max_length: Length
    published_length: int
    pad_left = False
    frame: tuple[str, ...] = ()  # The tokens before and after each question, if any.
    closing = 0  # How many of its last tokens a question keeps when it is cut.

    def make_vocabulary(self, training_texts: Sequence[str]) -> list[str]:
        raise NotImplementedError

    def encode_words(self, words: list[str], index: dict[str, int]) -> Iterable[list[int]]:
        """The ids of each white-space-separated word."""
        raise NotImplementedError

    def length_for(self, training_texts: Sequence[str], vocabulary: Sequence[str]) -> int:
        """0 if the length is fixed."""
        if self.max_length != "auto":
            return 0
        longest = max(map(len, self.sequences(training_texts, vocabulary)))
        return min(max(longest, self.published_length), MAX_LENGTH)

    def __call__(self, texts: Sequence[str], vocabulary: Sequence[str], trained_length: int = 0) -> Tokens:
        """A question's width depends on itself alone, so that its answer does not depend on the others."""
        usual, limit = (
            (trained_length or self.published_length, MAX_LENGTH)
            if self.max_length == "auto"
            else [self.max_length] * 2
        )
        flat, whole = array("i"), array("i")
        for ids in self.sequences(texts, vocabulary):
            flat.extend(ids if len(ids) <= limit else ids[: limit - self.closing] + ids[len(ids) - self.closing :])
            whole.append(len(ids))
        lengths = np.minimum(whole, limit)
        widths = np.where(lengths <= usual, usual, -(-lengths // _LONGER_STEP) * _LONGER_STEP)
        grid = np.full((len(texts), widths.max(initial=usual)), vocabulary.index(self.pad_token), np.int32)
        starts, places = (widths - lengths)[:, None] * self.pad_left, np.arange(grid.shape[1])
        grid[(places >= starts) & (places < starts + lengths[:, None])] = flat
        return Tokens(grid, widths, np.array(whole) > limit)

    def sequences(self, texts: Sequence[str], vocabulary: Sequence[str]) -> Iterator[list[int]]:
        # No token spans white space, so each distinct word is encoded once.
        index, words = {token: number for number, token in enumerate(vocabulary)}, _distinct_words(texts)
        pieces = dict(zip(words, self.encode_words(words, index), strict=True))
        frame = [index[token] for token in self.frame]
        return (frame[:1] + [piece for word in text.split() for piece in pieces[word]] + frame[1:] for text in texts)


def _distinct_words(texts: Sequence[str]) -> list[str]:
    return list({word for text in texts for word in text.split()})


@TOKENIZERS.register_module()
class WordTokenizer(Tokenizer):
    """UpDn's: the training questions' words. An unseen word reads as padding."""

    published_length = 14

    def __init__(self, max_length: Length = published_length, pad_left: bool = True) -> None:
        self.max_length, self.pad_left = max_length, pad_left

    @staticmethod
    def _split(word: str, known: Container[str] = ()) -> list[str]:
        word = word.lower().replace(",", "").replace("?", "").replace("'s", " 's")
        # An earlier vocabulary may hold a run of such letters whole.
        spaced = (part if part in known else _UNSPACED.sub(r" \g<0> ", part) for part in word.split())
        return " ".join(spaced).split()

    def make_vocabulary(self, training_texts: Sequence[str]) -> list[str]:
        words = {part for word in _distinct_words(training_texts) for part in self._split(word)}
        return [*sorted(words), self.pad_token]

    def encode_words(self, words: list[str], index: dict[str, int]) -> Iterable[list[int]]:
        return ([index.get(part, index[self.pad_token]) for part in self._split(word, index)] for word in words)


@TOKENIZERS.register_module()
class WordPieceTokenizer(Tokenizer):
    """BERT's, uncased. `vocabulary` is a hub name, a folder or a vocab.txt; None takes the training words."""

    frame, closing, published_length = ("[CLS]", "[SEP]"), 1, 20
    _SPECIAL = (Tokenizer.pad_token, "[UNK]", *frame)

    def __init__(self, vocabulary: str | None = BERT, max_length: Length = published_length) -> None:
        if max_length != "auto" and max_length <= len(self.frame):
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


@TOKENIZERS.register_module()
class BaseModelTokenizer(Tokenizer):
    """That of the backbone's pretrained model. `prompt` holds {question}, and by default suits the model's family."""

    published_length = 1

    def __init__(self, prompt: str | None = None, max_length: Length = "auto") -> None:
        if prompt is not None and prompt.count(QUESTION) != 1:
            raise UserError(f"tokenizer.prompt must hold {QUESTION} once, and is {prompt!r}.")
        self._prompt, self.max_length = prompt, max_length

    def use(self, base: BaseModel) -> None:
        self.base, tokenizer = base, base.processor.tokenizer
        self._text, self.pad_token = (
            base.text_around(self._prompt or base.family.prompt),
            tokenizer.pad_token or tokenizer.unk_token,
        )
        self._special = re.compile(
            "|".join(map(re.escape, [*tokenizer.all_special_tokens, *tokenizer.get_added_vocab()]))
        )
        one, other = (ids[::-1] for ids in self.sequences(["a", "b"], []))
        self.closing = len(commonprefix([one, other]))
        if self.max_length != "auto" and self.max_length < len(one):
            raise UserError(
                f"tokenizer.max_length={self.max_length} leaves no room for a question in {base.name}'s prompt."
            )

    def make_vocabulary(self, training_texts: Sequence[str]) -> list[str]:
        names = {number: token for token, number in self.base.processor.tokenizer.get_vocab().items()}
        return [names.get(number, "") for number in range(self.base.config.get_text_config().vocab_size)]

    def sequences(self, texts: Sequence[str], vocabulary: Sequence[str]) -> Iterator[list[int]]:
        # A question that holds "<image>" or "[SEP]" stays text.
        plain = (self._special.sub(_broken, " ".join(text.split())) for text in texts)
        while part := [self._text.replace(QUESTION, text) for text in islice(plain, 10_000)]:
            yield from self.base.after_image(part)


def _broken(token: re.Match[str]) -> str:
    return f"{token[0][:1]} {token[0][1:]}" if token[0].startswith(("<", "[")) else token[0]
