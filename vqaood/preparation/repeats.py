"""Questions that ask the same of the same image, whatever the names, ids, case and punctuation."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import chain

import numpy as np

from vqaood.datasets.prepared import Protocol
from vqaood.datasets.store import FeatureStore
from vqaood.structures.questions import Question, Questions, image_key
from vqaood.structures.wording import without_prompts, words_of

Content = Callable[[Question], str]
# The published benchmarks repeat a few questions across their splits. More than this is not their doing.
_PUBLISHED_SHARE = 0.01


def content_keys(files: Sequence[Sequence[Question]], digests: Mapping[str, object]) -> Content:
    """A key that such questions share. They must not be on both sides of a cut.

    It is the name and text of one of them, so that a random cut does not depend on the extractor.
    """
    bare = without_prompts([question.text for question in questions] for questions in files)
    words, keys = cache(lambda text: words_of(bare(text))), dict[tuple[object, str], str]()
    for question in chain(*files):
        own = f"{image_key(question.image)}\n{' '.join(question.text.casefold().split())}"
        content = digests[question.image], words(question.text)
        keys[content] = min(own, keys.get(content, own))
    return lambda question: keys[digests[question.image], words(question.text)]


def image_keys(digests: Mapping[str, object]) -> Content:
    """The same for copies of an image."""
    names = {digest: name for name, digest in sorted(digests.items(), reverse=True)}
    return lambda question: image_key(names[digests[question.image]])


def repeats_of_tests(questions: Questions, store: FeatureStore, protocol: Protocol) -> tuple[np.ndarray, bool]:
    """A mask of the training questions that a reported one repeats, and whether they are more than published."""
    contents = questions.contents(store.digests[store.rows_of(questions.images)])[0]
    training, tested = questions.in_splits(protocol.train), contents[questions.in_splits(protocol.reported)]
    repeats = training & np.isin(contents, tested)
    return repeats, bool(np.isin(tested, contents[repeats]).mean() > _PUBLISHED_SHARE)
