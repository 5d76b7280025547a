"""The splits and protocols of a user's own data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from vqaood.datasets.prepared import Protocol
from vqaood.errors import UserError
from vqaood.preparation.benchmarks import Benchmark, hold_out
from vqaood.preparation.questions.benchmark_files import check_disjoint
from vqaood.preparation.questions.own_questions import LEAST_PANEL, derive_question_types, read_own
from vqaood.preparation.shifts import changing_priors, content, head_and_tail, prior_shift
from vqaood.structures.questions import Question

Shift = Literal["changing-priors", "head-tail"]
_HEAD_TAIL_TEST_SHARE = 0.3


def custom(
    train: Path, test: Path | Shift, columns: Mapping[str, str], id_size: int | None = None, seed: int = 0
) -> tuple[Benchmark, list[str]]:
    """`test` is a file, or the shift to cut from `train`. Also returns remarks on what was assumed."""
    training = read_own(train, "train" if isinstance(test, Path) else "row", columns)
    testing = read_own(test, "test", columns) if isinstance(test, Path) else []
    # Each file may number its own questions from the start, since each report has its own prediction file.
    for path, questions in ((train, training), (test, testing)):
        check_disjoint({str(path): questions})
    remarks = _complete(training + testing, training)

    if test == "changing-priors":
        training, testing = changing_priors(training, seed)
    elif test == "head-tail":
        size = int(len(training) * _HEAD_TAIL_TEST_SHARE)
        training, testing = hold_out(training, size, seed, lambda question: f"test {content(question)}")
    else:
        given, training = len(training), _without_tested(training, testing)
        if repeats := given - len(training):
            remarks.append(f"Left out of training, since the test asks the same of the same image: {repeats:,}")
    tested = {"ood": testing}
    if test == "head-tail":
        tested = dict(zip(("head", "tail"), head_and_tail(testing), strict=True))
        unused = len(testing) - sum(map(len, tested.values()))
        remarks.append(f"As in GQA-OOD, test questions of evenly answered types are in neither part: {unused:,}")
    else:
        remarks.append(f"Shift of the answer priors, from 0 to 1: {prior_shift(training, testing):.2f}")

    splits = {}
    splits["train"], splits["id"] = hold_out(training, id_size or max(1, len(training) // 10), seed, content)
    protocols = {
        "custom": Protocol(["train"], {"ood": list(tested), "id": ["id"]}),
        "classic": Protocol(["train", "id"], {"ood": list(tested)}),
    }
    return Benchmark("custom", "CaselessAccuracy", splits | tested, protocols, list_every_label=True), remarks


def _complete(questions: list[Question], training: list[Question]) -> list[str]:
    remarks = []
    if derived := derive_question_types(questions, training):
        kinds = len({question.question_type for question in questions})
        remarks.append(f"Question types were derived from the opening words of {derived:,} questions: {kinds:,} types")
    if few := sum(question.annotators == 1 and len(question.labels) > 1 for question in questions):
        remarks.append(f"Questions with under {LEAST_PANEL} answers, any of which earns full marks: {few:,}")
    return remarks


def _without_tested(training: list[Question], testing: list[Question]) -> list[Question]:
    tested = set(map(content, testing))
    if tested <= set(map(content, training)):
        raise UserError(f"All {len(testing):,} test questions are in the training file too. Is it the right file?")
    return [question for question in training if content(question) not in tested]
