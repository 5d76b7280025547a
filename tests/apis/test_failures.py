"""Full disks, killed processes and odd input: nothing is lost, and nothing hangs."""

import os
import re
import resource
import subprocess
from contextlib import contextmanager

import pytest
import torch

from tests.apis import probes  # noqa: F401
from tests.helpers import (
    SHORT_RUN,
    cfg_options,
    image_arrays,
    read_json,
    run_tool,
    short_config,
    tool_command,
    tool_environment,
    tsv_line,
    weights_of,
    write_json,
    write_lines,
)
from vqaood.apis import test as testing
from vqaood.apis.prepare import prepare_custom
from vqaood.apis.train import train
from vqaood.datasets.store import FeatureStore
from vqaood.errors import UserError
from vqaood.preparation.features.importing import import_features
from vqaood.runs.checkpoint import Checkpoint


@contextmanager
def room_for(size):
    """Writes past `size` bytes of any file fail, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_ctrl_c_saves_and_a_full_disk_leaves_that_checkpoint(demo_root, tmp_path):
    train(short_config(demo_root, tmp_path / "whole"))
    interrupt = {"type": "SignalHook", "iteration": 3, "name": "SIGINT"}
    with pytest.raises(UserError, match="Stopped after iteration 3"):
        train(short_config(demo_root, tmp_path / "run", default_hooks__stop=interrupt))
    with room_for((tmp_path / "run/last.pth").stat().st_size // 2), pytest.raises(UserError, match="Could not write"):
        train(short_config(demo_root, tmp_path / "run"), resume=True)
    assert Checkpoint.load(tmp_path / "run/last.pth").iteration == 3 and not list(tmp_path.glob("run/.*.writing"))
    train(short_config(demo_root, tmp_path / "run"), resume=True)
    torch.testing.assert_close(*(weights_of(tmp_path / name / "best.pth") for name in ("whole", "run")), rtol=0, atol=0)


def test_a_kill_between_the_two_checkpoints_loses_nothing(demo_root, tmp_path):
    config = short_config(demo_root, tmp_path, dataset__protocol="classic")
    whole = train(config)
    (tmp_path / "best.pth").rename(tmp_path / ".best.pth.writing")
    assert train(config, resume=True)["metrics"] == whole["metrics"]
    assert not (tmp_path / ".best.pth.writing").exists()


def test_when_one_rank_dies_the_other_does_not_hang(demo_root, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    killing = {"type": "SignalHook", "iteration": 13, "name": "SIGKILL"}
    killing = {f"default_hooks.kill.{key}": value for key, value in killing.items()}
    options = cfg_options(SHORT_RUN, killing, {"custom_imports.imports": "tests.apis.probes"})
    run_tool(
        "dist_train.sh",
        "configs/xggm/lxmert_demo.py",
        2,
        "--data-root",
        demo_root,
        "--work-dir",
        tmp_path,
        *options,
        fails=True,
    )
    assert Checkpoint.load(tmp_path / "last.pth").iteration == 10


LINES = [tsv_line(n, image_arrays(n, regions=3 + n % 5)) for n in range(300)]


@pytest.fixture
def store(tmp_path):
    import_features([write_lines(tmp_path / "old.tsv", LINES)], tmp_path / "store.h5")
    return tmp_path / "store.h5"


def test_a_killed_import_leaves_the_older_store(tmp_path, store):
    before = store.read_bytes()
    os.mkfifo(tmp_path / "pipe.tsv")
    command = tool_command("prepare_data.py", "features", tmp_path / "pipe.tsv", "--out", store)
    with subprocess.Popen(command, env=tool_environment()) as importing, (tmp_path / "pipe.tsv").open("w") as pipe:
        pipe.write("\n".join(LINES[:200] * 100))  # More than the reader buffers, so it is in mid-import.
        pipe.flush()
        importing.kill()
    assert store.read_bytes() == before
    assert {path.name for path in tmp_path.iterdir()} == {"old.tsv", "pipe.tsv", "store.h5", ".store.h5.lock"}


@pytest.mark.parametrize("share", [0.1, 0.95], ids=["spooling", "laying out"])
def test_an_import_onto_a_full_disk_leaves_the_older_store(tmp_path, store, share):
    before = store.read_bytes()
    with room_for(int(share * len(before))), pytest.raises(UserError, match="Could not write .*store.h5"):
        import_features([tmp_path / "old.tsv"], store)
    assert store.read_bytes() == before and len(FeatureStore(store).image_ids) == 300


@pytest.mark.parametrize("name", ["baseline/updn_custom.py", "baseline/lxmert_demo.py"])
def test_odd_questions_on_unequal_regions_get_answers_that_do_not_depend_on_the_batch(tmp_path, store, name, capsys):
    rows = [{"image": n, "question": f"What is {n % 7}?", "answer": n % 7} for n in range(300)]
    odd = ["Qu'est-ce que c'est, ça?", "word " * 300, "???", "\u200b\x00"]
    tested = [{"image": n, "question": text, "answer": "1"} for n in range(10) for text in odd]
    prepare_custom(
        write_json(tmp_path / "a.json", rows),
        write_json(tmp_path / "b.json", tested),
        tmp_path / "data",
        features=store,
    )
    config = short_config(
        tmp_path / "data",
        tmp_path / "run",
        name,
        {"model.backbone.width": 16, "train_cfg.max_epochs": 2},
        dataset__protocol=None,
        executor__precision="float32",
    )
    train(config)
    assert re.search(r"Questions cut to the tokenizer's length: [12]0\n", capsys.readouterr().out)
    config["test_dataloader"]["batch_size"] = 1
    testing.test(config, tmp_path / "run/best.pth", tmp_path / "results.json")
    for report, size in (("ood", 40), ("id", 30)):
        together, alone = (read_json(folder / f"predictions_{report}.json") for folder in (tmp_path / "run", tmp_path))
        assert together == alone and len(alone) == size
