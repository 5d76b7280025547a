"""VQA-CE, VQA-VS and VQA-Rephrasings, from files in their layouts."""

import pytest

from tests.helpers import read_json, run_tool, write_json
from vqaood.apis.evaluate import evaluate_files
from vqaood.apis.reference import reference
from vqaood.datasets.dataset import VQADataset
from vqaood.errors import UserError
from vqaood.structures.benchmarks import VQA_VS_SETS


def official(folder, votes, asked=lambda n: {}):
    """Question n has so many votes for "red"."""
    questions = [{"question_id": n, "image_id": n, "question": f"Colour {n}?"} | asked(n) for n in range(len(votes))]
    panels = [[{"answer": "red" if vote < count else "blue"} for vote in range(10)] for count in votes]
    annotations = [{"question_id": n, "answers": panel} for n, panel in enumerate(panels)]
    return [
        write_json(folder / "q.json", {"questions": questions}),
        write_json(folder / "a.json", {"annotations": annotations}),
    ]


def all_red(folder, count, first=0):
    return write_json(folder / "said.json", [{"question_id": first + n, "answer": "red"} for n in range(count)])


def test_vqa_ce(tmp_path):
    files, said = {"val": official(tmp_path, [10, 10, 2, 0, 1])}, all_red(tmp_path, 5)
    lists = [write_json(tmp_path / "hard.json", [4]), write_json(tmp_path / "counterexamples.json", [2, 3])]
    assert evaluate_files(said, files, vqa_ce=lists).metrics == pytest.approx(
        {"all": 58, "easy": 100, "counterexamples": 30, "hard": 30}
    )
    write_json(lists[0], [99])
    with pytest.raises(UserError, match="1 ids of .* are not among these questions"):
        evaluate_files(said, files, vqa_ce=lists)


def test_rephrasings(tmp_path):
    def asked(n):
        return ({"rephrasing_of": n // 4 * 4} if n % 4 else {}) | ({"question": "?"} if n == 11 else {})

    files = official(tmp_path, [10, 2, 1, 0, 10, 10, 10, 10, 0, 0, 0, 0], asked)
    metrics = evaluate_files(all_red(tmp_path, 12), {"val": files}).metrics
    assert [metrics[f"CS({k})"] for k in range(1, 5)] == [87.5, 75, 62.5, 50]
    assert (metrics["originals"], metrics["rephrasings"]) == pytest.approx((200 / 3, 390 / 8))


def test_vqa_vs(demo_root, tmp_path):
    counts = [{"red": 2, "blue": 8}, {"red": 10}, {"Red": 10}, {"red": 5, "blue": 5}]
    records = [
        {
            "question_id": 10**9 + n,
            "answer_type": "other",
            "answer_count": own,
            "answers_word": ["blue"] if n == 3 else [*own],
        }
        for n, own in enumerate(counts)
    ]
    lists = {f"{name.replace('+', '')}_qid": [10**9 + (name != "QT+KW")] for name in VQA_VS_SETS}
    test = write_json(tmp_path / "test_annotations.json", lists | {"annotations": records})
    metrics = evaluate_files(all_red(tmp_path, 4, 10**9), {"test": [test]}).metrics
    assert [metrics[name] for name in ("all", "QT+KW", "KO", "ood_mean")] == pytest.approx(
        [125 / 3, 200 / 3, 100, 2600 / 27]
    )

    asked = write_json(
        tmp_path / "Ques.json", [{"question_id": 10**9 + n, "image_id": n, "question": "Hue?"} for n in range(4)]
    )
    train, val = (demo_root.glob(f"source/demo_{name}_*.json") for name in ("train", "test"))
    files = ["--train", *train, "--val", *val, "--test", asked, test, "--features", demo_root / "features.h5"]
    run_tool("prepare_data.py", "vqavs", *files, "--out", tmp_path / "data")
    reference("prior", VQADataset(tmp_path / "data"), tmp_path / "prior", {})
    results = read_json(tmp_path / "prior/results.json")
    assert results["scoring_rule"] == "vqa-vs" and "ood_mean" in results["metrics"]
