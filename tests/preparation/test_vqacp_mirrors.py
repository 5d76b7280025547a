import zipfile

import pytest

from tests.helpers import write_json
from tests.preparation.test_benchmarks import vqa_files
from vqaood.errors import UserError
from vqaood.preparation import benchmarks
from vqaood.preparation.questions import vqacp_mirrors
from vqaood.preparation.questions.benchmark_files import read_split

ANSWERS = {n: f"answer {n % 3}" for n in range(30)}


def ids(benchmark, *splits):
    return sorted(question.id for split in splits for question in benchmark.splits[split])


@pytest.mark.parametrize("listed", [list(range(20, 30)), {str(n): "other" for n in range(20, 30)}])
def test_rebuilt_from_vqa2_and_the_test_ids(tmp_path, monkeypatch, listed):
    files = {"vqa2": vqa_files(tmp_path, "all", ANSWERS), "test_ids": write_json(tmp_path / "ids.json", listed)}
    with pytest.raises(UserError, match="has 10 ids, and VQA-CP v2's test has exactly 219,928"):
        benchmarks.vqacp(**files)
    monkeypatch.setattr(vqacp_mirrors, "VQACP_TEST_SIZE", 10)
    benchmark = benchmarks.vqacp(**files)
    assert (ids(benchmark, "train", "id"), ids(benchmark, "ood", "select")) == (list(range(20)), list(range(20, 30)))
    write_json(tmp_path / "ids.json", list(range(21, 31)))
    with pytest.raises(UserError, match=r"1 ids .* are not in the VQA v2 files \('30'\)"):
        benchmarks.vqacp(**files)


@pytest.mark.parametrize("with_vqa2", [True, False])
def test_the_archive_gives_the_papers_split(tmp_path, with_vqa2):
    folder = tmp_path / "vqacpv2"
    folder.mkdir()
    for name, numbers in {"train": [0, 1, 2], "val": [3], "dev_test": [4], "test": [5, 6]}.items():
        rows = [{"question_id": n, "image_id": 1, "question": "What?", "label": [1], "score": [0.9]} for n in numbers]
        write_json(folder / f"{name}_annotations.json", rows)
    write_json(folder / "trainval_label2ans.json", ["no", "yes"])
    benchmark = benchmarks.vqacp(xggm_archive=tmp_path, vqa2=vqa_files(tmp_path, "all", ANSWERS) if with_vqa2 else None)
    assert [ids(benchmark, name) for name in ("train", "id", "select", "ood")] == [[0, 1, 2], [3], [4], [5, 6]]
    assert benchmark.splits["id"][0].labels == ({"answer 0": 10} if with_vqa2 else {"yes": 0.9})
    assert list(benchmark.protocols) == ["xggm"]


def test_the_published_zips_are_read_as_they_are(tmp_path):
    files = vqa_files(tmp_path, "all", ANSWERS)
    for path in files:
        with zipfile.ZipFile(path.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(path, path.name)
    assert read_split([path.with_suffix(".zip") for path in files]) == read_split(files)


def test_a_mixture_of_sources_is_refused(tmp_path):
    with pytest.raises(UserError, match="Give --train and --test; or"):
        benchmarks.vqacp(train=[tmp_path], vqa2=[tmp_path])
