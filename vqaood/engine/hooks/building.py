"""A config's hooks, with those that they rely on."""

from collections.abc import Sequence
from typing import Any

from mmengine import hooks as stock
from mmengine.hooks import Hook
from mmengine.optim import _ParamScheduler
from mmengine.registry import MODELS
from mmengine.runner import get_priority
from torch import nn

from vqaood.engine.hooks.select_and_save import SelectAndSaveHook
from vqaood.errors import UserError, first_line
from vqaood.registry import HOOKS, PARAM_SCHEDULERS
from vqaood.runs.config import Config, listed


def build_hooks(config: Config) -> list[Hook]:
    """An entry of `default_hooks` that is None is left out, as in MMEngine."""
    hooks = [
        _build(settings) for settings in [*filter(None, config["default_hooks"].values()), *config["custom_hooks"]]
    ]

    def has(kind: type) -> bool:
        return any(isinstance(hook, kind) for hook in hooks)

    needed = [SelectAndSaveHook]
    if has(stock.LoggerHook):
        needed += [stock.RuntimeInfoHook, stock.IterTimerHook]
    schedulers = (PARAM_SCHEDULERS.resolve({"type": each.get("type")})[0] for each in listed(config["param_scheduler"]))
    if any(issubclass(kind, _ParamScheduler) for kind in schedulers):
        needed.append(stock.ParamSchedulerHook)
    return hooks + [kind() for kind in needed if not has(kind)]


def _build(settings: Any) -> Hook:
    if not isinstance(settings, dict):
        raise UserError(f"A hook is a dict with a type, not {settings!r}.")
    kind, arguments = HOOKS.resolve({key: value for key, value in settings.items() if key != "priority"})
    if issubclass(kind, stock.EarlyStoppingHook):
        arguments.setdefault("rule", "less" if "loss" in arguments.get("monitor", "") else "greater")
    try:
        hook = kind(**arguments)
        if isinstance(hook, stock.EMAHook):  # It would only look at these once the run has begun.
            MODELS.build(hook.ema_cfg, default_args={"model": nn.Identity()})
    except (TypeError, ValueError, KeyError, AssertionError) as error:
        raise UserError(f"{kind.__name__} cannot take {arguments}: {first_line(error)}") from error
    hook.priority = settings.get("priority", hook.priority)
    try:
        get_priority(hook.priority)
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{hook.priority!r} is not a hook priority, such as 'LOW' or 70.") from error
    return hook


def check_hooks(hooks: Sequence[Hook], required: str | None) -> dict[str, list[str]]:
    """Returns the selection scores that the hooks watch, by hook."""
    if required is not None and required not in {kind.__name__ for hook in hooks for kind in type(hook).__mro__}:
        raise UserError(
            f"This run needs the hook dict(type={required!r}). A config's custom_hooks replaces its parent's, "
            "so list the parent's hooks again."
        )
    watched = {type(hook).__name__: [hook.monitor] for hook in hooks if isinstance(hook, stock.EarlyStoppingHook)}
    savers = (hook for hook in hooks if isinstance(hook, stock.CheckpointHook))
    return watched | {f"{type(hook).__name__}'s save_best": hook.save_best for hook in savers if hook.save_best}


def takes_part_in_tests(hook: Hook) -> bool:
    """A hook that is only about training is left out of a test, where there is no training loop for it to ask."""
    stages = hook.get_triggered_stages()
    return any("test" in stage for stage in stages) or not any("train" in stage or "val" in stage for stage in stages)


def watches_tests(config: Config) -> bool:
    return any("test" in stage for hook in build_hooks(config) for stage in hook.get_triggered_stages())


def replay_history(runner: Any, iterations: int) -> None:
    """Bring schedulers and early stopping to where a resumed run stands. Their own state is not plain data."""
    stepping = [hook for hook in runner.hooks if isinstance(hook, stock.ParamSchedulerHook)]
    watching = [*stepping, *(hook for hook in runner.hooks if isinstance(hook, stock.EarlyStoppingHook))]
    for done in range(1, iterations + 1) if watching else ():
        for hook in stepping:
            hook.after_train_iter(runner, 0)
            if done % len(runner.train_dataloader) == 0:
                hook.after_train_epoch(runner)
        for hook in watching if done in runner.validations else ():
            hook.after_val_epoch(runner, runner.validations[done])
