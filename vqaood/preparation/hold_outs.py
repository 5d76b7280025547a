"""Holding questions out of training. A hold-out is cut as the test is, or the gap would measure the cut."""

from collections.abc import Callable, Sequence

import numpy as np

from vqaood.errors import UserError
from vqaood.structures.questions import Question, stable_hashes

Unit = Callable[[Question], object]  # Questions with the same value stay together.
_LEAST_IMAGES = 10


def hold_out(
    questions: list[Question], size: int, seed: int | str, unit: Unit = lambda question: question.id
) -> tuple[list[Question], list[Question]]:
    """The rest, and `size` random questions, with any others of their `unit`.

    The draw depends on the units and the seed, not on the files' order.
    """
    lots = stable_hashes(f"{seed} {unit(question)}" for question in questions)
    if not 0 < size < len(questions) or (held := lots <= np.sort(lots)[size - 1]).all():
        count = len(set(lots.tolist()))
        parts = f", which come in {count:,} parts that stay whole" * (count < len(questions))
        raise UserError(f"Cannot hold out {size:,} of {len(questions):,} questions{parts}.")
    return [questions[row] for row in np.flatnonzero(~held)], [questions[row] for row in np.flatnonzero(held)]


def takes_whole_images(training: Sequence[Question], test: Sequence[Question], image: Unit) -> bool:
    """If most of the test asks about new images, and training has enough to spare some."""
    trained = set(map(image, training))
    return len(trained) >= _LEAST_IMAGES and 2 * sum(image(question) in trained for question in test) < len(test)
