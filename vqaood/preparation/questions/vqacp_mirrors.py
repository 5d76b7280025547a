"""VQA-CP without its original files: from VQA v2 and a list of test ids, or from X-GGM's archive."""

from pathlib import Path
from typing import Any

import msgspec

from vqaood.errors import UserError, examples
from vqaood.io.public_files import require_files
from vqaood.io.reading import read_plain
from vqaood.preparation.questions.lxmert_json import LXMERTRecord, Score
from vqaood.structures.questions import Question

VQACP_TEST_SIZE = 219_928
# The archive's names for our splits.
_ARCHIVE_SPLITS = {"train": "train", "id": "val", "select": "dev_test", "ood": "test"}


def split_by_test_ids(vqa2: list[Question], path: Path) -> tuple[list[Question], list[Question]]:
    """Train and test. `path` holds a list of VQA-CP v2's test ids, or an object keyed by them."""
    test_ids = {str(name) for name in read_plain(path, list[int | str] | dict[Any, Any])}
    if len(test_ids) != VQACP_TEST_SIZE:
        raise UserError(f"{path} has {len(test_ids):,} ids, and VQA-CP v2's test has exactly {VQACP_TEST_SIZE:,}.")
    _check_known(test_ids, {str(question.id) for question in vqa2}, path)
    return [row for row in vqa2 if str(row.id) not in test_ids], [row for row in vqa2 if str(row.id) in test_ids]


class _ArchiveRecord(msgspec.Struct, gc=False):
    question_id: int | str
    image_id: int | str
    question: str
    label: list[int]
    score: list[Score]
    question_type: str = ""
    answer_type: str = ""


def archive_splits(folder: Path, vqa2: list[Question] | None) -> dict[str, list[Question]]:
    """The paper's exact split: over VQA v2's annotations if given, or else with the archive's soft scores."""
    folder = folder / "vqacpv2" if (folder / "vqacpv2").is_dir() else folder
    paths = {split: folder / f"{name}_annotations.json" for split, name in _ARCHIVE_SPLITS.items()}
    answers_path = folder / "trainval_label2ans.json"
    require_files([*paths.values(), *([answers_path] if vqa2 is None else [])])
    records = {split: read_plain(path, list[_ArchiveRecord]) for split, path in paths.items()}
    if vqa2 is None:
        answers = read_plain(answers_path, list[str])
        return {split: [_soft(record, answers, paths[split]) for record in rows] for split, rows in records.items()}
    by_id = {str(question.id): question for question in vqa2}
    for split, rows in records.items():
        _check_known({str(record.question_id) for record in rows}, set(by_id), paths[split])
    return {split: [by_id[str(record.question_id)] for record in rows] for split, rows in records.items()}


def _soft(record: _ArchiveRecord, answers: list[str], path: Path) -> Question:
    if len(record.label) != len(record.score) or not all(0 <= label < len(answers) for label in record.label):
        raise UserError(f"{path}: the labels of question {record.question_id} do not fit the {len(answers):,} answers.")
    labels = {answers[label]: score for label, score in zip(record.label, record.score, strict=True)}
    fields = (record.question_id, record.image_id, record.question, labels, record.question_type, record.answer_type)
    return LXMERTRecord(*fields).to_questions()[0]


def _check_known(wanted: set[str], known: set[str], path: Path) -> None:
    if unknown := sorted(wanted - known):
        raise UserError(
            f"{len(unknown):,} ids of {path} are not in the VQA v2 files ({examples(unknown)}). "
            "Give the questions and annotations of both train and val."
        )
