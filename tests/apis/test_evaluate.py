import json
import os
from pathlib import Path

import pytest

from tests.helpers import read_json, run_tool, write_json, write_lines
from vqaood.apis.evaluate import evaluate_files
from vqaood.errors import UserError


@pytest.fixture
def annotations(tmp_path):
    rows = [
        {"question_id": n, "answer_type": "other", "answers": [{"answer": answer}] * 10}
        for n, answer in enumerate(["red", "blue"], 1)
    ]
    return write_json(tmp_path / "annotations.json", {"annotations": rows})


def score(tmp_path, annotations, records):
    return evaluate_files(write_json(tmp_path / "predictions.json", records), {"annotations": [annotations]})


def test_id_types_do_not_matter_and_extra_ids_are_counted(tmp_path, annotations):
    records = [{"question_id": name, "answer": "red"} for name in ("1", 1, 2, 99)]
    results = score(tmp_path, annotations, records)
    assert (results.metrics, results.ignored_predictions) == ({"all": 50, "other": 50}, 1)


def test_json_lines(tmp_path, annotations):
    lines = [json.dumps({"question_id": n, "text": text}) for n, text in ((1, "red"), (2, "blue"))]
    path = write_lines(tmp_path / "p.jsonl", [lines[0], "", lines[1]], end="\r\n")
    assert evaluate_files(path, {"annotations": [annotations]}).metrics["all"] == 100


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([{"question_id": 1, "answer": "red"}], "lacks 1 of the 2 questions: '2'"),
        ([{"question_id": 1, "answer": answer} for answer in "ab"], "different answers for 1 ids: '1'"),
        ([{"number": 1, "answer": "red"}], "A prediction needs an id"),
        ([{"question_id": 1, "answer": "red", "prediction": "blue"}], "several fields .*--answer-field prediction"),
    ],
)
def test_bad_predictions_are_refused(tmp_path, annotations, records, message):
    with pytest.raises(UserError, match=message):
        score(tmp_path, annotations, records)


def test_tool_scores_head_and_tail_and_spares_its_inputs(tmp_path):
    def part(name, *ids):
        return write_json(tmp_path / name, {n: {"question": "?", "answer": "cat", "imageId": "n1"} for n in ids})

    answers = {"01": "cat", "1": "cat", "2": "dog"}
    predictions = write_json(tmp_path / "p.json", [{"questionId": n, "prediction": a} for n, a in answers.items()])
    command = ["evaluate.py", predictions, "--head", part("h.json", "01"), "--tail", part("t.json", "1", "2")]
    assert "66.67  100.00  50.00  100.00" in run_tool(*command, "--out", tmp_path / "r.json").stdout
    assert read_json(tmp_path / "r.json")["metrics"]["delta"] == 100
    assert "not a vqaood results file" in run_tool(*command, "--out", predictions, fails=True).stderr
    assert len(read_json(predictions)) == 3


VQA = ("vqa2/predictions_val.json", {"annotations": ["vqa2/val_annotations.json.gz"]})
HEAD, TAIL, REST = (f"gqa/{name}.json.gz" for name in ("ood_testdev_head", "ood_testdev_tail", "rest_of_testdev"))


@pytest.mark.skipif("VQAOOD_REAL_DATA" not in os.environ, reason="VQAOOD_REAL_DATA is not set")
@pytest.mark.parametrize(
    ("predictions", "files", "rule", "expected"),
    [
        (*VQA, "2021", {"all": 67.1639, "yes/no": 74.0380, "number": 67.1201, "other": 60.6327}),
        (*VQA, "2017", {"all": 71.2309, "yes/no": 80.7465, "number": 70.4715, "other": 62.8585}),
        (
            "gqa/predictions_llava.json",
            {"head": [HEAD], "tail": [TAIL]},
            None,
            {"head": 107000 / 1733, "tail": 57400 / 1063},
        ),
        ("gqa/predictions_llava.json", {"all": [HEAD, TAIL, REST]}, None, {"all": 796300 / 12578}),
    ],
)
def test_real_files_score_as_by_the_official_scorers(predictions, files, rule, expected):
    root = Path(os.environ["VQAOOD_REAL_DATA"])
    paths = {split: [root / name for name in names] for split, names in files.items()}
    metrics = evaluate_files(root / predictions, paths, rule).metrics
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=5e-5)


def test_the_third_rule_normalises_both_sides_and_the_others_say_what_case_cost(tmp_path, annotations):
    path = write_json(tmp_path / "p.json", [{"question_id": 1, "answer": "Red"}, {"question_id": 2, "answer": "Blue"}])
    official, always = (evaluate_files(path, {"annotations": [annotations]}, rule) for rule in (None, "normalized"))
    assert (official.metrics["all"], always.metrics["all"], always.remarks) == (0, 100, [])
    assert official.remarks == ["2 of 2 questions score 0 only because of case or spacing."]
