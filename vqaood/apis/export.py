"""A prepared folder's questions, without their answers, for another model to answer."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from vqaood.datasets.dataset import PreparedFolder
from vqaood.errors import UserError
from vqaood.io.writing import write_bytes, write_json
from vqaood.reporting.formats import Table, as_csv

_COLUMNS = ["question_id", "image", "question", "split"]


def export(folder: PreparedFolder, out: Path, splits: Sequence[str] = ()) -> str:
    """By default the tests, and the selection set, on which a confidence is calibrated."""
    if (kind := out.suffix.lower()) not in (".csv", ".json", ".jsonl"):
        raise UserError(f"--out must be a .csv, .json or .jsonl file, not {out}.")
    if out.exists():
        raise UserError(f"{out} exists. Choose another --out.")
    questions = folder.named(splits) if splits else folder.subset(folder.protocol.reported + folder.protocol.select)
    columns = (column.values() for column in (questions.images, questions.texts, questions.splits))
    rows = [*zip(questions.original_ids(), *columns, strict=True)]
    records = [dict(zip(_COLUMNS, row, strict=True)) for row in rows]
    if kind == ".json":
        write_json(out, records)
    elif kind == ".jsonl":
        write_bytes(out, msgspec.json.Encoder().encode_lines(records))
    else:
        write_bytes(out, as_csv([Table(_COLUMNS, [[*map(str, row)] for row in rows])]).encode())
    images = f" Image paths start from {folder.description.image_folder}." * bool(folder.description.image_folder)
    return f"{len(rows):,} questions of {', '.join(questions.splits.names)} are in {out}.{images}"
