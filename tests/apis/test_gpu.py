"""Whole runs on a GPU. The other GPU checks are the CUDA cases of tests that also run on a CPU."""

import pytest
import torch

from benchmarks.cases import CASES
from benchmarks.inputs import case_config, write_inputs
from tests.apis import probes  # noqa: F401
from tests.helpers import SHORT_RUN, cfg_options, read_json, run_tool, short_config, weights_of
from vqaood.apis.train import train
from vqaood.errors import UserError

pytestmark = pytest.mark.gpu
FLOAT32 = {"executor.precision": "float32"}


def assert_same_weights(first, second):
    torch.testing.assert_close(weights_of(first / "last.pth"), weights_of(second / "last.pth"), rtol=0, atol=1e-3)


def test_graphed_training_equals_plain_across_an_epoch_and_a_resume(demo_root, tmp_path):
    run = {"base": SHORT_RUN | FLOAT32, "model__scheme__eta": 0.5}
    train(short_config(demo_root, tmp_path / "plain", executor__cuda_graphs=False, **run))
    with pytest.raises(UserError, match="Stopped"):
        train(
            short_config(
                demo_root, tmp_path / "graphed", default_hooks__stop={"type": "SignalHook", "iteration": 13}, **run
            )
        )
    train(short_config(demo_root, tmp_path / "graphed", **run), resume=True)
    assert not any("Going on without" in log.read_text() for log in tmp_path.glob("graphed/*/*.log"))
    assert_same_weights(tmp_path / "plain", tmp_path / "graphed")


def test_nccl_with_one_rank(demo_root, tmp_path):
    train(short_config(demo_root, tmp_path / "alone", base=SHORT_RUN | FLOAT32))
    options = ["--data-root", demo_root, "--work-dir", tmp_path / "nccl", *cfg_options(SHORT_RUN, FLOAT32)]
    assert "1 × cuda" in run_tool("dist_train.sh", "configs/xggm/lxmert_demo.py", 1, *options).stdout
    assert_same_weights(tmp_path / "alone", tmp_path / "nccl")


def test_the_papers_batch_fits_12_gb(tmp_path):
    """In float32, since cards of that size and age have no bfloat16. A gigabyte is left for CUDA itself."""
    write_inputs(tmp_path)
    settings = {"train_dataloader.micro_batches": 4, "train_cfg.max_iters": 12, "feature_placement": "host"}
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(min(1.0, (11 << 30) / torch.cuda.mem_get_info()[1]))
    try:
        train(case_config(CASES["xggm_lxmert_train"], tmp_path, settings | FLOAT32))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert read_json(tmp_path / "run/results.json")["checkpoint"]["iteration"] == 12
