"""GloVe's vectors, for a word embedding and for phrases."""

import re
from pathlib import Path

import numpy as np
import torch
from torch import nn

from vqaood.errors import UserError
from vqaood.io.public_files import require_files
from vqaood.io.reading import checksum, open_input, refuse_stand_ins


def read_glove(vocabulary: list[str], path: Path, width: int) -> tuple[np.ndarray, int]:
    """The words' vectors, and how many the file has. The others get zeros."""
    require_files([path])
    index = {word.encode(): row for row, word in enumerate(vocabulary)}
    found = set()
    vectors = np.zeros((len(vocabulary), width), np.float32)
    with open_input(path) as stream:
        for number, line in enumerate(stream, 1):
            if number == 1:
                refuse_stand_ins(path, line)
            if line.partition(b" ")[0] not in index:
                continue
            fields = line.split()
            if number == 1 and len(fields) == 2 and fields[1].isdigit():  # word2vec's count line
                continue
            if len(fields) > width + 1 and not _is_number(fields[-width - 1]):  # A token with spaces.
                continue
            try:
                vectors[index[fields[0]]] = np.array(fields[1:], np.float32).reshape(width)
            except ValueError as error:
                raise UserError(
                    f"{path}, line {number}: expected a word and {width} numbers (model.backbone.word_width), "
                    f"found {len(fields) - 1}."
                ) from error
            found.add(fields[0])
    if not found:
        raise UserError(f"{path} has a vector for none of the questions' words. Is it a GloVe text file?")
    return vectors, len(found)


def phrase_vectors(phrases: list[str], path: Path, width: int = 300) -> np.ndarray:
    """The mean of each one's words' vectors, at unit length."""
    split = [re.findall(r"\w+", phrase.lower()) for phrase in phrases]
    rows = {word: row for row, word in enumerate({word for words in split for word in words})}
    vectors = read_glove([*rows], path, width)[0]
    sums = np.stack([vectors[[rows[word] for word in words]].sum(0) for words in split])
    return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12)


def load_glove(embedding: nn.Embedding, vocabulary: list[str], path: Path) -> dict[str, object]:
    vectors, found = read_glove(vocabulary, path, embedding.embedding_dim)
    with torch.no_grad():
        embedding.weight.copy_(torch.from_numpy(vectors))
    return {
        "source": str(path),
        "checksum": checksum(path),
        "kind": "GloVe",
        "loaded": f"vectors for {found:,} of {len(vocabulary) - 1:,} words",
    }


def _is_number(field: bytes) -> bool:
    return field.lstrip(b"-")[:1].isdigit() and b"." in field
