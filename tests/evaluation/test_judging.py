"""The worked values of the scores that judge robustness."""

import numpy as np
import pytest
import torch

from vqaood.evaluation import abstaining
from vqaood.evaluation.abstaining import Calibration, abstaining_scores
from vqaood.evaluation.bootstrap import Bootstrap
from vqaood.evaluation.breakdowns import by_column, consensus
from vqaood.evaluation.free_form import as_references, free_form_scores, holds, recall
from vqaood.evaluation.mixing import best_mix
from vqaood.evaluation.pooled import pooled_statistics
from vqaood.evaluation.prediction_rules import Ensemble, PriorCorrection
from vqaood.evaluation.prior_shift import prior_shift
from vqaood.evaluation.verdicts import curve_at, verdict
from vqaood.models.priors import CommonAnswers
from vqaood.structures import CurvePoint, TrainingData
from vqaood.structures.questions import Column, Question, Questions

WORKED = [
    ("what", "What colour is it?", "red", 6, 8),
    ("what", "what COLOUR, is it", "blue", 1, 5),
    ("what", "What is it?", "cat", 1, 1),
    ("what", "What is it?", "dog", 0, 1),
    ("is", "Is it on?", "yes", 10, 10),
    ("is", "Is it on?", "no", 2, 5),
    ("how", "How many?", "2", 6, 6),
]


def table(cases):
    """The questions, each on its own image, and their points."""
    flat = [(*case[:3], 100.0 * (n < case[3])) for case in cases for n in range(case[4])]
    rows = [Question(n, str(n), text, {answer: 1}, 1, answer, kind) for n, (kind, text, answer, _) in enumerate(flat)]
    return Questions.of({"test": rows}), np.array([row[3] for row in flat])


def test_the_three_pooled_scores():
    questions, points = table(WORKED)
    found = {name: (round(each(points), 2), len(each.rows)) for name, each in pooled_statistics([questions]).items()}
    assert round(points.mean(), 2) == 72.22
    assert found == {"yes_no": (70, 15), "prior_free": (59.55, 28), "pairs": (26.5, 30)}


def test_a_question_in_two_tests_counts_once():
    questions, points = table(WORKED)
    again = questions.select(points > 0)
    both = pooled_statistics([questions, again])
    assert both["pairs"](np.append(points, [100] * len(again))) == pytest.approx(26.5)


def test_a_blind_answer_gets_50_and_0_and_an_empty_score_is_left_out():
    questions, _ = table(WORKED[4:6])
    for answer in ("yes", "no"):
        points = 100.0 * questions.main_answers().map(answer.__eq__, bool)
        assert [each(points) for each in pooled_statistics([questions]).values()] == [50, 50, 0]
    assert pooled_statistics([table(WORKED[6:])[0]]) == {}


def test_rare_answers_make_one_class_together():
    questions, points = table([("what", "?", "a", 10, 10), *(("what", "?", f"rare {n}", n < 1, 1) for n in range(5))])
    assert pooled_statistics([questions])["prior_free"](points) == pytest.approx(60)


def test_a_draw_scores_as_the_same_questions_repeated_would():
    questions, points = table(WORKED)
    bootstrap, statistic = Bootstrap(len(points)), pooled_statistics([questions])["pairs"]
    drawn = np.repeat(np.arange(len(points)), bootstrap._counts[0, :, 0])
    texts, answers = questions.texts.values(), questions.main_answers().values()
    cases = [("", texts[row], answers[row], points[row] > 0, 1) for row in drawn]
    expected = pooled_statistics([table(cases)[0]])["pairs"](points[drawn])
    assert bootstrap(statistic, points[None], np.arange(len(points)))[0, 0] == pytest.approx(expected)


def test_prior_correction_moves_only_a_types_common_answers():
    training, _ = table([("is", "?", "yes", 0, 40), ("is", "?", "no", 0, 10), ("is", "?", "rare", 0, 9)])
    common = CommonAnswers(TrainingData(training, ["rare", "no", "yes"]))
    scores = torch.tensor([[0.1, 0.3, 0.6]] * 2)
    heads = common(torch.from_numpy(common.rows_of(Column.of(["is", "new"])))) | {"probabilities": scores}
    torch.testing.assert_close(PriorCorrection(0)(heads), scores)
    torch.testing.assert_close(PriorCorrection(1)(heads), torch.tensor([[0.1, 0.6, 0.3], [0.1, 0.3, 0.6]]))


def test_the_ensembles_logits_are_its_heads_at_the_ends_and_keep_its_order():
    heads = {"c": torch.rand(6, 300) - 0.5, "z": 4 * torch.randn(6, 300)}
    for alpha, expected in ((1, 16 * heads["c"]), (0, heads["z"]), (0.5, None)):
        rule = Ensemble("c", "z", alpha)
        logits = rule.as_logits(rule(heads), heads)
        assert logits.argmax(1).equal(rule(heads).argmax(1))
        if expected is not None:
            torch.testing.assert_close(logits.softmax(1), expected.softmax(1), atol=1e-4, rtol=0)


def test_a_mix_that_always_gives_the_rarer_answer_is_never_chosen():
    questions, _ = table([("is", "?", "yes", 0, 90), ("is", "?", "no", 0, 10)])
    right = {0.0: (90, 1), 0.3: (88, 3), 0.5: (80, 6), 1.0: (40, 10)}
    points = {
        CurvePoint("alpha", alpha): 100.0 * np.r_[np.arange(90) < yes, np.arange(10) < no]
        for alpha, (yes, no) in right.items()
    }
    assert best_mix(points, questions, pooled_statistics([questions])["prior_free"]).value == 0.3


def test_the_curve_is_its_best_point_at_no_greater_cost():
    inside, outside = np.array([[80.0], [78], [70]]), np.array([[30.0], [34], [32]])
    assert [curve_at(inside, outside, np.array(level))[0] for level in (85, 79, 74, 10)] == [30, 32, 34, 34]


@pytest.mark.parametrize(
    ("inside", "outside", "above", "seeing", "words"),
    [
        (0, 5, 4, 0, "beats the curve"),
        (-9, 20, 12, 5, "beats the curve"),
        (-29, 43, 38, 0, "only trades ID for OOD"),
        (-4, 4, 0, 0, "only trades ID for OOD"),
        (-4, -4, -8, 0, "is worse"),
        (-9, 3, -4, 0, "is worse than the curve"),
        (0, 0, 0, 0, "does not clearly differ"),
    ],
)
def test_verdicts(inside, outside, above, seeing, words):
    noise = np.linspace(-1, 1, 99)
    assert verdict(inside + noise, outside + noise, above + noise, [seeing + noise]).startswith(words)


def test_selective_prediction():
    confidence, points = np.array([0.9, 0.8, 0.7, 0.6, 0.5]), np.array([1, 1, 0.6, 0, 1])
    assert 100 * abstaining.risks(confidence, points) == pytest.approx([0, 0, 13.33, 35, 28], abs=0.005)
    assert [abstaining.coverage_at(confidence, points, risk) for risk in (1, 20, 30)] == [40, 60, 100]
    fitted = Calibration.fit(confidence, points)
    scores = abstaining_scores(confidence, points, fitted)
    assert (fitted.thresholds["1"], fitted.thresholds["10"]) == (0.5, 0.7)
    assert [scores[name] for name in ("risk_auc", "reliability@1", "reliability@10")] == pytest.approx(
        [12.47, 52, 52], abs=0.005
    )
    assert abstaining_scores(points, points, None)["risk_auc"] == pytest.approx(4.8)
    assert abstaining.reliability(confidence, points, 10, 0) == pytest.approx(-128)
    assert abstaining.coverage_at(np.array([0.9, 0.8, 0.8, 0.6, 0.5]), points, 1) == 20


def test_a_timid_model_is_lifted_past_one_half():
    confidence, right = np.repeat([0.1, 0.3], 1000), np.r_[np.arange(1000) < 200, np.arange(1000) < 900]
    assert Calibration.fit(confidence, right * 1.0)(np.array([0.1, 0.3])) == pytest.approx([0.2, 0.9], abs=0.01)


def test_the_temperature_undoes_overconfidence_and_keeps_a_distribution():
    rng = np.random.default_rng(0)
    odds = rng.normal(1, 2, 20_000)
    confidence, points = 1 / (1 + np.exp(-3 * odds)), 1.0 * (rng.random(len(odds)) < 1 / (1 + np.exp(-odds)))
    fitted = Calibration.fit(confidence, points)
    assert fitted.temperature == pytest.approx(3, rel=0.05)
    errors = [abstaining_scores(confidence, points, each)["calibration_error"] for each in (fitted, None)]
    assert errors[0] < 1.5 < 10 < errors[1]
    ranked = fitted.of_ranked(np.array([[0.34, 0.33, 0.33], [0.98, 0.015, 0.005]]))
    assert (ranked.sum(1) <= 1 + 1e-9).all() and (np.diff(ranked) <= 0).all()


def test_consensus():
    points = np.array([1, 0.6, 0.3, 0, 1, 1, 1, 1, 1, 0])
    assert [*consensus(np.array([0] * 4 + [1] * 4 + [2] * 2), points).values()] == [87.5, 75, 62.5, 50]
    assert consensus(np.array([0, 0, 1, 1, 2]), np.array([1, 0, 1, 1, 0])) == {"CS(1)": 75, "CS(2)": 50}


def test_a_breakdown_names_its_worst_group():
    questions, points = table(WORKED)
    found = {name: (round(value, 1), size) for name, value, size in by_column("question_type").of(questions)(points)}
    assert found == {"how": (100, 6), "is": (80, 15), "what": (53.3, 15), "worst": (53.3, None)}


def test_free_form_answers():
    assert holds("**Yes**.", "yes") and holds("“liver”", "liver") and not holds("不是！", "是")
    assert recall("答案是肝脏。", "肝脏") == recall("红！", "红") == 1
    assert recall("The right lung", "left lung") == 0.5 and recall("lung, lung", "left lung") == 2 / 3
    assert holds("No, it is not.", "no") and not holds("yes, it is normal", "no")
    questions, _ = table([("", "?", answer, 0, 1) for answer in ("couch", "2", "left lung", "no", "a")])
    said = Column.of([" Couch.", "Two", "The right lung", "yes, it is normal", "the"])
    assert as_references(questions, said).values() == ["couch", "2", *said.values()[2:]]
    assert free_form_scores(questions, said) == {"open_recall": 62.5, "closed_match": 0}


@pytest.mark.parametrize("seed", range(3))
def test_a_random_cut_is_not_called_shifted(seed):
    rng = np.random.default_rng(seed)
    questions, _ = table([(str(rng.integers(40)), "?", str(rng.zipf(1.5)), 0, 1) for _ in range(1500)])
    tested = rng.random(1500) < 0.2
    shift = prior_shift(questions.select(~tested), questions.select(tested))
    assert shift.size < 0.08 and "no more than a random cut" in str(shift)
