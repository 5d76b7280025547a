"""What the answer columns of a user's own table mean: one reference, alternatives, or annotators' votes."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from vqaood.errors import UserError
from vqaood.io.cells import BadRow, field_text, parsed_list
from vqaood.io.rows import Row
from vqaood.preparation.questions.aokvqa_json import DIFFICULT, aokvqa_labels
from vqaood.structures.answers import caseless
from vqaood.structures.questions import Question

# With fewer references, leaving one out can never earn full marks, so each is simply accepted.
LEAST_PANEL = 4
MAX_REFERENCES = 100
_ALTERNATIVES = re.compile(r"[^\W\d]{2}\)?#\(?[^\W\d]{2}")
_OPTIONAL = re.compile(r"(?<![^\s#])\((.*?)\)")


def labels_of(row: Row, own: Mapping[str, str]) -> tuple[dict[str, float], int, str]:
    """The labels, the number of annotators and the main answer. `own` names each field's column."""
    one, several = (row.values.get(own[field]) if field in own else None for field in ("answer", "answers"))
    if not (votes := Counter(filter(None, map(caseless, _listed(several, row) or [_single(one, row)])))):
        raise BadRow(f"{row.place} has no answer.")
    if len(votes) > MAX_REFERENCES:
        raise BadRow(f"{row.place} has {len(votes):,} different answers, and the limit is {MAX_REFERENCES}.")
    main = max(votes, key=votes.__getitem__)
    if _is_aokvqa(row, own):
        return aokvqa_labels(votes), 0, main
    return (dict(votes), votes.total(), main) if votes.total() >= LEAST_PANEL else (dict.fromkeys(votes, 1), 1, main)


def is_never_scored(row: Row, own: Mapping[str, str]) -> bool:
    return _is_aokvqa(row, own) and str(row.values[DIFFICULT]).casefold() == "true"


def settle_lists(questions: Sequence[Question], path: Path) -> Iterator[str]:
    """What only a whole file shows about its answers. Yields remarks."""
    panels = [question for question in questions if question.annotators >= LEAST_PANEL]
    if panels and all(len(question.labels) == question.annotators for question in panels):
        yield (
            f"No list of {LEAST_PANEL} or more answers in {path} repeats one. They count as annotators' votes, so none "
            f"earns full marks. If they are alternatives, list at most {LEAST_PANEL - 1}"
        )
    if split := _accept_alternatives(questions):
        yield f"As in VQA-Med, '#' separates accepted answers and brackets are optional, in {split:,} rows of {path}"


def refuse_choices(rows: Sequence[Row], own: Mapping[str, str], path: Path) -> None:
    """Annotators agree now and then. A list that never does, beside one answer, may be the choices."""
    both = (row for row in rows if row.values.get(own["answer"]) and row.values.get(own["answers"]))
    with suppress(BadRow):
        lists = [_listed(row.values[own["answers"]], row) for row in islice(both, 1000)]
        if any(len(each) > 1 for each in lists) and all(len(set(each)) == len(each) for each in lists):
            raise UserError(
                f"{path} has both answer and answers, which may be the choices. Say which is right: --columns "
                "answer=answer, or --columns answers=answers."
            )


def _is_aokvqa(row: Row, own: Mapping[str, str]) -> bool:
    return DIFFICULT in row.values and own.get("answers") == "direct_answers"


def _single(value: Any, row: Row) -> str:
    if isinstance(value, list) or (
        isinstance(value, str) and re.match(r"""\s*\[\s*['"]""", value) and parsed_list(value)
    ):
        raise BadRow(
            f"{row.place}: its answer is a list. Put several in a column named answers, or give --columns answers=NAME."
        )
    return field_text(value, row, "answer")


def _listed(value: Any, row: Row) -> list[str]:
    """A list of text, or of VQA's {"answer": ...}."""
    if isinstance(value, str) and value.strip():
        if (items := parsed_list(value)) is None:
            raise BadRow(
                f'{row.place}: answers must be a list, such as ["red", "pink"], and is {value.strip()[:40]!r}. '
                "If each question has one answer, use --columns answer=answers."
            )
        value = items
    items = value if isinstance(value, list) else []
    return [field_text(item.get("answer") if isinstance(item, dict) else item, row, "answers") for item in items]


def _accept_alternatives(questions: Sequence[Question]) -> int:
    """Only in a file that has a '#' between two words. The answer as it was written stays accepted too."""
    singles = [question for question in questions if question.annotators == 1 and len(question.labels) == 1]
    if not any(_ALTERNATIVES.search(str(question.main_answer)) for question in singles):
        return 0
    for question in singles:
        text = str(question.main_answer)
        parts = text.split("#")[: MAX_REFERENCES // 4] if _ALTERNATIVES.search(text) else [text]
        forms = (" ".join(_OPTIONAL.sub(kept, part).split()) for part in parts for kept in (r"\g<0>", "", r"\1"))
        question.labels = dict.fromkeys([*filter(None, forms), *question.labels], 1)
        question.main_answer = next(iter(question.labels))
    return sum(len(question.labels) > 1 for question in singles)
