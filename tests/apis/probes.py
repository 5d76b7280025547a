"""Parts that tests add to a run through custom_imports."""

import os
import signal
from pathlib import Path

import torch
from mmengine.hooks import Hook

from vqaood.models.schemes import XGGM
from vqaood.registry import HOOKS, SCHEMES


@SCHEMES.register_module()
class XGGMWithFixedNoise(XGGM):
    """Each question's noise follows from its features, whichever rank or micro-batch holds it."""

    def draw_noise(self, shape, batch):
        phases = torch.arange(shape[1:].numel(), device=batch.features.device).view(shape[1:])
        return torch.sin(batch.features[:, 0, 0].float().view(-1, *[1] * phases.dim()) * 100 + phases)


@HOOKS.register_module()
class SignalHook(Hook):
    def __init__(self, iteration: int, name: str = "SIGTERM"):
        self.iteration, self.signal = iteration, getattr(signal, name)

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if runner.iter + 1 == self.iteration and runner.rank == runner.world_size - 1:
            os.kill(os.getpid(), self.signal)


@HOOKS.register_module()
class WitnessHook(Hook):
    """Saves each rank's final weights and the updates that it made."""

    def before_train(self, runner):
        self.updates = []

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        self.updates.append([update.name for update in runner.model.scheme.updates()])

    def after_train(self, runner):
        seen = {"weights": runner.model.state_dict(), "updates": self.updates}
        torch.save(seen, Path(runner.work_dir) / f"rank{runner.rank}.pt")


@HOOKS.register_module()
class DiaryHook(Hook):
    """Notes every hook point in `calls`, and the rates and weights that each iteration ends with."""

    calls, rates, weights = [], [], []

    def __init__(self):
        for notes in (self.calls, self.rates, self.weights):
            notes.clear()

    def after_step(self, runner):
        self.rates.append([float(group["lr"]) for group in runner.executor.optimizers["main"].rule.param_groups])
        self.weights.append({name: tensor.clone() for name, tensor in runner.model.state_dict().items()})


def _noting(point):
    return lambda self, runner, **arguments: self.calls.append((point, runner.epoch, runner.iter, arguments))


for _point in Hook.stages:
    setattr(DiaryHook, _point, _noting(_point))
