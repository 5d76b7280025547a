"""Records that hold several questions about one image: LLaVA's conversations, and questions grouped by image."""

from collections.abc import Sequence
from typing import Any

from vqaood.io.rows import Row
from vqaood.io.user_tables import named_row

_ASKERS = ("human", "user")


def unfolded(row: Row, question_columns: Sequence[str], id_columns: Sequence[str]) -> list[Row]:
    """A row for each question, with the fields that the record's questions share."""
    if row.fault or not row.values.keys().isdisjoint(question_columns):
        return [row]
    children = _turns(row.values) or _lxmert_groups(row.values) or _listed(row, question_columns)
    if not children:
        return [row]
    rows = []
    for number, child in enumerate(children, 1):
        shared = dict(row.values)
        for name in shared.keys() & id_columns if len(children) > 1 else ():
            shared[name] = f"{shared[name]}-{number}"
        own = named_row(f"{row.place}, question {number}", child)
        rows.append(own._replace(values=shared | own.values))
    return rows


def _records_in(value: Any) -> list[dict[str, Any]]:
    return value if isinstance(value, list) and all(isinstance(item, dict) for item in value) else []


def _turns(values: dict[str, Any]) -> list[dict[str, Any]]:
    pairs: list[dict[str, Any]] = []
    for turn in _records_in(values.get("conversations") or values.get("messages")):
        text = turn.get("value", turn.get("content"))
        if turn.get("from", turn.get("role")) in _ASKERS:
            pairs.append({"question": text.replace("<image>", "") if isinstance(text, str) else text})
        elif pairs:
            pairs[-1].setdefault("answer", text)
    return pairs


def _lxmert_groups(values: dict[str, Any]) -> list[dict[str, Any]]:
    texts, labels = values.get("sentf"), values.get("labelf", {})
    if not isinstance(texts, dict) or not isinstance(labels, dict):
        return []
    children = []
    for source, questions in texts.items():
        scored = _records_in(labels.get(source))
        for number, question in enumerate(questions if isinstance(questions, list) else []):
            children.append(
                {"question": question, "answers": list(scored[number]) if len(scored) == len(questions) else None}
            )
    return children


def _listed(row: Row, question_columns: Sequence[str]) -> list[dict[str, Any]]:
    lists = [
        records
        for records in map(_records_in, row.values.values())
        if records and not named_row(row.place, records[0]).values.keys().isdisjoint(question_columns)
    ]
    return lists[0] if len(lists) == 1 else []
