"""Fine-tuned weights from the releases of LXMERT, X-GGM and RMLVQA, as a model's settings and state."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from vqaood.models.pretrained.lxmert_weights import encoder_state, head_state

State = dict[str, Tensor]

_XGGM_NAMES = (
    (r"^encoder_adj\.0", "scheme.initial_relations"),
    (r"^node_fc", "scheme.initial_nodes"),
    (r"^fusion_fc", "scheme.fusion"),
    (r"^generator\.gnn_layers", "scheme.generator.steps"),
    (r"\.gnn_(layers|convs)\.", ".layers."),
    (r"\.linear_prediction\.", ".readouts."),
    (r"\.ctx_layer\.", ".message."),
    (r"\.layer_norm\.", ".norm."),
    (r"\.linear\.", ".update."),
)
_RMLVQA_NAMES = (
    (r"^w_emb\.emb", "backbone.word_embedding"),
    (r"^q_emb\.rnn", "backbone.gru"),
    (r"^v_att\.v_proj\.main", "backbone.attention_regions"),
    (r"^v_att\.q_proj\.main", "backbone.attention_question"),
    (r"^v_att\.linear", "backbone.attention_score"),
    (r"^q_net\.main", "backbone.joint_question"),
    (r"^v_net\.main", "backbone.joint_image"),
    (r"^weight\.main", "objective.classifier"),
    (r"^margin_head", "objective.margin_head"),
)
_USUAL_REGIONS = 36


class Published(NamedTuple):
    model: dict[str, Any]
    state: State
    regions: int
    feature_width: int


def _renamed(state: Mapping[str, Tensor], renames: Sequence[tuple[str, str]]) -> State:
    result = {}
    for name, tensor in state.items():
        name = name.removeprefix("module.")
        for pattern, replacement in renames:
            name = re.sub(pattern, replacement, name)
        result[name] = tensor
    return result


def _count(state: State, prefix: str) -> int:
    return len({name.removeprefix(prefix).partition(".")[0] for name in state if name.startswith(prefix)})


def from_lxmert(published: Mapping[str, Tensor], heads: int) -> Published:
    """LXMERT's or X-GGM's. Every size but the number of heads is read off the tensors."""
    encoder, head = encoder_state(published), head_state(published)
    others = {name: tensor for name, tensor in published.items() if not re.search(r"\b(lxrt_encoder|logit_fc)\.", name)}
    state = {f"backbone.{name}": tensor for name, tensor in encoder.items()}
    state |= {f"objective.classifier.{name}": tensor for name, tensor in head.items()} | _renamed(others, _XGGM_NAMES)

    width, feature_width = encoder["feature_input.0.weight"].shape
    model: dict[str, Any] = {
        "backbone": {
            "type": "LXMERT",
            "width": width,
            "heads": heads,
            "feed_forward": len(encoder["language_layers.0.feed_forward.up.bias"]),
            "positions": len(encoder["position_embedding.weight"]),
            **{name: _count(encoder, f"{name}.") for name in ("language_layers", "object_layers", "cross_layers")},
        }
    }
    if not others:
        return Published(model, state, _USUAL_REGIONS, feature_width)
    steps = "scheme.generator.steps."
    generator = {
        "type": "GIN" if f"{steps}0.layers.0.eps" in state else "GCN",
        "steps": _count(state, steps),
        "layers": _count(state, f"{steps}0.layers."),
    }
    pairs = len(state["scheme.initial_relations.bias"])
    regions = (1 + math.isqrt(1 + 8 * pairs)) // 2
    return Published(model | {"scheme": {"type": "XGGM", "generator": generator}}, state, regions, feature_width)


def from_rmlvqa(published: Mapping[str, Any]) -> Published:
    """The authors save the margin head apart from the rest."""
    if "model_state" in published:
        margin = _renamed(published["margin_model_state"], [("^", "margin_head.")])
        published = {**published["model_state"], **margin}
    state = _renamed(published, _RMLVQA_NAMES)
    width, feature_width = state["backbone.attention_regions.0.weight_v"].shape
    backbone = {"type": "UpDn", "width": width, "word_width": state["backbone.word_embedding.weight"].shape[1]}
    return Published({"backbone": backbone, "objective": {"type": "RMLVQA"}}, state, _USUAL_REGIONS, feature_width)
