"""The comparison schemes, against the papers' procedures written the long way."""

import copy
from math import log

import pytest
import torch
import torch.nn.functional as F

from tests.engine.test_executor import ADAMAX, executor_for
from tests.helpers import SPEC, random_batch
from tests.methods import BACKBONES
from tests.models.test_objectives import BATCH, TWO, Fixed, Y, Z, bce, reached, sigmoid, softmax
from vqaood.models.vqa_model import VQAModel
from vqaood.structures import Share

UPDN = BACKBONES["UpDn"] | dict(attention_dropout=0.0, classifier_dropout=0.0)


def model_with(name, backbone=UPDN, spec=SPEC, **settings):
    torch.manual_seed(0)
    return VQAModel(spec, backbone, scheme=dict(type=name, **settings))


def logits_of(model, batch, **options):
    return model.objective.classifier(model.backbone(batch, **options).joint)


def numbers(losses):
    return {name: loss.item() for name, loss in losses.items()}


@pytest.mark.parametrize(("name", "weight", "full"), [("RandImg", 5, 1), ("SSL", 3, 0.9)])
def test_the_right_answer_is_penalised_on_a_wrong_image(name, weight, full):
    model, batch, rows = model_with(name, spec=TWO), random_batch(3, TWO), [2, 0, 1]
    targets = [[0.3, 0.9], [1.0, 0.6], [0.0, 0.0]]
    batch, model.scheme.draw_images = batch._replace(target=torch.tensor(targets)), lambda *_: torch.tensor(rows)
    model.scheme.set_progress(12 / 40)
    right, wrong = (
        logits_of(model, batch._replace(features=batch.features[order])).tolist() for order in ([0, 1, 2], rows)
    )
    answer = sum(bce(z, [min(y / full, 1) for y in ys]) for z, ys in zip(right, targets, strict=True)) / 3
    expected = {"answer": answer, "wrong_image": weight * (softmax(wrong[0])[1] + softmax(wrong[1])[0]) / 3}
    losses = model(batch, *model.scheme.updates())
    assert numbers(losses) == pytest.approx(expected)
    assert reached(model, losses["wrong_image"]) == {"backbone", "classifier"}


def test_ssl_starts_in_epoch_12():
    model = model_with("SSL")
    model.scheme.set_progress(11.99 / 40)
    assert list(model(random_batch(), *model.scheme.updates())) == ["answer"]


def test_the_drawn_images():
    other, shuffled = (model_with(name).scheme.draw_images for name in ("RandImg", "SSL"))
    draws = torch.stack([other(3, "cpu") for _ in range(50)])
    assert [set(column.tolist()) for column in draws.T] == [{1, 2}, {0, 2}, {0, 1}]
    assert other(1, "cpu").tolist() == [0]
    assert sorted(shuffled(50, "cpu").tolist()) == list(range(50)) != shuffled(50, "cpu").tolist()


@pytest.mark.parametrize("backbone", [UPDN, BACKBONES["LXMERT"] | {"dropout": 0.0}], ids=["UpDn", "LXMERT"])
def test_villa_gives_the_gradient_of_a_backward_pass_a_round(backbone):
    model, batch = model_with("VILLA", backbone, step_size=0.5), random_batch()
    expected, total = copy.deepcopy(model), 0.0
    clean = logits_of(expected, batch).softmax(1)
    delta = torch.zeros_like(expected.backbone.word_embedding(batch.tokens))
    for _ in range(3):
        delta.requires_grad_()
        logits = logits_of(expected, batch, words=expected.backbone.word_embedding(batch.tokens) + delta)
        p = logits.softmax(1)
        divergence = (clean * (clean / p).log()).sum() + (p * (p / clean).log()).sum()
        loss = (F.binary_cross_entropy_with_logits(logits, batch.target, reduction="sum") + 1.5 * divergence) / 4 / 3
        loss.backward(retain_graph=True)
        total += loss.item()
        delta = (delta + 0.5 * delta.grad / delta.grad.norm(dim=(1, 2), keepdim=True).clamp_min(1e-8)).detach()

    losses = model(batch, *model.scheme.updates())
    sum(losses.values()).backward()
    assert losses["divergence"] > 0
    assert sum(losses.values()).item() == pytest.approx(total, rel=1e-5)
    torch.testing.assert_close(*([weight.grad for weight in each.parameters()] for each in (model, expected)))


def test_the_reversal_is_delayed_and_ramped():
    for settings, expected in [
        ({}, [1] * 5),
        ({"delay": 0.5}, [0, 0, 1, 1, 1]),
        ({"delay": 0.25, "ramp": 0.5}, [0, 0, 0.5, 1, 1]),
    ]:
        scheme = model_with("AdvReg", **settings).scheme
        assert [scheme.set_progress(iteration / 4) or scheme.strength.item() for iteration in range(5)] == expected


@pytest.mark.parametrize("name", [name for name in BACKBONES if name not in ("QuestionOnly", "VGQE")])
def test_advreg_reverses_the_gradient_of_exactly_the_question_encoder(name):
    model, batch = model_with("AdvReg", BACKBONES[name], reversal=0.5).eval(), random_batch()
    plain, (_, update) = copy.deepcopy(model), model.scheme.updates()
    logits = plain.scheme.adversary(plain.backbone(batch).question)
    expected = 0.005 * F.binary_cross_entropy_with_logits(logits, batch.target, reduction="sum") / 4
    loss = model(batch, update)["answer"]
    assert loss.item() == pytest.approx(expected.item())
    (loss + expected).backward()
    owned = set(model.scheme.optimized(model.backbone, model.objective)[update.optimizer])
    for (key, weight), other in zip(model.named_parameters(), plain.parameters(), strict=True):
        assert (weight.grad is not None) == (weight in owned), key
        if weight in owned:
            torch.testing.assert_close(
                weight.grad, other.grad * (1 if key.startswith("scheme") else -0.5), atol=1e-8, rtol=1e-4
            )


class Mean(torch.nn.Module):
    def forward(self, logits):
        return logits.mean(-1, keepdim=True)


def test_genbs_losses():
    model, biased = model_with("GenB", spec=TWO), [2.0, -3.0]
    model.objective.classifier, model.scheme.bias_head, model.scheme.discriminator = Fixed(Z), Fixed(biased), Mean()
    real, generated = sigmoid(sum(Z) / 2), sigmoid(sum(biased) / 2)
    first, second = (numbers(model(BATCH, update)) for update in model.scheme.updates())
    assert first == pytest.approx(
        {
            "answer": bce(biased, Y),
            "adversarial": -log(generated),
            "distillation": 5 * Z[0] * (log(Z[0]) - biased[0]),
            "discriminator": -log(real) - log(1 - generated),
        }
    )
    targets = [min(2 * y * sigmoid(-2 * y * bias), 1) for y, bias in zip(Y, biased, strict=True)]
    assert second == pytest.approx({"answer": bce(Z, targets)})


def test_which_parameters_genbs_losses_train():
    model = model_with("GenB")
    first, second = (model(random_batch(), update) for update in model.scheme.updates())
    bias = {"bias_model", "bias_head", "generator"}
    found = {name: reached(model, loss) for name, loss in first.items()}
    assert found == {"answer": bias, "adversarial": bias, "distillation": bias, "discriminator": {"discriminator"}}
    assert reached(model, second["answer"]) == {"backbone", "classifier"}


def test_genbs_bias_model_starts_from_the_same_words_and_steps_apart():
    model = model_with("GenB")
    model.load_pretrained()
    words = [part.word_embedding.weight for part in (model.backbone, model.scheme.bias_model)]
    assert torch.equal(*words)
    executor = executor_for(model, ADAMAX)
    executor.train_step([Share(random_batch(), 1.0)], 0, 0)
    assert not torch.equal(*words)
    assert model.scheme.bias_head.training
    unclipped = [
        name for segment in executor.optimizers["bias"].segments if not segment.clipped for name in segment.working
    ]
    assert {name.split(".")[1] for name in unclipped} == {"discriminator"}
