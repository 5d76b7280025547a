"""What is timed. Sizes are the shipped configs' own."""

from typing import Any, NamedTuple

CONTENDERS = ("ours", "published_style", "tuned_port", "plain_peft")


class Passes(NamedTuple):
    """Through a backbone, in one iteration. Going back through a gradient counts as a backward pass."""

    forward: int = 1
    backward: int = 1
    to_inputs: int = 0  # Backward passes that leave out the weights' gradients, and so half of the products.

    @property
    def plain_iterations(self) -> float:
        return (self.forward + 2 * self.backward + self.to_inputs) / 3


class Case(NamedTuple):
    config: str
    gpu_batch: int
    cpu_batch: int
    trains: bool = True
    overrides: dict[str, Any] = {}
    base_model: str | None = None
    plain: str | None = None  # The case of the same backbone without the method.
    passes: Passes = Passes()
    on_demo: bool = False  # Whether it takes the built-in data.
    ours_only: bool = False

    @property
    def contenders(self) -> tuple[str, ...]:
        if self.base_model:
            return ("ours", "plain_peft")
        return ("ours",) if self.ours_only else CONTENDERS[:3]


_TWICE = Passes(2, 2)
_PASSES = {
    **dict.fromkeys(
        ("lmh", "rubi", "cfvqa", "adavqa", "gge", "lrs", "ccb", "mce", "unshuffling", "vgqe", "rmlvqa"), Passes()
    ),
    **dict.fromkeys(("xggm", "randimg", "ssl", "advreg", "mango", "mutant"), _TWICE),
    "hint": Passes(1, 2, 1),
    "css": Passes(3, 2, 1),
    "genb": Passes(4, 2),
    "dvqa": Passes(3, 3),
    "mfe": Passes(2, 3, 1),
    "gs": Passes(2, 4, 2),
    "cl": Passes(4, 4, 1),
    "villa": Passes(4, 4, 2),
    "scr": Passes(1, 6, 5),
}
_HINTS: dict[str, Any] = {"model.scheme.hints.type": "RandomHints"}
_FROM_THE_START = {"model.scheme.start": 0}  # So that the dearest stage is timed.
_OVERRIDES = {
    **dict.fromkeys(("css", "cl", "gs", "mutant"), _HINTS),
    **dict.fromkeys(("ssl", "dvqa"), _FROM_THE_START),
    "hint": _HINTS | _FROM_THE_START,
    "scr": _HINTS | _FROM_THE_START | {"model.scheme.criticism_start": 0},
}
# The other contenders' plain loop has no hints, twins, rows or schedule of updates.
_NEED_OUR_ENGINE = ("css", "cl", "gs", "mutant", "hint", "scr", "unshuffling", "mango")
_UPDN = Case("baseline/updn_vqacp.py", 512, 512)
_TWO_HEADS = Case(_UPDN.config, 256, 256, overrides={"model.backbone.type": "TwoHeadUpDn"})
_DEMO = Case("baseline/updn_custom.py", 64, 64, on_demo=True, ours_only=True)
_LXMERT = Case("baseline/lxmert_vqacp.py", 128, 32)
_PLAIN = {"updn_train": _UPDN, "two_head_updn_train": _TWO_HEADS, "updn_demo": _DEMO, "lxmert_train": _LXMERT}


def _on(plain: str, method: str, config: str, overrides: dict[str, Any] | None = None) -> Case:
    overrides = overrides or _OVERRIDES.get(method, {})
    case = _PLAIN[plain]._replace(config=config, overrides=overrides, plain=plain, passes=_PASSES[method])
    return case._replace(ours_only=True) if method in _NEED_OUR_ENGINE else case


def _on_updn(method: str) -> Case:
    if method == "villa":  # It was published on LXMERT alone.
        return _on("updn_train", method, _UPDN.config, {"model.scheme.type": "VILLA"})
    plain = "two_head_updn_train" if method in ("ssl", "dvqa", "hint", "scr") else "updn_train"
    return _on(plain, method, f"{method}/updn_vqacp.py")


_XGGM = _on("lxmert_train", "xggm", "xggm/lxmert_vqacp.py")
HEADLINE_CASES = {
    "xggm_lxmert_train": _XGGM,
    "rmlvqa_updn_train": _on_updn("rmlvqa"),
    "lxmert_predict": Case(_LXMERT.config, 512, 32, trains=False),
}
CASES = {
    **HEADLINE_CASES,
    **_PLAIN,
    **{f"{method}_updn_train": _on_updn(method) for method in _PASSES},
    **{f"{method}_updn_demo": _on("updn_demo", method, f"{method}/updn_custom.py") for method in _PASSES},
    "xggm_gin_lxmert_train": _XGGM._replace(overrides={"model.scheme.generator.type": "GIN"}),
    "xggm_gat_lxmert_train": _XGGM._replace(overrides={"model.scheme.generator.type": "GAT"}),
    "villa_lxmert_train": _on("lxmert_train", "villa", "villa/lxmert_vqacp.py")._replace(gpu_batch=32, cpu_batch=8),
    "ban_train": Case("baseline/ban_vqacp.py", 256, 32),
    "mcan_train": Case("baseline/mcan_vqacp.py", 64, 64),
    **{
        f"{name}_{'train' if trains else 'predict'}": Case(
            f"baseline/{name}_custom.py", 32, 16, trains, base_model=name
        )
        for name in ("blip", "vlm")
        for trains in (True, False)
    },
}
