"""Shortcuts as VQA-CE mines them (Dancette et al., ICCV 2021): a few words or objects that give the answer away."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import chain

import msgspec
import numpy as np

from vqaood.evaluation.breakdowns import Breakdown, Figure, accuracies
from vqaood.evaluation.itemsets import (
    ITEM_BITS,
    LARGEST_ITEM,
    MOST_ITEMS,
    Level,
    Rows,
    items_of,
    look_up,
    walk,
    without_item,
)
from vqaood.structures.questions import Column, Questions, image_key
from vqaood.structures.scripts import UNSPACED

EASY, COUNTEREXAMPLES, HARD = KINDS = ("easy", "counterexamples", "hard")
_ANSWERS, _ANSWER_BITS = 3000, 12
_LEAST_SHARE, _LEAST_COUNT, _LEAST_CONFIDENCE = 2.1e-5, 8, 0.3
_OWN_WORD = re.compile(rf"['.,()!?{UNSPACED}]")
Objects = Mapping[str, Iterable[str]]  # The classes in each image, by `image_key`.


class Shortcut(msgspec.Struct):
    words: list[str]
    objects: list[str]
    answer: str
    confidence: float
    questions: int  # Those of training that hold all its words and objects.


class Summary(msgspec.Struct):
    rules: int
    strongest: list[Shortcut]


def words_in(text: str) -> list[str]:
    return _OWN_WORD.sub(r" \g<0> ", text.lower().replace('"', "")).replace(";", " ").replace(":", " ").split()


class Shortcuts:
    """The rules of some training questions, strongest first."""

    def __init__(self, training: Questions, objects: Objects | None = None, least_count: int | None = None) -> None:
        self._objects, main = objects or {}, training.main_answers()
        self._answers = [name for name, _ in Counter(main.counts()).most_common(_ANSWERS + 1) if name][:_ANSWERS]
        answers = self._answer_numbers(main)
        training, answers = training.select(answers >= 0), answers[answers >= 0]
        least = least_count or max(_LEAST_SHARE * len(training), _LEAST_COUNT)
        counts = Counter(chain.from_iterable(self._items(training)))
        self._names = [name for name, count in counts.most_common(LARGEST_ITEM)[::-1] if count >= least]
        sets, answers, hits, totals = _best_answers(self._held(training), answers, least)
        confidence, sizes = hits / totals, np.count_nonzero(items_of(sets), axis=1)
        kept = confidence >= _LEAST_CONFIDENCE
        for place in range(MOST_ITEMS if len(sets) else 0):
            smaller, found = look_up(sets, without_item(sets, place))
            kept &= ~(found & (place < sizes) & (answers[smaller] == answers) & (confidence[smaller] >= confidence))
        self._sets, self._rule_answers = sets[kept], answers[kept]
        self._confidence, self._counts = confidence[kept], totals[kept]
        self._order = np.lexsort((sizes[kept], -self._counts, -self._confidence))

    def __len__(self) -> int:
        return len(self._sets)

    def summary(self, count: int = 15) -> Summary:
        rules, shown = self._order[:count], []
        for rule, items in zip(rules, items_of(self._sets[rules]).tolist(), strict=True):
            names = [self._names[item - 1] for item in items if item]
            words, objects = (
                [name.strip() for name in names if name.startswith(" ") is kind] for kind in (False, True)
            )
            answer = self._answers[self._rule_answers[rule]]
            shown.append(Shortcut(words, objects, answer, float(self._confidence[rule]), int(self._counts[rule])))
        return Summary(len(self), shown)

    def kinds(self, test: Questions) -> Column:
        """Easy if a rule that matches gives a reference, hard if none matches, and else a counterexample."""
        kinds, given = np.full(len(test), KINDS.index(HARD)), self._answer_numbers(test.label_answers)
        references = np.unique(np.append((test.label_rows.astype(np.int64) << _ANSWER_BITS | given)[given >= 0], -1))
        openings = np.unique([self._sets >> np.uint64(ITEM_BITS * cut) for cut in range(1, MOST_ITEMS)])

        def visit(level: Level) -> np.ndarray:
            codes, same = np.unique(level.codes, return_inverse=True)
            sets = level.sets(codes)
            rules, matches = (each[same] for each in look_up(self._sets, sets))
            rows = level.rows[matches]
            is_right = look_up(references, rows << _ANSWER_BITS | self._rule_answers[rules[matches]])[1]
            kinds[rows] = np.minimum(kinds[rows], KINDS.index(COUNTEREXAMPLES))
            kinds[rows[is_right]] = KINDS.index(EASY)
            return codes[look_up(openings, sets)[1]]

        if len(self):
            walk(self._held(test), visit)
        return Column(list(KINDS), kinds)

    def breakdown(self) -> Breakdown:
        def of(questions: Questions) -> Callable[[np.ndarray], list[Figure]]:
            kinds = self.kinds(questions)
            return lambda points: accuracies(kinds, points)

        return Breakdown("shortcuts", of)

    def _items(self, questions: Questions) -> Iterable[Iterable[str]]:
        """A space in front keeps an object apart from the word for it."""
        words = [dict.fromkeys(words_in(text)) for text in questions.texts.names]
        seen = [
            dict.fromkeys(f" {name}" for name in self._objects.get(image_key(image), ()))
            for image in questions.images.names
        ]
        pairs = zip(questions.texts.codes.tolist(), questions.images.codes.tolist(), strict=True)
        return (chain(words[text], seen[image]) for text, image in pairs)

    def _held(self, questions: Questions) -> Rows:
        numbers = {name: number for number, name in enumerate(self._names, 1)}
        items = [[numbers[name] for name in names if name in numbers] for names in self._items(questions)]
        return Rows.of(np.repeat(np.arange(len(items)), [*map(len, items)]), np.fromiter(chain(*items), np.int64))

    def _answer_numbers(self, answers: Column) -> np.ndarray:
        numbers = {name: number for number, name in enumerate(self._answers)}
        return answers.map(lambda name: numbers.get(name, -1))


def _best_answers(held: Rows, answers: np.ndarray, least: float) -> list[np.ndarray]:
    """Each set that occurs often enough with some answer, in order: its commonest answer, that count and its own."""
    found = [[np.empty(0, np.uint64), *[np.empty(0, np.int64)] * 3]]

    def visit(level: Level) -> np.ndarray:
        pairs, counts = np.unique(level.codes << _ANSWER_BITS | answers[level.rows], return_counts=True)
        starts = np.flatnonzero(np.diff(pairs >> _ANSWER_BITS, prepend=-1))
        best = np.maximum.reduceat(counts << _ANSWER_BITS | ~pairs & 2**_ANSWER_BITS - 1, starts)
        kept = best >> _ANSWER_BITS >= least
        codes, best, totals = pairs[starts[kept]] >> _ANSWER_BITS, best[kept], np.add.reduceat(counts, starts)[kept]
        found.append([level.sets(codes), ~best & 2**_ANSWER_BITS - 1, best >> _ANSWER_BITS, totals])
        return codes

    walk(held, visit)
    columns = [np.concatenate(parts) for parts in zip(*found, strict=True)]
    order = columns[0].argsort()
    return [column[order] for column in columns]
