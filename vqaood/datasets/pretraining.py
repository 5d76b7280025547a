"""Which questions public weights have seen.

LXMERT's were pre-trained on the answers of VQA v2 train and val, less the 5,000 "minival" images, and on
those of GQA train and val.
"""

from typing import NamedTuple

import numpy as np

from vqaood.datasets.dataset import PreparedFolder
from vqaood.datasets.prepared import Description
from vqaood.structures.questions import Questions, image_key

_FROM_VQA2 = ("vqacp", "vqa2", "vqavs")


def seen_by_lxmert(description: Description, questions: Questions) -> np.ndarray | None:
    """A mask over the questions, or None for data that is not a known benchmark."""
    if description.benchmark in _FROM_VQA2:
        minival = set(description.minival_images)
        return questions.images.map(lambda name: image_key(name) not in minival, bool)
    if description.benchmark == "gqaood":
        # Testdev's images have ids like n54424, and those of train and val are digits.
        return questions.images.map(str.isdigit, bool)
    return None


class Known(NamedTuple):
    text: str
    has_vqa_answers: bool = False  # Those of VQA v2's train and val, from which VQA-CP and VQA-VS are cut.


# By the checksum of a model's weights, so that a copy is known too.
_KNOWN = {
    "34b035dcf40e6672": Known(
        "VQA v2 train and val, and Visual Genome's questions (as recalled from its paper; its card does not say)", True
    ),
    "d637dd5abdbdd984": Known("The Cauldron, a mix of public question sets, and Docmatix (from its card)"),
}


def seen_by_base_model(checksum: str, folder: PreparedFolder) -> tuple[str, dict[str, int | None]]:
    """What it is known to have been trained on, and how many of each split's questions that covers, if known."""
    known, benchmark = _KNOWN.get(checksum, Known("unknown")), folder.description.benchmark
    share = {"gqaood": 0, **dict.fromkeys(_FROM_VQA2, 1)}.get(benchmark) if known.has_vqa_answers else None
    return known.text, {
        name: None if share is None else share * len(folder.rows([name])) for name in folder.protocol.splits
    }
