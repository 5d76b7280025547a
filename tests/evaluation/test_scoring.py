import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import voted
from vqaood.evaluation.metrics import GQAAccuracy, VQAAccuracy
from vqaood.evaluation.scoring import RULES, AnswerKey
from vqaood.runs.scoring import Answered, score
from vqaood.runs.test_sets import TestSet
from vqaood.structures.answers import normalize, normalize_punctuation, trim
from vqaood.structures.questions import Column, Question, Questions


@pytest.mark.parametrize(
    ("references", "prediction", "by_2021", "by_2017"),
    [
        (["none"] + ["1"] * 9, "none", 30, 0),
        (["t-shirt"] * 10, "t-shirt", 100, 0),
        (["black"] * 10, "Black.", 0, 100),
        (["red"] * 3 + ["blue"] * 7, "red", 90, 90),
        (["T-shirt"], "T-shirt", 100, 100),
    ],
)
def test_both_official_rules(references, prediction, by_2021, by_2017):
    for rule, expected in (("2021", by_2021), ("2017", by_2017)):
        assert VQAAccuracy(voted(references), rule)(Column.of([prediction]))["all"] == pytest.approx(expected)


def one_by_one(references, prediction, rule):
    """The rules as they are defined, leaving out one annotator at a time."""
    prediction = trim(prediction)
    if rule == "2021":
        references = [trim(text) for text in references]
        if len(set(references)) > 1:
            prediction, references = normalize(prediction), [normalize(text) for text in references]
    else:
        prediction = normalize(prediction)
        if len(set(references)) > 1:
            references = [normalize_punctuation(text) for text in references]
    others = [references[:n] + references[n + 1 :] for n in range(len(references))]
    return sum(min(rest.count(prediction) / 3, 1) for rest in others) / len(references)


SPELLINGS = st.sampled_from(["2", "two", "Two.", " 2\n", "a dog", "dog", "t-shirt", "t shirt", "", "dont", "don't"])
PANELS = st.lists(SPELLINGS, min_size=2, max_size=10) | SPELLINGS.map(lambda text: [text] * 10)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(PANELS, SPELLINGS), min_size=1, max_size=6),
    st.sampled_from(["2021", "2017"]),
    st.lists(SPELLINGS, min_size=1, max_size=3),
)
def test_columns_score_as_the_definition_does(cases, rule, offered):
    panels, predictions = zip(*cases, strict=True)
    key = AnswerKey(voted(*panels), RULES[rule])
    assert key.score(Column.of(predictions)) == pytest.approx([one_by_one(*case, rule) for case in cases])
    best = [max(one_by_one(panel, answer, rule) for answer in offered) for panel in panels]
    assert key.best_reachable(offered) == pytest.approx(best)


def test_answer_types_and_the_gap():
    questions = voted(["yes"] * 10, ["2"] * 10, ["red"] * 10, types=["yes/no", "number", "other"])
    sets = [TestSet(name, questions, {"type": "VQAAccuracy"}) for name in ("ood", "id")]
    predictions = {
        name: Answered({"": Column.of([first, "2", "blue"])}) for name, first in (("id", "yes"), ("ood", "no"))
    }
    flat = score(sets, predictions).metrics
    assert (flat["gap/yes/no"], flat["gap/number"], flat["ood/number"]) == (100, 0, 100)
    assert score(sets[1:], predictions).metrics == pytest.approx(
        {"all": 200 / 3, "yes/no": 100, "number": 100, "other": 0}
    )


def test_head_tail_and_delta_by_exact_match():
    def rows(*names):
        return [Question(name, "n1", "?", {"cat": 1}, 1, "cat") for name in names]

    metric = GQAAccuracy(Questions.of({"head": rows("007", 7, "b", "c"), "tail": rows("d", "e")}))
    predictions = Column.of(["cat", "cat", "cat", "Cat", "cat", "cat "])
    assert metric(predictions) == pytest.approx({"all": 400 / 6, "head": 75, "tail": 50, "delta": 50})
    assert [record["questionId"] for record in metric.official_records(predictions)[:2]] == ["007", "7"]
    assert "delta" not in metric(Column.of(["dog"] * 6))


def test_soft_labels_are_scored_and_named_as_such():
    rows = [Question(1, "0", "?", {"red": 0.6}, 0, "red"), Question(2, "0", "?", {}, 0, None)]
    metric = VQAAccuracy(Questions.of({"val": rows}))
    assert (metric(Column.of(["red", "red"])), metric.rule) == ({"all": pytest.approx(30)}, "soft")
