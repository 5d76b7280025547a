"""Making a user's files agree with one another: in their types, their spellings and their ids."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain

from vqaood.preparation.question_types import derive_question_types
from vqaood.preparation.questions.benchmark_files import check_disjoint
from vqaood.preparation.questions.own_answers import LEAST_PANEL
from vqaood.structures.answers import group_key, lenient
from vqaood.structures.questions import Question


def harmonize(files: Mapping[str, list[Question]]) -> list[str]:
    """In place. The training file comes first, and the tests last. Returns remarks."""
    remarks, questions = [], [*chain(*files.values())]
    if derived := derive_question_types(questions, next(iter(files.values()))):
        kinds = len({question.question_type for question in questions})
        remarks.append(f"Question types were derived from the opening words of {derived:,} questions: {kinds:,} types")
    if respelt := _spell_alike([*files.values()]):
        remarks.append(
            f"Answers that differ from another only by a full stop or a trailing .0, and count as it: {respelt:,}"
        )
    if few := sum(question.annotators == 1 and len(question.labels) > 1 for question in questions):
        remarks.append(f"Questions with under {LEAST_PANEL} answers, any of which earns full marks: {few:,}")
    spellings: dict[tuple[str, str], str] = {}
    for values in filter(None, (question.metadata for question in questions)):
        for name, value in values.items():
            values[name] = spellings.setdefault((name, group_key(value)), value)
    return remarks + _number_apart(files)


def _number_apart(files: Mapping[str, list[Question]]) -> list[str]:
    """Each file may number its questions from the start, and a prediction must never meet another's id."""
    remarks, taken = [], set[str]()
    for name in sorted(files, key=("train", "select").__contains__):  # The first test keeps its own.
        if any(str(question.id) in taken for question in files[name]):
            for question in files[name]:
                question.id = f"{name}-{question.id}"
            remarks.append(f"The {name} file uses ids that another file has, so its own now start with {name}-")
        taken.update(str(question.id) for question in files[name])
    if remarks:
        check_disjoint(files)
    return remarks


def _spell_alike(files: Sequence[list[Question]]) -> int:
    """Give answers that are scored alike their commonest training spelling, so that a model learns them as one."""
    usual: dict[str, str] = {}
    counts = [Counter(answer for question in part for answer in question.labels) for part in files]
    spellings = {
        answer: usual.setdefault(lenient(answer), answer) for each in counts for answer, _ in each.most_common()
    }
    changed = [row for row in chain(*files) if any(spellings[answer] != answer for answer in row.labels)]
    for question in changed:
        pooled: Counter[str] = Counter()
        for answer, weight in question.labels.items():
            pooled[spellings[answer]] += weight  # type: ignore[assignment]
        question.labels = {answer: min(weight, max(question.annotators, 1)) for answer, weight in pooled.items()}
        question.main_answer = pooled.most_common(1)[0][0]
    return len(changed)
