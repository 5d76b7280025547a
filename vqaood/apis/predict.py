"""A checkpoint's answers to a file of questions, as a table or as JSON."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vqaood.apis.inferencer import Inferencer
from vqaood.errors import UserError
from vqaood.io.writing import write_bytes, write_json
from vqaood.preparation.questions.columns import Reading
from vqaood.preparation.questions.image_cells import ImageCells
from vqaood.preparation.questions.unlabelled import Unlabelled, read_unlabelled
from vqaood.reporting import answers
from vqaood.reporting.formats import as_csv, as_text


def predict(
    checkpoint: Path,
    questions: Path | tuple[str, str],
    features: Path | None = None,
    images: Path | None = None,
    columns: Mapping[str, str] | None = None,
    top: int = 5,
    out: Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    encoding: str | None = None,
    abstain: int | None = None,
) -> str:
    """`questions` is a file, or an image and a question. Returns what to print."""
    if out is not None and out.suffix.lower() not in (".csv", ".json"):
        raise UserError(f"--out must be a .csv or a .json file, not {out}.")
    if out is not None and out.exists():
        raise UserError(f"{out} exists. Choose another --out.")
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(questions, Path):
            cells = ImageCells(None if features else Path(scratch))
            asked = read_unlabelled([questions], Reading(columns or {}, encoding), images=cells)
            folder = cells.folder_of(asked.images, images) if cells.written else images or questions.parent
        else:
            asked, folder = Unlabelled([1], [questions[0]], [questions[1]], False), images or Path()
        names = asked.images if features else [str(folder / name) for name in asked.images]
        ranked = Inferencer(checkpoint, features, overrides=overrides, abstain=abstain).answer_all(
            names, asked.texts, top
        )
    if out is None and not isinstance(questions, Path) and not ranked[0]:
        return "The model abstains."
    if out is None:
        return as_text(
            answers.table_for_many(asked, ranked) if isinstance(questions, Path) else answers.table_for_one(ranked[0])
        )
    if out.suffix.lower() == ".json":
        write_json(out, answers.records(asked, ranked))
    else:
        write_bytes(out, as_csv([answers.table_for_many(asked, ranked)]).encode())
    return f"The answers to {len(ranked):,} questions are in {out}"
