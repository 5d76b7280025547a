"""Whole runs on a GPU. The other GPU checks are the CUDA cases of tests that also run on a CPU."""

import numpy as np
import pytest
import torch

import vqaood
from benchmarks.cases import CASES
from benchmarks.inputs import case_config, write_inputs
from tests.apis import probes  # noqa: F401
from tests.helpers import SHORT_RUN, cfg_options, read_json, run_tool, short_config, weights_of
from vqaood.apis.train import train
from vqaood.datasets.placement import Destination, FeatureBank
from vqaood.engine.execution.cuda_graphs import WARMUP_CALLS, CudaGraphs, CudaRecorder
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
    """In float32, which takes the most. A gigabyte is left for CUDA itself."""
    write_inputs(tmp_path)
    settings = {"train_dataloader.micro_batches": 4, "train_cfg.max_iters": 24, "model.scheme.eta": 0.5}
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(min(1.0, (11 << 30) / torch.cuda.mem_get_info()[1]))
    try:
        train(case_config(CASES["xggm_lxmert_train"], tmp_path, settings | FLOAT32 | {"feature_placement": "host"}))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert read_json(tmp_path / "run/results.json")["checkpoint"]["iteration"] == 24
    assert not any("Going on without" in log.read_text() for log in tmp_path.glob("run/*/*.log"))


@pytest.mark.parametrize("backbone", ["updn", "mcan"])
def test_training_needs_no_c_compiler(demo_root, tmp_path, monkeypatch, backbone):
    for name, value in {"CC": "/no/compiler", "TRITON_CACHE_DIR": str(tmp_path / "triton")}.items():
        monkeypatch.setenv(name, value)
    options = ["--data-root", demo_root, "--work-dir", tmp_path / "run", *cfg_options({"train_cfg.max_iters": 5})]
    assert "1 × cuda" in run_tool("train.py", f"configs/baseline/{backbone}_custom.py", *options).stdout


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_an_inferencer_on_the_second_card_answers_as_on_the_first(demo_root, tmp_path):
    train(short_config(demo_root, tmp_path))
    images, questions = [str(n % 100) for n in range(4000)], ["What color is the cone?"] * 4000
    answers = []
    for card in ("cuda:0", "cuda:1"):
        ask = vqaood.Inferencer(tmp_path / "best.pth", demo_root / "features.h5", card, {"feature_placement": "host"})
        answers.append(ask.best_answers(images, questions))
        assert len(ask.executor.graphs)
    assert answers[0] == answers[1] and torch.cuda.current_device() == 0


def test_uploads_are_freed_after_a_capture_has_failed():
    gpu = torch.device("cuda", 0)
    graphs = CudaGraphs(CudaRecorder(gpu))
    for _ in range(WARMUP_CALLS + 1):
        graphs.run("waits", lambda: torch.ones(1, device=gpu) * torch.ones(1, device=gpu).item())
    bank = FeatureBank(np.ones((64, 36, 2048), np.float16), np.arange(64), Destination(gpu, placement="host"))
    before = torch.cuda.memory_reserved()
    for _ in range(100):
        size = bank.gather(np.arange(64), torch.arange(64, device=gpu)).nbytes
    assert not len(graphs) and torch.cuda.memory_reserved() - before < 10 * size
