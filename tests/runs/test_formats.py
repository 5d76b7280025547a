"""What users stored with an earlier release opens whole."""

import shutil

import numpy as np
import pytest

from tests.helpers import ROOT, image_arrays, read_json
from vqaood.apis import test as testing
from vqaood.apis.train import train
from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.prepared import Protocol
from vqaood.errors import UserError
from vqaood.runs.checkpoint import Checkpoint
from vqaood.runs.config import DEFAULTS, with_overrides
from vqaood.runs.guarding import earlier_results
from vqaood.runs.identity import RunIdentity
from vqaood.runs.leaks import check_unseen
from vqaood.runs.loading import load_model
from vqaood.runs.results import Results

STORED = ROOT / "tests" / "formats" / "1"


def stored_config(path, work_dir):
    places = {"dataset.data_root": str(STORED), "work_dir": str(work_dir)}
    return with_overrides(DEFAULTS | Checkpoint.load(path).config, places)


def as_stored(metrics, stored):
    """Tests now give further scores, and no longer `balanced`."""
    kept = {name: value for name, value in stored.items() if not name.endswith("balanced")}
    return {name: metrics[name] for name in kept} == pytest.approx(kept)


def test_the_store_and_the_prepared_data():
    dataset = VQADataset(STORED)
    assert dataset.identity()["splits"] == read_json(STORED / "updn_results.json")["splits"]
    assert dataset.protocol.answers == ["café", "cat", "dog", "yes"]
    assert sorted(dataset.questions.original_ids()) == list(range(30))
    expected = image_arrays(2, regions=3, width=4)
    np.testing.assert_array_equal(dataset.store.arrays["features"][2], expected["features"].astype(np.float16))
    np.testing.assert_array_equal(dataset.store.arrays["object_ids"][2], expected["object_ids"])


@pytest.mark.parametrize("name", ["updn", "lxmert"])
def test_a_checkpoint_gives_its_stored_results(tmp_path, name):
    path = STORED / f"{name}_best.pth"
    results = testing.test(stored_config(path, tmp_path), path, tmp_path / "results.json")
    earlier_results(STORED / f"{name}_results.json")
    assert as_stored(results["metrics"], read_json(STORED / f"{name}_results.json")["metrics"])
    assert read_json(tmp_path / "predictions_ood.json") == read_json(STORED / f"{name}_predictions.json")


def test_a_stopped_run_resumes(tmp_path):
    shutil.copy(STORED / "updn_last.pth", tmp_path / "last.pth")
    train(stored_config(tmp_path / "last.pth", tmp_path), resume=True)
    finished = Checkpoint.load(tmp_path / "last.pth")
    assert finished.iteration == finished.optimizers["main"]["step"]["backbone.gru.bias_hh_l0"] == 4


@pytest.mark.parametrize("name", ["updn", "lxmert"])
def test_results_of_format_1_open_whole_and_as_a_new_test_gives_them(tmp_path, name):
    path, stored = STORED / f"{name}_results.json", read_json(STORED / f"{name}_results.json")
    opened = Results.load(path)
    assert {key: opened.as_json()[key] for key in stored} == stored | {"format_version": 2}
    weights = STORED / f"{name}_best.pth"
    testing.test(stored_config(weights, tmp_path), weights, tmp_path / "results.json")
    again = Results.load(tmp_path / "results.json")
    assert set(again.scores) >= set(opened.scores)
    assert RunIdentity.of_results(again, path).row == RunIdentity.of_results(opened, path).row


def test_format_2_opens_and_gives_its_stored_results(tmp_path):
    folder = STORED.with_name("2")
    stored = read_json(folder / "results.json")
    opened = Results.load(folder / "results.json").as_json()
    assert {key: opened[key] for key in stored} == stored
    config = with_overrides(stored_config(folder / "best.pth", tmp_path), {"dataset.data_root": str(folder)})
    results = testing.test(config, folder / "best.pth", tmp_path / "results.json")
    assert as_stored(results["metrics"], stored["metrics"]) and results["splits"] == stored["splits"]


@pytest.mark.parametrize(("version", "name"), [("1", "updn_best.pth"), ("2", "best.pth")])
def test_a_stored_checkpoint_still_knows_what_it_has_seen(version, name):
    dataset = VQADataset(STORED.with_name(version))
    dataset.protocol = Protocol([], {"test": ["train"]})
    with pytest.raises(UserError, match="trained or selected on"):
        check_unseen(Checkpoint.load(dataset.root / name), dataset)


def test_a_stored_alpha_that_had_no_effect_still_has_none(tmp_path):
    checkpoint = Checkpoint.load(STORED.with_name("2") / "best.pth")
    checkpoint.config["model"]["objective"] |= {"ensemble": False, "alpha": 0.3}
    checkpoint.save(tmp_path / "best.pth")
    assert not load_model(Checkpoint.load(tmp_path / "best.pth"), tmp_path).objective.is_mixed
