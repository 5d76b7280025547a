"""The splits and protocols of a user's own data."""

from collections.abc import Callable, Mapping
from itertools import chain

from vqaood.datasets.prepared import Protocol
from vqaood.errors import UserError
from vqaood.preparation.benchmarks import Benchmark
from vqaood.preparation.harmonizing import harmonize
from vqaood.preparation.hold_outs import Unit, hold_out, takes_whole_images
from vqaood.preparation.own_files import OwnFiles, column_getter, split_by_values
from vqaood.preparation.questions.benchmark_files import check_disjoint
from vqaood.preparation.questions.columns import Reading
from vqaood.preparation.questions.image_cells import ImageCells
from vqaood.preparation.questions.own_questions import read_own
from vqaood.preparation.repeats import content_keys, image_keys
from vqaood.preparation.shifts import changing_priors, head_and_tail
from vqaood.runs.results import ID, OOD, SELECT
from vqaood.structures.questions import Question

CUSTOM = "custom"
_HEAD_TAIL_TEST_SHARE, _MOST_SELECTING = 0.3, 5000
Splits = dict[str, list[Question]]


def custom(
    files: OwnFiles,
    reading: Reading,
    identify: Callable[[list[str]], Mapping[str, object]],
    images: ImageCells | None = None,
    id_size: int | None = None,
    select_size: int | None = None,
    seed: int = 0,
) -> Benchmark:
    """`identify` gives each named image's digest. It may take long, so whatever can be refused is refused before."""
    files.check()
    remarks: list[str] = []
    read = _read(files, reading, images, remarks)
    everything = [*chain(*read.values())]
    group = _group_of(files.group, read, reading) if files.group else None
    if files.cut and "=" in files.cut:
        read["train"], read[OOD] = split_by_values(read["train"], files.cut, reading.columns)
    digests = identify(sorted({question.image for question in everything}))
    if files.train is None:
        return _benchmark(read, {CUSTOM: Protocol([], {name: [name] for name in read})}, remarks)
    content, image = content_keys([*read.values()], digests), image_keys(digests)
    if files.cut == "changing-priors":
        read["train"], read[OOD] = changing_priors(read["train"], content, seed)
    elif files.cut == "head-tail":
        size = int(len(read["train"]) * _HEAD_TAIL_TEST_SHARE)
        read["train"], read[OOD] = hold_out(read["train"], size, f"{seed} test", group or content)
    tests = {name: questions for name, questions in read.items() if name not in ("train", SELECT)}
    apart = {"asks the same of the same image": content} | ({f"has the same {files.group}": group} if group else {})
    _keep_apart(read, [*chain(*tests.values())], apart, remarks)
    unit, kind = (group, f"whole groups of {files.group}") if group else (content, "single questions")
    if not group and takes_whole_images(read["train"], next(iter(tests.values())), image):
        unit, kind = image, "whole images, since the test's images are new"
    remarks.append(f"Hold-outs take {kind}")
    splits, tenth = {"train": read["train"]}, len(read["train"]) // 10
    sizes = {ID: id_size or max(1, tenth), SELECT: min(tenth, _MOST_SELECTING) if select_size is None else select_size}
    for name, size in sizes.items():
        if name in read:
            splits[name] = read[name]
        elif size:
            rest, splits[name] = hold_out(splits["train"], size, seed if name == ID else f"{seed} {name}", unit)
            splits["train"] = _without(rest, splits[name], content) if group else rest
    reports = {name: [name] for name in tests}
    if files.cut == "head-tail":
        parts = dict(zip(("head", "tail"), head_and_tail(tests[OOD]), strict=True))
        unused = len(tests[OOD]) - sum(map(len, parts.values()))
        remarks.append(f"As in GQA-OOD, test questions of evenly answered types are in neither part: {unused:,}")
        tests, reports = parts, {OOD: [*parts]}
    select = [SELECT] * (SELECT in splits)
    protocols = {
        CUSTOM: Protocol(["train"], reports | {ID: [ID]}, select, "all" if files.val else None),
        "classic": Protocol(["train", ID], reports, select) if files.val else Protocol(["train", ID, *select], reports),
    }
    return _benchmark(splits | tests, protocols, remarks)


def _benchmark(splits: Splits, protocols: dict[str, Protocol], remarks: list[str]) -> Benchmark:
    return Benchmark(CUSTOM, "LenientAccuracy", splits, protocols, list_every_label=True, remarks=remarks)


def _read(files: OwnFiles, reading: Reading, images: ImageCells | None, remarks: list[str]) -> Splits:
    read, row_names = {}, {"train": "row" if files.cut else "train", SELECT: "val", OOD: "test"}
    for name, path in {"train": files.train, SELECT: files.val, **files.tests}.items():
        if path is not None:
            read[name] = read_own(path, row_names.get(name, name), reading, remarks, images, name in files.tests)
            check_disjoint({str(path): read[name]})
    remarks += harmonize(read)
    return read


def _group_of(name: str, read: Splits, reading: Reading) -> Unit:
    group = column_getter(name, read["train"], reading.columns)
    for file, questions in read.items():
        if lacking := [question.id for question in questions if not group(question)]:
            raise UserError(
                f"{len(lacking):,} questions of the {file} file have no {name}, such as {lacking[0]!r}, so they cannot "
                "be kept with their group. Give every row a value."
            )
    return group


def _keep_apart(read: Splits, tested: list[Question], units: Mapping[str, Unit], remarks: list[str]) -> None:
    """The tests stay whole. What they share leaves the validation file, and what either shares leaves training."""
    trained = {(row.image, row.text) for row in read["train"]}
    for name, questions in read.items():
        if name != "train" and all((row.image, row.text) in trained for row in questions):
            kind = "validation" if name == SELECT else "test"
            raise UserError(
                f"All {len(questions):,} {kind} questions are in the training file too. Is it the right file?"
            )
    for name, title in ((SELECT, "validation"), ("train", "training")):
        for reason, unit in units.items() if name in read else ():
            other = "the test or the validation file" if name == "train" and SELECT in read else "the test"
            kept = _without(read[name], tested + (read.get(SELECT, []) if name == "train" else []), unit)
            if not kept:
                raise UserError(f"Nothing is left for {title}: for each of its questions, {other} {reason}.")
            if len(kept) < len(read[name]):
                remarks.append(f"Left out of {title}, since {other} {reason}: {len(read[name]) - len(kept):,}")
            read[name] = kept


def _without(questions: list[Question], others: list[Question], unit: Unit) -> list[Question]:
    taken = set(map(unit, others))
    return [question for question in questions if unit(question) not in taken]
