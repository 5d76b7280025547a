from typing import Any

import numpy as np
from mmengine.hooks import Hook

from vqaood.registry import HOOKS

# Keeps this draw apart from the others that derive from the seed and the iteration.
_STREAM = (1,)


@HOOKS.register_module()
class XGGMSwitchHook(Hook):
    """Chooses R-GGM with the scheme's probability `eta`, and else N-GGM.

    The draw follows from the seed and the iteration, so ranks agree and resuming needs no state.
    """

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: object = None) -> None:
        scheme = runner.model.scheme
        if scheme.required_hook == XGGMSwitchHook.__name__:
            draw = np.random.default_rng(np.random.SeedSequence([runner.seed, runner.iter], spawn_key=_STREAM))
            scheme.branch = "relation" if draw.random() < scheme.eta else "node"
