"""A checkpoint's answers to a file of questions, as a table or as JSON."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vqaood.apis.inferencer import Inferencer
from vqaood.datasets.prepare.unlabelled import Unlabelled, read_unlabelled
from vqaood.errors import UserError
from vqaood.files import write_bytes, write_json
from vqaood.reporting.formats import Cell, Table, as_csv, as_text


def predict(
    checkpoint: Path,
    questions: Path | tuple[str, str],
    features: Path | None = None,
    images: Path | None = None,
    columns: Mapping[str, str] | None = None,
    top: int = 5,
    out: Path | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> str:
    """`questions` is a file, or an image and a question. Returns what to print."""
    if out is not None and out.suffix.lower() not in (".csv", ".json"):
        raise UserError(f"--out must be a .csv or a .json file, not {out}.")
    if out is not None and out.exists():
        raise UserError(f"{out} exists. Choose another --out.")
    if isinstance(questions, Path):
        asked, folder = read_unlabelled([questions], columns), images or questions.parent
    else:
        asked, folder = Unlabelled([1], [questions[0]], [questions[1]], False), images or Path()
    names = asked.images if features else [str(folder / name) for name in asked.images]
    ranked = Inferencer(checkpoint, features, overrides=overrides).answer_all(names, asked.texts, top)
    rows = list(zip(asked.ids, asked.images, asked.texts, ranked, strict=True))

    if out is not None and out.suffix.lower() == ".json":
        write_json(
            out,
            [
                {"question_id": name, "image": image, "question": text, "answer": best[0].answer}
                | {"top": [answer._asdict() for answer in best]}
                for name, image, text, best in rows
            ],
        )
    elif out is None and not isinstance(questions, Path):
        return as_text(Table(["answer", "score"], [[answer, Cell(score, digits=3)] for answer, score in ranked[0]]))
    else:
        places = ["", *(f" {place}" for place in range(2, len(ranked[0]) + 1))]
        table = Table(
            ["id", "image", "question", *(f"{name}{place}" for place in places for name in ("answer", "score"))],
            [
                [str(name), image, text, *(part for answer, score in best for part in (answer, Cell(score, digits=3)))]
                for name, image, text, best in rows
            ],
        )
        if out is None:
            return as_text(table)
        write_bytes(out, as_csv([table]).encode())
    return f"The answers to {len(rows):,} questions are in {out}"
