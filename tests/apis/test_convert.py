import pickle

import pytest
import torch

from tests.engine.xggm_reference import load, under
from tests.helpers import RunsCode, image_arrays, run_tool, short_config, tsv_line, write_json, write_lines
from vqaood.apis import test as testing
from vqaood.apis.convert import convert
from vqaood.datasets.store import FeatureStore
from vqaood.errors import UserError
from vqaood.models.vqa_model import VQAModel
from vqaood.preparation import benchmarks
from vqaood.preparation.features.importing import import_features
from vqaood.preparation.folder import write_prepared
from vqaood.preparation.minival import MINIVAL_IMAGES, VAL_IMAGES, minival_images
from vqaood.runs.checkpoint import Checkpoint
from vqaood.structures import Batch, DataSpec

ANSWERS = list("abcdefghijk")


def model_in(path):
    checkpoint = Checkpoint.load(path)
    model = VQAModel(DataSpec(**checkpoint.spec), **checkpoint.config["model"])
    model.load_state_dict(checkpoint.state_dict)
    return model.eval()


def converted_lxmert(folder, state):
    torch.save(state, folder / "BEST.pth")
    vocabulary = write_lines(folder / "vocab.txt", ["[PAD]", "[CLS]", "[SEP]", "[UNK]", *map(str, range(36))])
    answers = write_json(folder / "label2ans.json", ANSWERS)
    return convert(folder / "BEST.pth", answers, folder / "ours.pth", str(vocabulary), heads=2)


@pytest.mark.parametrize(
    ("name", "kept", "parts"), [("xggm_gcn", "", "+ XGGM"), ("xggm_gin", "", "+ XGGM"), ("xggm_gcn", "l", "LXMERT,")]
)
def test_lxmert_and_xggm_give_the_releases_logits(tmp_path, name, kept, parts):
    values = load(name)
    state = {f"module.{key}": value for key, value in under(values, "initial/").items() if key.startswith(kept)}
    assert parts in converted_lxmert(tmp_path, state)
    batch = Batch(*(values[f"batch0/{field}"] for field in ("tokens", "features", "boxes")))
    torch.testing.assert_close(
        model_in(tmp_path / "ours.pth").predict(batch)[""], values["update0/logits"], atol=1e-4, rtol=0
    )


def test_rmlvqa_gives_the_releases_scores(tmp_path):
    values = load("rmlvqa")
    state = under(values, "final/")
    torch.save(
        {"margin_model_state": {"weight": state.pop("margin_head.weight")}, "model_state": state, "epoch": 30},
        tmp_path / "m.pth",
    )
    words = [f"w{n}" for n in range(30)]
    (tmp_path / "dictionary.pkl").write_bytes(pickle.dumps([{word: n for n, word in enumerate(words)}, words], 2))
    answers = write_json(tmp_path / "ans2label.json", {answer: n for n, answer in reversed(list(enumerate(ANSWERS)))})
    run_tool(
        "convert.py", "m.pth", "--answers", answers, "--vocabulary", "dictionary.pkl", "--out", "ours.pth", cwd=tmp_path
    )

    model = model_in(tmp_path / "ours.pth")
    assert (model.spec.answers, model.spec.vocabulary[:30], model.spec.pad_id) == (ANSWERS, words, 30)
    torch.testing.assert_close(
        model.predict(Batch(values["batch3/tokens"], values["batch3/features"]))[""], values["predict/scores"]
    )
    with pytest.raises(UserError, match="11 rows for its answers, and --answers gives 10"):
        convert(
            tmp_path / "m.pth", write_json(answers, ANSWERS[1:]), tmp_path / "x.pth", str(tmp_path / "dictionary.pkl")
        )


def test_a_checkpoint_cannot_run_code(tmp_path, demo_root):
    torch.save({"state_dict": RunsCode(tmp_path / "ran")}, tmp_path / "m.pth")
    with pytest.raises(UserError, match="could run code"):
        convert(tmp_path / "m.pth", write_json(tmp_path / "a.json", ANSWERS), tmp_path / "ours.pth")
    with pytest.raises(UserError, match="could run code"):
        testing.test(short_config(demo_root, tmp_path), tmp_path / "m.pth")
    assert not (tmp_path / "ran").exists()


def test_results_state_the_pretraining_overlap_and_score_the_unseen_images(tmp_path):
    def lxmert_list(name, numbers):
        rows = [
            {
                "question_id": n,
                "img_id": f"COCO_val2014_{n % 2:012}",
                "sent": f"1 2 {n}",
                "label": dict.fromkeys(ANSWERS[: 11 * (n % 2)], 1),
            }
            for n in numbers
        ]
        return write_json(tmp_path / name, rows)

    converted_lxmert(tmp_path, under(load("xggm_gcn"), "initial/"))
    import_features(
        [write_lines(tmp_path / "f.tsv", [tsv_line(n, image_arrays(n, width=24)) for n in (0, 1)])], tmp_path / "f.h5"
    )
    benchmark = benchmarks.vqacp([lxmert_list("train.json", range(20))], [lxmert_list("test.json", range(20, 40))])
    write_prepared(
        benchmark, FeatureStore(tmp_path / "f.h5"), tmp_path / "data", 1, minival=lxmert_list("minival.json", [1])
    )

    results = testing.test(
        short_config(tmp_path / "data", tmp_path, dataset__protocol="classic"), tmp_path / "ours.pth"
    )
    # Any answer is right on the minival image, and none on the other.
    assert results["metrics"].items() >= {"all": 50, "unseen/all": 100}.items()
    overlap = results["pretraining_overlap"]
    assert (overlap["train"] + overlap["id"], overlap["ood"] + overlap["select"]) == (10, 10)
    assert results["selection"]["rule"].startswith("unknown")


def test_minival_is_the_start_of_lxmerts_val_file():
    store = FeatureStore.__new__(FeatureStore)
    store.arrays = {"object_ids": None}
    store.image_ids = ["COCO_train2014_000000000000"] + [f"COCO_val2014_{n:012}" for n in range(VAL_IMAGES, 0, -1)]
    assert minival_images(store, None) == [str(VAL_IMAGES - n) for n in range(MINIVAL_IMAGES)]
    store.image_ids.sort()
    assert minival_images(store, None) == []
