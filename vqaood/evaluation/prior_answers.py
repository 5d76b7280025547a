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
    prior = type_prior(training, answers)
    overall = np.bincount(training.question_types.codes) @ prior
    scores = np.vstack([prior, overall.astype(prior.dtype)])
    chosen = scores.argmax(1)
    if kind == "inverted-prior":
        scores[np.arange(len(scores)), chosen] = 0
        chosen = np.where(scores.any(1), scores.argmax(1), chosen)
    *by_type, otherwise = np.where(np.append(prior.any(1), True), chosen, chosen[-1]).tolist()
    return dict(zip(training.question_types.names, by_type, strict=True)), otherwise


def prior_predictor(kind: Reference, training: Questions, answers: list[str]) -> Callable[[Questions], Column]:
    by_type, otherwise = answers_by_type(kind, training, answers)
    return lambda questions: Column(answers, questions.question_types.map(lambda name: by_type.get(name, otherwise)))
