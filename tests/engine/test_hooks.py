"""MMEngine's hook points and its stock hooks."""

import shutil
from itertools import groupby

import pytest
import torch
from mmengine.hooks import Hook

from tests.apis.probes import DiaryHook
from tests.helpers import read_json, short_config, weights_of
from vqaood.apis import test as testing
from vqaood.apis.train import train
from vqaood.errors import UserError
from vqaood.registry import HOOKS
from vqaood.runs.checkpoint import Checkpoint

DIARY = {"default_hooks__diary": {"type": "DiaryHook"}}


def stopped_and_resumed(config, iteration):
    stop = {"stop": {"type": "SignalHook", "iteration": iteration}}
    with pytest.raises(UserError, match="Stopped after"):
        train(config | {"default_hooks": config["default_hooks"] | stop})
    return train(config, resume=True)


def test_every_hook_point_is_called_in_mmengines_order(demo_root, tmp_path):
    results = train(short_config(demo_root, tmp_path, train_cfg__max_epochs=1, **DIARY))
    points = [point for point, _ in groupby(point for point, *_ in DiaryHook.calls)]

    def loop(mode, batches):
        inside = [f"before_{mode}_iter", f"after_{mode}_iter"] * batches
        return [f"before_{mode}", f"before_{mode}_epoch", *inside, f"after_{mode}_epoch", f"after_{mode}"]

    *training, end = loop("train", 10)
    saving, loading = "before_save_checkpoint", "after_load_checkpoint"
    assert points == ["before_run", *training, *loop("val", 1), saving, end, loading, *loop("test", 1), "after_run"]
    assert set(points) == set(Hook.stages)
    last = {point: (epoch, iteration, arguments) for point, epoch, iteration, arguments in DiaryHook.calls}
    assert [last[point][:2] for point in ("after_train_iter", "after_train_epoch", "before_val")] == [
        (0, 9),
        (0, 10),
        (1, 10),
    ]
    losses = last["after_train_iter"][2]["outputs"]
    terms = [value for name, value in losses.items() if "/" in name and "grad_norm" not in name]
    assert len(terms) == 4 and float(losses["loss"]) == pytest.approx(float(sum(terms)))
    assert last["after_test_epoch"][2]["metrics"] == results["metrics"]
    answers = {sample["question_id"]: sample["pred_answer"] for sample in last["after_test_iter"][2]["outputs"]}
    assert all(answers[each["question_id"]] == each["answer"] for each in read_json(tmp_path / "predictions_ood.json"))


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_ema_weights_are_selected_saved_tested_and_resumed(demo_root, tmp_path, precision):
    def config(name, **more):
        ema = {"type": "EMAHook", "momentum": 0.1}
        settings = {"executor__precision": precision, "optim_wrapper__optimizer__lr": 0.01, "train_cfg__max_epochs": 3}
        return short_config(demo_root, tmp_path / name, default_hooks__ema=ema, **settings, **more)

    results = train(config("whole", **DIARY))
    raw, averages = list(DiaryHook.weights), [DiaryHook.weights[0]]
    for weights in raw[1:]:
        averages.append({name: tensor.lerp(weights[name], 0.1) for name, tensor in averages[-1].items()})
    best = Checkpoint.load(tmp_path / "whole/best.pth")
    torch.testing.assert_close(best.state_dict, averages[best.iteration - 1])

    # Averaging leaves training itself alone.
    train(config("plain", **DIARY) | {"default_hooks": {"diary": {"type": "DiaryHook"}}})
    torch.testing.assert_close(DiaryHook.weights[-1], raw[-1], rtol=0, atol=0)
    assert Checkpoint.load(tmp_path / "plain/last.pth").progress["validations"] != best.progress["validations"]

    # The selection score is that of the saved weights, and so is every later test, with the hook or without.
    for hooks in ({}, {"default_hooks": {}}):
        assert testing.test(config("whole") | hooks, tmp_path / "whole/best.pth")["metrics"] == results["metrics"]
    scored = train(
        config(
            "again",
            load_from=str(tmp_path / "whole/best.pth"),
            optim_wrapper__lr_mult=dict.fromkeys(("backbone", "objective", "scheme"), 0),
            train_cfg__max_iters=1,
        )
    )
    assert scored["selection"]["score"] == results["selection"]["score"]

    assert stopped_and_resumed(config("parts"), 13)["metrics"] == results["metrics"]
    torch.testing.assert_close(
        *(weights_of(tmp_path / name / "last.pth") for name in ("whole", "parts")), rtol=0, atol=0
    )


def test_early_stopping_counts_its_patience_across_a_resume_and_stays_stopped(demo_root, tmp_path):
    stopping = {"type": "EarlyStoppingHook", "monitor": "all", "patience": 2, "min_delta": 100}
    config = short_config(demo_root, tmp_path, train_cfg__max_epochs=9, default_hooks__early=stopping)
    stopped_and_resumed(config, 25)
    train(config, resume=True)
    last = Checkpoint.load(tmp_path / "last.pth")
    assert (last.iteration, list(last.progress["validations"])) == (30, [10, 20, 30])


def test_validation_follows_val_begin_and_val_interval(demo_root, tmp_path):
    train(short_config(demo_root, tmp_path, train_cfg=dict(max_epochs=5, by_epoch=True, val_begin=3, val_interval=2)))
    assert list(Checkpoint.load(tmp_path / "last.pth").progress["validations"]) == [40, 50]


def test_openmmlabs_usual_default_hooks(demo_root, tmp_path, capsys):
    hooks = dict(
        timer=dict(type="IterTimerHook"),
        logger=dict(type="LoggerHook", interval=5),
        param_scheduler=dict(type="ParamSchedulerHook"),
        checkpoint=dict(type="CheckpointHook", interval=1, max_keep_ckpts=2, save_best="other"),
        sampler_seed=dict(type="DistSamplerSeedHook"),
        visualization=None,
    )
    config = short_config(demo_root, tmp_path / "first", train_cfg__max_epochs=4, default_hooks=hooks)
    with pytest.raises(UserError, match="Stopped after"):
        train(config | {"default_hooks": hooks | {"stop": {"type": "SignalHook", "iteration": 25}}})
    before = {path.name for path in (tmp_path / "first").glob("*.pth")}
    results = train(config | {"work_dir": str(shutil.copytree(tmp_path / "first", tmp_path / "copy"))}, resume=True)
    assert {path.name for path in (tmp_path / "first").glob("*.pth")} == before
    best = f"best_other_epoch_{results['checkpoint']['epochs']:.0f}.pth"
    assert {path.name for path in (tmp_path / "copy").glob("*.pth")} == {
        "last.pth",
        "best.pth",
        "epoch_3.pth",
        "epoch_4.pth",
        best,
    }
    assert testing.test(config, tmp_path / "copy" / best)["metrics"] == results["metrics"]
    printed = capsys.readouterr().out
    assert all(
        text in printed for text in ("Epoch(train) [2][ 5/10]", "lr: ", "loss: ", "Epoch(val) [4]", "ood/other: ")
    )


def test_the_profiler_writes_its_trace_and_stays_out_of_a_test(demo_root, tmp_path):
    profiler = dict(type="ProfilerHook", by_epoch=False, profile_times=2, json_trace_path=str(tmp_path / "trace.json"))
    config = short_config(demo_root, tmp_path, train_cfg__max_iters=3, default_hooks__profiler=profiler)
    train(config)
    assert "aten::addmm" in (tmp_path / "trace.json").read_text()
    testing.test(config, tmp_path / "best.pth")


@HOOKS.register_module()
class MeddlingHook(Hook):
    def __init__(self, how):
        self.how = how

    def before_train_epoch(self, runner):
        if self.how == "freeze":
            runner.model.backbone.requires_grad_(False)

    def before_save_checkpoint(self, runner, checkpoint):
        checkpoint["mine"] = self if self.how == "pickle" else [1]

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        runner.train_loop.stop_training = self.how == "stop" and runner.iter == 2


@pytest.mark.parametrize(("how", "advice"), [("freeze", "lr_mult to 0"), ("pickle", "MeddlingHook.* only tensors")])
def test_what_a_hook_cannot_do_is_not_ignored(demo_root, tmp_path, how, advice):
    with pytest.raises(UserError, match=advice):
        train(short_config(demo_root, tmp_path, default_hooks__mine={"type": "MeddlingHook", "how": how}))
    assert not list(tmp_path.glob("*.pth"))


def test_any_hook_may_end_the_run_and_add_to_its_checkpoints(demo_root, tmp_path):
    mine = {"type": "MeddlingHook", "how": "stop"}
    assert train(short_config(demo_root, tmp_path, default_hooks__mine=mine))["checkpoint"]["iteration"] == 3
    assert torch.load(tmp_path / "best.pth")["mine"] == [1]
