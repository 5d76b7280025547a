import gzip
import json
import shutil

import h5py
import pytest

from tests.helpers import image_arrays, read_json, run_tool, tsv_line, write_json, write_lines
from vqaood.apis.prepare import prepare_demo
from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.prepared import Protocol
from vqaood.datasets.store import FeatureStore
from vqaood.errors import UserError
from vqaood.preparation import benchmarks
from vqaood.preparation.features.importing import import_features
from vqaood.preparation.folder import write_prepared
from vqaood.preparation.questions.benchmark_files import read_split
from vqaood.structures.labels import sparse_labels


@pytest.fixture
def store(tmp_path):
    lines = [tsv_line(name, image_arrays(0)) for name in ("COCO_train2014_000000000001", "n1")]
    import_features([write_lines(tmp_path / "f.tsv", lines)], tmp_path / "store.h5")
    return FeatureStore(tmp_path / "store.h5")


def vqa_files(folder, name, answers, image=1):
    """A question for each id in `answers`, on which ten annotators agree."""
    questions = [{"question_id": n, "image_id": image, "question": f"What is {n}?"} for n in answers]
    annotations = [
        {"question_id": n, "image_id": image, "answer_type": "other", "answers": [{"answer": answer}] * 10}
        for n, answer in answers.items()
    ]
    return [
        write_json(folder / f"{name}_questions.json", {"info": {}, "questions": questions}),
        write_json(folder / f"{name}_annotations.json", annotations[::-1]),
    ]


def gqa_file(folder, name, answers):
    records = {
        n: {"question": f"What is {n}?", "answer": answer, "imageId": "n1", "groups": {"local": "x", "global": None}}
        for n, answer in answers.items()
    }
    return [write_json(folder / f"{name}.json", records)]


def ids(dataset, splits):
    return set(dataset.subset(splits).ids.values())


def test_vqacp_protocols(tmp_path, store):
    train, test = ({n: f"answer {n}" for n in numbers} for numbers in (range(50), range(50, 80)))
    files = vqa_files(tmp_path, "train", train), vqa_files(tmp_path, "test", test)
    write_prepared(benchmarks.vqacp(*files), store, tmp_path / "out", min_count=1)

    xggm, classic = (VQADataset(tmp_path / "out", name) for name in (None, "classic"))
    sizes = {name: split["size"] for name, split in xggm.identity()["splits"].items()}
    assert sizes == {"train": 40, "id": 10, "select": 6, "ood": 24}
    assert xggm.protocol.selection == "best 'other' on select"
    assert ids(xggm, ["select", "ood"]) == ids(classic, classic.protocol.reported) == set(map(str, test))
    assert (classic.protocol.selection, ids(classic, classic.protocol.train)) == ("last epoch", set(map(str, train)))
    for dataset in (xggm, classic):
        assert set(dataset.protocol.answers) == {f"answer {n}" for n in ids(dataset, dataset.protocol.train)}


def test_a_draw_follows_the_seed_and_not_the_files_order(tmp_path):
    def checksums(numbers, seed, answer="a"):
        train = vqa_files(tmp_path, "train", dict.fromkeys(numbers, answer))
        test = vqa_files(tmp_path, "test", dict.fromkeys(range(50, 60), "a"))
        return benchmarks.vqacp(train[::-1], test, seed=seed).prepare(1, []).description.checksums

    assert checksums(range(50), 0) == checksums(reversed(range(50)), 0)
    assert checksums(range(50), 0)["id"] not in (checksums(range(50), 1)["id"], checksums(range(50), 0, "b")["id"])


def test_gqaood_selects_on_the_val_tail_and_keeps_ids_as_they_came(tmp_path, store):
    parts = {"train": {"1": "cat"}, "head": {"00101448": "cat"}, "tail": {"101448": "dog"}, "val-tail": {"2": "dog"}}
    options = [part for name, rows in parts.items() for part in (f"--{name}", *gqa_file(tmp_path, name, rows))]
    printed = run_tool(
        "prepare_data.py", "gqaood", *options, "--features", store.path, "--out", tmp_path / "out"
    ).stdout
    assert "1 answers" in printed and "50.00%" in printed

    dataset = VQADataset(tmp_path / "out")
    assert (dataset.protocol.select, dataset.protocol.answers) == (["val_tail"], ["cat"])
    assert dataset.subset(["head", "tail"]).original_ids() == ["00101448", "101448"]


def test_lxmert_layout_and_the_least_count(tmp_path, store):
    def lxmert(name, labels, start):
        rows = [
            {"question_id": n, "img_id": "COCO_train2014_000000000001", "sent": f"What is {n}?", "label": label}
            for n, label in enumerate(labels, start)
        ]
        return [write_json(tmp_path / name, rows)]

    train = lxmert("t.json", [{"red": 1, "pink": 0.3}, {"red": 0.6}, {"pink": 1}, {}], 0)
    write_prepared(
        benchmarks.vqa2(train, lxmert("v.json", [{"pink": 1}] * 3, 10)), store, tmp_path / "out", min_count=2
    )
    dataset = VQADataset(tmp_path / "out")
    assert dataset.protocol.answers == ["red"]
    assert sparse_labels(dataset.subset(["train"]), ["red"])[1][:, 0] == pytest.approx([1, 0.6, 0, 0])


def test_a_question_without_features_is_an_error(tmp_path, store):
    benchmark = benchmarks.vqa2(vqa_files(tmp_path, "t", {1: "a"}), vqa_files(tmp_path, "v", {2: "a", 3: "a"}, image=9))
    with pytest.raises(UserError, match=r"2 questions have no features: .* lacks 1 of their images \('9'\)"):
        write_prepared(benchmark, store, tmp_path / "out", min_count=1)
    assert not (tmp_path / "out").exists()


def test_splits_may_not_overlap(tmp_path):
    with pytest.raises(UserError, match="more than once, in train and val: '2'"):
        benchmarks.vqa2(vqa_files(tmp_path, "t", {1: "a", 2: "a"}), vqa_files(tmp_path, "v", {2: "a"}))
    with pytest.raises(UserError, match="each split for one purpose"):
        Protocol(["train"], {"test": ["test"]}, select=["test"])


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("\n<!DOCTYPE html><html>404</html>", "is a web page"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("", "is empty"),
        ("[]", "holds no questions"),
        ('[{"question_id": 1, "answ', "not valid JSON"),
        ('[{"id": 1}]', "not in VQA's, GQA's or LXMERT's layout"),
        ('[{"question_id": 1, "img_id": 1, "sent": null}]', "record 1, does not have the expected layout"),
        ('[{"question_id": 1, "image_id": 1, "question": "Why?"}]', "1 ids have no annotation"),
        ('[{"question_id": 1, "answers": [{"answer": "a"}]}]', "1 ids have no question"),
        ('[{"question_id": 5, "img_id": 1, "sent": " ", "label": {"a": 1}}]', "questions are empty: ids 5"),
        ('[{"question_id": 5, "img_id": 1, "sent": "Why?"}]', "no question has an answer"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, contents, message):
    (tmp_path / "q.json").write_text(contents)
    with pytest.raises(UserError, match=message):
        read_split([tmp_path / "q.json"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_marked_and_compressed_text_reads_the_same(tmp_path, encoding):
    (clean,) = gqa_file(tmp_path, "clean", {"1": "café"})
    text = json.dumps(read_json(clean), ensure_ascii=False)
    (tmp_path / "other.json.gz").write_bytes(gzip.compress(text.encode(encoding)))
    assert read_split([tmp_path / "other.json.gz"]) == read_split([clean])


def test_a_moved_folder_opens_and_an_edited_one_does_not(tmp_path, demo_root):
    shutil.copytree(demo_root, tmp_path / "copy")
    assert VQADataset(tmp_path / "copy").store.path.parent == tmp_path / "copy"
    with h5py.File(tmp_path / "copy" / "dataset.h5", "r+") as file:
        file["splits/codes"][0] = 1
    with pytest.raises(UserError, match="no longer matches its checksums"):
        VQADataset(tmp_path / "copy")


def test_the_demo_shifts_priors_and_compositions(demo_root):
    dataset = VQADataset(demo_root)

    def yes_share(splits):
        annotations = read_json(demo_root / "source" / f"demo_{splits}_annotations.json")
        answers = [row["multiple_choice_answer"] for row in annotations if row["answer_type"] == "yes/no"]
        return answers.count("yes") / len(answers)

    def pairs(splits):
        rows, arrays = dataset.image_rows[dataset.rows(splits)], dataset.store.arrays
        return set(zip(arrays["object_ids"][rows].flat, arrays["attribute_ids"][rows].flat, strict=True))

    assert yes_share("train") > 0.65 and yes_share("test") < 0.35
    assert len(pairs(["ood"]) - pairs(["train", "id"])) == 6


def test_the_demo_does_not_replace_other_data(tmp_path):
    (tmp_path / "features.h5").write_text("mine")
    with pytest.raises(UserError, match="holds other data"):
        prepare_demo(tmp_path)
