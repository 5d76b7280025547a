"""Whether a method does more than dividing out the prior would. Each argument has a value for each bootstrap draw."""

from collections.abc import Sequence

import numpy as np

from vqaood.evaluation.bootstrap import interval

BEATS, TRADES, WORSE = "beats the curve", "only trades ID for OOD", "is worse"
_SMALL_COST = 2.0


def curve_at(inside: np.ndarray, outside: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The best OOD score that a curve [points, draws] reaches with an ID score of at least `level`.

    Between two points it is straight. Beyond its best ID score, that point stands.
    """
    spare = inside - np.minimum(level, inside.max(0))
    crosses = spare[:-1] * spare[1:] < 0
    between = outside[:-1] + np.diff(outside, axis=0) * spare[:-1] / np.where(crosses, spare[:-1] - spare[1:], 1)
    return np.vstack([np.where(spare >= 0, outside, -np.inf), np.where(crosses, between, -np.inf)]).max(0)


def verdict(inside: np.ndarray, outside: np.ndarray, above: np.ndarray, seeing: Sequence[np.ndarray]) -> str:
    """From its differences to the baseline and to the curve, and those in `yes_no` and `pairs` as `seeing`.

    The curve cannot move an answer that training hardly has. So lying above it at a cost in ID is not enough.
    """
    on_id, on_ood, on_curve = map(_sign, (inside, outside, above))
    if on_curve > 0:
        signs = set(map(_sign, seeing))
        is_free = on_id >= 0 and np.nanmean(inside) >= -_SMALL_COST
        if is_free or (1 in signs and -1 not in signs):
            return BEATS
        return f"{TRADES}: it is above the curve, but tells images apart no better"
    if on_id > 0:
        return "trades OOD for ID" if on_ood < 0 else "gains on ID, and not beyond the curve on OOD"
    if on_ood > 0 and on_curve == 0:
        return f"{TRADES}, as the curve does" if on_id < 0 else "gains no more than the curve does"
    if on_curve < 0:
        return f"{WORSE} than the curve" if on_ood >= 0 and on_id == 0 or on_ood > 0 else WORSE
    return WORSE if min(on_id, on_ood) < 0 else "does not clearly differ"


def _sign(draws: np.ndarray) -> int:
    low, high = interval(draws)
    return int(low > 1e-9) - int(high < -1e-9)
