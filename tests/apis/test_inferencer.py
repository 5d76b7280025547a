import csv
import shutil

import numpy as np
import pytest
import torch

import vqaood
from tests.helpers import read_json, run_tool, short_config, write_json, write_lines
from vqaood.apis import test as testing
from vqaood.apis.predict import predict
from vqaood.apis.submit import submit
from vqaood.apis.train import train
from vqaood.datasets.dataset import VQADataset
from vqaood.errors import UserError
from vqaood.runs.checkpoint import Checkpoint


def trained_without_its_data(data, folder, config, base):
    """The checkpoint, the OOD questions and what the test answered. Only the store is left of the data."""
    copy = shutil.copytree(data, folder / "data")
    settings = short_config(copy, folder / "run", config, base)
    train(settings)
    testing.test(settings, folder / "run/best.pth", folder / "tested/results.json")
    questions = VQADataset(copy).subset(["ood"])
    (copy / "features.h5").rename(folder / "features.h5")
    shutil.rmtree(copy)
    return folder / "run/best.pth", questions, read_json(folder / "tested/predictions_ood.json")


@pytest.fixture(scope="module")
def by_id(demo_root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("by_id")
    run = trained_without_its_data(demo_root, folder, "xggm/lxmert_demo.py", {"train_cfg.max_epochs": 12})
    return *run, folder / "features.h5"


@pytest.fixture(scope="module")
def by_file(own, tmp_path_factory):
    base = {"model.backbone.width": 24, "train_dataloader.batch_size": 16, "model.objective.ensemble": True}
    return trained_without_its_data(own / "data", tmp_path_factory.mktemp("by_file"), "rmlvqa/updn_custom.py", base)


def test_answers_by_image_id_equal_the_tests(by_id):
    checkpoint, questions, tested, store = by_id
    inferencer = vqaood.Inferencer(checkpoint, features=store)
    ranked = inferencer.answer_all(questions.images.values(), questions.texts.values(), top=3)
    assert [best[0].answer for best in ranked] == [record["answer"] for record in tested]
    assert len({record["answer"] for record in tested}) > 2
    assert all(1 >= best[0].score >= best[1].score >= best[2].score >= 0 for best in ranked)
    alone = inferencer(int(questions.images.values()[0]), questions.texts.values()[0], top=1000)
    assert sorted(answer for answer, _ in alone) == inferencer.model.spec.answers
    assert alone[0].score == pytest.approx(ranked[0][0].score, abs=0.01)


def test_answers_for_image_files_equal_the_tests(by_file, own):
    checkpoint, questions, tested = by_file
    inferencer = vqaood.Inferencer(checkpoint)
    ranked = [inferencer(own / image, "What colour is it?") for image in questions.images.values()]
    assert [best[0].answer for best in ranked] == [record["answer"] for record in tested]
    assert len({best[0].answer for best in ranked}) > 1
    assert sum(score for _, score in ranked[0]) == pytest.approx(1, abs=1e-5)


def test_the_tool_answers_one_question_or_a_file(by_file, own, tmp_path):
    printed = run_tool("predict.py", by_file[0], "--image", own / "1.png", "--question", "What colour is it?").stdout
    assert printed.splitlines()[1].split()[0] == "green"
    table = write_lines(
        tmp_path / "asked.csv", ["My questions", "", "Photo;QUESTION", "0.png;=1+1 colour?", "2.png;What colour is it?"]
    )
    options = {"images": own, "columns": {"image": "photo"}, "top": 2}
    predict(by_file[0], table, out=tmp_path / "out.csv", **options)
    predict(by_file[0], table, out=tmp_path / "out.json", **options)
    first, second = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (first["question"], second["id"], second["answer"]) == ("'=1+1 colour?", "2", "blue")
    assert [answer["answer"] for answer in read_json(tmp_path / "out.json")[1]["top"]] == ["blue", second["answer 2"]]
    with pytest.raises(UserError, match="exists"):
        predict(by_file[0], table, out=table, **options)


def test_mistakes_are_named(by_id, by_file, own, tmp_path):
    with pytest.raises(UserError, match="cannot read image files"):
        vqaood.Inferencer(by_id[0])
    with pytest.raises(UserError, match="was trained on features"):
        vqaood.Inferencer(by_file[0], features=by_id[3])
    with pytest.raises(UserError, match="lacks 1 of their images"):
        vqaood.Inferencer(by_id[0], features=by_id[3])("n1", "Why?")
    inferencer = vqaood.Inferencer(by_file[0])
    for image, question, cause in [
        ("none.png", "Why?", "do not exist"),
        ("all.csv", "Why?", "as an image"),
        ("1.png", " ", "empty"),
    ]:
        with pytest.raises(UserError, match=cause):
            inferencer(own / image, question)
    assert inferencer.answer_all([], []) == []


def test_a_checkpoint_cannot_import_modules(by_id, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    checkpoint = Checkpoint.load(by_id[0])
    checkpoint.config["custom_imports"] = {"imports": ["planted"]}
    checkpoint.save(tmp_path / "other.pth")
    assert isinstance(vqaood.Inferencer(tmp_path / "other.pth", by_id[3]).model, torch.nn.Module)


@pytest.mark.parametrize("layout", ["vqa", "lxmert", "gqa"])
def test_the_servers_files(by_id, tmp_path, layout):
    checkpoint, questions, tested, store = by_id
    rows = list(zip(questions.original_ids(), questions.images.values(), questions.texts.values(), strict=True))
    contents = {
        "vqa": {
            "info": {},
            "questions": [{"question_id": n, "image_id": int(image), "question": text} for n, image, text in rows],
        },
        "lxmert": [
            {"question_id": n, "img_id": f"COCO_test2015_{image:0>12}", "sent": text} for n, image, text in rows
        ],
        "gqa": {f"00{n}": {"imageId": image, "question": text, "isBalanced": True} for n, image, text in rows},
    }[layout]
    config = short_config(tmp_path / "gone", tmp_path, dataset__features=str(store))
    out = submit(config, checkpoint, [write_json(tmp_path / "test.json", contents)], tmp_path / "submission.json")
    if layout == "gqa":
        tested = [{"questionId": f"00{record['question_id']}", "prediction": record["answer"]} for record in tested]
    assert read_json(out) == tested
    with pytest.raises(UserError, match="more than once"):
        submit(config, checkpoint, [tmp_path / "test.json"] * 2)


def test_a_servers_file_needs_the_servers_ids(by_id, tmp_path):
    config, table = short_config(tmp_path, tmp_path), write_lines(tmp_path / "test.csv", ["image,question", "1,Why?"])
    with pytest.raises(UserError, match="line 2 has no id"):
        submit(config, by_id[0], [table])


def test_each_image_of_a_file_is_worked_on_once_whatever_the_order(by_id):
    checkpoint, questions, tested, store = by_id
    inferencer, seen = vqaood.Inferencer(checkpoint, store, "cpu", {"test_dataloader.batch_size": 40}), []
    inferencer.model.backbone.feature_input.register_forward_hook(lambda _, inputs, output: seen.append(len(output)))
    order = np.random.default_rng(0).permutation(len(questions))
    answers = inferencer.best_answers(questions.images[order].values(), questions.texts[order].values())
    assert answers == [tested[row]["answer"] for row in order]
    assert sum(seen) < len(questions.images.names) + len(seen) < len(questions)


def test_the_extractor_runs_on_the_device_that_was_asked_for(by_file):
    assert vqaood.Inferencer(by_file[0], device="meta")._extractor.device.type == "meta"
