"""From several tests and a trained model to outside models, later tests, abstaining and arrays."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

import vqaood
from tests.helpers import read_json, run_tool, short_config, write_json, write_lines
from vqaood.apis import test as testing
from vqaood.apis.evaluate import evaluate_prepared
from vqaood.apis.export import export
from vqaood.apis.predict import predict
from vqaood.apis.prepare import prepare_custom
from vqaood.apis.report import report
from vqaood.apis.train import train
from vqaood.datasets.dataset import PreparedFolder
from vqaood.errors import UserError
from vqaood.reporting.sections import ReportOptions

SMALL = {"model.backbone.width": 32, "train_cfg.max_epochs": 20, "train_dataloader.batch_size": 32}
COLOURS = ("red", "green", "blue")


def rows(images):
    """The third question cannot be answered from the picture."""
    return [
        {"image": f"{n}.png", "question": text, "answer": answer, "site": "ab"[n % 2], "same": f"{n} {kind}"}
        for n in images
        for kind, text, answer in (
            (0, "What colour is it?", COLOURS[n % 3]),
            (0, "Is it red?", "no" if n % 3 else "yes"),
            (1, "Who took it?", f"camera {n * n % 7}"),
        )
    ]


def config(folder, name="baseline", **overrides):
    return short_config(folder / "data", folder / "runs" / name, f"{name}/updn_custom.py", SMALL, **overrides)


@pytest.fixture(scope="module")
def folder(own, tmp_path_factory):
    folder = tmp_path_factory.mktemp("any")
    parts = {"train": range(100), "near": range(100, 120), "far": range(120, 135), "late": range(135, 150)}
    files = {name: write_json(folder / f"{name}.json", rows(images)) for name, images in parts.items()}
    write_json(files["late"], [{key: row[key] for key in row.keys() - {"site"}} for row in rows(parts["late"])])
    store = {"features": own / "data/features.h5"}
    prepare_custom(files["train"], {name: files[name] for name in ("near", "far")}, folder / "data", **store)
    prepare_custom(None, {"late": files["late"]}, folder / "late", **store)
    for name in ("baseline", "rmlvqa"):
        train(config(folder, name))
    return folder


def records(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_each_test_has_its_scores_and_the_selection_set_is_not_reported(folder):
    results = read_json(folder / "runs/rmlvqa/results.json")
    metrics, fitted = results["metrics"], results["selection"]["fitted"]
    assert metrics["gap/far/all"] == pytest.approx(metrics["id/all"] - metrics["far/all"])
    assert set(results["predictions"]) == {"near", "far", "id"} == set(results["reported"])
    assert results["pooled_questions"]["yes_no"] == 45 and metrics["pooled/yes_no"] > 90
    assert not any(name.startswith("select") for name in metrics)
    assert results["curves"]["alpha"][str(fitted["alpha"])]["near/all"] == metrics["near/all"]
    assert results["curves"]["alpha"]["0.5"]["far/all"] == metrics["far/published/all"]
    assert len(results["curves"]["tau"]) == 11 and {"near/reliability@10", "far/calibration_error"} <= set(metrics)


def test_testing_again_keeps_what_was_fitted_and_alpha_is_never_ignored(folder, tmp_path):
    path, stored = folder / "runs/rmlvqa/best.pth", read_json(folder / "runs/rmlvqa/results.json")
    again = testing.test(config(folder, "rmlvqa"), path, tmp_path / "a.json")
    assert again["metrics"] == pytest.approx(stored["metrics"]) and again["curves"] == stored["curves"]
    fixed = testing.test(config(folder, "rmlvqa"), path, tmp_path / "b.json", {"model.objective.alpha": 1.0})
    assert fixed["metrics"]["near/all"] == stored["metrics"]["near/margin_head/all"]
    assert "fitted" not in fixed["selection"]
    with pytest.raises(UserError, match="the margin head answers alone"):
        vqaood.Inferencer(path, overrides={"model.objective.alpha": 0.3, "model.objective.ensemble": False})


def test_the_report_judges_every_test_and_a_later_one_joins_its_row(folder, tmp_path):
    later = config(folder, dataset__data_root=str(folder / "late"))
    late = testing.test(later, folder / "runs/baseline/best.pth")
    with pytest.raises(UserError, match="holds only tests"):
        train(later | {"work_dir": str(tmp_path / "refused")})
    text = report([folder / "runs"], ReportOptions(by=["site"], consistency=["same"], shortcuts=True, out=tmp_path))
    baseline, other = records(tmp_path / "scores.csv")
    assert (float(baseline["late/all"]), other["late/all"]) == (
        pytest.approx(late["metrics"]["late/all"], abs=1e-3),
        "",
    )
    assert all(f"curve of UpDn, on {name}/all" in text for name in ("near", "far", "late"))
    assert "late is left out. These questions have no column 'site'" in text
    assert "no more than a random cut's" in text and "CS(2)" in text and "counterexamples" in text
    assert all((tmp_path / f"{name}.png").is_file() for name in ("id_ood", "id_ood_far", "examples_far", "id_ood_late"))
    sites = {row["group"]: row["UpDn"] for row in records(tmp_path / "breakdowns.csv") if row["test"] == "near"}
    assert sites[sites["worst group"]] == sites["worst group's score"] == min(sites["a"], sites["b"], key=float)
    assert records(tmp_path / "intervals.csv")[0]["pooled/pairs"] == baseline["pooled/pairs"]


def truth(folder, tmp_path, suffix=".jsonl", splits=()):
    data = PreparedFolder(folder / "data")
    export(data, tmp_path / f"asked{suffix}", splits)
    answers = dict(zip(data.questions.ids.values(), data.questions.main_answers().values(), strict=True))
    text = (tmp_path / f"asked{suffix}").read_text()
    assert "camera" not in text
    asked = records(tmp_path / "asked.csv") if suffix == ".csv" else map(json.loads, text.splitlines())
    return [(row, answers[row["question_id"]]) for row in asked]


def test_an_outside_model_is_a_row(folder, tmp_path):
    said = [
        {
            "question_id": row["question_id"],
            "text": "No idea" if "Who" in row["question"] else f"The {answer.title()}.",
            "confidence": 0.2 if "Who" in row["question"] else 0.9,
        }
        for row, answer in truth(folder, tmp_path, ".csv")
    ]
    files = [write_json(tmp_path / f"part{n}.json", said[n::2]) for n in range(2)]
    options = ["--data-root", folder / "data", "--work-dir", tmp_path / "run", "--label", "Big model", "--free-form"]
    assert "site/worst" in run_tool("evaluate.py", *files, *options, "--by", "Site", "--shortcuts").stdout
    metrics = read_json(tmp_path / "run/results.json")["metrics"]
    assert [metrics[f"far/{name}"] for name in ("all", "reliability@10", "open_recall")] == pytest.approx(
        [200 / 3, 200 / 3, 50]
    )
    report(
        [folder / "runs/rmlvqa", tmp_path / "run"],
        ReportOptions(baseline="UpDn + RMLVQA", out=tmp_path / "out", figures=False),
    )
    assert [row["method"] for row in records(tmp_path / "out/scores.csv")] == ["UpDn + RMLVQA", "Big model"]
    assert records(tmp_path / "out/differences.csv")[0]["pooled/yes_no low"]
    for work_dir in (tmp_path / "run", folder / "runs/baseline"):
        with pytest.raises(UserError, match="holds another run"):
            evaluate_prepared(files[::-1], folder / "data", work_dir=work_dir)
    with pytest.raises(UserError, match="holds a run on other questions"):
        evaluate_prepared(files, folder / "late", work_dir=tmp_path / "run")
    with pytest.raises(UserError, match="lacks 30 of the 60 questions"):
        evaluate_prepared(files[0], folder / "data")


def test_the_interval_of_pairs_surrounds_a_score_that_varies_by_image(folder, tmp_path):
    rows = [
        {"question_id": row["question_id"], "answer": answer if n % 7 else "x"}
        for n, (row, answer) in enumerate(truth(folder, tmp_path))
    ]
    results = evaluate_prepared(write_json(tmp_path / "some.json", rows), folder / "data", work_dir=tmp_path / "run")
    report([tmp_path / "run"], ReportOptions(out=tmp_path, figures=False))
    (interval,) = records(tmp_path / "intervals.csv")
    low, value, high = (float(interval[f"pooled/pairs{end}"]) for end in (" low", "", " high"))
    assert low < value == round(results.metrics["pooled/pairs"], 4) < high


def test_confidences_in_percent_only_rank_and_that_is_said(folder, tmp_path):
    rows = [{**row, "answer": answer, "confidence": 80} for row, answer in truth(folder, tmp_path)]
    results = evaluate_prepared(write_json(tmp_path / "percent.json", rows), folder / "data")
    assert results.metrics["near/coverage@10"] == 100 and "near/calibration_error" not in results.metrics
    assert "not all from 0 to 1" in results.remarks[0]


def test_a_log_that_only_numbers_its_rows(folder, tmp_path):
    log = [
        {
            "doc_id": n,
            "input": f"{row['question']}\nAnswer the question using a single word or phrase.",
            "target": answer,
            "filtered_resps": [answer if n % 4 else "x"],
        }
        for n, (row, answer) in enumerate(truth(folder, tmp_path, splits=["near"]))
    ]
    results = evaluate_prepared(write_lines(tmp_path / "log.jsonl", map(json.dumps, log[::-1])), folder / "data")
    assert results.metrics["near/all"] == 75 and "no answers for far or id" in results.remarks[0]
    shifted = [row | {"doc_id": (row["doc_id"] + 3) % 60} for row in log]
    with pytest.raises(UserError, match="do not tell them apart|different answers"):
        evaluate_prepared(write_lines(tmp_path / "log.jsonl", map(json.dumps, shifted)), folder / "data")


def test_pictures_in_memory_arrays_and_abstaining(folder, own, tmp_path):
    path, picture = folder / "runs/rmlvqa/best.pth", Image.open(own / "101.png")
    ask, pixels = vqaood.Inferencer(path), np.asarray(picture)
    answers = ask.answer_all([own / "101.png", picture, pixels, pixels / 255], ["What colour is it?"] * 4)
    assert all(each == answers[0] for each in answers)
    assert ask(pixels / 255 * 1.1 - 0.02, "What colour is it?")[0].answer == "blue"
    with pytest.raises(UserError, match="only adds rows to a test"):
        vqaood.Inferencer(path, overrides={"model.prediction_rules.mine.type": "Head"})
    assert answers[0][0].answer == "blue" and 0.5 < answers[0][0].score <= sum(score for _, score in answers[0]) <= 1
    with pytest.raises(UserError, match=r"has \(3, 16, 16\)"):
        ask(pixels.transpose(2, 0, 1), "Why?")

    outputs = ask.outputs_on(folder / "data", "near")
    stored = [row["answer"] for row in read_json(folder / "runs/rmlvqa/predictions_near.json")]
    assert [outputs.answers[row] for row in outputs.logits.argmax(1)] == stored and outputs.joint.shape == (60, 32)

    predict(path, folder / "near.json", images=own, out=tmp_path / "careful.csv", abstain=10)
    given = {(row["question"], bool(row["answer"])) for row in records(tmp_path / "careful.csv")}
    assert ("What colour is it?", True) in given and ("Who took it?", True) not in given
    assert len(evaluate_prepared(tmp_path / "careful.csv", folder / "data", ["near"]).remarks) == 1
    with pytest.raises(UserError, match="no threshold was fitted"):
        vqaood.Inferencer(path, overrides={"model.objective.alpha": 1.0}, abstain=10)
