"""Which files a user gave for which purpose, and what to cut from them."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vqaood.errors import UserError, examples, suggestion
from vqaood.io.rows import column_name
from vqaood.runs.results import GAP, ID, OOD, POOLED, SELECT
from vqaood.structures.answers import group_key
from vqaood.structures.questions import Question

CUTS = ("changing-priors", "head-tail")
_RESERVED = ("train", SELECT, ID, GAP, POOLED, "head", "tail", "all", "unseen")
_FIELDS = {name: name for name in ("image", "question_type", "answer_type")} | {
    "question": "text",
    "answer": "main_answer",
}


class OwnFiles(NamedTuple):
    train: Path | None
    tests: Mapping[str, Path]
    cut: str | None = None  # In place of tests: one of CUTS, or COLUMN=VALUE[,VALUE...].
    val: Path | None = None
    group: str | None = None  # The column whose values stay whole.

    def check(self) -> None:
        if self.cut is not None and self.cut not in CUTS and "=" not in self.cut:
            raise UserError(f"--split takes {', '.join(CUTS)} or COLUMN=VALUE, not {self.cut!r}.")
        if self.train is None and (self.cut or self.val or self.group):
            raise UserError("--split, --val and --group need --train.")
        if self.group and self.cut == CUTS[0]:
            raise UserError(
                "--split changing-priors deals out single questions by their answers, so it cannot keep a --group "
                "whole. Use --split head-tail or --split COLUMN=VALUE, or give a --test file."
            )


def named_tests(given: Sequence[str]) -> dict[str, Path]:
    """From FILE or NAME=FILE."""
    tests: dict[str, Path] = {}
    for text in given:
        name, path = text.split("=", 1) if "=" in text and not Path(text).exists() else (OOD, text)
        if not re.fullmatch(r"\w[\w.-]{0,39}", name) or name.casefold() in _RESERVED:
            raise UserError(
                f"A test cannot be called {name!r}. Use up to 40 letters, digits, _ and -, and none of: "
                f"{', '.join(_RESERVED)}."
            )
        if name.casefold() in map(str.casefold, tests):
            raise UserError(f"Two tests would both be called {name!r}. Name each, as in --test site_b={path}.")
        tests[name] = Path(path)
    return tests


def column_getter(name: str, questions: Sequence[Question], renamed: Mapping[str, str]) -> Callable[[Question], str]:
    """`renamed` is what --columns gave."""
    name = {column_name(own): field for field, own in renamed.items()}.get(column_name(name), column_name(name))
    if name in _FIELDS:
        return lambda question: getattr(question, _FIELDS[name])
    if name not in (known := set().union(*(question.metadata or () for question in questions))):
        raise UserError(f"These questions have no column {name!r}. {suggestion(name, [*known, *_FIELDS])}")
    return lambda question: (question.metadata or {}).get(name, "")


def split_by_values(
    questions: list[Question], cut: str, renamed: Mapping[str, str]
) -> tuple[list[Question], list[Question]]:
    """Train, and the test that COLUMN=VALUE[,VALUE...] names."""
    name, _, values = cut.partition("=")
    value_of = column_getter(name, questions, renamed)
    present = Counter(map(value_of, questions))
    known = set(map(group_key, present))
    wanted = {group_key(values)} if group_key(values) in known else set(map(group_key, values.split(",")))
    if absent := sorted(wanted - known):
        raise UserError(f"No row has {name}={absent[0]}. Its values are {examples([*present], 10)}.")
    if wanted == known:
        raise UserError(f"--split {cut} takes every row, and leaves none to train on.")
    sides: tuple[list[Question], list[Question]] = [], []
    for question in questions:
        sides[group_key(value_of(question)) in wanted].append(question)
    return sides
