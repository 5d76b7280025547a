"""Each method, through its own-data config, learns to read the image."""

import pytest

from tests.helpers import ROOT, short_config
from vqaood.apis.prepare import prepare_demo
from vqaood.apis.train import train
from vqaood.models.backbones import UpDn
from vqaood.models.objectives import PlainObjective
from vqaood.registry import BACKBONES, OBJECTIVES

CONFIGS = pytest.mark.parametrize(
    "path", sorted(ROOT.glob("configs/*/updn_custom.py")), ids=lambda path: path.parent.name
)
QUICK = {"model.backbone.width": 64, "model.backbone.word_width": 16, "tokenizer.max_length": 8}
QUICK |= {"train_cfg.max_epochs": 8, "optim_wrapper.optimizer.lr": 0.01, "visualizer.vis_backends": []}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    root = tmp_path_factory.mktemp("scenes")
    prepare_demo(root, train_scenes=600, test_scenes=100)
    return root


def has_learned(results):
    """Questions of the type "other" ask for a colour or a shape. Without the image, few can be answered."""
    return results["metrics"]["id/other"] > 90


@CONFIGS
def test_a_small_model_learns(path, scenes, tmp_path):
    assert has_learned(train(short_config(scenes, tmp_path, path, QUICK)))


@BACKBONES.register_module()
class WrongImages(UpDn):
    def forward(self, batch, objects=False, words=None):
        return super().forward(batch._replace(features=batch.features.roll(int(self.training), 0)), objects, words)


@OBJECTIVES.register_module()
class CutGradient(PlainObjective):
    def logits(self, encoded):
        return super().logits(encoded._replace(joint=encoded.joint.detach()))


@pytest.mark.parametrize("fault", [{"model.backbone.type": "WrongImages"}, {"model.objective.type": "CutGradient"}])
def test_a_broken_method_does_not(fault, scenes, tmp_path):
    assert not has_learned(train(short_config(scenes, tmp_path, "baseline/updn_custom.py", QUICK | fault)))


@pytest.mark.grid
@CONFIGS
def test_the_shipped_config_learns(path, tmp_path):
    prepare_demo(tmp_path / "data")
    # These begin by working against the question, so they need all their epochs. The rest need two.
    shortened = {} if path.parent.name in ("adavqa", "advreg", "lmh", "rmlvqa") else {"train_cfg.max_epochs": 2}
    metrics = train(short_config(tmp_path / "data", tmp_path / "run", path, shortened))["metrics"]
    assert metrics["id/all"] > 40 and metrics["id/other"] > 80
