"""What is timed. Sizes are the shipped configs' own."""

from typing import Any, NamedTuple

CONTENDERS = ("ours", "published_style", "tuned_port", "plain_peft")


class Case(NamedTuple):
    config: str
    gpu_batch: int
    cpu_batch: int
    trains: bool = True
    overrides: dict[str, Any] = {}
    base_model: str | None = None

    @property
    def contenders(self) -> tuple[str, ...]:
        return ("ours", "plain_peft") if self.base_model else CONTENDERS[:3]


_HINTS: dict[str, Any] = {"model.scheme.hints.type": "RandomHints"}
_FROM_THE_START = {"model.scheme.start": 0}  # So that the dearest stage is timed.
_XGGM = Case("xggm/lxmert_vqacp.py", 128, 32)
HEADLINE_CASES = {
    "xggm_lxmert_train": _XGGM,
    "rmlvqa_updn_train": Case("rmlvqa/updn_vqacp.py", 512, 512),
    "lxmert_predict": Case("baseline/lxmert_vqacp.py", 512, 32, trains=False),
}
CASES = HEADLINE_CASES | {
    "xggm_gin_lxmert_train": _XGGM._replace(overrides={"model.scheme.generator.type": "GIN"}),
    "xggm_gat_lxmert_train": _XGGM._replace(overrides={"model.scheme.generator.type": "GAT"}),
    "lxmert_train": Case("baseline/lxmert_vqacp.py", 128, 32),
    "updn_train": Case("baseline/updn_vqacp.py", 512, 512),
    "xggm_updn_train": Case("xggm/updn_vqacp.py", 512, 128),
    **{
        f"{method}_updn_train": Case(f"{method}/updn_vqacp.py", 512, 128)
        for method in ("lmh", "rubi", "adavqa", "gge", "randimg", "advreg", "genb")
    },
    "cfvqa_updn_train": Case("cfvqa/updn_vqacp.py", 256, 128),
    "ssl_updn_train": Case("ssl/updn_vqacp.py", 256, 128, overrides=_FROM_THE_START),
    **{
        f"{method}_updn_train": Case(f"{method}/updn_vqacp.py", 512, 128, overrides=overrides)
        for method, overrides in {
            **{method: {} for method in ("lrs", "ccb", "mce", "unshuffling", "vgqe", "mfe", "mango")},
            **dict.fromkeys(("css", "cl", "gs", "mutant"), _HINTS),
            "dvqa": _FROM_THE_START,
            "hint": _HINTS | _FROM_THE_START,
            "scr": _HINTS | _FROM_THE_START | {"model.scheme.criticism_start": 0},
        }.items()
    },
    # The plain models that those are set against.
    "small_batch_updn_train": Case("baseline/updn_vqacp.py", 512, 128),
    "two_head_updn_train": Case("baseline/updn_vqacp.py", 256, 128, overrides={"model.backbone.type": "TwoHeadUpDn"}),
    "villa_updn_train": Case("baseline/updn_vqacp.py", 512, 128, overrides={"model.scheme.type": "VILLA"}),
    "villa_lxmert_train": Case("villa/lxmert_vqacp.py", 32, 8),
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
