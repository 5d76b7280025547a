import math
import os
from pathlib import Path

import pytest
import torch

from tests.helpers import SPEC, TINY_LXMERT, random_batch, voted
from vqaood.engine.execution.world import World
from vqaood.engine.executor import Executor
from vqaood.models.heads import add_angular_margin
from vqaood.models.losses import AnchorContrastiveLoss, BatchContrastiveLoss
from vqaood.models.priors import AnswerFrequencies
from vqaood.models.vqa_model import VQAModel
from vqaood.preparation.benchmarks import answer_list
from vqaood.preparation.questions.benchmark_files import read_split
from vqaood.structures import Encoded, Share, TrainingData
from vqaood.structures.labels import label_votes
from vqaood.structures.questions import Question, Questions

UPDN = dict(type="UpDn", width=8)


def rmlvqa(backbone=UPDN, **settings):
    torch.manual_seed(0)
    model = VQAModel(SPEC, backbone, dict(type="RMLVQA", min_votes=1, **settings))
    model.objective.frequencies.fit(TrainingData(voted(["a"] * 7 + ["b"] * 3), SPEC.answers))
    return model


def fitted(questions, answers, **limits):
    frequencies = AnswerFrequencies(**{"min_votes": 50, "max_entropy": 4.5} | limits)
    frequencies.fit(TrainingData(questions, answers))
    names = questions.question_types.names
    return dict(zip(names, frequencies(torch.arange(len(names))), strict=True))


def test_frequencies_count_normalised_votes_and_drop_rare_answers_and_flat_types():
    panels = [["Two"] * 3 + ["2"] * 3 + ["3"] * 3 + ["4"], ["2", "3", "4", "5"] * 3, ["2", "3"]]
    rows = fitted(voted(*panels, types=["peaked", "flat", "thin"]), ["2", "3", "4", "5"], min_votes=3, max_entropy=2)
    assert rows["peaked"].tolist() == pytest.approx([2 / 3, 1 / 3, 0, 0])
    assert not rows["flat"].any() and not rows["thin"].any()


def test_soft_scores_are_turned_back_into_votes():
    question = Question(1, "0", "?", {"a": 1.0, "b": 0.6, "c": 0.3}, 0, "a")
    assert label_votes(Questions.of({"train": [question]})).tolist() == [7, 2, 1]


@pytest.mark.skipif("VQAOOD_REAL_DATA" not in os.environ, reason="VQAOOD_REAL_DATA is not set")
def test_frequencies_of_real_annotations_match_the_release():
    records, _ = read_split([Path(os.environ["VQAOOD_REAL_DATA"]) / "vqa2/train_annotations.json.gz"], need_text=False)
    answers = answer_list((record.main_answer for record in records), 9)
    rows = fitted(Questions.of({"train": records}), answers)
    assert len(answers) == 353
    for kind, kept, answer, share in [
        ("is there a", 2, "yes", 0.526732),
        ("how many", 37, "2", 0.253744),
        ("what sport is", 8, "tennis", 0.301320),
    ]:
        assert rows[kind].count_nonzero() == kept
        assert float(rows[kind][answers.index(answer)]) == pytest.approx(share, abs=1e-6)
    empty = {kind for kind, row in rows.items() if not row.any()}
    assert empty == {"what", "what is the", "what is the woman", "what is the name", "why is the"}


@pytest.mark.parametrize(
    ("switch", "right", "wrong"),
    [
        ({}, 1 - (0.9 * 0.8 + 0.1 * 0.5), 1 - 0.4),
        ({"learned_margins": False}, 1 - 0.8, 1 - 0.4),
        ({"randomized_margins": False}, 1 - (0.9 * 0.7 + 0.1 * 0.5), 1 - 0.3),
        ({"frequency_margins": False}, 1 - (0.9 * 0.1 + 0.1 * 0.5), 1 - 0.1),
    ],
)
def test_each_margin_switches_off_alone(switch, right, wrong):
    objective = rmlvqa(**switch).objective
    objective.set_epoch(15)
    objective.draw_noise = lambda shape, batch: torch.full(shape, 0.1)
    batch = random_batch(size=1)._replace(target=torch.eye(7)[:1])
    assert objective.margins(torch.zeros(1, 7), batch)[0, :2].tolist() == pytest.approx([right, wrong])


@pytest.mark.parametrize("part", ["bias_injection", "contrastive"])
def test_each_loss_switches_off_alone(part):
    model = rmlvqa(**{part: False})
    assert set(model(random_batch(), model.scheme.updates()[0])) == {"angular", "bias_injection", "contrastive"} - {
        part
    }


@pytest.mark.parametrize("switch", [{"ensemble": False}, {"bias_injection": False}, {"alpha": 1}])
def test_the_margin_head_can_predict_alone(switch):
    scores = rmlvqa(**switch).eval().predict(random_batch(size=40))
    assert torch.equal(scores[""].argmax(1), scores["margin_head"].argmax(1))


def test_the_margin_adds_to_the_angle_until_it_would_pass_pi():
    result = add_angular_margin(torch.tensor([1.0, 3.0]).double().cos(), torch.tensor(0.5).double())
    assert result.tolist() == pytest.approx([math.cos(1.5), math.cos(3.0) - 0.5 * math.sin(0.5)])


def test_the_anchor_loss_by_hand():
    vectors, classes = torch.tensor([[1.0, 0], [0.6, 0.8], [0, 2]]), torch.tensor([0, 0, 1])
    # Anchors 0 and 1 have one positive (0.6) and one negative (0 and 0.8). Anchor 2 has no positive.
    assert float(AnchorContrastiveLoss(0.5)(vectors, classes)) == pytest.approx(((0 - 0.6) + (0.8 - 0.6)) / 0.5 / 2)


@pytest.mark.parametrize("loss", [BatchContrastiveLoss(), AnchorContrastiveLoss()])
def test_one_class_has_no_contrast(loss):
    vectors = torch.randn(4, 3, requires_grad=True)
    value = loss(vectors, torch.zeros(4, dtype=torch.long))
    assert value == 0 and not torch.autograd.grad(value, vectors)[0].any()


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("backbone", [UPDN, TINY_LXMERT], ids=["UpDn", "LXMERT"])
def test_one_class_and_cosines_of_exactly_one_stay_finite(backbone, precision):
    model = rmlvqa(backbone)
    axis = torch.eye(model.backbone.joint_width)[0]
    model.objective.margin_head.weight.data[:2] = torch.stack([axis, -axis])
    # The joint vector lies exactly on the axis, and still passes gradients back.
    model.backbone.register_forward_hook(
        lambda module, inputs, out: Encoded(out.joint - out.joint.detach() + axis.to(out.joint), None, out.question)
    )
    assert model.objective.margin_head(axis[None])[0, :2].tolist() == [1, -1]
    executor = Executor(model, World(torch.device("cpu")), precision=precision)
    executor.build_optimizers(dict(optimizer=dict(type="Adamax"), clip_norm=0.25))
    model.objective.set_epoch(15)
    executor.train_step([Share(random_batch()._replace(target=torch.eye(7)[[0] * 4]), 1.0)], 0, 0)
    (reading,) = executor.readings.take()
    assert reading.values["contrastive"] == 0 and reading.values["grad_norm"] > 0
    assert all(tensor.isfinite().all() for tensor in model.state_dict().values())
