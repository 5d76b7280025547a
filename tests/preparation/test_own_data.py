import json
from collections import Counter

import pytest

from tests.helpers import write_json, write_lines
from vqaood.errors import UserError
from vqaood.evaluation.metrics import CaselessAccuracy
from vqaood.evaluation.prior_shift import prior_shift
from vqaood.preparation import custom as own_data
from vqaood.preparation.own_files import OwnFiles
from vqaood.preparation.question_types import derive_question_types
from vqaood.preparation.questions.columns import Reading
from vqaood.preparation.questions.own_questions import read_own
from vqaood.preparation.shifts import head_and_tail
from vqaood.structures.questions import Column, Question, Questions

CLEAN = 'image,question,answer\na.png,"Red, or blue?",None\nb/c.png,Which code?,007\na.png,Any?,NA\nd.png,Size?,2.50\n'
RECORDS = [
    {"image": "a.png", "question": "Red, or blue?", "answer": "None"},
    {"image": "b/c.png", "question": "Which code?", "answer": "007"},
    {"image": "a.png", "question": "Any?", "answer": " na "},
]
AS_JSON = json.dumps(RECORDS)[:-1] + ', {"Image": "./d.png", "Question": "Size?", "Answer": 2.50}]'


def read(tmp_path, text, name="q.csv", encoding="utf-8", **columns):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return read_own(tmp_path / name, "train", Reading(columns))


def custom(train, test, digests=()):
    files = OwnFiles(train, {}, test) if isinstance(test, str) else OwnFiles(train, {"ood": test})
    return own_data.custom(
        files, Reading(), lambda names: {name: name for name in names} | dict(digests), select_size=0
    )


def test_answers_stay_text(tmp_path):
    assert [question.main_answer for question in read(tmp_path, CLEAN)] == ["none", "007", "na", "2.50"]


def with_separator(separator):
    return CLEAN.replace(",", separator).replace(f"Red{separator}", "Red,")


@pytest.mark.parametrize(
    ("text", "name", "encoding"),
    [
        (CLEAN.replace("\n", "\r\n"), "q.csv", "utf-8-sig"),
        (with_separator("\t"), "q.txt", "utf-16"),
        ("sep=;\n" + with_separator(";").replace('"', ""), "q.csv", "utf-8"),
        ("Survey, 2026,\n,,\n" + CLEAN.replace("\n", "\n,,\n\n"), "q.csv", "utf-8"),
        ("[Draft] questions\n" + CLEAN, "q.csv", "utf-8"),
        (CLEAN.replace("image,question,answer", " Image , QUESTION,Answer").replace("b/c", "b\\c"), "q.csv", "utf-8"),
        (CLEAN.replace("\n", ",\n") + "image,question,answer,\n", "q.csv", "utf-8"),
        (AS_JSON, "q.json", "utf-8"),
        (f'{{"version": 1, "data": {AS_JSON}}}', "q.json", "utf-8"),
        (AS_JSON[1:-1].replace("}, ", "}\n\n"), "q.jsonl", "utf-8"),
    ],
    ids=range(10),
)
def test_files_as_people_save_them(tmp_path, text, name, encoding):
    assert read(tmp_path, text, name, encoding) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("img,question,answer\na,b,c\n", "no column 'image'.*--columns"),
        ("image,question,answer\na,Red, or blue?,red\n", "line 2 has 4 fields"),
        ("image,question,answer,id\na,Red, or blue?,red,\n", "line 2 has 5 fields"),
        ("image,question,answer,answer_type\na,red,other\n", "line 2 has 3 fields"),
        ('image,question,answer\na,"Why?,b\nc,d,e\n', "line 2: its quotes do not pair up"),
        ("image,question,answer\n\na,Why?,\n", "line 3 has no answer"),
        ("image,question,answer\na, ,b\n", "line 2 has no question"),
        ("image,question,answer,Answer\na,b,c,d\n", "two columns of the same name"),
        ("image,question,answers\na,b,red|pink\n", "answers must be a list"),
        ("image,question,answer\n", "holds no questions"),
        ('[{"image": "a", "question": "b", "answer": ["c"]}]', "column named answers"),
    ],
)
def test_ambiguous_files_are_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text, "q")


def test_other_encodings_are_refused(tmp_path):
    with pytest.raises(UserError, match="Save it as UTF-8"):
        read(tmp_path, CLEAN + "a,Café?,b\n", encoding="cp1252")


def test_own_column_names_and_ids(tmp_path):
    text = "Photo,question,answer,Label,question_id,Answer Type\na,b,a long explanation,Cat,007,OPEN\n"
    (question,) = read(tmp_path, text, image="photo", answer="label")
    assert (question.id, question.image, question.labels, question.answer_type) == ("007", "a", {"cat": 1}, "open")
    assert read(tmp_path, '{"id": 7, "image": 1, "question": "b", "answer": 2}', "q.json")[0].id == 7


def test_several_answers(tmp_path):
    lists = ['"[""Red"", ""red"", ""red "", ""pink"", ""red""]"', "\"['cat', 2.50]\""]
    panel, few = read(tmp_path, "image,question,answers\n" + "".join(f"a,b,{listed}\n" for listed in lists))
    metric = CaselessAccuracy(Questions.of({"ood": [panel, few]}))
    assert metric.key.score(Column.of([" RED", "2.50"])).tolist() == pytest.approx([1, 1])
    assert metric.key.score(Column.of(["pink", "2.5"])).tolist() == pytest.approx([4 / 15, 0])


def asked(kind, counts):
    return [
        Question(f"{kind} {answer} {n}", f"{answer} {n}", f"{kind} it?", {answer: 1}, 1, answer, kind)
        for answer, count in counts.items()
        for n in range(count)
    ]


def table(path, questions):
    return write_json(
        path, [{"image": row.image, "question": row.text, "answer": row.main_answer} for row in questions]
    )


def test_types_come_from_the_opening_words():
    questions = asked("Is", {"a": 100}) + asked("Is that", {"a": 1}) + asked("given", {"a": 1})
    for question in questions[:-1]:
        question.question_type = ""
    assert derive_question_types(questions, questions) == 101
    assert Counter(question.question_type for question in questions) == {"is it": 100, "is": 1, "given": 1}


def test_hold_out_and_answer_list(tmp_path):
    train = asked("what", {f"answer {n}": 1 for n in range(30)}) * 2
    benchmark = custom(table(tmp_path / "a.json", train), table(tmp_path / "b.json", asked("is", {"new": 3})))
    protocols, splits = benchmark.prepare(1, []).description.protocols, benchmark.splits
    assert {name: len(rows) for name, rows in splits.items()} == {"train": 54, "id": 6, "ood": 3}
    assert not {row.image for row in splits["train"]} & {row.image for row in splits["id"]}
    assert (len(protocols["custom"].answers), len(protocols["classic"].answers)) == (27, 30)
    assert "derived from the opening words" in benchmark.remarks[0]


def test_a_test_file_that_repeats_training_rows_does_not_leak(tmp_path):
    path = write_lines(tmp_path / "a.csv", CLEAN.splitlines())
    with pytest.raises(UserError, match="All 4 test questions are in the training file"):
        custom(path, path)
    test = write_lines(tmp_path / "b.csv", ["image,question,answer", "a.png,any?,NA", "e.png,New?,yes"])
    benchmark = custom(path, test)
    assert "Any?" not in [question.text for name in ("train", "id") for question in benchmark.splits[name]]
    assert len(benchmark.splits["ood"]) == 2 and any("Left out of training" in remark for remark in benchmark.remarks)


def test_changing_priors(tmp_path):
    questions = asked("is", {"yes": 110, "no": 100}) + asked("what", {"cat": 60, "dog": 50, "rare": 2, "unique": 1})
    splits = custom(table(tmp_path / "a.json", questions), "changing-priors").splits
    train = splits["train"] + splits["id"]
    assert Counter(row.main_answer for row in splits["ood"]) == {"yes": 11, "no": 80, "cat": 6, "dog": 40}
    assert len(train) + len(splits["ood"]) == len(questions)
    shift = prior_shift(Questions.of({"train": train}), Questions.of({"ood": splits["ood"]}))
    assert shift.is_real and shift.size > 0.65


def test_head_and_tail_follow_the_benchmarks_rule():
    even = [row for kind in "abc" for row in asked(kind, {"x": 5, "y": 5})] + asked("single", {"x": 9})
    # The mean count is 10, so 12 is just not tail.
    head, tail = head_and_tail(even + asked("skewed", {"w": 25, "x": 12, "y": 2, "z": 1}))
    assert [Counter(row.main_answer for row in part) for part in (head, tail)] == [{"w": 25, "x": 12}, {"y": 2, "z": 1}]
    with pytest.raises(UserError, match="uneven enough"):
        head_and_tail(even)


@pytest.mark.parametrize("text", ["Any", "ANY ?", " any？", "Any?!", "a n y."])
@pytest.mark.parametrize("image", ["a.png", "copy.jpg"])
def test_a_question_is_known_by_its_words_and_its_image_by_content(tmp_path, image, text):
    test = write_lines(tmp_path / "b.csv", ["image,question,answer", f"{image},{text},NA", "e.png,New?,yes"])
    splits = custom(write_lines(tmp_path / "a.csv", CLEAN.splitlines()), test, {"copy.jpg": "a.png"}).splits
    assert sorted(row.text for row in splits["train"] + splits["id"]) == ["Red, or blue?", "Size?", "Which code?"]


@pytest.mark.parametrize("shift", ["changing-priors", "head-tail"])
def test_no_cut_parts_an_image_from_its_copy(tmp_path, shift):
    even = [row for kind in "abc" for row in asked(kind, {"x": 40, "y": 40})]
    questions = even + asked("skewed", {"w": 200, "x": 30, "y": 20})
    copies = [Question(0, f"copy {row.image}", row.text.upper(), {}, 1, row.main_answer) for row in questions]
    digests = {row.image: row.image.removeprefix("copy ") for row in copies}
    splits = custom(table(tmp_path / "a.json", questions + copies), shift, digests).splits
    contents = [{(row.image.removeprefix("copy "), row.text.lower()) for row in rows} for rows in splits.values()]
    assert sum(map(len, contents)) == len(set().union(*contents))


def test_ids_that_restart_in_each_file_never_meet(tmp_path):
    files = [
        write_lines(tmp_path / name, ["id,image,question,answer", *(f"{n},{name}{n},Why?,so" for n in range(20))])
        for name in "ab"
    ]
    splits = custom(*files).splits
    assert [row.id for row in splits["ood"]] == [str(n) for n in range(20)]
    assert len({row.id for rows in splits.values() for row in rows}) == 40


def test_spellings_that_score_alike_are_one_answer(tmp_path):
    train = table(tmp_path / "a.json", asked("how", {"3": 9, "3.0": 2, "Yes.": 1, "yes": 8, "3.05": 9}))
    prepared = custom(train, table(tmp_path / "b.json", asked("is", {"3.00": 2}))).prepare(1, [])
    assert prepared.description.protocols["classic"].answers == ["3", "3.05", "yes"]


def test_checksums_cover_types_and_the_answer_list(tmp_path):
    benchmark = custom(table(tmp_path / "a.json", asked("is", {"a": 30, "b": 3})), "changing-priors")
    found = [benchmark.prepare(count, []).description.checksums["train"] for count in (1, 5)]
    for field in ("question_type", "answer_type"):
        setattr(benchmark.splits["train"][0], field, "another")
        found.append(benchmark.prepare(1, []).description.checksums["train"])
    assert len(set(found)) == 4


@pytest.mark.parametrize(
    "forms",
    [
        ("第{}张图里有多少", "第{}张图是什么颜色"),
        ("Answer briefly. Question: Where is {}?", "Answer briefly. Question: Who is {}?"),
        ("{}は何色ですか？", "{}はどこですか？"),
        ("{}在哪里？请用一个词回答。", "{}是红色的吗？请用一个词回答。"),
        ("कितने {} हैं?", "किस {} का रंग है?"),
    ],
)
def test_types_are_few_and_telling_in_any_script(forms):
    questions = [Question(n, "a", forms[n % 2].format(n), {"a": 1}, 1, "a") for n in range(600)]
    derive_question_types(questions, questions)
    assert len({row.question_type for row in questions}) == 2
    assert len({row.question_type for row in questions[::2]}) == 1


@pytest.mark.parametrize("form", ["{}\nAnswer in one word.", "Look closely. Question: {} Short answer:"])
def test_a_prompt_or_a_curly_quote_hides_no_repeat(tmp_path, form):
    def rows(name, text, images):
        return write_json(tmp_path / name, [{"image": n, "question": text, "answer": "so"} for n in images])

    splits = custom(rows("a", form.format("What's that?"), range(30)), rows("b", "What’s that?", range(20, 40))).splits
    assert len(splits["train"] + splits["id"]) == 20
