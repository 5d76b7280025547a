from dataclasses import asdict, replace

import pytest
import torch

from tests.helpers import SPEC, short_config, weights_of
from tests.methods import model_settings
from vqaood.apis.train import train
from vqaood.errors import UserError
from vqaood.models.vqa_model import build_model
from vqaood.runs.checkpoint import Checkpoint
from vqaood.runs.fine_tuning import start_from


def test_rows_follow_their_answers_and_words(tmp_path):
    settings = model_settings("UpDn", "RUBi", "PlainScheme")
    old = build_model(settings, SPEC)
    saved = Checkpoint(old.state_dict(), {"model": settings}, asdict(SPEC), {}, torch.empty(0), {}, 0, 0, None)
    saved.save(tmp_path / "old.pth")
    new = build_model(settings, replace(SPEC, answers=["c", "new", "a"], vocabulary=["0", "9", "new"]))
    fresh = new.objective.classifier[3].bias[1].item()
    assert "2 of 3 answers" in start_from(saved, tmp_path / "old.pth", new, settings)["loaded"]
    for name, rows in (("objective.classifier.3.weight_v", [2, 0]), ("backbone.word_embedding.weight", [0, 9])):
        assert torch.equal(
            new.get_parameter(name)[[0, 2] if "class" in name else [0, 1]], old.get_parameter(name)[rows]
        )
    square = "objective.question_branch.classifier.weight"
    assert new.get_parameter(square)[0, 2] == old.get_parameter(square)[2, 0]
    assert new.objective.classifier[3].bias[1] == fresh


def test_a_method_starts_from_a_baseline_and_remembers_what_that_has_seen(demo_root, tmp_path):
    train(short_config(demo_root, tmp_path / "base", "baseline/lxmert_demo.py"))
    start = {"load_from": str(tmp_path / "base/best.pth"), "train_cfg__max_iters": 1}  # Its warm-up starts from 0.
    results = train(short_config(demo_root, tmp_path / "tuned", **start))
    base, tuned = (weights_of(tmp_path / name / "best.pth") for name in ("base", "tuned"))
    torch.testing.assert_close({name: tuned[name] for name in base}, base, rtol=0, atol=0)
    assert "but scheme.generator" in results["start"]["loaded"]
    with pytest.raises(UserError, match="trained or selected on"):
        train(short_config(demo_root, tmp_path / "leak", dataset__protocol="classic", **start))
    with pytest.raises(UserError, match="not the configured one"):
        train(short_config(demo_root, tmp_path / "wide", model__backbone__width=32, **start))
