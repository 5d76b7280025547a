"""Cutting a distribution shift out of questions that have none."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np

from vqaood.errors import UserError
from vqaood.preparation.repeats import Content
from vqaood.structures.questions import RARE_BELOW, Question, Questions, stable_hashes

# The share of an answer's questions that go to the test, in turn down a type's ranking of answers.
_TEST_SHARES = (0.1, 0.8)


def _by_type(questions: Sequence[Question]) -> dict[str, Counter[str | None]]:
    counts: dict[str, Counter[str | None]] = defaultdict(Counter)
    for question in questions:
        counts[question.question_type][question.main_answer] += 1
    return counts


def changing_priors(questions: list[Question], content: Content, seed: int) -> tuple[list[Question], list[Question]]:
    """Train and test. In each type, the 1st, 3rd, ... commonest answers go mostly to train; the rest to test.

    Rounding favours train, so that every answer keeps a training question.
    """
    cells: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    for question in questions:
        cells[question.question_type, question.main_answer].add(content(question))
    tested = set()
    for kind, counts in _by_type(questions).items():
        for rank, answer in enumerate(sorted(counts, key=lambda answer: (-counts[answer], answer))):
            members = list(cells[kind, answer])
            order = np.argsort(stable_hashes(f"shift {seed} {member}" for member in members))
            tested |= {members[n] for n in order[: int(len(members) * _TEST_SHARES[rank % 2])]}
    if not tested:
        raise UserError("No answer occurs often enough within a question type to cut a changing-priors split.")
    is_tested = np.fromiter((content(row) in tested for row in questions), bool)
    return list(compress(questions, ~is_tested)), list(compress(questions, is_tested))


def head_and_tail(questions: list[Question]) -> tuple[list[Question], list[Question]]:
    """GQA-OOD's cut: of the types with the most uneven answers, an answer under 1.2 × the mean count is tail."""
    counts = {kind: answers for kind, answers in _by_type(questions).items() if len(answers) > 1}
    evenness = {}
    for kind, answers in counts.items():
        shares = np.array(list(answers.values())) / answers.total()
        evenness[kind] = -(shares * np.log(shares)).sum() / np.log(len(shares))
    values = np.array(list(evenness.values()))
    # With two types the lower one sits exactly on the limit, so rounding must not decide.
    limit = values.mean() - values.std() + 1e-9 if len(values) else 0
    kept = [question for question in questions if evenness.get(question.question_type, np.inf) <= limit]
    is_tail = Questions.of({"kept": kept}).commonness() < RARE_BELOW if kept else np.empty(0, bool)
    head, tail = list(compress(kept, ~is_tail)), list(compress(kept, is_tail))
    if not head or not tail:
        raise UserError(
            f"None of the {len(counts)} question types with several answers is uneven enough to have a head and a "
            "tail. Give finer types in a question_type column, or use --split changing-priors."
        )
    return head, tail
