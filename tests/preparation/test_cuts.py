"""Named tests, validation files, columns, groups and hold-outs."""

from pathlib import Path

import pytest

from tests.helpers import write_json
from vqaood.datasets.prepared import PreparedData
from vqaood.errors import UserError
from vqaood.preparation.custom import custom
from vqaood.preparation.own_files import OwnFiles, named_tests
from vqaood.preparation.questions.columns import Reading


@pytest.fixture
def file(tmp_path):
    def write(name, numbers, **changes):
        rows = [
            {"image": f"{n // 4}.png", "question": f"Is it {n}?", "answer": "yes" if n % 5 else "no", "id": row}
            | {"Patient ID": n // 12, "Site": ("North", "south ", "NORTH", "a, b")[n // 4 % 4], "notes": ["x"]}
            | changes
            for row, n in enumerate(numbers)
        ]
        return write_json(tmp_path / f"{name}.json", rows)

    return write


def prepare(*files, **options):
    return custom(OwnFiles(*files, **options), Reading(), lambda names: {name: name for name in names})


def shared(benchmark, value):
    values = [set(map(value, rows)) for rows in benchmark.splits.values()]
    return sum(map(len, values)) - len(set().union(*values))


def test_named_tests_and_a_validation_file(file, tmp_path):
    tests = {"a": file("a", range(400, 440)), "b": file("b", range(430, 460))}
    benchmark = prepare(file("train", range(300)), tests, val=file("val", range(290, 402)))
    assert {name: len(rows) for name, rows in benchmark.splits.items() if name not in ("train", "id")} == {
        "select": 110,
        "a": 40,
        "b": 30,
    }
    assert len(benchmark.splits["train"] + benchmark.splits["id"]) == 290
    assert shared(benchmark, lambda row: row.id) == 0 and benchmark.splits["a"][0].id == 0
    benchmark.prepare(1, []).save(tmp_path)
    loaded = PreparedData.load(tmp_path)
    assert [each.selection for each in loaded.description.protocols.values()] == ["best 'all' on select"] * 2
    assert set(loaded.questions.metadata) == {"patient_id", "site"}
    assert set(loaded.questions.column("site").names) == {"North", "south", "a, b"}


@pytest.mark.parametrize(("tested", "whole"), [(range(400, 440), True), (range(1, 400, 8), False)])
def test_hold_outs_take_whole_images_if_the_tests_are_new(file, tested, whole):
    benchmark = prepare(file("train", range(0, 400, 2)), {"ood": file("test", tested)})
    del benchmark.splits["ood"]
    assert set(benchmark.splits) == {"train", "id", "select"}
    assert (shared(benchmark, lambda row: row.image) == 0) == whole
    assert benchmark.protocols["custom"].selection == "last epoch"


@pytest.mark.parametrize(
    ("cut", "sites"), [("SITE=north", {"North"}), ("site=south,North", {"North", "south"}), ("site=a, b", {"a, b"})]
)
def test_a_split_by_a_column(file, cut, sites):
    splits = prepare(file("all", range(400)), {}, cut).splits
    assert {row.metadata["site"] for row in splits.pop("ood")} == sites
    assert sites.isdisjoint(row.metadata["site"] for rows in splits.values() for row in rows)


@pytest.mark.parametrize("written", ["17.0", "１７"])
def test_a_group_is_the_same_however_its_number_is_written(file, written):
    benchmark = prepare(
        file("all", range(400)), {"ood": file("test", range(400, 440), **{"Patient ID": written})}, group="Patient ID"
    )
    assert not any(
        204 <= int(row.text[6:-1]) < 216 for name in ("train", "id", "select") for row in benchmark.splits[name]
    )


def test_a_group_is_on_one_side_of_every_cut(file):
    for tests, cut in (({"ood": file("test", range(590, 640))}, None), ({}, "site=south")):
        benchmark = prepare(file("all", range(594)), tests, cut, group="Patient ID")
        assert shared(benchmark, lambda row: row.metadata["patient_id"]) == 0
        assert any("has the same Patient ID" in remark for remark in benchmark.remarks)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cut": "sight=north"}, "no column 'sight'.*'site'"),
        ({"cut": "site=east"}, "No row has site=east.*'North'"),
        ({"cut": "answer=yes,no"}, "leaves none to train on"),
        ({"cut": "random"}, "COLUMN=VALUE"),
        ({"cut": "changing-priors", "group": "site"}, "cannot keep a --group whole"),
        ({"cut": "answer=no", "group": "site"}, "Nothing is left for training"),
        ({"cut": "site=north", "group": "site"}, "in 1 parts that stay whole"),
    ],
)
def test_what_cannot_be_cut_is_refused(file, options, cause):
    with pytest.raises(UserError, match=cause):
        prepare(file("all", range(400)), {}, **options)


def test_a_row_with_no_group_is_refused(file):
    with pytest.raises(UserError, match="40 questions of the ood file have no site"):
        prepare(file("all", range(99)), {"ood": file("test", range(200, 240), Site="")}, group="site")


def test_no_test_replaces_another():
    assert named_tests(["a.csv", "site_b=b=1.csv"]) == {"ood": Path("a.csv"), "site_b": Path("b=1.csv")}
    for given, cause in (
        (["a.csv", "b.csv"], "both be called 'ood'"),
        (["A=a", "a=b"], "both"),
        (["id=a"], "cannot be called"),
        (["../x=a"], "cannot be called"),
    ):
        with pytest.raises(UserError, match=cause):
            named_tests(given)
