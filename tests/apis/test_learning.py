"""Each method, through its own-data config, learns what takes both the question and the image."""

import numpy as np
import pytest

from tests.helpers import ROOT, image_arrays, short_config, tsv_line, write_json, write_lines
from vqaood.apis.prepare import prepare_custom, prepare_demo
from vqaood.apis.train import train
from vqaood.models.backbones import UpDn
from vqaood.models.objectives import PlainObjective
from vqaood.preparation.features.importing import import_features
from vqaood.registry import BACKBONES, OBJECTIVES

CONFIGS = pytest.mark.parametrize(
    "path", sorted(ROOT.glob("configs/*/updn_custom.py")), ids=lambda path: path.parent.name
)
QUICK = {"model.backbone.width": 64, "model.backbone.word_width": 32, "tokenizer.max_length": 3}
QUICK |= {
    "train_cfg.max_epochs": 24,
    "optim_wrapper.optimizer.lr": 0.01,
    "param_scheduler.type": "WarmupLinearRate",
    "visualizer.vis_backends": [],
}
PRIOR = np.linspace(2, 1, 8) / 12


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """Each image shows two counts in two regions, and is asked for both. The test reverses the answers' prior."""
    root, rng, lines = tmp_path_factory.mktemp("scenes"), np.random.default_rng(0), []
    for name, count, prior in (("train", 400, PRIOR), ("test", 100, PRIOR[::-1])):
        rows = []
        for values in rng.choice(8, (count, 2), p=prior):
            arrays = image_arrays(image := len(lines), regions=2, width=16)
            arrays["features"] = 0.1 * arrays["features"] + np.eye(8)[values].flatten()
            lines.append(tsv_line(image, arrays))
            for asked, value in zip(("cubes", "balls"), values.tolist(), strict=True):
                rows.append(
                    {
                        "id": 2 * image + (asked == "balls"),
                        "image": image,
                        "question": f"How many {asked}?",
                        "answer": value,
                    }
                )
        write_json(root / f"{name}.json", rows)
    write_json(root / "hints.json", {number: [1, 0.9] for number in range(800)})
    import_features([write_lines(root / "features.tsv", lines)], root / "store.h5")
    prepare_custom(root / "train.json", root / "test.json", root, features=root / "store.h5")
    return root


def has_learned(results):
    """That takes both: the question alone, or the image alone, gets little over half."""
    return min(results["metrics"][name] for name in ("id/all", "ood/all")) > 95


@CONFIGS
def test_a_small_model_learns(path, scenes, tmp_path):
    config = short_config(scenes, tmp_path, path, QUICK)
    if config["model"]["scheme"]["type"] in ("CSS", "CL", "HINT", "SCR", "GS", "MUTANT"):
        config["model"]["scheme"]["hints"] = {"type": "HintFile", "path": str(scenes / "hints.json")}
    assert has_learned(train(config))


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
    metrics = train(short_config(tmp_path / "data", tmp_path / "run", path, {"train_cfg.max_epochs": 2}))["metrics"]
    assert metrics["id/all"] > 40 and metrics["id/other"] > 80
