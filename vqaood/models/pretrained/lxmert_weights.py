"""Published LXMERT and BERT weights, under our names."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from vqaood.errors import UserError
from vqaood.io.hub import model_file
from vqaood.io.public_files import public_file
from vqaood.io.reading import checksum, read_plain
from vqaood.io.weights import load_strictly, read_tensors
from vqaood.structures.answers import NUMBER_WORDS

State = dict[str, Tensor]

_ENCODER = re.compile(r"(?:module\.)?(?:lxrt_encoder\.model\.)?(?:lxmert\.|bert\.)?((?:embeddings|encoder|pooler)\..*)")
_HEAD = re.compile(r"(?:module\.)?(?:answer_head\.)?logit_fc\.(.*)")
_RENAMES = (
    (r"\.gamma$", ".weight"),
    (r"\.beta$", ".bias"),
    (r"^embeddings\.(?:token_)?(word|position|type)_embeddings", r"\1_embedding"),
    (r"^embeddings\.LayerNorm", "embedding_norm"),
    (r"^encoder\.visn_fc\.visn_fc", "feature_input.0"),
    (r"^encoder\.visn_fc\.visn_layer_norm", "feature_input.1"),
    (r"^encoder\.visn_fc\.box_fc", "box_input.0"),
    (r"^encoder\.visn_fc\.box_layer_norm", "box_input.1"),
    (r"^encoder\.layer\.", "language_layers."),
    (r"^encoder\.r_layers\.", "object_layers."),
    (r"^encoder\.x_layers\.", "cross_layers."),
    (r"^pooler\.dense", "pooler"),
    (r"\.lang_", ".language."),
    (r"\.visn_", ".vision."),
    (r"\.self_att\.", ".attention."),
    (r"\.visual_attention\.", ".cross."),
    (r"\.(attention|cross)\.(?:self|att)\.", r".\1."),
    (r"\.(attention|cross)\.output\.dense", r".\1.out"),
    (r"\.(attention|cross)\.output\.LayerNorm", r".\1.norm"),
    (r"\.inter(?:mediate)?\.dense", ".feed_forward.up"),
    (r"\.output\.dense", ".feed_forward.down"),
    (r"\.output\.LayerNorm", ".feed_forward.norm"),
)
_VISUAL_PARTS = ("feature_input.", "box_input.", "object_layers.", "cross_layers.")


def encoder_state(published: Mapping[str, Tensor]) -> State:
    """The encoder's tensors in a published file, renamed, with each Q, K and V joined."""
    state = {}
    for published_name, tensor in published.items():
        if (match := _ENCODER.fullmatch(published_name)) and not published_name.endswith("_ids"):
            name = match[1]
            for pattern, replacement in _RENAMES:
                name = re.sub(pattern, replacement, name)
            state[name] = tensor
    for name in [name for name in state if ".query." in name]:
        parts = [name.replace(".query.", f".{part}.") for part in ("query", "key", "value")]
        if all(part in state for part in parts):
            state[name.replace(".query.", ".qkv.")] = torch.cat([state.pop(part) for part in parts])
    return state


def head_state(published: Mapping[str, Tensor]) -> State:
    return {match[1]: tensor for name, tensor in published.items() if (match := _HEAD.fullmatch(name))}


def pretraining_spelling(answer: str) -> str:
    """An answer as LXMERT's pre-training list spells it."""
    answer = answer.lower().removesuffix(".").strip()
    for article in ("a ", "an ", "the "):
        answer = answer.removeprefix(article).strip()
    return {**NUMBER_WORDS, "grey": "gray"}.get(answer, answer)


def load_published(
    encoder: Any,
    heads: int,
    classifier: nn.Module | None,
    answers: list[str],
    source: str,
    answer_list: str | None,
) -> dict[str, object]:
    """Load LXMERT's or BERT's weights, whichever `source` holds, and describe what was loaded."""
    path = model_file(source, "model.safetensors", "pytorch_model.bin")
    published, origin = read_tensors(path), {"source": source, "checksum": checksum(path)}
    if not isinstance(published, Mapping) or not (state := encoder_state(published)):
        raise UserError(f"{source} holds neither LXMERT's nor BERT's weights.")
    _check_heads(source, heads)

    if not any(name.startswith(_VISUAL_PARTS) for name in state):
        depth = len(encoder.language_layers)
        state = {
            name: tensor
            for name, tensor in state.items()
            if not name.startswith("language_layers.") or int(name.split(".")[1]) < depth
        }
        load_strictly(encoder, state, source, may_lack=_VISUAL_PARTS)
        loaded = f"the embeddings, {depth} language layers and the pooler; the rest is random"
        return {**origin, "kind": "BERT", "loaded": loaded}

    load_strictly(encoder, state, source)
    head = head_state(published)
    if not head or classifier is None:
        loaded = f"the whole encoder; the answer head is random, since {'none is used' if head else 'it holds none'}"
    else:
        found = _load_head(classifier, head, answers, source, answer_list)
        loaded = f"the whole encoder, and the answer head with rows for {found:,} of {len(answers):,} answers"
    return {**origin, "kind": "LXMERT", "loaded": loaded}


def _check_heads(source: str, heads: int) -> None:
    """The number of heads is the one size that no tensor's shape reveals."""
    if not Path(source).is_file():
        path = model_file(source, "config.json")
        trained_with = read_plain(path, dict[str, Any]).get("num_attention_heads", heads)
        if trained_with != heads:
            raise UserError(f"{source} was trained with {trained_with} heads, and model.backbone.heads is {heads}.")


class _ListedAnswer(msgspec.Struct):
    ans: str


def _load_head(classifier: nn.Module, head: State, answers: list[str], source: str, answer_list: str | None) -> int:
    """Carry over the row of each of our answers that the head knows, and zero the others."""
    setting = "model.backbone.pretrained_answers"
    path = public_file("all_ans.json", answer_list, setting)
    listed = read_plain(path, list[_ListedAnswer | str])
    index = {entry if isinstance(entry, str) else entry.ans: row for row, entry in enumerate(listed)}
    rows = torch.tensor([index.get(pretraining_spelling(answer), -1) for answer in answers])
    for name in head.keys() & {"3.weight", "3.bias"}:
        if len(head[name]) != len(listed):
            raise UserError(
                f"The head in {source} has {len(head[name]):,} rows, and {path} lists {len(listed):,} answers. "
                f"Give its own list as {setting}."
            )
        head[name] = head[name][rows]
        head[name][rows < 0] = 0
    load_strictly(classifier, head, source)
    return int((rows >= 0).sum())
