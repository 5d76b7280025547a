"""However a table was saved, it gives the same questions, or an error that names the cause."""

import base64
import csv
import gzip
import json
import resource
import subprocess
import sys
from datetime import datetime, time

import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.helpers import tool_environment, write_json, write_lines, write_pictures
from vqaood.errors import UserError
from vqaood.io.cells import parsed_list
from vqaood.preparation.questions.benchmark_files import read_split
from vqaood.preparation.questions.columns import Reading
from vqaood.preparation.questions.image_cells import ImageCells
from vqaood.preparation.questions.own_questions import read_own
from vqaood.structures.answers import caseless

HEADER = ["image", "question", "answer"]
seeded = settings(derandomize=True, max_examples=25, deadline=None, suppress_health_check=list(HealthCheck))
texts = st.text("ab é中,;\"'|[]0.", min_size=1, max_size=12).map(lambda text: f"x{text}y")


def read(path, **options):
    return read_own(path, "train", Reading(options.pop("columns", {}), options.pop("encoding", None)), **options)


def as_csv(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([HEADER, *rows])


def as_excel(path, rows):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [["A title"], [], HEADER, *rows]:
        sheet.append(row)
    book.save(path)


def as_records(rows):
    return [dict(zip(HEADER, row, strict=True)) for row in rows]


def as_conversations(path, rows):
    turns = [[{"from": "human", "value": f"<image>\n{row[1]}"}, {"from": "gpt", "value": row[2]}] for row in rows]
    write_json(path, [{"image": row[0], "conversations": each} for row, each in zip(rows, turns, strict=True)])


WRITERS = {
    "csv": as_csv,
    "semicolons": lambda path, rows: as_csv(path, rows, delimiter=";", quoting=csv.QUOTE_ALL),
    "unquoted tsv": lambda path, rows: write_lines(path, map("\t".join, [HEADER, *rows])),
    "excel": as_excel,
    "parquet": lambda path, rows: pyarrow.parquet.write_table(pyarrow.Table.from_pylist(as_records(rows)), path),
    "gzip": lambda path, rows: path.write_bytes(gzip.compress(json.dumps(as_records(rows)).encode())),
    "pandas": lambda path, rows: write_json(
        path, {name: {n: row[k] for n, row in enumerate(rows)} for k, name in enumerate(HEADER)}
    ),
    "conversations": as_conversations,
    "grouped": lambda path, rows: write_json(
        path, [{"image": row[0], "qa": [{"question": row[1], "answer": row[2]}]} for row in rows]
    ),
}


@pytest.mark.parametrize("layout", WRITERS)
@seeded
@given(rows=st.lists(st.lists(texts, min_size=3, max_size=3), min_size=1, max_size=5))
def test_every_layout_gives_back_what_was_written(tmp_path, layout, rows):
    WRITERS[layout](tmp_path / "table", rows)
    found = [[row.image, row.text, row.main_answer] for row in read(tmp_path / "table", is_test=True)]
    assert found == [[image, text, caseless(answer)] for image, text, answer in rows]


@pytest.mark.parametrize("layout", WRITERS)
@seeded
@given(place=st.floats(0, 1), junk=st.binary(max_size=4), is_cut=st.booleans())
def test_damage_never_ends_in_a_traceback(tmp_path, layout, place, junk, is_cut):
    WRITERS[layout](path := tmp_path / "table", [["a.png", "Why, then?", "so"]] * 3)
    data = path.read_bytes()
    start = int(place * len(data))
    path.write_bytes(data[:start] + (b"" if is_cut else junk + data[start + len(junk) :]))
    try:
        assert all(row.image and row.text and row.labels for row in read(path))
    except UserError as error:
        assert str(path) in str(error)


@pytest.mark.parametrize(
    "write", [json.dumps, str, lambda items: str(np.array(items)), lambda items: repr(np.array(items))]
)
@seeded
@given(items=st.lists(texts, min_size=1, max_size=12))
def test_lists_as_programs_write_them(write, items):
    assert parsed_list(write(items)) == items


def test_one_option_names_the_encoding(tmp_path):
    (path := tmp_path / "q.csv").write_bytes("image,question,answer\na,多少?,两个\n".encode("gbk"))
    with pytest.raises(UserError, match="--encoding"):
        read(path)
    assert read(path, encoding="gbk")[0].main_answer == "两个"


def test_a_bad_row_is_left_out_of_training_by_name_and_stops_a_test(tmp_path):
    as_csv(path := tmp_path / "q.csv", [["a", "Why?", "" if n == 4 else "so"] for n in range(9)])
    assert len(read(path, remarks=(remarks := []))) == 8 and "line 6 has no answer" in remarks[1]
    with pytest.raises(UserError, match="line 6 has no answer"):
        read(path, is_test=True)


def test_a_stray_quote_swallows_no_rows(tmp_path):
    path = write_lines(tmp_path / "q.csv", [",".join(HEADER), 'a,"Why?,so', "b,How?,so", 'c,Is it 5",no'])
    with pytest.raises(UserError, match="line 2: a quote there joins lines 2 to 4"):
        read(path)


def test_images_in_the_table(tmp_path):
    write_pictures(tmp_path, [0])
    picture = (tmp_path / "0.png").read_bytes()
    as_csv(tmp_path / "a", [[base64.b64encode(picture).decode(), "Why?", "so"]], delimiter="\t")
    WRITERS["parquet"](tmp_path / "b", [[{"bytes": picture, "path": "0.png"}, "Why?", "so"]])
    for name in "ab":
        (question,) = read(tmp_path / name, images=ImageCells(tmp_path / "images"))
        assert (tmp_path / "images" / question.image).read_bytes() == picture


def test_alternatives_only_where_a_file_uses_them(tmp_path):
    as_csv(
        path := tmp_path / "q.csv", [["a", "What?", "cyst#(simple) cyst"], ["a", "Who?", "F#m"], ["a", "How?", "f(x)"]]
    )
    first, *others = read(path)
    assert {"cyst", "simple cyst"} <= first.labels.keys() and [len(row.labels) for row in others] == [1, 1]
    as_csv(path, [["a", "What?", "c#"], ["a", "Who?", "#1 (one)"]])
    assert [list(row.labels) for row in read(path)] == [["c#"], ["#1 (one)"]]


def test_benchmarks_with_their_own_layouts(tmp_path):
    record = {"image_id": 1, "question": "Why?", "direct_answers": ["a"] * 2 + ["b"] * 8}
    aokvqa = [record | {"question_id": name, "difficult_direct_answer": name == "hard"} for name in ("easy", "hard")]
    assert [row.labels for row in read_split([write_json(tmp_path / "a", aokvqa)])[0]] == [{"a": 2 / 3, "b": 1}]
    grouped = [
        {"img_id": "x", "sentf": {"qa": ["Why?", "How?"], "captions": ["So."]}, "labelf": {"qa": [{"a": 1}] * 2}}
    ]
    assert [row.text for row in read_split([write_json(tmp_path / "b", grouped)])[0]] == ["Why?", "How?"]


def expanding():
    return gzip.compress(b"a" * (16 << 20)) * 400


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (expanding, "100 times the file's size"),
        (lambda: b"[" * 100_000, "nests lists or objects past the limit"),
        (lambda: b"image,question,answer\na,b," + b"c" * (65 << 20), "limit of 64 MB"),
        (lambda: b"image,question,answer\na," + b"b" * 200_000 + b",c", "limit is 100,000"),
        (lambda: b'{"image": "a", "question": "b", "answer": "c", "id": ' + b"1" * 9000 + b"}", "limit is 1,000"),
    ],
    ids=["expansion", "nesting", "field", "text", "id"],
)
def test_limits_are_named_within_a_cap_on_memory_and_time(tmp_path, contents, message):
    (path := tmp_path / "table").write_bytes(contents())
    code = (
        "import pathlib, sys; from vqaood.preparation.questions.own_questions import Reading, read_own;"
        "read_own(pathlib.Path(sys.argv[1]), 'train', Reading())"
    )

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 29, 3 << 29))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    done = subprocess.run(
        [sys.executable, "-c", code, path], preexec_fn=cap, capture_output=True, text=True, env=tool_environment()
    )
    assert message in done.stderr.splitlines()[-1] and str(path) in done.stderr


def test_typed_cells_read_as_they_are_shown(tmp_path):
    book = openpyxl.Workbook()
    for row in [HEADER, *(["a", "Why?", value] for value in (0.5, time(10, 30), datetime(2020, 3, 1), 3.0))]:
        book.active.append(row)
    book.active["C2"].number_format = "0%"
    book.save(tmp_path / "a")
    assert [row.main_answer for row in read(tmp_path / "a")] == ["50%", "10:30", "2020-03-01", "3"]
    columns = {"image": ["a"], "question": ["Why?"], "answer": pyarrow.array([2.3], pyarrow.float32())}
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "b")
    assert read(tmp_path / "b")[0].main_answer == "2.3"


def test_choices_beside_an_answer_are_not_taken_for_answers(tmp_path):
    path = write_json(tmp_path / "a", [{"image": "a", "question": "Which?", "answers": ["x", "y"], "answer": "x"}])
    with pytest.raises(UserError, match="may be the choices"):
        read(path)
    assert read(path, columns={"answer": "answer"})[0].labels == {"x": 1}


def test_questions_under_their_images_names(tmp_path):
    path = write_json(tmp_path / "a", {name: [{"question": "Why?", "answer": "so"}] * 2 for name in "ab"})
    assert [row.image for row in read(path)] == list("aabb")


def test_aokvqa_as_own_data_follows_its_own_scorer(tmp_path):
    record = {"image": 1, "question": "Why?", "direct_answers": ["a"] * 2 + ["b"] * 8}
    path = write_json(tmp_path / "a", [record | {"difficult_direct_answer": hard} for hard in (False, True)])
    training, testing = (read(path, columns={"answers": "direct_answers"}, is_test=each) for each in (False, True))
    assert len(training) == 2 and [row.labels for row in testing] == [{"a": 2 / 3, "b": 1}]
