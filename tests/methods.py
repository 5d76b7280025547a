"""Every backbone, objective and scheme, at a size for tests."""

from tests.helpers import TINY_LXMERT

_SMALL = dict(width=8, word_width=4)
BACKBONES = {
    "UpDn": dict(type="UpDn", **_SMALL),
    "LXMERT": TINY_LXMERT | dict(dropout=0.1, pretrained=None),
    "TwoHeadUpDn": dict(type="TwoHeadUpDn", **_SMALL),
    "BAN": dict(type="BAN", glimpses=2, **_SMALL),
    "MCAN": dict(type="MCAN", heads=2, layers=1, **_SMALL),
    "QuestionOnly": dict(type="QuestionOnly", **_SMALL),
    "VGQE": dict(type="VGQE", **_SMALL),
}
OBJECTIVES = {
    "PlainObjective": {},
    "RMLVQA": dict(beta_interval=1, min_votes=5),
    "BiasProduct": {},
    "LearnedMixin": {},
    "LMH": {},
    "RUBi": dict(branch_width=8),
    "CFVQA": dict(branch_width=8),
    "AdaVQA": dict(min_votes=5),
    "GGE": dict(branch_width=8),
    "GroupDRO": {},
    "LRS": dict(task="lmh", start=0.4, min_votes=5),
    "CCB": {},
    "MCE": dict(low_width=8),
    "Unshuffling": dict(environments=3),
    "TypeExposure": {},
}
SCHEMES = {
    "PlainScheme": {},
    "XGGM": dict(relations=dict(type="FeatureRelations"), eta=0.5),
    "RandImg": {},
    "SSL": dict(start=0.4),
    "VILLA": dict(rounds=2),
    "AdvReg": dict(delay=0.1, ramp=0.7, adversary_width=8),
    "GenB": dict(noise_width=4, generator_widths=[8], discriminator_widths=[8]),
    "LPFT": {},
    "CSS": dict(supervision_weight=1.0),
    "CL": {},
    "MFE": {},
    "DVQA": {},
    "HINT": dict(start=0.2, hinted_only=True),
    "SCR": dict(start=0.2, criticism_start=0.5),
    "GS": {},
    "MUTANT": {},
    "MANGO": dict(interval=2, lifetime=4),
}
_PLAIN = ("UpDn", "PlainObjective", "PlainScheme")
# Each part once, beside the plain ones.
EACH_PART = sorted(
    {
        (*_PLAIN[:slot], name, *_PLAIN[slot + 1 :])
        for slot, names in enumerate([BACKBONES, OBJECTIVES, SCHEMES])
        for name in names
    }
)
EVERY_PAIRING = [
    (backbone, objective, scheme) for backbone in BACKBONES for objective in OBJECTIVES for scheme in SCHEMES
]


def model_settings(backbone, objective, scheme):
    return {
        "backbone": BACKBONES[backbone],
        "objective": OBJECTIVES[objective] | {"type": objective},
        "scheme": SCHEMES[scheme] | {"type": scheme},
    }


def reason_to_refuse(backbone, objective, scheme):
    """A pattern for the message, or None for a pairing that works."""
    if scheme == "MFE" and backbone not in ("UpDn", "TwoHeadUpDn", "VGQE"):
        return f"{scheme} works on the attended image vector"
    if backbone == "VGQE" and (objective in ("RUBi", "CFVQA", "GGE", "LRS", "CCB") or scheme in ("AdvReg", "DVQA")):
        return "needs a question vector that has not seen the image"
    if backbone == "QuestionOnly":
        if objective in ("RUBi", "CFVQA", "GGE", "CCB", "MCE"):
            return f"{objective} needs a model that sees the image"
        if scheme not in ("PlainScheme", "VILLA", "LPFT", "MANGO"):
            return f"{scheme} needs a model that sees the image"
    if scheme == "MFE" and objective in ("RMLVQA", "AdaVQA", "LRS", "TypeExposure"):
        return f"{objective} has layers of its own"
    if scheme == "GenB" and objective != "PlainObjective":
        return f"GenB sets the model's targets itself, so it cannot take {objective}"
    return None
