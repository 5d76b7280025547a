"""Answers that a model wrote in its own words."""

import numpy as np
import regex

from vqaood.evaluation.pooled import is_yes_or_no
from vqaood.structures.answers import lenient, normalize
from vqaood.structures.questions import Column, Questions
from vqaood.structures.scripts import UNSPACED

OPEN_RECALL, CLOSED_MATCH = "open_recall", "closed_match"
_FURTHER_MARKS = regex.compile(r"[*[\p{P}--\p{ASCII}]]", regex.VERSION1)  # Those that VQA's own rule keeps.
_WORD = regex.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


def _normal_form(text: str) -> str:
    text = _FURTHER_MARKS.sub(" ", text.replace("’", "'")).strip() or text
    return normalize(lenient(text)).replace(",", "") or lenient(text)  # The answer "a" is no article.


def as_references(questions: Questions, answers: Column) -> Column:
    """An answer that equals one of its references once both are normalised is spelt as that one, for any rule."""
    forms: dict[str, int] = {}
    said, right = (
        each.map(lambda text: forms.setdefault(_normal_form(text), len(forms)))
        for each in (answers, questions.label_answers)
    )
    labels = np.flatnonzero(said[questions.label_rows] == right)
    labels = labels[np.argsort(questions.label_weights[labels], kind="stable")]
    both = Column.joined([answers, questions.label_answers])
    codes = both.codes[: len(questions)].copy()
    codes[questions.label_rows[labels]] = both.codes[len(questions) + labels]
    return Column(both.names, codes)


def recall(answer: str, reference: str) -> float:
    """LLaVA-Med's: the answer's words count with their repeats. Where a script has no spaces, its characters do."""
    said, wanted = _WORD.findall(_normal_form(answer)), _WORD.findall(_normal_form(reference))
    found = sum(word in wanted for word in said)
    return found / (found + sum(word not in said for word in wanted)) if found else 0.0


def holds(answer: str, reference: str) -> bool:
    """As whole words. LLaVA-Med's own scorer finds "no" in "normal"."""
    return f" {_normal_form(reference)} " in f" {_normal_form(answer)} "


def free_form_scores(questions: Questions, answers: Column) -> dict[str, float]:
    """A question is closed if its answer type says so, or its answer is yes or no."""
    references = questions.main_answers()
    closed = questions.answer_types.map("closed".__eq__, bool) | is_yes_or_no(references)
    return {
        name: 100 * float(np.mean([*map(judge, answers[rows].values(), references[rows].values())]))
        for name, rows, judge in ((OPEN_RECALL, ~closed, recall), (CLOSED_MATCH, closed, holds))
        if rows.any()
    }
