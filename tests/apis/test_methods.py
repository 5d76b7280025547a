"""Every method through the same runs."""

import subprocess
import sys
from contextlib import nullcontext

import pytest
import torch

from tests import methods
from tests.apis import probes  # noqa: F401
from tests.helpers import ROOT, SPEC, read_json, short_config, tool_environment, weights_of
from vqaood import registry
from vqaood.apis import test as testing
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
        ([*methods.BACKBONES, "BLIP", "DecoderVLM"], registry.BACKBONES),
        (methods.OBJECTIVES, registry.OBJECTIVES),
        (methods.SCHEMES, registry.SCHEMES),
    ):
        assert set(names) == {name for name, kind in known.module_dict.items() if kind.__module__.startswith("vqaood.")}


@pytest.mark.parametrize(
    "pairing",
    [
        pytest.param(pairing, marks=[] if pairing in methods.EACH_PART else [pytest.mark.grid], id="-".join(pairing))
        for pairing in methods.EVERY_PAIRING
        if not methods.reason_to_refuse(*pairing)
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


def test_a_pairing_is_refused_for_its_reason_or_else_builds():
    for pairing in methods.EVERY_PAIRING:
        reason = methods.reason_to_refuse(*pairing)
        with pytest.raises(UserError, match=reason) if reason else nullcontext(), torch.device("meta"):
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


if __name__ == "__main__":
    from vqaood.engine.execution.world import joined_world

    with joined_world():
        for pairing in methods.EACH_PART:
            work_dir = f"{sys.argv[2]}/{'-'.join(pairing)}"
            train(config_for(pairing, sys.argv[1], work_dir, default_hooks__witness={"type": "WitnessHook"}))
