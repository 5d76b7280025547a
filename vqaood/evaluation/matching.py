"""Lining predictions up with the questions that they answer: by id, checked against whatever else they say."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import PurePosixPath

import numpy as np

from vqaood.errors import UserError, examples
from vqaood.evaluation.predictions import NO_ANSWER, Prediction
from vqaood.structures.questions import Column, Questions, image_key, image_name
from vqaood.structures.wording import squeezed, words_of


class NotAnswered(UserError):
    """No prediction is about any of the questions."""


def align(predictions: Sequence[Prediction], questions: Questions, path: object) -> list[Prediction]:
    """One for each question, in their order."""
    ids = questions.ids.values()
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        raise UserError(
            f"{len(repeated):,} ids stand for two of these questions ({examples(repeated)}). Score one split at a time."
        )
    by_id, by_image = defaultdict(list), defaultdict(list)
    key, words = cache(lambda name: image_key(image_name(name))), cache(words_of)
    for each in predictions:
        by_id[each.id].append(each)
        if each.image or each.text:  # LLaVA's files for TextVQA give the image's id as the question's.
            by_image[key(each.image or each.id)].append(each)
    images, texts = questions.images.values(), questions.texts.values()
    questions_on = Counter(images)

    def holds(text: str, prompt: str) -> bool:
        return squeezed(text) in squeezed(prompt)

    def agrees(each: Prediction, image: str, text: str) -> bool:
        same_image = not (each.image and image) or _is_same_file(key(each.image), key(image))
        return same_image and (not each.text or words(text) == words(each.text) or holds(text, each.text))

    def by_content(image: str, text: str) -> list[Prediction]:
        near = by_image.get(key(image), [])
        if not text or not any(each.text for each in near):  # VizWiz's files name a question by its image.
            return [each for each in near if not each.id and questions_on[image] == 1]
        exact = [each for each in near if words(each.text) == words(text)]
        return exact or [each for each in near if holds(text, each.text)]

    aligned, faults = [], defaultdict[str, list[str]](list)
    for name, image, text in zip(ids, images, texts, strict=True):
        named = by_id.get(name) or by_id.get(f"{name}.0", [])  # As a spreadsheet may write a number.
        found = [each for each in named if agrees(each, image, text)] or by_content(image, text)
        if not found:
            faults["other" if named else "missing"].append(name)
        elif len(found) > 1 and len({each.answer for each in found}) > 1:
            faults["conflicts"].append(name)
        aligned += found[:1]
    if other := faults["other"]:
        raise UserError(
            f"{path} answers other questions: for {len(other):,} ids its image or text differs ({examples(other)})."
        )
    if conflicts := faults["conflicts"]:
        raise UserError(f"{path} gives different answers for {len(conflicts):,} ids: {examples(conflicts)}.")
    if missing := faults["missing"]:
        hint = " Its ids are image ids, so also give the file with the questions' text." * (
            not by_id.keys().isdisjoint(images) and not any(texts)
        )
        kind = UserError if aligned else NotAnswered
        raise kind(f"{path} lacks {len(missing):,} of the {len(ids):,} questions: {examples(missing)}.{hint}")
    return aligned


def answers_of(aligned: Sequence[Prediction]) -> Column:
    return Column.of(each.answer for each in aligned)


def confidence_of(aligned: Sequence[Prediction], path: object) -> np.ndarray | None:
    """None if the file gives none. A missing answer has the least."""
    if not any(each.confidence for each in aligned):
        return None
    values = np.full(len(aligned), np.inf)
    for row, each in enumerate(aligned):
        if each.answer != NO_ANSWER:
            with suppress(ValueError):
                values[row] = float(each.confidence.replace(",", "."))
            if not np.isfinite(values[row]):
                raise UserError(f"{path}: the confidence of {each.id!r} is {each.confidence!r}, which is not a number.")
    return np.where(np.isinf(values), values.min(initial=0), values)


def _is_same_file(one: str, other: str) -> bool:
    """Tools differ in how much of its folder an image's name has, and in whether it has its suffix."""
    if one == other:
        return True
    paths = PurePosixPath(one), PurePosixPath(other)
    folders = zip(*(reversed(path.parent.parts) for path in paths), strict=False)
    return len({image_key(path.stem).lstrip("0") for path in paths}) == 1 and all(a == b for a, b in folders)
