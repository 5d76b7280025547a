"""Runs that learn from hints or mutants."""

import pytest
import torch

from tests.helpers import short_config, write_json
from vqaood.apis.report import report
from vqaood.apis.train import train
from vqaood.datasets.dataset import PreparedFolder
from vqaood.errors import UserError
from vqaood.reporting.sections import ReportOptions
from vqaood.runs.checkpoint import Checkpoint

TINY = {"model.backbone.width": 8, "train_cfg.max_epochs": 1, "visualizer.vis_backends": []}


def test_hint_files_are_told_apart_by_content_and_may_move(demo_root, tmp_path):
    ids = PreparedFolder(demo_root).training().ids.values()

    def run(name, folder, region, seed=0, **options):
        (tmp_path / folder).mkdir(exist_ok=True)
        path = write_json(tmp_path / folder / "hints.json", dict.fromkeys(ids, torch.eye(6)[region].tolist()))
        settings = {"model.scheme.hints": {"type": "HintFile", "path": str(path)}, "randomness.seed": seed}
        return train(
            short_config(demo_root, tmp_path / "runs" / name, "gs/cf_updn_custom.py", TINY | settings), **options
        )

    first = run("first", "a", 0)
    with pytest.raises(UserError, match="not the same run: data.hints_or_mutants was"):
        run("first", "a", 1, resume=True)
    assert run("first", "moved", 0, resume=True)["metrics"] == first["metrics"]
    run("second", "b", 1, seed=1)
    report([tmp_path / "runs"], ReportOptions(out=tmp_path, figures=False))
    assert len((tmp_path / "scores.csv").read_text().splitlines()) == 3


def test_mutant_negates_although_no_training_question_does(demo_root, tmp_path):
    assert not any("not" in text.split() for text in PreparedFolder(demo_root).training().texts.names)
    train(short_config(demo_root, tmp_path, "mutant/updn_custom.py", TINY))
    assert "not" in Checkpoint.load(tmp_path / "last.pth").spec["vocabulary"]
    (log,) = tmp_path.glob("*/*.log")
    assert "Twins with other words or another image: 0" not in log.read_text()
