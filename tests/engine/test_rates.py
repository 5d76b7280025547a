"""MMEngine's schedulers and `optim_wrapper` settings, against MMEngine's own."""

import copy

import pytest
import torch
from mmengine.optim import build_optim_wrapper
from mmengine.registry import PARAM_SCHEDULERS

from tests.apis.probes import DiaryHook
from tests.engine.tape import TapeRecorder
from tests.engine.test_executor import executor_for, new_model
from tests.engine.test_hooks import DIARY, stopped_and_resumed
from tests.helpers import random_batch, short_config, weights_of
from vqaood.apis.train import train
from vqaood.engine import executor as executor_module
from vqaood.structures import Share

WARMUP = dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=5)
SCHEDULERS = {
    "alone": dict(type="MultiStepLR", milestones=[1, 2]),
    "list": [WARMUP, dict(type="CosineAnnealingLR", begin=1, eta_min=1e-5, convert_to_iter_based=True)],
    "one cycle": [dict(type="OneCycleLR", eta_max=0.01, total_steps=30, by_epoch=False)],
}


def by_mmengine(settings):
    optimizer, rates = torch.optim.SGD([torch.zeros(1)], 1e-3), []
    schedulers = [
        PARAM_SCHEDULERS.build(
            {"end": 3 if each.get("by_epoch", True) else 30} | each,
            default_args=dict(optimizer=optimizer, epoch_length=10),
        )
        for each in (settings if isinstance(settings, list) else [settings])
    ]
    for done in range(1, 31):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        for scheduler in schedulers:
            if not scheduler.by_epoch or done % 10 == 0:
                scheduler.step()
    return rates


@pytest.mark.parametrize("name", SCHEDULERS)
def test_a_scheduler_gives_mmengines_rates_across_a_resume(demo_root, tmp_path, name):
    config = short_config(demo_root, tmp_path, train_cfg__max_epochs=3, param_scheduler=None, **DIARY)
    config["param_scheduler"] = SCHEDULERS[name]
    stopped_and_resumed(config, 3 if name == "list" else 13)
    expected = by_mmengine(SCHEDULERS[name])[-len(DiaryHook.rates) :]
    assert len(expected) >= 17 and [rates[0] for rates in DiaryHook.rates] == pytest.approx(expected)


def test_a_captured_step_follows_the_scheduler(demo_root, tmp_path, monkeypatch):
    def run(name):
        train(short_config(demo_root, tmp_path / name, param_scheduler=SCHEDULERS["list"], executor__fast=False))
        return weights_of(tmp_path / name / "last.pth")

    def taped(self, *arguments):
        self.graphs, self.optimizers["main"].capturable = executor_module.CudaGraphs(recorder), True

    plain, recorder = run("plain"), TapeRecorder()
    monkeypatch.setattr(executor_module.Executor, "compile_for", taped)
    torch.testing.assert_close(run("taped"), plain, rtol=0, atol=0)
    assert recorder.replays > 40


def test_a_plateau_is_remembered_across_a_resume_and_our_schedules_multiply(demo_root, tmp_path):
    plateau = dict(
        type="ReduceOnPlateauLR", monitor="all", rule="greater", patience=1, threshold=1e3, threshold_rule="abs"
    )
    schedulers = [plateau, dict(type="StepRate", milestones=[2], gamma=0.5)]
    stopped_and_resumed(
        short_config(demo_root, tmp_path, train_cfg__max_epochs=4, param_scheduler=schedulers, **DIARY), 25
    )
    assert [rates[0] for rates in DiaryHook.rates] == pytest.approx([5e-4] * 5 + [5e-5] * 10)


def test_auto_scale_lr_follows_the_global_batch(demo_root, tmp_path):
    train(
        short_config(
            demo_root, tmp_path, param_scheduler=None, auto_scale_lr__enable=True, train_cfg__max_iters=1, **DIARY
        )
    )
    assert DiaryHook.rates[0][0] == pytest.approx(1e-3 * 32 / 64)


@pytest.mark.parametrize(
    "clip_grad", [dict(max_norm=0.5), dict(max_norm=0.05, norm_type="inf"), dict(type="value", clip_value=0.01), None]
)
def test_paramwise_cfg_and_clip_grad_step_as_mmengines_wrapper_does(clip_grad):
    paramwise = dict(custom_keys={"pooler": dict(lr_mult=3, decay_mult=2)}, norm_decay_mult=0, bias_lr_mult=0.5)
    settings = dict(optimizer=dict(type="SGD", lr=0.1, weight_decay=0.1), paramwise_cfg=paramwise, clip_grad=clip_grad)
    model = new_model()
    expected, executor = copy.deepcopy(model), executor_for(model, settings | {"clip_norm": 1e-9})
    wrapper = build_optim_wrapper(expected, copy.deepcopy(settings))
    for step in range(2):
        executor.train_step([Share(random_batch(seed=step), 1.0)], 0, step)
        loss = expected(random_batch(seed=step), expected.scheme.updates()[0])["answer"]
        wrapper.update_params(loss + sum(0 * weight.sum() for weight in expected.parameters()))
    torch.testing.assert_close(model.state_dict(), expected.state_dict())
    assert len(executor.optimizers["main"].segments) == 4
