"""What the objectives that mix a debiased head with an ordinary one share. α is the debiased head's weight."""

from typing import Literal

from vqaood.registry import Fraction, Settings
from vqaood.structures import HEADLINE, CurvePoint, RuleName

Alpha = Fraction | Literal["auto"]
ALPHA = "alpha"


def mixing_rules(mix: Settings, alpha: Alpha) -> dict[RuleName, Settings]:
    """The headline and the curve over α. With "auto", the ordinary head answers until a selection set has chosen."""
    curve: dict[RuleName, Settings] = {CurvePoint(ALPHA, step / 10): {**mix, ALPHA: step / 10} for step in range(11)}
    return {HEADLINE: {**mix, ALPHA: 0.0 if alpha == "auto" else alpha}, **curve}
