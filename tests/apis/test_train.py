import shutil

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.apis import probes  # noqa: F401
from tests.helpers import (
    ROOT,
    SHORT_RUN,
    cfg_options,
    image_arrays,
    read_json,
    run_tool,
    short_config,
    tsv_line,
    weights_of,
    write_lines,
)
from vqaood.apis import test as testing
from vqaood.apis.config import load_config
from vqaood.apis.evaluate import evaluate_files, evaluate_prepared
from vqaood.apis.prepare import prepare_demo
from vqaood.apis.train import train
from vqaood.engine.building import checked
from vqaood.engine.hooks.building import build_hooks
from vqaood.errors import UserError
from vqaood.models.vqa_model import VQAModel
from vqaood.preparation.features.importing import import_features
from vqaood.runs.checkpoint import Checkpoint
from vqaood.runs.work_dir import claimed
from vqaood.structures import DataSpec

CONFIGS = sorted(path for path in (ROOT / "configs").glob("*/*.py") if path.parent.name not in ("_base_", "sweeps"))
DEMO = "configs/xggm/lxmert_demo.py"
UPDN_RUN = {
    "model.backbone.width": 16,
    "model.scheme.relations.type": "FeatureRelations",
    "train_cfg.max_epochs": 2,
    "train_dataloader.batch_size": 30,
}


@pytest.fixture(scope="module")
def finished(demo_root, tmp_path_factory):
    work_dir = tmp_path_factory.mktemp("finished")
    train(short_config(demo_root, work_dir))
    return work_dir


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_shipped_config_builds(path):
    config = load_config(path)
    checked(config)
    assert config["auto_scale_lr"] == {"base_batch_size": config["train_dataloader"]["batch_size"]}
    with torch.device("meta"):
        model = VQAModel(DataSpec(["a"] * 2274, ["w"] * 30522, 0, 36, 2048), **config["model"])
    hooks = {type(hook).__name__ for hook in build_hooks(config)}
    assert model.scheme.required_hook in {None, *hooks}
    if path.stem == "lxmert_vqacp":
        assert sum(parameter.numel() for parameter in model.backbone.parameters()) == 207_936_768


def test_a_run_leaves_checkpoints_results_and_curves(finished, demo_root):
    results = read_json(finished / "results.json")
    names = ("all", "yes/no", "number", "other")
    assert list(results["metrics"])[:12] == [f"{split}/{name}" for split in ("ood", "id", "gap") for name in names]
    assert (results["protocol"], results["scoring_rule"], results["relations"]) == ("xggm", "2021", "features")
    assert results["selection"]["rule"] == "best 'other' on select"
    for split in ("ood", "id"):
        rescored = evaluate_prepared(finished / f"predictions_{split}.json", demo_root, [split])
        assert [rescored.metrics[name] for name in names] == [results["metrics"][f"{split}/{name}"] for name in names]
        assert rescored.splits[split] == results["splits"][split]
    assert isinstance(read_json(finished / "predictions_ood.json")[0]["question_id"], int)

    events = EventAccumulator(str(next(finished.glob("*/vis_data")))).Reload()
    assert {"relation/divergence", "plain/answer", "lr"} <= set(events.Tags()["scalars"])
    best = max(events.Scalars("select/other"), key=lambda event: event.value)
    assert Checkpoint.load(finished / "best.pth").iteration == best.step == results["checkpoint"]["iteration"]
    assert load_config(finished / "config.py") == results["config"]


def test_the_test_tool_repeats_the_scores_with_the_checkpoints_own_model(finished, demo_root):
    before = (finished / "results.json").read_bytes()
    printed = run_tool("test.py", DEMO, finished / "best.pth", "--data-root", demo_root).stdout
    (path,) = finished.glob("test_*/results.json")
    assert read_json(path)["metrics"] == read_json(finished / "results.json")["metrics"]
    assert "checkpoint's model.backbone.width=16" in printed and "\ngap " in printed
    assert (finished / "results.json").read_bytes() == before


def test_scores_go_through_the_checkpoints_answer_list(finished, demo_root, tmp_path):
    checkpoint = Checkpoint.load(finished / "best.pth")
    checkpoint.spec["answers"].reverse()
    for name in ("objective.classifier.3.weight", "objective.classifier.3.bias"):
        checkpoint.state_dict[name] = checkpoint.state_dict[name].flip(0)
    checkpoint.save(tmp_path / "reversed.pth")
    results = testing.test(short_config(demo_root, tmp_path), tmp_path / "reversed.pth", tmp_path / "r.json")
    assert results["metrics"] == read_json(finished / "results.json")["metrics"]


def test_the_classic_protocol_keeps_the_last_epoch_and_reports_the_whole_test_file(demo_root, tmp_path):
    results = train(short_config(demo_root, tmp_path, dataset__protocol="classic", evaluator__rule=2017))
    assert (results["selection"]["rule"], results["checkpoint"]["epochs"]) == ("last epoch", 2)
    official = {"annotations": [demo_root / "source" / "demo_test_annotations.json"]}
    rescored = evaluate_files(tmp_path / "predictions.json", official, "2017").metrics
    assert len(rescored) >= 4 and rescored == pytest.approx({name: results["metrics"][name] for name in rescored})
    with pytest.raises(UserError, match="trained or selected on .* dataset.protocol=classic"):
        testing.test(short_config(demo_root, tmp_path), tmp_path / "best.pth")


def test_questions_that_selected_a_checkpoint_are_never_reported(finished, demo_root, tmp_path):
    with pytest.raises(UserError, match="trained or selected on"):
        testing.test(short_config(demo_root, tmp_path, dataset__protocol="classic"), finished / "best.pth")


@pytest.mark.parametrize(
    "run",
    [
        {},
        {"executor__precision": "bfloat16"},
        {"name": "xggm/updn_rmlvqa_vqacp.py", "base": UPDN_RUN, "model__objective__beta_interval": 1},
    ],
    ids=["LXMERT", "bfloat16", "UpDn with RMLVQA"],
)
def test_a_run_stopped_mid_epoch_resumes_exactly(demo_root, tmp_path, run):
    whole = train(short_config(demo_root, tmp_path / "whole", **run))
    for resume, stop in ((False, 4), (True, 13)):
        stopping = {"type": "SignalHook", "iteration": stop}
        with pytest.raises(UserError, match=f"Stopped after iteration {stop}"):
            train(short_config(demo_root, tmp_path / "parts", default_hooks__stop=stopping, **run), resume)
    resumed = train(short_config(demo_root, tmp_path / "parts", feature_placement="mmap", **run), resume=True)
    assert resumed["metrics"] == whole["metrics"]
    for name in ("last.pth", "best.pth"):
        torch.testing.assert_close(
            weights_of(tmp_path / "parts" / name), weights_of(tmp_path / "whole" / name), rtol=0, atol=0
        )


def test_a_killed_run_resumes_exactly(demo_root, tmp_path):
    def run(work_dir, *flags, fails=False, **more):
        options = cfg_options(SHORT_RUN, {"default_hooks.checkpoint.interval": 7}, more)
        run_tool(
            "train.py", DEMO, "--data-root", demo_root, "--work-dir", tmp_path / work_dir, *flags, *options, fails=fails
        )

    killing = {"type": "SignalHook", "iteration": 17, "name": "SIGKILL"}
    killing = {f"default_hooks.kill.{key}": value for key, value in killing.items()}
    run("whole")
    run("parts", fails=True, **killing, **{"custom_imports.imports": "tests.apis.probes"})
    assert Checkpoint.load(tmp_path / "parts" / "last.pth").iteration == 14
    run("parts", "--resume")
    torch.testing.assert_close(
        *(weights_of(tmp_path / name / "last.pth") for name in ("whole", "parts")), rtol=0, atol=0
    )


def test_a_loss_that_is_not_finite_saves_nothing(demo_root, tmp_path):
    with pytest.raises(UserError, match="Training stopped: .* was (nan|inf)"):
        train(short_config(demo_root, tmp_path, optim_wrapper__optimizer__lr=1e30))
    assert not list(tmp_path.glob("*.pth"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"train_cfg__max_epoch": 3}, "no setting 'max_epoch'. Did you mean 'max_epochs'"),
        ({"trian_cfg__max_epochs": 3}, "no section 'trian_cfg'. Did you mean 'train_cfg'"),
        ({"model__scheme__etta": 0.5}, "Did you mean 'eta'"),
        ({"model__scheme__eta": 8}, "cannot take eta=8"),
        ({"model__scheme__generator__type": "GNN"}, "no graph generator type"),
        ({"default_hooks__logger__intervall": 3}, "Did you mean 'interval'"),
        ({"optim_wrapper__optimizer__rate": 3}, "no setting 'rate'"),
        ({"optim_wrapper__lr_mult__backbon": 3}, "no part of the model"),
        ({"evaluator__rule": 2019}, "cannot take rule=2019"),
        ({"feature_placement": "gpu"}, "cannot take feature_placement='gpu'"),
        ({"model__scheme__generator__width": 16}, "takes its width from the rest of the run"),
        ({"train_dataloader__seed": 1}, "takes its seed from the rest of the run"),
        ({"default_hooks__logger__priority": "LOWW"}, "not a hook priority"),
        ({"custom_hooks": []}, "XGGMSwitchHook"),
        ({"dataset__protocol": "gqaood"}, "has no protocol 'gqaood'"),
        ({"dataset__data_root": "nowhere"}, "not a prepared data set"),
        ({"train_dataloader__batch_size": 9999}, "exceeds the"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(demo_root, tmp_path, overrides, message):
    with pytest.raises(UserError, match=message):
        train(short_config(demo_root, tmp_path / "run", **overrides))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("counts", "relations", "message"),
    [
        ((3, 3), "NameRelations", "relations.type=FeatureRelations"),
        ((3, 4), "FeatureRelations", "same number of regions"),
    ],
)
def test_a_store_that_lacks_what_the_model_needs_is_refused(demo_root, tmp_path, counts, relations, message):
    lines = [tsv_line(n, image_arrays(n, regions=counts[n % 2]), "bottom-up") for n in range(200)]
    import_features([write_lines(tmp_path / "f.tsv", lines)], tmp_path / "f.h5")
    settings = {"dataset__features": str(tmp_path / "f.h5"), "model__scheme__relations__type": relations}
    with pytest.raises(UserError, match=message):
        train(short_config(demo_root, tmp_path / "run", **settings))


def test_a_work_dir_belongs_to_one_run(finished, demo_root, tmp_path):
    work_dir = shutil.copytree(finished, tmp_path / "run")
    prepare_demo(tmp_path / "other", train_scenes=100, test_scenes=44, seed=1)
    before = {path: path.read_bytes() for path in work_dir.rglob("*") if path.is_file()}
    for config, resume, message in [
        (short_config(demo_root, work_dir), False, "holds another run"),
        (short_config(demo_root, work_dir, train_cfg__max_epochs=3), True, "max_epochs was 2 and is now 3"),
        (short_config(demo_root, work_dir, randomness__seed=1), True, "seed was 0 and is now 1"),
        (short_config(tmp_path / "other", work_dir), True, "data.splits"),
        (short_config(demo_root, tmp_path / "empty"), True, "nothing to resume"),
    ]:
        with pytest.raises(UserError, match=message):
            train(config, resume)
    with claimed(work_dir), pytest.raises(UserError, match="Another process"):
        train(short_config(demo_root, work_dir), resume=True)
    assert {path: path.read_bytes() for path in before} == before


def test_a_users_config_in_the_work_dir_is_spared(demo_root, tmp_path):
    (tmp_path / "config.py").write_text("mine = 1")
    with pytest.raises(UserError, match="would write over"):
        train(short_config(demo_root, tmp_path))


def test_a_run_resumes_after_its_starting_weights_have_moved(demo_root, tmp_path):
    def config(folder):
        glove = {"model.backbone.glove": str(folder / "glove.txt"), "model.backbone.word_width": 2}
        return short_config(demo_root, tmp_path / "run", "xggm/updn_vqacp.py", UPDN_RUN | glove, train_cfg__max_iters=1)

    write_lines(tmp_path / "glove.txt", ["red 0.1 0.2"])
    train(config(tmp_path))
    assert train(config(tmp_path / "elsewhere"), resume=True)["start"]["kind"] == "GloVe"


def test_a_mistake_gets_one_line_on_standard_error(tmp_path):
    done = run_tool("train.py", DEMO, "--cfg-options", "modle.backbone.width=3", fails=True)
    assert done.stderr == "error: A config has no section 'modle'. Did you mean 'model'?\n"
