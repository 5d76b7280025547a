"""Which questions the public LXMERT weights have seen.

They were pre-trained on the answers of VQA v2 train and val, less the 5,000 "minival" images, and on
those of GQA train and val.
"""

import numpy as np

from vqaood.datasets.prepared import Description
from vqaood.structures.questions import Questions, image_key


def seen_by_lxmert(description: Description, questions: Questions) -> np.ndarray | None:
    """A mask over the questions, or None for data that is not a known benchmark."""
    if description.benchmark in ("vqacp", "vqa2", "vqavs"):
        minival = set(description.minival_images)
        return questions.images.map(lambda name: image_key(name) not in minival, bool)
    if description.benchmark == "gqaood":
        # Testdev's images have ids like n54424, and those of train and val are digits.
        return questions.images.map(str.isdigit, bool)
    return None
