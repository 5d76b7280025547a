"""Every method through the same runs."""

import subprocess
import sys

import pytest
import torch

from tests import methods
from tests.apis import probes  # noqa: F401
from tests.helpers import ROOT, SPEC, read_json, short_config, tool_environment, weights_of
from vqaood import registry
from vqaood.apis import test as testing
from vqaood.apis.prepare import prepare_demo
from vqaood.apis.train import train
from vqaood.errors import UserError
from vqaood.models.vqa_model import VQAModel


def config_for(pairing, data_root, work_dir, **overrides):
    # The last of an epoch's three batches has one question.
    base = {"train_cfg.max_epochs": 2, "train_dataloader.batch_size": 160, "visualizer.vis_backends": []}
    config = short_config(data_root, work_dir, "xggm/updn_custom.py", base, **overrides)
    config["model"] = methods.model_settings(*pairing)
    if pairing[0] == "LXMERT":
        config["tokenizer"] = dict(type="WordPieceTokenizer", vocabulary=None, max_length=10)
    return config


def test_the_lists_here_name_every_shipped_part():
    for names, known in (
        (methods.BACKBONES, registry.BACKBONES),
        (methods.OBJECTIVES, registry.OBJECTIVES),
        (methods.SCHEMES, registry.SCHEMES),
    ):
        assert set(names) == {name for name, kind in known.module_dict.items() if kind.__module__.startswith("vqaood.")}


@pytest.mark.parametrize(
    "pairing",
    [
        pytest.param(pairing, marks=[] if pairing in methods.EACH_PART else [pytest.mark.grid], id="-".join(pairing))
        for pairing in methods.EVERY_PAIRING
        if methods.makes_sense(*pairing)
    ],
)
def test_it_trains_saves_resumes_and_tests(pairing, demo_root, tmp_path):
    whole = train(config_for(pairing, demo_root, tmp_path / "whole"))
    stop = {"type": "SignalHook", "iteration": 2}
    with pytest.raises(UserError, match="Stopped after iteration 2"):
        train(config_for(pairing, demo_root, tmp_path / "parts", default_hooks__stop=stop))
    config = config_for(pairing, demo_root, tmp_path / "parts")
    train(config, resume=True)
    exact = {} if torch.cuda.is_available() else {"rtol": 0, "atol": 0}
    torch.testing.assert_close(*(weights_of(tmp_path / name / "last.pth") for name in ("whole", "parts")), **exact)
    assert testing.test(config, tmp_path / "parts/best.pth")["metrics"] == whole["metrics"]


def test_pairings_that_make_no_sense_are_refused():
    refused = [pairing for pairing in methods.EVERY_PAIRING if not methods.makes_sense(*pairing)]
    assert len(refused) == 91
    for pairing in refused:
        with pytest.raises(UserError, match="needs a model that sees the image|GenB sets"), torch.device("meta"):
            VQAModel(SPEC, **methods.model_settings(*pairing))


def test_all_parts_train_on_two_ranks(demo_root, tmp_path):
    """One launch for all, since starting the ranks takes longer than the runs."""
    command = ["bash", ROOT / "tools/torchrun.sh", "2", "-m", __name__, demo_root, tmp_path]
    subprocess.run(command, env=tool_environment() | {"CUDA_VISIBLE_DEVICES": ""}, check=True, timeout=300)
    for pairing in methods.EACH_PART:
        first, second = (torch.load(tmp_path / "-".join(pairing) / f"rank{rank}.pt")["weights"] for rank in range(2))
        torch.testing.assert_close(first, second, rtol=0, atol=0)
        assert (tmp_path / "-".join(pairing) / "results.json").is_file()


def test_the_masked_model_gives_its_second_answer(demo_root, tmp_path):
    config = config_for(("UpDn", "PlainObjective", "PlainScheme"), demo_root, tmp_path)
    train(config)
    masked = testing.test(config, tmp_path / "best.pth", tmp_path / "masked.json", {"model.mask_top_answer": True})
    assert masked["config"]["model"]["mask_top_answer"]
    first, second = (read_json(tmp_path / name) for name in ("predictions_ood.json", "masked_predictions_ood.json"))
    assert all(one["answer"] != other["answer"] for one, other in zip(first, second, strict=True))


@pytest.fixture(scope="module")
def whole_demo(tmp_path_factory):
    root = tmp_path_factory.mktemp("whole_demo")
    prepare_demo(root)
    return root


@pytest.mark.grid
@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*/updn_custom.py")), ids=lambda path: path.parent.name)
def test_own_data_configs_learn_the_built_in_data(path, whole_demo, tmp_path):
    """Guessing among the answers of a question's type scores about 30, and 17 on "other", which needs the image."""
    # These begin by working against the question, so they need all their epochs. The rest need two.
    shortened = {} if path.parent.name in ("adavqa", "advreg", "lmh", "rmlvqa") else {"train_cfg.max_epochs": 2}
    results = train(short_config(whole_demo, tmp_path, path, shortened))
    assert results["metrics"]["id/all"] > 40
    assert results["metrics"]["id/other"] > 80


if __name__ == "__main__":
    from vqaood.apis.train import train_in
    from vqaood.engine.distributed import joined_world

    with joined_world() as world:
        for pairing in methods.EACH_PART:
            witness = {"type": "WitnessHook"}
            train_in(
                world,
                config_for(pairing, sys.argv[1], f"{sys.argv[2]}/{'-'.join(pairing)}", default_hooks__witness=witness),
            )
