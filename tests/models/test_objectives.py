"""The comparison objectives, against arithmetic on plain numbers."""

from dataclasses import replace
from math import exp, log, log2

import pytest
import torch
from torch import nn

from tests.helpers import SPEC, random_batch, voted
from tests.methods import model_settings
from vqaood.models.losses import unexplained
from vqaood.models.objectives.cfvqa import drawn_label
from vqaood.models.vqa_model import VQAModel
from vqaood.registry import PREDICTION_RULES
from vqaood.structures import HEADLINE, Encoded, TrainingData

TWO = replace(SPEC, answers=["a", "b"])
Z, Y, PRIOR = [0.5, -1.0], [0.9, 0.3], [0.8, 0.1]
U_Q, Z_Q, U_V, Z_V = [1.5, -0.5], [0.2, 0.7], [-0.3, 0.4], [0.6, -0.2]
ENCODED = Encoded(torch.ones(1, 8), None, torch.ones(1, 8))
BATCH = random_batch(1, TWO)._replace(target=torch.tensor([Y]), votes=torch.tensor([[3.0, 0.0]]))


def sigmoid(x):
    return 1 / (1 + exp(-x))


def softmax(values):
    return [exp(value) / sum(map(exp, values)) for value in values]


def bce(logits, targets):
    return -sum(y * log(sigmoid(z)) + (1 - y) * log(1 - sigmoid(z)) for z, y in zip(logits, targets, strict=True))


def ce(logits, targets):
    return -sum(y * log(p) for p, y in zip(softmax(logits), targets, strict=True))


class Fixed(nn.Module):
    def __init__(self, *outputs):
        super().__init__()
        self.outputs = [torch.tensor([output]) for output in outputs]

    def forward(self, *inputs):
        return self.outputs if len(self.outputs) > 1 else self.outputs[0]

    def bias(self, x):
        return self.outputs[0]


def fixed_objective(name, **settings):
    """With set outputs in place of its networks and statistics."""
    objective = VQAModel(TWO, dict(type="UpDn", width=8), dict(type=name, **settings)).objective
    objective.classifier, objective.prior = Fixed(Z), Fixed(PRIOR)
    objective.question_branch, objective.image_branch = Fixed(U_Q, Z_Q), Fixed(U_V, Z_V)
    return objective


def losses_of(objective, batch=BATCH):
    return {name: loss.item() for name, loss in objective(ENCODED, batch).items()}


def reached(model, loss):
    """The modules, two levels down, that get a gradient."""
    names, weights = zip(*[(name, p) for name, p in model.named_parameters() if p.requires_grad], strict=True)
    gradients = torch.autograd.grad(loss, weights, allow_unused=True, retain_graph=True)
    moved = [name for name, gradient in zip(names, gradients, strict=True) if gradient is not None and gradient.any()]
    return {"backbone" if name.startswith("backbone") else name.split(".")[1] for name in moved}


def test_lmh_gives_the_releases_values():
    objective = fixed_objective("LMH")
    objective.classifier, objective.prior, objective.gate = Fixed([0.5]), Fixed([0.8]), Fixed([log(exp(1) - 1)])
    assert objective.bias(BATCH).item() == pytest.approx(0.823946, abs=1e-6)
    losses = losses_of(objective, BATCH._replace(target=torch.tensor([[0.9]])))
    assert losses == pytest.approx({"answer": 0.368323, "entropy": 0.36 * 0.614981}, abs=1e-6)


@pytest.mark.parametrize(("name", "trust"), [("BiasProduct", 1), ("LearnedMixin", log(2)), ("LMH", log(2))])
def test_the_products_of_experts(name, trust):
    objective, s = fixed_objective(name), sigmoid(-1)
    objective.gate = Fixed([0.0])
    bias = [trust * log((b + s) / (1 - b + s)) for b in PRIOR]
    expected = {"answer": bce([z + d for z, d in zip(Z, bias, strict=True)], Y)}
    if name == "LMH":
        expected["entropy"] = 0.36 * sum(-p * log(p) - (1 - p) * log(1 - p) for p in map(sigmoid, bias)) / 2
    assert losses_of(objective) == pytest.approx(expected)


def test_rubi():
    masked = [z * sigmoid(u) for z, u in zip(Z, U_Q, strict=True)]
    assert losses_of(fixed_objective("RUBi")) == pytest.approx({"answer": bce(masked, Y), "question": bce(Z_Q, Y)})


def test_gge():
    def gamma(biases):
        return [2 * y * sigmoid(-2 * y * bias) for y, bias in zip(Y, biases, strict=True)]

    assert unexplained(torch.tensor(0.6), torch.tensor(0.5)).item() == pytest.approx(0.425212, abs=1e-6)
    both = [sigmoid(z) + b for z, b in zip(Z_Q, PRIOR, strict=True)]
    assert losses_of(fixed_objective("GGE")) == pytest.approx(
        {"answer": bce(Z, gamma(both)), "question": bce(Z_Q, gamma(PRIOR))}
    )


@pytest.mark.parametrize("name", ["BiasProduct", "LearnedMixin", "LMH", "RUBi", "GGE"])
def test_the_model_predicts_alone(name):
    assert fixed_objective(name).predict(ENCODED, BATCH.unlabelled())[HEADLINE].tolist() == [Z]


@pytest.mark.parametrize("fusion", ["sum", "harmonic"])
def test_cfvqa(fusion):
    def fuse(*columns):
        if fusion == "sum":
            return [log(sigmoid(sum(row))) for row in zip(*columns, strict=True)]
        products = [sigmoid(a) * sigmoid(b) * sigmoid(c) for a, b, c in zip(*columns, strict=True)]
        return [log(product / (1 + product)) for product in products]

    objective = fixed_objective("CFVQA", fusion=fusion)
    nn.init.constant_(objective.unseen, 0.25)
    total, direct, label = fuse(Z, U_Q, U_V), fuse([0.25] * 2, U_Q, [0.25] * 2), [1, 0]
    expected = {"answer": ce(total, label), "question": ce(Z_Q, label), "image": ce(Z_V, label)}
    assert losses_of(objective) == pytest.approx(expected | {"direct_effect": ce(direct, softmax(total))})
    rule = PREDICTION_RULES.build(objective.rules()[HEADLINE])
    predicted = rule(objective.predict(ENCODED, BATCH.unlabelled()))[0].tolist()
    assert predicted == pytest.approx([t - d for t, d in zip(total, direct, strict=True)], abs=1e-6)


def test_cfvqa_draws_its_label_by_the_votes():
    torch.manual_seed(0)
    votes = torch.tensor([[7.0, 2, 1, 0]] * 4000 + [[0, 0, 0, 0]])
    batch = random_batch(len(votes))._replace(votes=votes, voted_answers=torch.tensor([[5, 0, 2, 0]] * len(votes)))
    labels = drawn_label(batch)
    assert labels[:-1].mean(0).tolist() == pytest.approx([0.2, 0, 0.1, 0, 0, 0.7, 0], abs=0.025)
    assert labels.sum(1).tolist() == [1] * 4000 + [0]


def test_adavqa():
    objective = VQAModel(TWO, dict(type="UpDn", width=1), dict(type="AdaVQA", min_votes=10)).objective
    objective.frequencies.fit(TrainingData(voted(*[["a"] * 8 + ["b"] * 2] * 5), TWO.answers))
    assert objective.frequencies.max_entropy > -0.8 * log2(0.8) - 0.2 * log2(0.2)
    objective.classifier[0], objective.classifier[-1].weight.data = Fixed([3.0, 4.0]), torch.tensor([[2.0, 0], [0, 5]])
    cosines, margins = [0.6, 0.8], [0.2, 0.8]
    expected = ce([32 * (c - m) for c, m in zip(cosines, margins, strict=True)], Y)
    assert losses_of(objective.eval()) == pytest.approx({"answer": expected}, rel=1e-5)
    assert (objective.predict(ENCODED, BATCH.unlabelled())[HEADLINE][0] / 32).tolist() == pytest.approx(cosines)


def test_the_type_prior_is_the_mean_soft_target():
    questions = voted(["a"] * 8 + ["b"] * 2, ["a"] * 1 + ["x"] * 9, ["b"] * 10, types=["is", "is", "what"])
    prior = VQAModel(TWO, dict(type="UpDn", width=8), dict(type="LMH")).objective.prior
    prior.fit(TrainingData(questions, TWO.answers))
    torch.testing.assert_close(prior(torch.tensor([1, 0])), torch.tensor([[0, 1], [0.65, 0.3]]))


MODEL = {"backbone", "classifier"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("BiasProduct", {"answer": MODEL | {"smoothing"}}),
        ("LMH", {"answer": MODEL | {"smoothing", "gate"}, "entropy": {"backbone", "smoothing", "gate"}}),
        ("RUBi", {"answer": MODEL | {"question_branch"}, "question": {"question_branch"}}),
        ("GGE", {"answer": MODEL | {"question_branch"}, "question": {"question_branch"}}),
        ("AdaVQA", {"answer": MODEL}),
        (
            "CFVQA",
            {
                "answer": MODEL | {"question_branch", "image_branch"},
                "question": {"question_branch"},
                "image": {"image_branch"},
                "direct_effect": {"unseen"},
            },
        ),
    ],
)
def test_which_parameters_each_loss_trains(name, expected):
    torch.manual_seed(0)
    model = VQAModel(SPEC, **model_settings("UpDn", name, "PlainScheme"))
    for part in model.parts():
        part.fit(TrainingData(voted(*[["a"] * 7 + ["b"] * 3] * 20), SPEC.answers))
    losses = model(random_batch(), model.scheme.updates()[0])
    assert {term: reached(model, loss) for term, loss in losses.items()} == expected
