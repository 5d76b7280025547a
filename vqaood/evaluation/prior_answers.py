"""Answers that need no training: from the training prior, or against it."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from vqaood.structures.labels import type_prior
from vqaood.structures.questions import Column, Questions

Reference = Literal["prior", "inverted-prior"]
LABELS = {"prior": "Most frequent answer", "inverted-prior": "Inverted prior"}


def answers_by_type(kind: Reference, training: Questions, answers: list[str]) -> tuple[dict[str, int], int]:
    """The answer for each question type, and for a type that training lacks.

    The prior's is the one with the best mean training score. The inverted prior's is the second best, if any.
    """
    prior, names = type_prior(training, answers), training.question_types.names
    overall = np.bincount(prior.answers, np.bincount(training.question_types.codes)[prior.types] * prior.values, 1)
    rank = int(kind == "inverted-prior" and np.count_nonzero(overall) > 1)
    otherwise = int(np.argsort(-overall.astype(np.float32), kind="stable")[rank])
    order = np.lexsort((-prior.values, prior.types))
    types, firsts, counts = np.unique(prior.types[order], return_index=True, return_counts=True)
    chosen = np.full(len(names), otherwise)
    chosen[types] = prior.answers[order[firsts + (kind == "inverted-prior") * (counts > 1)]]
    return dict(zip(names, chosen.tolist(), strict=True)), otherwise


def prior_predictor(kind: Reference, training: Questions, answers: list[str]) -> Callable[[Questions], Column]:
    by_type, otherwise = answers_by_type(kind, training, answers)
    return lambda questions: Column(answers, questions.question_types.map(lambda name: by_type.get(name, otherwise)))
