"""Labelled questions: a record each as they are read, and columns from then on."""

import hashlib
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import chain
from typing import Any, Self

import msgspec
import numpy as np

from vqaood.errors import UserError, suggestion
from vqaood.structures.wording import without_prompts, words_of

RARE_BELOW = 1.2  # GQA-OOD's line between head and tail, in `commonness`.
_COCO_NAME = re.compile(r"COCO_[a-z]+\d{4}_0*(\d+)(?:\.jpg)?")


def image_key(image_id: str) -> str:
    """COCO's images go by file name in some files and by number in others. Other ids stay as they are."""
    match = _COCO_NAME.fullmatch(image_id)
    return match[1] if match else image_id


def image_name(text: str) -> str:
    return posixpath.normpath(text.replace("\\", "/"))


def stable_hashes(texts: Iterable[str]) -> np.ndarray:
    """64 bits a text, the same on every machine and in every release."""
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<u8")


class Question(msgspec.Struct, gc=False):
    id: int | str
    image: str
    text: str
    labels: dict[str, float]  # Votes for each answer, or soft scores if `annotators` is 0.
    annotators: int
    main_answer: str | None  # What this question counts towards in the answer list.
    question_type: str = ""
    answer_type: str = ""
    metadata: dict[str, str] | None = None  # Its other columns.


@dataclass(frozen=True)
class Column:
    """Strings as integer codes into their distinct values."""

    names: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, values: Iterable[str]) -> Self:
        index: dict[str, int] = {}
        codes = np.fromiter((index.setdefault(value, len(index)) for value in values), np.int32)
        return cls(list(index), codes)

    @classmethod
    def joined(cls, columns: Sequence["Column"]) -> Self:
        """End to end."""
        index: dict[str, int] = {}
        codes = [column.map(lambda name: index.setdefault(name, len(index)), np.int32) for column in columns]
        return cls(list(index), np.concatenate(codes))

    def rewritten(self, rewrite: Callable[[str], str]) -> "Column":
        """Values that become the same share a code."""
        names = Column.of(map(rewrite, self.names))
        return Column(names.names, names.codes[self.codes])

    def __getitem__(self, rows: np.ndarray) -> "Column":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Column([self.names[code] for code in used.tolist()], codes.astype(np.int32))

    def values(self) -> list[str]:
        return [self.names[code] for code in self.codes.tolist()]

    def counts(self) -> dict[str, int]:
        return dict(zip(self.names, np.bincount(self.codes, minlength=len(self.names)).tolist(), strict=True))

    def hashes(self) -> np.ndarray:
        return stable_hashes(self.names)[self.codes]

    def map(self, function: Callable[[str], Any], dtype: Any = np.int64) -> np.ndarray:
        """`function` of every row, called once for each distinct value."""
        return np.fromiter(map(function, self.names), dtype, len(self.names))[self.codes]


@dataclass(frozen=True)
class Questions:
    """A table with a row a question. The `label_*` columns have a row for each answer of each question."""

    ids: Column
    numeric_ids: np.ndarray  # Whether the id came as a number, so that it is written back as one.
    images: Column
    texts: Column
    question_types: Column
    answer_types: Column
    splits: Column
    annotators: np.ndarray
    label_rows: np.ndarray
    label_answers: Column
    label_weights: np.ndarray
    metadata: dict[str, Column] = field(default_factory=dict)  # Further columns, which no checksum covers.

    @classmethod
    def of(cls, splits: Mapping[str, Sequence[Question]]) -> Self:
        rows = [question for questions in splits.values() for question in questions]
        further = [row.metadata or {} for row in rows]
        return cls(
            ids=Column.of(str(row.id) for row in rows),
            numeric_ids=np.fromiter((isinstance(row.id, int) for row in rows), bool),
            images=Column.of(row.image for row in rows),
            texts=Column.of(row.text for row in rows),
            question_types=Column.of(row.question_type for row in rows),
            answer_types=Column.of(row.answer_type for row in rows),
            splits=Column.of(name for name, questions in splits.items() for _ in questions),
            annotators=np.fromiter((row.annotators for row in rows), np.int32),
            label_rows=np.repeat(np.arange(len(rows), dtype=np.int32), [len(row.labels) for row in rows]),
            label_answers=Column.of(answer for row in rows for answer in row.labels),
            label_weights=np.fromiter((weight for row in rows for weight in row.labels.values()), np.float64),
            metadata={name: Column.of(row.get(name, "") for row in further) for name in dict.fromkeys(chain(*further))},
        )

    def __len__(self) -> int:
        return len(self.annotators)

    def in_splits(self, names: Sequence[str]) -> np.ndarray:
        """A mask over the rows."""
        return self.splits.map(lambda name: name in names, bool)

    def select(self, mask: np.ndarray) -> "Questions":
        label_mask = mask[self.label_rows]
        columns = {
            name: getattr(self, name)[label_mask if name.startswith("label_") else mask] for name in FIXED_COLUMNS
        }
        columns["label_rows"] = (np.cumsum(mask, dtype=np.int32) - 1)[columns["label_rows"]]
        return Questions(**columns, metadata={name: column[mask] for name, column in self.metadata.items()})

    def records(self) -> list[Question]:
        """A record for each row, without its metadata."""
        labels: list[dict[str, float]] = [{} for _ in range(len(self))]
        for row, answer, weight in zip(
            self.label_rows.tolist(), self.label_answers.values(), self.label_weights.tolist(), strict=True
        ):
            labels[row][answer] = weight
        texts = (column.values() for column in (self.main_answers(), self.question_types, self.answer_types))
        return [
            *map(
                Question,
                self.original_ids(),
                self.images.values(),
                self.texts.values(),
                labels,
                self.annotators.tolist(),
                *texts,
            )
        ]

    def column(self, name: str) -> Column:
        """One that scores can be broken down by."""
        own = {"question_type": self.question_types, "answer_type": self.answer_types, "image": self.images}
        known = own | {"question": self.texts} | self.metadata
        if name not in known and name != "answer":
            raise UserError(f"These questions have no column {name!r}. {suggestion(name, [*known, 'answer'])}")
        return known.get(name) or self.main_answers()

    def main_answers(self) -> Column:
        """Each question's most voted answer, or "" if it has none."""
        main = np.full(len(self), len(self.label_answers.names), np.int32)
        by_weight = np.argsort(self.label_weights, kind="stable")
        main[self.label_rows[by_weight]] = self.label_answers.codes[by_weight]
        return Column([*self.label_answers.names, ""], main)

    def commonness(self) -> np.ndarray:
        """How often each question's main answer occurs in its type, over the mean for that type's answers."""
        types = self.question_types.codes
        cells, cell, counts = np.unique(
            types.astype(np.int64) << 32 | self.main_answers().codes, return_inverse=True, return_counts=True
        )
        return counts[cell] / (np.bincount(types) / np.bincount(cells >> 32))[types]

    def original_ids(self) -> list[int | str]:
        pairs = zip(self.ids.values(), self.numeric_ids.tolist(), strict=True)
        return [int(name) if numeric else name for name, numeric in pairs]

    def contents(self, images: np.ndarray) -> np.ndarray:
        """Hashes [forms, rows] of what each row asks of `images`, which has a hash a row.

        The first form lacks any shared prompt. What is shared depends on the other rows, so the last keeps it.
        """
        return images * np.uint64(7) + self._asked * np.uint64(5)

    @cached_property
    def _asked(self) -> np.ndarray:
        whole = self.texts.names
        splits = (self.texts.codes[self.splits.codes == code].tolist() for code in range(len(self.splits.names)))
        bare = list(map(without_prompts([whole[code] for code in codes] for codes in splits), whole))
        forms = [bare] if bare == whole else [bare, whole]
        return np.stack([stable_hashes(map(words_of, texts)) for texts in forms])[:, self.texts.codes]

    def image_names(self) -> np.ndarray:
        """A hash a row."""
        return stable_hashes(map(image_key, self.images.names))[self.images.codes]

    def fingerprints(self, with_ids: bool = True) -> np.ndarray:
        """A hash of each row's image name, exact text and id."""
        hashes = self.image_names() * np.uint64(3) + self.texts.hashes() * np.uint64(5)
        return hashes + self.ids.hashes() if with_ids else hashes

    def checksums(self, with_types: bool = True) -> dict[str, str]:
        """A digest of each split's questions, labels and types, whatever their order."""
        weights = np.rint(self.label_weights * 1000).astype(np.uint64)
        labels = np.zeros(len(self), np.uint64)
        np.add.at(labels, self.label_rows, self.label_answers.hashes() * (weights * np.uint64(2) + np.uint64(1)))
        rows = self.fingerprints() ^ labels
        if with_types:
            rows ^= (
                self.question_types.hashes() * np.uint64(3) + self.answer_types.hashes() + self.annotators.astype("u8")
            )
        return {
            name: hashlib.sha256(np.sort(rows[self.splits.codes == code]).tobytes()).hexdigest()[:16]
            for code, name in enumerate(self.splits.names)
        }


FIXED_COLUMNS = [each.name for each in fields(Questions) if each.name != "metadata"]
