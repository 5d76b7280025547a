"""The files of one split, each recognised by its contents."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Raw

from vqaood.errors import UserError, examples
from vqaood.io.reading import decode_json, read_utf8
from vqaood.preparation.questions.aokvqa_json import AOKVQARecord
from vqaood.preparation.questions.gqa_json import GQARecord
from vqaood.preparation.questions.lxmert_json import LXMERTGroup, LXMERTRecord
from vqaood.preparation.questions.published_subsets import VQAVSRecord, mark_vqa_ce, mark_vqa_vs
from vqaood.preparation.questions.vqa_json import Annotation, Asked, add_texts
from vqaood.structures.benchmarks import REPHRASING_OF
from vqaood.structures.questions import Question, Questions

# The first of these fields that a record has decides its layout. Each record gives its questions by `to_questions`.
_LIST_LAYOUTS = {
    "direct_answers": AOKVQARecord,
    "answer_count": VQAVSRecord,
    "answers": Annotation,
    "sent": LXMERTRecord,
    "sentf": LXMERTGroup,
    "question": Asked,
}


def _read(path: Path) -> tuple[type, list[Any]]:
    """A file's record type, and its questions (or, for VQA's questions file, its records)."""
    top = decode_json(read_utf8(path), list[Raw] | dict[str, Raw], path)
    named = top if isinstance(top, dict) else {}
    if isinstance(top, dict) and top:
        listed = top.get("annotations") or top.get("questions")
        if listed is None:
            records = (decode_json(raw, GQARecord, f"{path}, entry {name!r},") for name, raw in top.items())
            return GQARecord, [record.to_question(name) for name, record in zip(top, records, strict=True)]
        top = decode_json(listed, list[Raw], path)
    if not top:
        raise UserError(f"{path} holds no questions.")
    first = decode_json(top[0], dict[str, Raw], path)
    if "QT_qid" not in named:  # VQA-VS's training files may count their answers too.
        first.pop("answer_count", None)
    layout: Any = next((layout for field, layout in _LIST_LAYOUTS.items() if field in first), None)
    if layout is None:
        raise UserError(f"{path} is not in VQA's, GQA's or LXMERT's layout: its records have {examples(first, 8)}.")
    records = (decode_json(raw, layout, f"{path}, record {number},") for number, raw in enumerate(top, 1))
    found = list(records) if layout is Asked else [each for record in records for each in record.to_questions()]
    if layout is VQAVSRecord:
        mark_vqa_vs(found, named, path)
    return layout, found


def read_split(paths: Sequence[Path], need_text: bool = True) -> tuple[list[Question], set[type]]:
    """The labelled questions in some files, given in any order, and the layouts found."""
    found: dict[type, list[Any]] = {}
    for path in paths:
        layout, records = _read(path)
        found.setdefault(layout, []).extend(records)
    files = ", ".join(map(str, paths))
    asked = found.pop(Asked, [])
    if asked or need_text:
        add_texts(found.get(Annotation, []) + found.get(VQAVSRecord, []), asked, files)
    questions = [question for records in found.values() for question in records if not _is_void(question)]
    if not any(question.labels for question in questions):
        raise UserError(f"{files}: no question has an answer.")
    if need_text and (empty := [question.id for question in questions if not question.text.strip()]):
        raise UserError(f"{files}: {len(empty):,} questions are empty: ids {examples(empty)}.")
    return questions, set(found)


def _is_void(question: Question) -> bool:
    """A few of VQA-Rephrasings' texts ask nothing."""
    return REPHRASING_OF in (question.metadata or {}) and not question.text.strip("? ")


def check_disjoint(splits: Mapping[str, Sequence[Question]]) -> None:
    counts = Counter(str(question.id) for questions in splits.values() for question in questions)
    if repeated := {name: None for name, count in counts.items() if count > 1}:
        holders = [name for name, questions in splits.items() if any(str(row.id) in repeated for row in questions)]
        raise UserError(
            f"{len(repeated):,} question ids occur more than once, in {' and '.join(holders)}: "
            f"{examples(repeated)}. Each question may be in one split, once."
        )


def read_annotations(files: Mapping[str, Sequence[Path]], vqa_ce: Sequence[Path] = ()) -> tuple[Questions, str]:
    """The labelled questions of each split, with or without their texts, and the metric that suits their layout."""
    splits, layouts = {}, set()
    for name, paths in files.items():
        splits[name], found = read_split(paths, need_text=False)
        layouts |= found
    check_disjoint(splits)
    if vqa_ce:
        mark_vqa_ce([question for questions in splits.values() for question in questions], vqa_ce)
    metrics = {GQARecord: "GQAAccuracy", VQAVSRecord: "VQAVSAccuracy"}
    return Questions.of(splits), next((metrics[each] for each in metrics if each in layouts), "VQAAccuracy")
