"""Methods, rules and metrics in a user's own module, which is on no path."""

import os
import subprocess

import pytest

import vqaood
from tests.helpers import read_json, short_config, tool_command
from vqaood.apis.train import train
from vqaood.errors import UserError
from vqaood.runs.checkpoint import Checkpoint

MODULE = """
import numpy as np
from mmengine.evaluator import BaseMetric

from vqaood.models.objectives import PlainObjective
from vqaood.registry import METRICS, MODELS


@MODELS.register_module()
class Mine(PlainObjective):
    pass


@METRICS.register_module()
class Listed(BaseMetric):
    default_prefix = "mine"

    def process(self, data_batch, data_samples):
        self.results += [sample["pred_answer"] in sample["gt_answer"] for sample in data_samples]

    def compute_metrics(self, results):
        return {"listed": 100 * np.mean(results)}


@METRICS.register_module()
class SaysYes:
    def __init__(self, questions):
        pass

    def __call__(self, predictions):
        return {"says_yes": 100 * np.mean(np.array(predictions.values()) == "yes")}
"""
CONFIG = """
_base_ = "vqaood::baseline/updn_custom.py"
custom_imports = dict(imports=["my_parts"])
model = dict(backbone=dict(width=16), objective=dict(type="Mine"))
model["prediction_rules"] = dict(second=dict(type="MaskTopAnswer"))
train_cfg = dict(max_epochs=2)
evaluator = dict(type="Listed")
test_evaluator = dict(type="SaysYes")
"""


def run(folder, name, *arguments):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    return subprocess.run(tool_command(name, *arguments), cwd=folder, env=environment, capture_output=True, text=True)


def test_a_users_parts_reach_sweeps_reports_and_predictions(demo_root, tmp_path):
    (own := tmp_path / "own").mkdir()
    files = {"my_parts.py": MODULE, "mine.py": CONFIG, "sweep.py": "rows = [dict(label='Mine', config='mine.py')]"}
    for name, text in files.items():
        (own / name).write_text(text)
    arguments = ["own/sweep.py", "--data-root", demo_root, "--work-dir", "runs", "--seeds", 0]
    swept = run(tmp_path, "sweep.py", *arguments)
    assert not swept.returncode and "ood/mine/listed" in swept.stdout and "ood/says_yes" in swept.stdout, swept.stderr
    assert "1 of 1 runs are finished" in run(tmp_path, "sweep.py", *arguments, "--dry-run").stderr

    folder = tmp_path / "runs/mine/seed0"
    metrics, answers = read_json(folder / "results.json")["metrics"], read_json(folder / "predictions_ood.json")
    assert metrics["ood/says_yes"] == pytest.approx(
        100 * sum(each["answer"] == "yes" for each in answers) / len(answers)
    )
    assert metrics["ood/mine/listed"] >= metrics["ood/all"] != metrics["ood/second/all"]

    asking = [folder / "best.pth", "--features", demo_root / "features.h5", "--image", 7, "--question", "Is it red?"]
    assert "give them as --custom-imports" in run(own, "predict.py", *asking).stderr
    assert run(tmp_path, "predict.py", *asking, "--custom-imports", "own/my_parts.py").stdout.startswith("answer")


def test_a_checkpoint_cannot_name_a_function_as_a_type(demo_root, tmp_path):
    train(short_config(demo_root, tmp_path, train_cfg__max_iters=1))
    checkpoint = Checkpoint.load(tmp_path / "best.pth")
    checkpoint.config["tokenizer"] = {"type": "os.makedirs", "name": str(tmp_path / "ran")}
    checkpoint.save(tmp_path / "other.pth")
    with pytest.raises(UserError, match="no tokenizer type"):
        vqaood.Inferencer(tmp_path / "other.pth", demo_root / "features.h5")
    assert not (tmp_path / "ran").exists()
