"""Other people's fine-tuned weights, as a checkpoint."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from vqaood.datasets.store import IMPORTED
from vqaood.datasets.tokenizers import Tokenizer, WordPieceTokenizer
from vqaood.errors import UserError
from vqaood.io.hub import BERT
from vqaood.io.reading import read_plain
from vqaood.io.weights import load_strictly, read_tensors
from vqaood.models.published import Published, from_lxmert, from_rmlvqa
from vqaood.models.vqa_model import VQAModel
from vqaood.runs.checkpoint import Checkpoint
from vqaood.structures import DataSpec


def converted(weights: Path, answers: Path, vocabulary: str | None, heads: int) -> Checkpoint:
    published = _recognize(weights, heads)
    is_lxmert = published.model["backbone"]["type"] == "LXMERT"
    if is_lxmert:
        tokens = WordPieceTokenizer(vocabulary or BERT).make_vocabulary([])
    elif vocabulary is None:
        raise UserError("RMLVQA's weights need the dictionary that they were trained with, as --vocabulary.")
    else:
        tokens = [*_read_list(Path(vocabulary)), Tokenizer.pad_token]
    spec = DataSpec(
        _read_list(answers), tokens, tokens.index(Tokenizer.pad_token), published.regions, published.feature_width
    )

    rows = {"answers": "objective.classifier.3.bias", "vocabulary": "backbone.word_embedding.weight"}
    for field, name in rows.items():
        if name in published.state and len(published.state[name]) != len(getattr(spec, field)):
            raise UserError(
                f"{weights} has {len(published.state[name]):,} rows for its {field}, and --{field} gives "
                f"{len(getattr(spec, field)):,}. Give the list that it was trained with."
            )
    model = VQAModel(spec, **published.model)
    load_strictly(model, published.state, weights)
    return Checkpoint(
        state_dict=dict(model.state_dict()),
        config={
            "model": published.model,
            "tokenizer": {"type": "WordPieceTokenizer" if is_lxmert else "WordTokenizer"},
            "randomness": {"seed": None},
        },
        spec=dataclasses.asdict(spec),
        data={
            "selection": "unknown: converted weights, which may have seen any split",
            "features": {"source": IMPORTED},
        },
        seen=torch.empty(0, dtype=torch.int64),
        start={
            "source": str(weights),
            "kind": "LXMERT" if is_lxmert else "UpDn",
            "loaded": "all, fine-tuned elsewhere",
        },
        iteration=0,
        epochs=0.0,
        best={"score": None, "iteration": 0},
    )


def _recognize(path: Path, heads: int) -> Published:
    contents = read_tensors(path)
    names = " ".join(map(str, contents)) if isinstance(contents, Mapping) else ""
    try:
        if "lxrt_encoder." in names:
            return from_lxmert(contents, heads)
        if "model_state" in names or "w_emb." in names:
            return from_rmlvqa(contents)
    except KeyError as error:
        raise UserError(f"{path} is not whole: it has nothing for {error}.") from error
    raise UserError(f"{path} is not a fine-tuned checkpoint of LXMERT, X-GGM or RMLVQA.")


def _read_list(path: Path) -> list[str]:
    """A list of names, or a map from name to index, or UpDn's dictionary, which is the pair of both."""
    contents = read_plain(path, list[Any] | dict[str, Any])
    if len(contents) == 2 and isinstance(contents, list) and isinstance(contents[0], dict):
        contents = contents[0]
    if isinstance(contents, dict) and set(map(str, contents.values())) == set(map(str, range(len(contents)))):
        contents = [name for name, _ in sorted(contents.items(), key=lambda item: int(item[1]))]
    if not isinstance(contents, list) or not all(isinstance(name, str) for name in contents):
        raise UserError(f"{path} is neither a list of names nor a map from each name to its index.")
    return contents
