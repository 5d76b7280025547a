"""Learning-rate schedules. Each is a function of the position alone, so resuming needs no state."""

from collections.abc import Sequence

from vqaood.registry import PARAM_SCHEDULERS, Fraction, NonNegative, Positive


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


@PARAM_SCHEDULERS.register_module()
class StepRate:
    """By whole epochs, from 0: up from `start` to 1 at epoch `warmup_epochs`, then × `gamma` at each milestone.

    The rise has a stair every `stair` epochs.
    """

    def __init__(
        self,
        milestones: Sequence[int] = (),
        gamma: Positive = 0.1,
        warmup_epochs: NonNegative = 0,
        start: Fraction = 0.25,
        stair: Positive = 1,
    ) -> None:
        self.milestones, self.gamma, self.warmup_epochs, self.start = milestones, gamma, warmup_epochs, start
        self.stair = stair

    def __call__(self, epoch: float, max_epochs: int) -> float:
        risen = epoch // self.stair * self.stair
        rising = self.start + (1 - self.start) * risen / self.warmup_epochs if risen < self.warmup_epochs else 1
        return rising * self.gamma ** sum(epoch >= milestone for milestone in self.milestones)
