"""The splits and protocols of VQA-CP, VQA v2, VQA-VS and GQA-OOD."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, compress
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from vqaood.datasets.prepared import Description, PreparedData, Protocol, checksums
from vqaood.errors import UserError
from vqaood.preparation.hold_outs import hold_out, takes_whole_images
from vqaood.preparation.questions.benchmark_files import check_disjoint, read_split
from vqaood.preparation.questions.published_subsets import VQAVSRecord, mark_vqa_ce
from vqaood.preparation.questions.vqacp_mirrors import archive_splits, split_by_test_ids
from vqaood.structures.questions import Question, Questions

VQA_MIN_COUNT = 9
MAX_ANSWERS = 100_000
_XGGM_HOLD_OUT = 40_000
Files = Sequence[Path]


class Benchmark(NamedTuple):
    name: str
    metric: str
    splits: dict[str, list[Question]]
    protocols: dict[str, Protocol]
    list_every_label: bool = False  # In the answer list; otherwise only each question's main answer counts.
    remarks: Sequence[str] = ()

    def prepare(self, min_count: int, store_paths: list[str], minival_images: Sequence[str] = ()) -> PreparedData:
        """Give each protocol the answer list of its own training rows."""
        if empty := [name for name, questions in self.splits.items() if not questions]:
            raise UserError(f"No question is left for the split {empty[0]!r}.")
        protocols = {}
        for name, protocol in self.protocols.items():
            training = (question for split in protocol.train for question in self.splits[split])
            counted = (row.labels if self.list_every_label else [row.main_answer] for row in training)
            answers = answer_list(chain.from_iterable(counted), min_count) if protocol.train else []
            protocols[name] = msgspec.structs.replace(protocol, answers=answers)
        questions = Questions.of(self.splits)
        description = Description(
            self.name, self.metric, protocols, checksums(questions, protocols), store_paths, list(minival_images)
        )
        return PreparedData(description, questions)

    def without(self, mask: np.ndarray) -> "Benchmark":
        """`mask` is over all splits' questions, in order."""
        masks = np.split(mask, np.cumsum([len(questions) for questions in self.splits.values()]))
        pairs = zip(self.splits.items(), masks, strict=False)
        return self._replace(splits={name: list(compress(questions, ~own)) for (name, questions), own in pairs})


def answer_list(occurrences: Iterable[str | None], min_count: int) -> list[str]:
    counts = Counter(occurrences)
    answers = sorted(answer for answer, count in counts.items() if answer is not None and count >= min_count)
    if not answers:
        raise UserError(f"No answer occurs in {min_count} training questions. Lower --min-count.")
    if len(answers) > MAX_ANSWERS:
        raise UserError(f"The answer list would have {len(answers):,} entries, and the limit is {MAX_ANSWERS:,}.")
    return answers


def vqacp(
    train: Files | None = None,
    test: Files | None = None,
    vqa2: Files | None = None,
    test_ids: Path | None = None,
    xggm_archive: Path | None = None,
    id_size: int | None = None,
    select_size: int | None = None,
    seed: int = 0,
) -> Benchmark:
    """From its own `train` and `test` files, from `vqa2` and `test_ids`, or from X-GGM's archive.

    X-GGM's protocol holds out 40,000 questions of each side; of a small side, a fifth.
    """

    def cut(questions: list[Question], size: int | None) -> tuple[list[Question], list[Question]]:
        return hold_out(questions, size or min(_XGGM_HOLD_OUT, len(questions) // 5), seed)

    if xggm_archive and not (train or test or test_ids or id_size or select_size):
        splits = archive_splits(xggm_archive, read_split(vqa2)[0] if vqa2 else None)
    else:
        if train and test and not (vqa2 or test_ids or xggm_archive):
            training, testing = read_split(train)[0], read_split(test)[0]
        elif vqa2 and test_ids and not (train or test or xggm_archive):
            training, testing = split_by_test_ids(read_split(vqa2)[0], test_ids)
        else:
            raise UserError(
                "Give --train and --test; or --vqa2 and --test-ids; or --xggm-archive, with or without --vqa2."
            )
        splits = {}
        splits["train"], splits["id"] = cut(training, id_size)
        splits["ood"], splits["select"] = cut(testing, select_size)
    check_disjoint(splits)
    select_by = "other" if any(question.answer_type == "other" for question in splits["select"]) else "all"
    protocols = {"xggm": Protocol(["train"], {"ood": ["ood"], "id": ["id"]}, ["select"], select_by)}
    if not xggm_archive:  # The archive lacks some questions, so it cannot give the whole test.
        protocols["classic"] = Protocol(["train", "id"], {"test": ["ood", "select"]})
    return Benchmark("vqacp", "VQAAccuracy", splits, protocols)


def vqa2(train: Files, val: Files, vqa_ce: Files | None = None) -> Benchmark:
    splits = {"train": read_split(train)[0], "val": read_split(val)[0]}
    check_disjoint(splits)
    if vqa_ce:
        mark_vqa_ce(splits["val"], vqa_ce)
    return Benchmark("vqa2", "VQAAccuracy", splits, {"vqa2": Protocol(["train"], {"val": ["val"]})})


def vqavs(train: Files, val: Files, test: Files) -> Benchmark:
    """Its nine OOD sets are parts of the one test."""
    splits = {"train": read_split(train)[0], "val": read_split(val)[0]}
    splits["test"], layouts = read_split(test)
    if layouts != {VQAVSRecord}:
        raise UserError("--test takes IID-Test-Ques.json and test_annotations.json, which lists the nine OOD sets.")
    check_disjoint(splits)
    return Benchmark("vqavs", "VQAVSAccuracy", splits, {"vqavs": Protocol(["train"], {"test": ["test"]}, ["val"])})


def gqaood(
    train: Files,
    head: Files,
    tail: Files,
    val_tail: Files | None = None,
    select_size: int | None = None,
    seed: int = 0,
) -> Benchmark:
    """The val tail selects the checkpoint. Without it, held-out training questions do: a tenth by default."""
    training, tests = read_split(train)[0], {"head": read_split(head)[0], "tail": read_split(tail)[0]}
    if val_tail:
        select, _ = read_split(val_tail)
    else:
        by_image = takes_whole_images(training, [*chain(*tests.values())], attrgetter("image"))
        size = len(training) // 10 if select_size is None else select_size
        training, select = hold_out(training, size, seed, attrgetter("image" if by_image else "id"))
    selecting = "val_tail" if val_tail else "held_out"
    splits = {"train": training, selecting: select, **tests}
    for question in chain(*splits.values()):
        question.annotators = 1  # In LXMERT's layout too, a GQA label is the one reference and no panel's score.
    protocol = Protocol(["train"], {"test": ["head", "tail"]}, [selecting])
    check_disjoint(splits)
    return Benchmark("gqaood", "GQAAccuracy", splits, {"gqaood": protocol})
