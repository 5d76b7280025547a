"""Finding the questions of a log that only numbers its rows, as lmms-eval's does from version 0.4."""

from collections import defaultdict
from collections.abc import Sequence

from vqaood.errors import UserError
from vqaood.evaluation.predictions import Prediction
from vqaood.structures.answers import normalize
from vqaood.structures.questions import Questions
from vqaood.structures.wording import squeezed, without_prompts, words_of


def with_ids(predictions: list[Prediction], orders: Sequence[Questions], path: object) -> list[Prediction]:
    """By place in one of `orders`, if every row's prompt and reference agree with it. Else by those alone.

    The last of `orders` holds all the questions.
    """
    if any(each.id or each.image or not each.row.isdigit() for each in predictions):
        return predictions
    if not all(each.text for each in predictions):
        raise UserError(f"{path} has only row numbers, and no prompts by which to check them.")
    for questions in orders:
        ids, texts, references = questions.ids.values(), questions.texts.values(), _references(questions)
        rows = [(each, int(each.row)) for each in predictions]
        if len(predictions) == len(ids) and all(
            row < len(ids) and squeezed(texts[row]) in squeezed(each.text) and _fits(each, references[row])
            for each, row in rows
        ):
            return [each._replace(id=ids[row]) for each, row in rows]
    bare, by_words = without_prompts([[each.text for each in predictions]]), defaultdict(list)
    for each in predictions:
        by_words[words_of(bare(each.text))].append(each)
    fitting = [
        (name, each)
        for name, text, own in zip(ids, texts, references, strict=True)
        for each in by_words.get(words_of(text), ())
        if _fits(each, own)
    ]
    used = {each for _, each in fitting}
    if not fitting or len(used) < len({name for name, _ in fitting}):
        raise UserError(
            f"{path} has only row numbers, which do not follow these questions, and its prompts do not tell them "
            "apart. Have the model answer the file that export.py writes, or log each question's id."
        )
    return [each._replace(id=name) for name, each in fitting] + [each for each in predictions if each not in used]


def _references(questions: Questions) -> list[set[str]]:
    found: list[set[str]] = [set() for _ in range(len(questions))]
    for row, answer in zip(questions.label_rows.tolist(), questions.label_answers.values(), strict=True):
        found[row].add(normalize(answer))
    return found


def _fits(prediction: Prediction, references: set[str]) -> bool:
    # Several references may be logged as one text.
    return not prediction.reference or normalize(prediction.reference) in references or len(references) > 1
