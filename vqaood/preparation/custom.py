"""The splits and protocols of a user's own data."""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from vqaood.datasets.prepared import Protocol
from vqaood.errors import UserError
from vqaood.preparation.benchmarks import Benchmark, hold_out
from vqaood.preparation.question_types import derive_question_types
from vqaood.preparation.questions.benchmark_files import check_disjoint
from vqaood.preparation.questions.columns import Reading
from vqaood.preparation.questions.image_cells import ImageCells
from vqaood.preparation.questions.own_answers import LEAST_PANEL
from vqaood.preparation.questions.own_questions import read_own
from vqaood.preparation.repeats import Content, content_keys
from vqaood.preparation.shifts import changing_priors, head_and_tail, prior_shift
from vqaood.structures.answers import lenient
from vqaood.structures.questions import Question

Shift = Literal["changing-priors", "head-tail"]
_HEAD_TAIL_TEST_SHARE = 0.3


def custom(
    train: Path,
    test: Path | Shift,
    reading: Reading,
    identify: Callable[[list[str]], Mapping[str, object]],
    images: ImageCells | None = None,
    id_size: int | None = None,
    seed: int = 0,
) -> Benchmark:
    """`test` is a file, or the shift to cut from `train`. `identify` gives each named image's digest."""
    remarks: list[str] = []
    training = read_own(train, "train" if isinstance(test, Path) else "row", reading, remarks, images)
    testing = read_own(test, "test", reading, remarks, images, is_test=True) if isinstance(test, Path) else []
    for path, questions in ((train, training), (test, testing)):
        check_disjoint({str(path): questions})
    remarks += _complete(training, testing)
    content = content_keys([training, testing], identify(sorted({question.image for question in training + testing})))

    if test == "changing-priors":
        training, testing = changing_priors(training, content, seed)
    elif test == "head-tail":
        size = int(len(training) * _HEAD_TAIL_TEST_SHARE)
        training, testing = hold_out(training, size, seed, lambda question: f"test {content(question)}")
    else:
        given, training = len(training), _without_tested(training, testing, content)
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
    return Benchmark("custom", "LenientAccuracy", splits | tested, protocols, list_every_label=True, remarks=remarks)


def _complete(training: list[Question], testing: list[Question]) -> list[str]:
    remarks, questions = [], training + testing
    if derived := derive_question_types(questions, training):
        kinds = len({question.question_type for question in questions})
        remarks.append(f"Question types were derived from the opening words of {derived:,} questions: {kinds:,} types")
    if respelt := _spell_alike(training, testing):
        remarks.append(
            f"Answers that differ from another only by a full stop or a trailing .0, and count as it: {respelt:,}"
        )
    if few := sum(question.annotators == 1 and len(question.labels) > 1 for question in questions):
        remarks.append(f"Questions with under {LEAST_PANEL} answers, any of which earns full marks: {few:,}")
    # Each file may number its questions from the start, and a prediction must never meet another's id.
    tested_ids = {str(question.id) for question in testing}
    if any(str(question.id) in tested_ids for question in training):
        for question in training:
            question.id = f"train-{question.id}"
        remarks.append("Both files use the same ids, so those of the training file now start with train-")
        check_disjoint({"the training file": training, "the test file": testing})
    return remarks


def _spell_alike(training: list[Question], testing: list[Question]) -> int:
    """Give answers that are scored alike their commonest training spelling, so that a model learns them as one."""
    usual: dict[str, str] = {}
    counts = [Counter(answer for question in part for answer in question.labels) for part in (training, testing)]
    spellings = {
        answer: usual.setdefault(lenient(answer), answer) for each in counts for answer, _ in each.most_common()
    }
    changed = [row for row in training + testing if any(spellings[answer] != answer for answer in row.labels)]
    for question in changed:
        pooled: Counter[str] = Counter()
        for answer, weight in question.labels.items():
            pooled[spellings[answer]] += weight  # type: ignore[assignment]
        question.labels = {answer: min(weight, max(question.annotators, 1)) for answer, weight in pooled.items()}
        question.main_answer = pooled.most_common(1)[0][0]
    return len(changed)


def _without_tested(training: list[Question], testing: list[Question], content: Content) -> list[Question]:
    tested = set(map(content, testing))
    kept = [question for question in training if content(question) not in tested]
    if not kept or {(row.image, row.text) for row in testing} <= {(row.image, row.text) for row in training}:
        raise UserError(f"All {len(testing):,} test questions are in the training file too. Is it the right file?")
    return kept
