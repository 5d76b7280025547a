"""A checkpoint remembers what it was trained and selected on, and is never scored on any of it."""

import numpy as np

from vqaood.datasets.dataset import VQADataset
from vqaood.errors import UserError
from vqaood.runs.checkpoint import Checkpoint


def seen_questions(dataset: VQADataset) -> np.ndarray:
    """Hashes by the image's content, and by its name for stores whose digests cannot be compared.

    A published test repeats a few of its training questions. It must stay whole, so those are not remembered.
    """
    protocol, hashes = dataset.protocol, np.vstack([dataset.contents, _by_name(dataset)])
    used, reported = (
        hashes[:, dataset.rows(splits)] for splits in ([*protocol.train, *protocol.select], protocol.reported)
    )
    return np.setdiff1d(used, reported).view(np.int64)


def repeated_in_training(dataset: VQADataset) -> int:
    protocol = dataset.protocol
    return int(
        np.isin(*(dataset.contents[0, dataset.rows(splits)] for splits in (protocol.reported, protocol.train))).sum()
    )


def check_unseen(checkpoint: Checkpoint, dataset: VQADataset) -> None:
    # Checkpoints of format 1, and those that started from them, hold fingerprints.
    hashes = [dataset.contents, dataset.questions.fingerprints(checkpoint.data.get("benchmark") != "custom")]
    if not (checkpoint.feature_profile.get("knows_pixels") and dataset.store.knows_pixels):
        hashes.append(_by_name(dataset))
    reported = np.vstack(hashes)[:, dataset.rows(dataset.protocol.reported)].view(np.int64)
    if seen := int(np.isin(reported, checkpoint.seen.numpy()).any(0).sum()):
        raise UserError(
            f"The checkpoint was trained or selected on {seen:,} of the {reported.shape[1]:,} questions that protocol "
            f"{dataset.protocol_name!r} reports. Use it on the data that it was trained with, under "
            f"dataset.protocol={checkpoint.data['protocol']}."
        )


def _by_name(dataset: VQADataset) -> np.ndarray:
    return dataset.questions.contents(dataset.questions.image_names())
