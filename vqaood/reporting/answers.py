"""A model's ranked answers to some questions, as a table or as JSON records."""

from collections.abc import Sequence
from typing import Any

from vqaood.preparation.questions.unlabelled import Unlabelled
from vqaood.reporting.formats import Cell, Table
from vqaood.structures.answers import Answer

Ranked = Sequence[Sequence[Answer]]


def table_for_one(best: Sequence[Answer]) -> Table:
    return Table(["answer", "score"], [[answer, Cell(score, digits=3)] for answer, score in best])


def table_for_many(asked: Unlabelled, ranked: Ranked) -> Table:
    places = ["", *(f" {place}" for place in range(2, max(map(len, ranked)) + 1))]
    return Table(
        ["id", "image", "question", *(f"{name}{place}" for place in places for name in ("answer", "score"))],
        [
            [
                str(name),
                image,
                text,
                *(part for answer, score in best for part in (answer, Cell(score, digits=3))),
                *[None] * 2 * (len(places) - len(best)),
            ]
            for name, image, text, best in zip(asked.ids, asked.images, asked.texts, ranked, strict=True)
        ],
    )


def records(asked: Unlabelled, ranked: Ranked) -> list[dict[str, Any]]:
    return [
        {"question_id": name, "image": image, "question": text, "answer": best[0].answer if best else None}
        | {"top": [answer._asdict() for answer in best]}
        for name, image, text, best in zip(asked.ids, asked.images, asked.texts, ranked, strict=True)
    ]
