import pytest

from tests.helpers import ROOT, read_json, short_config, write_json, write_lines
from vqaood.apis import test as testing
from vqaood.apis.evaluate import evaluate_prepared
from vqaood.apis.prepare import prepare_custom
from vqaood.apis.train import train
from vqaood.errors import UserError

SMALL = {"model.backbone.width": 24, "train_cfg.max_epochs": 1, "train_dataloader.batch_size": 16}
SMALL_LXMERT = SMALL | {"model.backbone.pretrained": None, "tokenizer.vocabulary": None}
SMALL_LXMERT |= {f"model.backbone.{kind}_layers": 1 for kind in ("language", "object", "cross")}


def test_rmlvqa_learns_from_images_and_reports_both_heads_and_the_curve(own, tmp_path):
    results = train(
        short_config(
            own / "data",
            tmp_path,
            "rmlvqa/updn_custom.py",
            SMALL | {"model.backbone.width": 48},
            train_cfg__max_epochs=25,
        )
    )
    metrics, curve = results["metrics"], results["curves"]["alpha"]
    assert metrics["ood/all"] > 90 and metrics["id/all"] > 90
    assert len(curve) == 11
    for split in ("ood", "id"):
        assert curve["0.0"][f"{split}/all"] == metrics[f"{split}/bias_head/all"]
        assert curve["1.0"][f"{split}/all"] == metrics[f"{split}/margin_head/all"]
    assert results["features"]["source"]["model"] == str(own / "model")
    shouted = [
        record | {"answer": f" {record['answer'].upper()}"} for record in read_json(tmp_path / "predictions_ood.json")
    ]
    assert (
        evaluate_prepared(write_json(tmp_path / "p.json", shouted), own / "data", ["ood"]).metrics["all"]
        == metrics["ood/all"]
    )


@pytest.mark.parametrize(
    "name",
    sorted(
        str(path.relative_to(ROOT / "configs"))
        for path in ROOT.glob("configs/*/*_custom.py")
        if not path.name.startswith(("blip", "vlm"))
    ),
)
def test_every_custom_config_runs_on_any_prepared_folder(own, demo_root, tmp_path, name):
    sizes = SMALL_LXMERT if "lxmert" in name else SMALL
    for number, root in enumerate((own / "data", demo_root)):
        config = short_config(root, tmp_path / str(number), name, sizes, train_cfg__max_iters=3)
        if root != demo_root and name.startswith(("hint", "scr", "gs", "mutant")):
            cause = (
                "change none of the questions" if "mutant" in name else "needs hints, and the store has no class names"
            )
            with pytest.raises(UserError, match=cause):
                train(config)
            continue
        results = train(config)
        assert {"ood/all", "id/all", "gap/all"} <= results["metrics"].keys()


def test_the_papers_config_refuses_a_store_without_names(own, tmp_path):
    with pytest.raises(UserError, match="needs object and attribute names.*relations.type=FeatureRelations"):
        train(short_config(own / "data", tmp_path, "xggm/updn_vqacp.py", SMALL, dataset__protocol=None))


def test_training_questions_are_recognised_after_the_file_is_edited(own, tmp_path):
    train(short_config(own / "data", tmp_path / "run", "baseline/updn_custom.py", SMALL))
    header, *rows = (own / "all.csv").read_text().splitlines()
    edited = write_lines(tmp_path / "edited.csv", [header, *reversed(rows)])
    options = {"features": own / "data/features.h5", "columns": {"image": "photo"}, "seed": 1}
    prepare_custom(edited, "changing-priors", tmp_path / "other", **options)
    with pytest.raises(UserError, match="was trained or selected on"):
        testing.test(
            short_config(tmp_path / "other", tmp_path, "baseline/updn_custom.py", SMALL), tmp_path / "run/best.pth"
        )


def test_features_from_another_extractor_are_refused(own, tmp_path):
    train(short_config(own / "data", tmp_path / "run", "baseline/updn_custom.py", SMALL))
    options = {"images": own, "columns": {"image": "photo"}, "extractor": str(own / "model"), "grid": 3}
    prepare_custom(own / "all.csv", "changing-priors", tmp_path / "other", **options)
    with pytest.raises(UserError, match="was trained on features"):
        testing.test(
            short_config(tmp_path / "other", tmp_path, "baseline/updn_custom.py", SMALL), tmp_path / "run/best.pth"
        )


def test_a_head_tail_split_is_reported_as_such(own, tmp_path):
    answers = {"why": ["a"] * 9 + ["b"], "how": ["a", "b"], "who": ["a", "b"], "when": ["a", "b"]}
    rows = [
        {"image": f"{n}.png", "question": f"{word}?", "answer": cycle[n % len(cycle)]}
        for word, cycle in answers.items()
        for n in range(150)
    ]
    prepare_custom(
        write_json(tmp_path / "all.json", rows), "head-tail", tmp_path / "data", features=own / "data/features.h5"
    )
    results = train(short_config(tmp_path / "data", tmp_path / "run", "baseline/updn_custom.py", SMALL))
    assert {"ood/head", "ood/tail", "id/all"} <= results["metrics"].keys()
    assert results["splits"]["head"]["size"] > 4 * results["splits"]["tail"]["size"] > 0
