"""Tuning a pretrained backbone from pictures, and everything that then uses its checkpoint."""

import shutil
from collections import namedtuple

import pytest
import torch
from PIL import Image

import vqaood
from tests.helpers import (
    ROOT,
    cfg_options,
    image_arrays,
    read_json,
    run_tool,
    short_config,
    tsv_line,
    weights_of,
    write_json,
    write_lines,
)
from tests.methods import OBJECTIVES, SCHEMES
from tests.tiny_models import save_tiny_model
from vqaood.apis import test as testing
from vqaood.apis.prepare import prepare_custom
from vqaood.apis.reference import untouched
from vqaood.apis.report import report
from vqaood.apis.sweep import sweep
from vqaood.apis.train import train
from vqaood.datasets.dataset import VQADataset
from vqaood.engine.building import build_dataset
from vqaood.errors import UserError
from vqaood.preparation.extraction.towers import TowerExtractor
from vqaood.preparation.features.importing import import_features
from vqaood.reporting.sections import ReportOptions

CONFIGS = {"blip": "baseline/blip_custom.py", "idefics3": "baseline/vlm_custom.py"}
SHORT = {"train_cfg.max_epochs": 2, "train_dataloader.batch_size": 16, "optim_wrapper.optimizer.lr": 0.01}


@pytest.fixture(scope="module")
def data(own, tmp_path_factory):
    folder, colours = tmp_path_factory.mktemp("tuning"), ("red", "green", "blue")
    rows = [
        {"image": f"{n}.png", "question": text, "answer": answer, "site": n % 2}
        for n in range(45)
        for text, answer in (("What colour is it?", colours[n % 3]), ("Is it red?", "no" if n % 3 else "yes"))
    ]
    files = [write_json(folder / name, part) for name, part in (("train.json", rows[:72]), ("test.json", rows[72:]))]
    prepare_custom(*files, folder / "data", images=own, features=own / "data/features.h5")
    return folder / "data"


@pytest.fixture(scope="module")
def config(data, tiny_model):
    def of(work_dir, family="blip", name=None, **overrides):
        settings = SHORT | {"model.backbone.pretrained": tiny_model(family)}
        return short_config(data, work_dir, name or CONFIGS[family], settings, **overrides)

    return of


@pytest.mark.parametrize("family", CONFIGS)
def test_it_learns_and_every_tool_takes_its_checkpoint(config, data, own, tiny_model, tmp_path, family):
    settings = config(tmp_path / "run", family, train_cfg__max_epochs=15, test_cfg__wise_ft=[0, 0.5, 1])
    results = train(settings)
    assert results["metrics"]["ood/all"] > 80 and results["start"]["trained_on"] == "unknown"
    curve = [each["ood/all"] for each in results["curves"]["wise_ft"].values()]
    assert curve[0] == results["metrics"]["ood/all"] > curve[2]
    path = tmp_path / "run/best.pth"
    assert all("lora_" in name or name.startswith("objective.") for name in weights_of(path))
    assert testing.test(settings, path, tmp_path / "again.json")["metrics"] == pytest.approx(results["metrics"])
    asked, stored = read_json(data.parent / "test.json"), read_json(tmp_path / "run/predictions_ood.json")
    ask = vqaood.Inferencer(path)
    assert ask.best_answers([own / row["image"] for row in asked], [row["question"] for row in asked]) == [
        row["answer"] for row in stored
    ]
    assert ask.outputs_on(data, "ood").joint.shape == (18, 16)

    untouched(tiny_model(family), VQADataset(data), tmp_path / "untouched", {})
    text = report(
        [tmp_path / "run", tmp_path / "untouched"], ReportOptions(out=tmp_path / "out", figures=family == "blip")
    )
    assert "untouched †" in text and "cannot be compared" not in text
    assert family != "blip" or (tmp_path / "out/joint_features.png").is_file()


def test_another_base_is_refused_and_a_moved_one_is_not(config, tiny_model, tmp_path):
    train(config(tmp_path / "run"))
    path, other = tmp_path / "run/best.pth", save_tiny_model(tmp_path / "other", "blip", seed=1)
    for attempt in (
        lambda: vqaood.Inferencer(path, overrides={"model.backbone.pretrained": other}),
        lambda: train(config(tmp_path / "next", model__backbone__pretrained=other, load_from=str(path))),
    ):
        with pytest.raises(UserError, match="were tuned from|trained on features"):
            attempt()
    moved = shutil.copytree(tiny_model("blip"), tmp_path / "moved")
    again = testing.test(config(tmp_path), path, tmp_path / "again.json", {"model.backbone.pretrained": str(moved)})
    assert again["metrics"] == pytest.approx(read_json(tmp_path / "run/results.json")["metrics"])


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"model__backbone__type": "DecoderVLM"}, "Use the backbone BLIP"),
        ({"tokenizer__type": "WordTokenizer"}, "take BaseModelTokenizer"),
        ({"dataset__images": "nowhere", "dataset__tower_folder": "nowhere"}, "are no longer in nowhere"),
    ],
)
def test_mistakes_are_named(config, tmp_path, overrides, cause):
    with pytest.raises(UserError, match=cause):
        train(config(tmp_path, **overrides))


def test_other_pictures_get_a_store_of_their_own(config, data, own, tmp_path):
    (tmp_path / "dark").mkdir()
    for number in range(45):
        Image.new("RGB", (16, 16), (number, 0, 0)).save(tmp_path / f"dark/{number}.png")
    lines = [tsv_line(f"{number}.png", image_arrays(number)) for number in range(45)]
    import_features([write_lines(tmp_path / "features.tsv", lines)], tmp_path / "store.h5")

    def features_for(images):
        files = [data.parent / name for name in ("train.json", "test.json")]
        prepare_custom(*files, tmp_path / "data", images=images, features=tmp_path / "store.h5")
        store = build_dataset(config(tmp_path, dataset__data_root=str(tmp_path / "data"))).store
        return store.checksum, store.path.stat().st_mtime_ns

    first, dark, again = map(features_for, (own, tmp_path / "dark", own))
    assert first == again and first[0] != dark[0]
    Image.new("RGB", (17, 16), "white").save(tmp_path / "dark/0.png")
    assert features_for(tmp_path / "dark")[0] != dark[0]


def test_a_models_own_code_never_runs(config, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("blip"), tmp_path / "model")
    write_lines(folder / "planted.py", ["raise SystemExit('ran')"])
    planted = read_json(folder / "config.json") | {
        "auto_map": {"AutoConfig": "planted.Config", "AutoProcessor": "planted.Processor"}
    }
    write_json(folder / "config.json", planted)
    train(config(tmp_path / "run", model__backbone__pretrained=str(folder), train_cfg__max_iters=1))
    write_json(folder / "config.json", planted | {"model_type": "florence9"})
    with pytest.raises(UserError, match="family 'florence9', which is not supported"):
        train(config(tmp_path / "other", model__backbone__pretrained=str(folder)))


def test_a_towers_store_is_sized_first_resumes_and_is_made_once(config, tmp_path, monkeypatch, capsys):
    settings, seen, extract = (
        config(tmp_path / "run", dataset__tower_folder=str(tmp_path / "towers")),
        [],
        TowerExtractor.__call__,
    )
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(1000))
        with pytest.raises(UserError, match="for 45 images.*Its disk has 0 MB free"):
            train(settings)

    def interrupted(extractor, images):
        seen.append(len(images))
        if len(seen) == 11:
            raise KeyboardInterrupt
        return extract(extractor, images)

    monkeypatch.setattr(TowerExtractor, "__call__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(settings)
    train(settings)
    assert f"{45 - sum(seen[1:10])} are still to extract" in capsys.readouterr().err
    seen.clear()
    train(settings | {"work_dir": str(tmp_path / "again")})
    assert not seen


@pytest.mark.parametrize(
    ("family", "slot", "name"),
    [
        pytest.param(
            family,
            slot,
            name,
            marks=[] if family == "blip" or name in ("RUBi", "RandImg", "VILLA", "XGGM") else pytest.mark.grid,
        )
        for family in CONFIGS
        for slot, names in (("objective", OBJECTIVES), ("scheme", SCHEMES))
        for name in names
        if name != "MFE"  # It needs UpDn's attended vector.
    ],
)
def test_every_objective_and_scheme_applies(config, tmp_path, family, slot, name):
    part = {"objective": OBJECTIVES, "scheme": SCHEMES}[slot][name] | {"type": name}
    part |= {"hints": {"type": "RandomHints"}} if name in ("CSS", "CL", "HINT", "SCR", "GS", "MUTANT") else {}
    train(
        config(
            tmp_path,
            family,
            **{f"model__{slot}": part},
            custom_hooks=[{"type": "XGGMSwitchHook"}],
            train_cfg__max_epochs=1,
        )
    )
    assert any(weight.any() for key, weight in weights_of(tmp_path / "best.pth").items() if "lora_B" in key)


@pytest.mark.parametrize(
    ("tuning", "name"), [("all", "xggm/blip_custom.py"), ("head", "rmlvqa/blip_custom.py"), ("lora", None)]
)
def test_resuming_is_exact(config, tmp_path, tuning, name, monkeypatch):
    from vqaood.engine.hooks import SelectAndSaveHook

    more = (
        {}
        if name
        else {"model__objective": {"type": "GroupDRO", "column": "Site", "eta": 0.5}, "model__scheme": {"type": "LPFT"}}
    )
    whole, stopped = (config(tmp_path / part, name=name, model__backbone__tuning=tuning, **more) for part in "ab")
    train(whole)
    with monkeypatch.context() as patch, pytest.raises(UserError, match="Stopped after iteration 1"):
        patch.setattr(
            SelectAndSaveHook, "before_train_iter", lambda hook, *arguments, **others: hook._ask_to_stop(0, None)
        )
        train(stopped)
    train(stopped, resume=True)
    torch.testing.assert_close(*(weights_of(tmp_path / part / "best.pth") for part in "ab"), atol=0, rtol=0)


def test_two_ranks_and_micro_batches_train_as_one_does(config, data, tiny_model, tmp_path):
    exact = {"executor.precision": "float32", "optim_wrapper.optimizer.eps": 1e-3}
    train(config(tmp_path / "one", **{key.replace(".", "__"): value for key, value in exact.items()}))
    options = cfg_options(
        SHORT, exact, {"model.backbone.pretrained": tiny_model("blip"), "train_dataloader.micro_batches": 2}
    )
    run_tool(
        "dist_train.sh", f"configs/{CONFIGS['blip']}", 2, "--data-root", data, "--work-dir", tmp_path / "two", *options
    )
    torch.testing.assert_close(
        *(weights_of(tmp_path / part / "best.pth") for part in ("one", "two")), atol=2e-3, rtol=0
    )


def test_the_shipped_sweep_is_planned(data, tiny_model, tmp_path, capsys):
    options = {"overrides": {"model.backbone.pretrained": tiny_model("blip")}, "seeds": [0], "dry_run": True}
    sweep(ROOT / "configs/sweeps/robust_tuning.py", data, tmp_path, **options)
    commands = capsys.readouterr().out.splitlines()
    assert f"--model={tiny_model('blip')}" in commands[0] and len(commands) == 7
