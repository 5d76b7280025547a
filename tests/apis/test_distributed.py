from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.distributed as dist

from tests.helpers import SHORT_RUN, cfg_options, read_json, run_tool, weights_of
from vqaood.datasets.loaders import Ranks
from vqaood.engine.execution.world import World

DEMO = "configs/xggm/lxmert_demo.py"
PROBED = {"custom_imports.imports": "tests.apis.probes", "default_hooks.witness.type": "WitnessHook"}
# An odd batch, so that the ranks' shares differ.
WITHOUT_CHANCE = {
    "model.backbone.dropout": 0.0,
    "model.scheme.type": "XGGMWithFixedNoise",
    "model.scheme.eta": 0.5,
    "model.scheme.generator.dropout": 0.0,
    "train_dataloader.batch_size": 33,
    "train_cfg.max_epochs": 1,
    "executor.precision": "float32",
}


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def test_two_ranks_match_one_process(demo_root, tmp_path):
    options = ["--data-root", demo_root, *cfg_options(SHORT_RUN, PROBED, WITHOUT_CHANCE)]
    run_tool("train.py", DEMO, "--work-dir", tmp_path / "one", *options)
    run_tool("dist_train.sh", DEMO, 2, "--work-dir", tmp_path / "two", *options)

    alone, first, second = (torch.load(tmp_path / name) for name in ("one/rank0.pt", "two/rank0.pt", "two/rank1.pt"))
    assert first["updates"] == second["updates"] == alone["updates"]
    assert {tuple(names) for names in first["updates"]} == {("relation", "plain"), ("node", "plain")}
    torch.testing.assert_close(first["weights"], second["weights"], rtol=0, atol=0)
    torch.testing.assert_close(first["weights"], alone["weights"], rtol=0, atol=1e-4)

    run_tool("dist_test.sh", DEMO, tmp_path / "one/best.pth", 2, "--out", tmp_path / "again/results.json", *options)
    results = read_json(tmp_path / "one/results.json")
    assert results["splits"]["ood"]["size"] % 2 == 1
    assert read_json(tmp_path / "again/results.json")["metrics"] == results["metrics"]
    for folder in ("two", "again"):
        ids = [record["question_id"] for record in read_json(tmp_path / folder / "predictions_ood.json")]
        assert len(ids) == len(set(ids)) == results["splits"]["ood"]["size"]
    assert read_json(tmp_path / "again/predictions_ood.json") == read_json(tmp_path / "one/predictions_ood.json")


def test_ranks_exchange_large_and_empty_results_with_no_second_process_group():
    port = dist.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    sent = [torch.arange(3_000_000), torch.empty(0, 3)]

    def as_rank(rank):
        world = World(torch.device("cpu"), Ranks(rank, 2), dist.TCPStore("127.0.0.1", port.port))
        return world.gather(sent[rank]), [world.any(rank == 1), world.any(False)]

    with ThreadPoolExecutor(2) as pool:
        for gathered, flags in pool.map(as_rank, range(2)):
            torch.testing.assert_close(gathered, sent)
            assert flags == [True, False]
    assert port.num_keys() < 8


def test_two_ranks_stop_together_and_resume_exactly(demo_root, tmp_path):
    def run(name, *flags, fails=False, **more):
        options = ["--data-root", demo_root, "--work-dir", tmp_path / name, *cfg_options(SHORT_RUN, PROBED, more)]
        return run_tool("dist_train.sh", DEMO, 2, *flags, *options, fails=fails)

    run("whole")
    stopped = run("parts", fails=True, **{"default_hooks.stop.type": "SignalHook", "default_hooks.stop.iteration": 13})
    assert "Stopped after iteration 13" in stopped.stderr
    run("parts", "--resume")
    torch.testing.assert_close(
        *(weights_of(tmp_path / name / "last.pth") for name in ("whole", "parts")), rtol=0, atol=0
    )
