"""Hints from the regions' class names."""

import re
from pathlib import Path

import numpy as np

from vqaood.io.public_files import require_files
from vqaood.io.reading import read_plain
from vqaood.models.hints.base import Hints, NoHints, mentioned_words, rows_by_id, stems
from vqaood.models.pretrained.glove import phrase_vectors
from vqaood.models.relations import object_names
from vqaood.registry import HINTS
from vqaood.structures import TrainingData
from vqaood.structures.batch import TrainingImages

_LEAST_COSINE = 0.6


@HINTS.register_module()
class ClassNameHints(Hints):
    """1 if the question or its answer has all the words of one of the region's class's names.

    `object_names` is a file of the detector's classes, which is otherwise fetched.
    """

    def __init__(self, object_names: str | None = None) -> None:
        super().__init__()
        self._object_names = object_names

    def classes(self, images: TrainingImages) -> tuple[np.ndarray, list[str]]:
        """Each image's regions' classes, and the classes' names."""
        if "object_ids" not in images.arrays:
            raise NoHints("the store has no class names to derive them from.")
        names = images.class_names or object_names(self._object_names, "model.scheme.hints.object_names")
        return np.asarray(images.arrays["object_ids"]), names

    def derive(self, data: TrainingData, images: TrainingImages) -> np.ndarray:
        classes, names = self.classes(images)
        by_word: dict[str, list[tuple[int, frozenset[str]]]] = {}
        for number, synonyms in enumerate(names):
            for words in filter(None, map(stems, synonyms.split(","))):
                by_word.setdefault(min(words), []).append((number, words))
        named = [
            row * len(names) + number
            for row, said in enumerate(mentioned_words(data))
            for word in said
            for number, words in by_word.get(word, ())
            if words <= said
        ]
        return np.isin(np.arange(len(images.rows))[:, None] * len(names) + classes[images.rows], named)


@HINTS.register_module()
class ExplanationHints(ClassNameHints):
    """From VQA-X's first sentence: the greatest GloVe cosine between the class's name and any word, if over 0.6."""

    def __init__(self, path: str, glove: str, object_names: str | None = None) -> None:
        super().__init__(object_names)
        self.path, self.glove = Path(path), Path(glove)

    def derive(self, data: TrainingData, images: TrainingImages) -> np.ndarray:
        require_files([self.path, self.glove])
        explained, (classes, names) = read_plain(self.path, dict[str, list[str]]), self.classes(images)
        rows = rows_by_id(data, [name for name in explained if explained[name]], self.path)
        sentences = {row: re.findall(r"\w+", explained[name][0].lower()) for name, row in rows.items()}
        words = {word: number for number, word in enumerate({word for each in sentences.values() for word in each})}
        vectors = phrase_vectors([*(name.partition(",")[0] for name in names), *words], self.glove)
        cosines = vectors[: len(names)] @ vectors[len(names) :].T
        table = np.zeros((len(images.rows), images.regions), np.float32)
        for row, sentence in sentences.items():
            table[row] = cosines[np.ix_(classes[images.rows[row]], np.array([*map(words.get, sentence)], int))].max(
                1, initial=0
            )
        return table * (table > _LEAST_COSINE)
