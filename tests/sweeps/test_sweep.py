import csv
import os
import shlex
import signal
import subprocess
import time

import pytest
import torch

from tests.helpers import ROOT, read_json, run_tool, short_config, tool_command, tool_environment, weights_of
from vqaood.apis.sweep import sweep
from vqaood.apis.train import train
from vqaood.errors import UserError
from vqaood.io.command_line import as_cfg_options, parse_value
from vqaood.sweeps.checks import unfinished
from vqaood.sweeps.definition import Sweep
from vqaood.sweeps.plan import Data, plan
from vqaood.sweeps.scheduler import slots

SMALL = {"model.backbone.width": 16, "train_cfg.max_epochs": 6, "visualizer.vis_backends": []}
SWEEP = f"""
seeds = [0, 1]
baseline = "Plain; $HOME"
options = {SMALL}
rows = [
    dict(label="Diverges", config="baseline/updn", options={{"optim_wrapper.optimizer.lr": 1e30}}),
    dict(label="Prior", reference="prior"),
    dict(label=baseline, config="baseline/updn"),
    dict(label="Masked", retest=baseline, options={{"model.mask_top_answer": True}}),
]
"""


def test_a_killed_sweep_goes_on_and_one_failure_stops_nothing(demo_root, tmp_path):
    (tmp_path / "mine.py").write_text(SWEEP)
    arguments = [tmp_path / "mine.py", "--data-root", demo_root, "--work-dir", tmp_path / "runs", "--jobs", 2]
    command = tool_command("sweep.py", *arguments, "--only", "Plain", "--seeds", 0)
    first, cut = (
        subprocess.Popen(command, env=tool_environment(), start_new_session=True),
        tmp_path / "runs/plain_home/seed0",
    )
    while not (cut / "last.pth").exists():
        assert first.poll() is None
        time.sleep(0.002)
    os.killpg(first.pid, signal.SIGKILL)
    first.wait()

    done = run_tool("sweep.py", *arguments, fails=True)
    assert "2 of 7 runs failed" in done.stderr and "Diverges, seed 1: Training stopped" in done.stderr
    assert "Resuming after iteration" in (cut / "sweep.log").read_text()
    train(short_config(demo_root, tmp_path / "whole", "baseline/updn_custom.py", SMALL))
    torch.testing.assert_close(weights_of(cut / "last.pth"), weights_of(tmp_path / "whole/last.pth"), rtol=0, atol=1e-3)
    table = list(csv.DictReader((tmp_path / "runs/_report/scores.csv").read_text().splitlines()))
    assert [(row["method"], row["seeds"]) for row in table] == [("Prior", ""), ("Plain; $HOME", "2"), ("Masked", "2")]
    assert (tmp_path / "runs/_report/id_ood.pdf").is_file()

    left = run_tool("sweep.py", *arguments, "--dry-run").stdout.splitlines()
    assert [shlex.split(line)[-1] for line in left] == ["label=Diverges"] * 2
    with pytest.raises(UserError, match="holds another run: train_cfg.max_epochs was 6 and is now 1"):
        sweep(tmp_path / "mine.py", demo_root, tmp_path / "runs", overrides={"train_cfg.max_epochs": 1})


@pytest.mark.parametrize("path", sorted((ROOT / "configs/sweeps").glob("*.py")), ids=lambda path: path.stem)
def test_every_shipped_sweep_suits_any_data(path, tmp_path):
    settings = Sweep.load(path)
    settings.seeds = [0]
    for benchmark in ("vqacp", "gqaood", "vqa2", "custom", "synthetic demo"):
        jobs = plan(settings, path, settings.chosen_rows([]), Data(tmp_path, benchmark, None), tmp_path, {})
        assert len({repr(job.config | {"label": "", "work_dir": ""}) for job in jobs if not job.row.reference}) == sum(
            not job.row.reference for job in jobs
        )
    assert unfinished(jobs, dataset=None) == jobs


def test_an_option_reaches_the_rows_that_have_it(tmp_path, capsys):
    path, glove = ROOT / "configs/sweeps/xggm_comparison.py", "my files/glove, 6B.txt"
    sweep(
        path,
        work_dir=tmp_path,
        seeds=[0],
        only=["LMH", "LXMERT"],
        overrides={"model.backbone.glove": glove},
        dry_run=True,
    )
    commands = capsys.readouterr().out.splitlines()
    assert [f"model.backbone.glove={glove!r}" in shlex.split(line) for line in commands] == [True] * 2 + [False] * 6
    with pytest.raises(UserError, match="Did you mean 'glove'"):
        sweep(path, work_dir=tmp_path, only=["LMH"], overrides={"model.backbone.glov": glove}, dry_run=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "value", ["007", "7", "None", "a b", "a,b", "it's (x)", "", 1e-9, None, True, [1, "b c"], {"a": [0.5]}]
)
def test_an_option_survives_the_command_line(value):
    assert parse_value(as_cfg_options({"key": value})[1].removeprefix("key=")) == value


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("[dict(label='a')]", "exactly one of"),
        ("[dict(label='a', confg='baseline/updn')]", "unknown field `confg`"),
        ("[dict(label='a', config='baseline/none')]", "No shipped config"),
        ("[dict(label='a', config='baseline/updn', grid={'model.backbone.width': []})]", "no values"),
        ("[dict(label='a', config='baseline/updn', options={'optim_wrapper.lr_mult.bakbone': 2})]", "no part of"),
        ("[dict(label='a', retest='b')]", "has no row 'b'"),
        ("[dict(label=name, config='baseline/updn') for name in ('A+', 'a')]", "share the folder"),
        ("[dict(label='a', config='genb/updn', options={'model.objective.type': 'LMH'})]", "a: GenB sets"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(demo_root, tmp_path, rows, cause):
    (tmp_path / "bad.py").write_text(f"rows = {rows}")
    with pytest.raises(UserError, match=cause):
        sweep(tmp_path / "bad.py", demo_root, tmp_path / "runs")
    assert not (tmp_path / "runs").exists()


def test_a_changed_reference_row_is_not_taken_for_finished(demo_root, tmp_path):
    path, options = tmp_path / "mine.py", {"evaluator.rule": 2017, "dataset.features": str(demo_root / "features.h5")}
    path.write_text("rows = [dict(label='a', reference='prior')]")
    sweep(path, demo_root, tmp_path / "runs", overrides=options)
    sweep(path, demo_root, tmp_path / "runs", overrides=options, dry_run=True)
    with pytest.raises(UserError, match="evaluator.rule was 2017"):
        sweep(path, demo_root, tmp_path / "runs")
    path.write_text("rows = [dict(label='a', reference='inverted-prior')]")
    with pytest.raises(UserError, match="reference was 'prior'"):
        sweep(path, demo_root, tmp_path / "runs", overrides=options)


def test_runs_are_spread_over_the_visible_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert [slot["CUDA_VISIBLE_DEVICES"] for slot in slots(None, None)] == ["3", "5"]
    assert [slot["CUDA_VISIBLE_DEVICES"] for slot in slots(["1", "2"], 3)] == ["1", "2", "1"]


def test_a_slurm_batch_job_trains_and_resumes_when_it_is_requeued(demo_root, tmp_path):
    stand_ins = {
        "sbatch": f'echo "$@" > {tmp_path}/submitted; cat > {tmp_path}/job',
        "srun": f'echo "$@" > {tmp_path}/asked; while [[ $1 == --* ]]; do shift; done\n'
        'SLURM_NNODES=1 SLURM_NODEID=0 SLURM_JOB_NODELIST=here exec "$@"',
        "scontrol": "echo 127.0.0.1",
    }
    for name, script in stand_ins.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    stop = {"custom_imports.imports": "tests.apis.probes", "default_hooks.stop": {"type": "SignalHook", "iteration": 2}}
    options = ["--data-root", demo_root, *as_cfg_options(SMALL | stop)]
    command = tool_command(
        "slurm_train.sh", "short", "my job", "configs/baseline/updn_custom.py", tmp_path / "my run", *options
    )
    environment = tool_environment() | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SBATCH": "1"}
    subprocess.run(command, env=environment, check=True)
    assert "--gres=gpu:1 --cpus-per-task=4 --requeue" in (tmp_path / "submitted").read_text()
    assert [subprocess.run(["bash", tmp_path / "job"], env=environment).returncode for _ in range(2)] == [1, 0]
    assert "--job-name=my job --nodes=1 --ntasks-per-node=1 --gres=gpu:1" in (tmp_path / "asked").read_text()
    assert read_json(tmp_path / "my run/results.json")["config"]["train_cfg"]["max_epochs"] == 6
