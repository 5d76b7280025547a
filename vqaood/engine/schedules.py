"""Learning-rate schedules. Each is a function of the position alone, so resuming needs no state."""

from vqaood.registry import PARAM_SCHEDULERS, Fraction


@PARAM_SCHEDULERS.register_module()
class ConstantRate:
    def __call__(self, epoch: float, max_epochs: int) -> float:
        """The factor on the base rate, after `epoch` epochs (a fraction within one)."""
        return 1.0


@PARAM_SCHEDULERS.register_module()
class WarmupLinearRate:
    """BERT's: up from 0 over the first `warmup` of training, then down to 0."""

    def __init__(self, warmup: Fraction = 0.1) -> None:
        self.warmup = warmup

    def __call__(self, epoch: float, max_epochs: int) -> float:
        done = epoch / max_epochs
        return done / self.warmup if done < self.warmup else (1 - done) / (1 - self.warmup)
