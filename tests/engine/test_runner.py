"""What an OpenMMLab user writes from habit either works, or is refused with what to write instead."""

import copy
import os
import socket
import subprocess
import sys

import pytest
import torch
from mmengine import registry as stock
from mmengine.config import Config
from mmengine.hooks import Hook

from tests.apis.probes import DiaryHook
from tests.helpers import (
    ROOT,
    SHORT_RUN,
    cfg_options,
    read_json,
    run_tool,
    short_config,
    tool_command,
    tool_environment,
    weights_of,
)
from vqaood import registry
from vqaood.apis.train import train
from vqaood.errors import UserError

DEMO = "configs/xggm/lxmert_demo.py"


def test_a_runner_built_from_a_config_trains_and_tests(demo_root, tmp_path):
    expected = train(short_config(demo_root, tmp_path / "by_tool"))["metrics"]
    cfg = Config.fromfile(ROOT / DEMO)
    cfg.merge_from_dict(SHORT_RUN | {"dataset.data_root": str(demo_root), "work_dir": str(tmp_path / "run")})
    runner = stock.RUNNERS.build(cfg)
    runner.register_hook(DiaryHook())
    assert runner.train() is runner.model and len(DiaryHook.weights) == runner.iter == 20
    assert runner.test() == read_json(tmp_path / "run/results.json")["metrics"] == expected

    before = {path: path.read_bytes() for path in (tmp_path / "run").glob("*.*")}
    tester = registry.RUNNERS.build(short_config(demo_root, tmp_path / "run", load_from=str(tmp_path / "run/best.pth")))
    assert tester.test() == expected
    with pytest.raises(UserError, match="holds another run"):
        tester.train()
    assert {path: path.read_bytes() for path in before} == before


def test_mmengine_finds_the_runner_with_no_import():
    code = "from mmengine.registry import RUNNERS; print(RUNNERS.get('vqaood.VQARunner').__name__)"
    assert subprocess.check_output([sys.executable, "-c", code], env=tool_environment(), text=True) == "VQARunner\n"


def test_each_registry_is_a_child_of_mmengines():
    ours = [each for each in vars(registry).values() if isinstance(each, stock.Registry)]
    assert len(ours) > 12 and all(each.parent in vars(stock).values() for each in ours)


def test_amp_and_resume_as_openmmlab_spells_them(demo_root, tmp_path):
    options = ["--data-root", demo_root, "--work-dir", tmp_path, "--amp", "--auto-scale-lr", "--launcher", "none"]
    run_tool("train.py", DEMO, *options, *cfg_options(SHORT_RUN, {"train_cfg.max_iters": 2}))
    results = read_json(tmp_path / "results.json")
    assert results["precision"] != "float32" and results["config"]["auto_scale_lr"]["enable"]
    again = train(results["config"] | {"resume": True, "load_from": str(tmp_path / "last.pth")})
    assert again["metrics"] == results["metrics"]


def test_the_slurm_launcher_takes_one_task_for_each_rank(demo_root, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    (tmp_path / "scontrol").write_text("#!/bin/sh\necho 127.0.0.1\n")
    (tmp_path / "scontrol").chmod(0o755)
    witness = {"custom_imports.imports": "tests.apis.probes", "default_hooks.witness.type": "WitnessHook"}
    options = [
        "--data-root",
        demo_root,
        "--work-dir",
        tmp_path / "run",
        *cfg_options(SHORT_RUN, witness, {"train_cfg.max_iters": 2}),
    ]
    shared = {"SLURM_NTASKS": "2", "SLURM_NODELIST": "here", "MASTER_PORT": str(port), "CUDA_VISIBLE_DEVICES": ""}
    shared = tool_environment() | shared | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    tasks = [
        subprocess.Popen(
            tool_command("train.py", DEMO, "--launcher", "slurm", *options),
            env=shared | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank},
        )
        for rank in "01"
    ]
    assert [task.wait(200) for task in tasks] == [0, 0]
    torch.testing.assert_close(
        *(torch.load(tmp_path / f"run/rank{rank}.pt")["weights"] for rank in "01"), rtol=0, atol=0
    )


NO_SELECTION = {"dataset__protocol": "classic"}
EARLY = {"type": "EarlyStoppingHook", "monitor": "other"}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"train_dataloader": dict(num_workers=4)}, "no train_dataloader.num_workers. Remove it"),
        ({"val_dataloader__batch_size": 4}, "test_dataloader.batch_size applies"),
        ({"optim_wrapper__accumulative_counts": 2}, "micro_batches=N"),
        ({"compile": True}, "executor.compile=True"),
        ({"train_cfg__by_epoch": False}, "Set train_cfg.max_epochs"),
        ({"param_scheduler": [dict(type="CosineAnnealingMomentum")]}, "name ends in LR"),
        ({"param_scheduler": [dict(type="LinearParamScheduler", param_name="weight_decay")]}, "name ends in LR"),
        ({"param_scheduler": [dict(type="MultiStepLR")]}, "MultiStepLR cannot take"),
        ({"param_scheduler": [dict(type="ReduceOnPlateauLR")]}, "watches 'loss', which validation does not give"),
        ({"optim_wrapper__paramwise_cfg": dict(custom_keys={"neck": {}})}, "'neck', which is in no parameter's name"),
        ({"optim_wrapper__paramwise_cfg": dict(norm_decay=0)}, "unknown field `norm_decay`"),
        ({"optim_wrapper__clip_grad": dict(clip_value=1)}, "type='value'"),
        ({"optim_wrapper__type": "AmpOptimWrapper", "executor__precision": "float32"}, "asks for mixed precision"),
        ({"auto_scale_lr": dict(enable=True, base_batch_size=None)}, "needs base_batch_size"),
        ({"launcher": "pytorch"}, "RANK is not set"),
        ({"default_hooks__early": EARLY | {"monitor": "accuracy/top1"}}, "watches 'accuracy/top1'"),
        ({"default_hooks__early": EARLY, **NO_SELECTION}, "EarlyStoppingHook needs a selection set"),
        ({"train_cfg__val_interval": 2, **NO_SELECTION}, "val_interval needs a selection set"),
        (
            {"default_hooks__more": dict(type="CheckpointHook", published_keys=["state_dict"])},
            "no setting 'published_keys'",
        ),
        ({"load_from": "nowhere.pth"}, "nowhere.pth does not exist"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(demo_root, tmp_path, overrides, message):
    with pytest.raises(UserError, match=message):
        train(short_config(demo_root, tmp_path / "run", **overrides))
    assert not (tmp_path / "run").exists()


def runner_for(demo_root, work_dir, **overrides):
    overrides = {"executor__precision": "float32", "train_cfg__max_epochs": 1} | overrides
    return registry.RUNNERS.build(short_config(demo_root, work_dir, "baseline/lxmert_demo.py", **overrides))


@pytest.fixture(scope="module")
def plain_run(demo_root, tmp_path_factory):
    runner_for(demo_root, folder := tmp_path_factory.mktemp("plain")).train()
    return folder / "best.pth"


def test_a_hook_may_assign_a_parameters_data(demo_root, tmp_path, plain_run):
    class Clamping(Hook):
        def before_train_iter(self, runner, **unused):
            for parameter in runner.model.parameters():
                parameter.data = parameter.data.clamp(-100, 100)

    (runner := runner_for(demo_root, tmp_path)).register_hook(Clamping())
    torch.testing.assert_close(dict(runner.train().state_dict()), weights_of(plain_run))


def test_training_again_after_an_error_starts_afresh(demo_root, tmp_path, plain_run):
    class FailingOnce(Hook):
        faults = [KeyError()]

        def before_train_iter(self, runner, **unused):
            if runner.iter == 5 and self.faults:
                raise self.faults.pop()

    (runner := runner_for(demo_root, tmp_path)).register_hook(FailingOnce())
    with pytest.raises(KeyError):
        runner.train()
    torch.testing.assert_close(dict(runner.train().state_dict()), weights_of(plain_run))


def test_a_schedulers_peak_does_not_thaw_a_frozen_part(demo_root, tmp_path):
    scheduler = {"_delete_": True, "type": "OneCycleLR", "eta_max": 1e-3, "by_epoch": False}
    runner = runner_for(demo_root, tmp_path, param_scheduler=scheduler, optim_wrapper__lr_mult={"backbone": 0})
    before = copy.deepcopy(runner.model.backbone.state_dict())
    torch.testing.assert_close(runner.train().backbone.state_dict(), before, rtol=0, atol=0)


def test_changes_that_would_be_lost_are_refused(demo_root, tmp_path, plain_run):
    runner = runner_for(demo_root, tmp_path, load_from=plain_run)
    runner.model.backbone.requires_grad_(False)
    with pytest.raises(UserError, match="changes to runner.model would be lost"):
        runner.train()
    runner.cfg.train_cfg.max_epochs = 3
    with pytest.raises(UserError, match="runner.cfg has been changed"):
        runner.train()
    with pytest.raises(UserError, match="not the configured one: it has heads="):
        runner_for(demo_root, tmp_path, load_from=plain_run, model__backbone__heads=1).train()
