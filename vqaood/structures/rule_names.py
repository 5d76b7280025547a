"""What a model's predictions are filed under."""

from typing import Any, NamedTuple

from vqaood.errors import UserError, suggestion

# The prediction that counts. Those of other rules are reported beside it.
HEADLINE = ""
# The setting of the prior-correction curve, and what its rule reads: the headline from 0 to 1, and [B, K] of the
# answers that are common in each question's type, with their shares. Those are 0 on padding.
TAU, PROBABILITIES, PRIOR_ANSWERS, PRIOR_SHARES = "tau", "probabilities", "prior_answers", "prior_shares"


class CurvePoint(NamedTuple):
    """The prediction at one value of a setting."""

    setting: str
    value: float


RuleName = str | CurvePoint


class Heads(dict[RuleName, Any]):
    """Scores [B, answers] by name: the objective's heads, and those of the rules that came before."""

    def __missing__(self, name: RuleName) -> Any:
        known = (other for other in self if isinstance(other, str) and other)
        raise UserError(f"A prediction rule reads {name!r}, which this model does not have. {suggestion(name, known)}")
