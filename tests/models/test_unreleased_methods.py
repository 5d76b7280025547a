"""The methods that have no reference run, against their published formulas worked by hand."""

from math import exp, log

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tests.helpers import SPEC, fit, random_batch, voted, write_json
from tests.methods import model_settings
from tests.models.test_objectives import BATCH, ENCODED, Fixed, bce, fixed_objective, losses_of, sigmoid
from vqaood.errors import UserError
from vqaood.models.mutants import negated, published_mutants
from vqaood.models.objectives.mce import fitted_lines
from vqaood.models.objectives.type_exposure import group_of
from vqaood.models.schemes import HINT, SCR
from vqaood.models.vqa_model import VQAModel
from vqaood.structures import TrainingData
from vqaood.structures.questions import Question, Questions


def fitted(backbone="UpDn", objective="PlainObjective", scheme="PlainScheme", **settings):
    torch.manual_seed(0)
    model = model_settings(backbone, objective, scheme)
    model["scheme" if scheme != "PlainScheme" else "objective"] |= settings
    return fit(VQAModel(SPEC, **model)).eval()


def last_losses(model, batch, done=1.0):
    model.scheme.set_progress(done)
    return [model(batch, update) for update in model.scheme.updates()][-1]


def logits_of(model, batch):
    return model.objective.logits(model.backbone(batch))


def gradient(model, batch, chosen):
    features = batch.features.clone().requires_grad_()
    return torch.autograd.grad((logits_of(model, batch._replace(features=features)) * chosen).sum(), features)[0]


def test_ccb():
    objective, batch = fixed_objective("CCB"), BATCH._replace(target=torch.tensor([[0.9]]))
    objective.classifier, objective.prior, objective.gate = Fixed([0.5]), Fixed([0.8]), Fixed([log(exp(1) - 1)])
    objective.context_head = Fixed([-0.2])
    assert sum(losses_of(objective, batch).values()) == pytest.approx(1.818557, abs=1e-6)
    assert objective.predict(ENCODED, batch)[""].sigmoid().item() == pytest.approx(sigmoid(0.5) * sigmoid(-0.2))


def test_hints_ranking():
    scheme, sensitivity = fitted(scheme="HINT").scheme, torch.tensor([[0.2, 0.6, -0.1]])
    assert scheme.misranking(torch.tensor([[0.9, 0.5, 0.1]]), sensitivity).item() == pytest.approx(0.133333, abs=1e-6)
    tied = torch.tensor([[1.0, 0, 0]])
    assert scheme.misranking(tied, sensitivity).item() == pytest.approx((0.4 + 0.7) / 3)
    scheme.ties = False
    assert HINT.misranking(scheme, tied, sensitivity).item() == pytest.approx(0.4 / 3)


def test_hints_loss_is_on_the_right_answers_gradient_and_reaches_the_weights():
    model, batch = fitted(scheme="HINT"), random_batch()
    ranking, sensitivity = last_losses(model, batch)["ranking"], gradient(model, batch, batch.target > 0).sum(2)
    assert ranking.item() == pytest.approx(
        2 * model.scheme.misranking(model.scheme.hints(batch), sensitivity).mean().item()
    )
    assert torch.autograd.grad(ranking, model.backbone.joint_image[0].weight_v)[0].any()
    assert last_losses(model, batch, 0).keys() == {"answer"}


def test_scrs_most_influential_region():
    # Two regions are hinted. The first outranks all the others, and is skipped. The second trails two.
    hints, sensitivity = torch.tensor([[0.9, 0.8, 0, 0, 0, 0, 0]]), torch.tensor([[1, 0.3, 0.5, 0.4, 0, 0, 0]])
    hints[0, 2:5] = torch.tensor([0.03, 0.02, 0.01])
    shortfall, region, is_hinted = SCR.most_influential(hints, sensitivity)
    # The fourth region is a candidate too, and is ahead of the second by less.
    assert (shortfall.item(), region.item(), is_hinted.item()) == (pytest.approx(0.1001), 3, False)
    shortfall, region, is_hinted = SCR.most_influential(hints, torch.tensor([[1, 0.3, 0, 0, 0, 0.5, 0.4]]))
    assert (shortfall.item(), region.item(), is_hinted.item()) == (pytest.approx(0.3002), 1, True)


def test_scrs_criticism():
    model, batch = fitted(scheme="SCR", criticism_weight=1), random_batch(16)
    model.scheme.answer_vectors = vectors = F.normalize(torch.randn(7, 3))
    own, chances = gradient(model, batch, batch.target > 0).sum(2), logits_of(model, batch).sigmoid()
    _, regions, is_hinted = SCR.most_influential(model.scheme.hints(batch), own)
    others, terms = [gradient(model, batch, torch.eye(7)[answer]).sum(2) for answer in range(7)], []
    for row, (right, region) in enumerate(zip(batch.target.argmax(1), regions[:, 0], strict=True)):
        for rival in chances[row].topk(4).indices:
            if (lead := chances[row, rival] - chances[row, right]) > 0:
                excess = others[rival][row, region] - own[row, region]
                terms.append((lead * (1 - vectors[rival] @ vectors[right]) * is_hinted[row, 0] * excess).item())
    assert last_losses(model, batch)["criticism"].item() == pytest.approx(np.mean(terms), rel=1e-3)


def test_gradient_supervision():
    model, batch = fitted(scheme="GS"), random_batch()
    hints, right = model.scheme.hints(batch), F.one_hot(batch.target.argmax(1), 7)
    twin = batch._replace(features=batch.features * (hints <= hints.amax(1, True) / 2)[..., None])
    change = (batch.features - twin.features).flatten(1)
    cosines = [F.cosine_similarity(gradient(model, each, right).flatten(1), change) for each in (batch, twin)]
    losses = last_losses(model, batch)
    assert losses["supervision"].item() == pytest.approx(1 - torch.stack(cosines).mean().item(), rel=1e-4)
    assert losses["twin"].item() == pytest.approx(
        np.mean([bce(row, [0] * 7) for row in logits_of(model, twin).tolist()])
    )


def test_cl_hides_the_one_most_sensitive_region_and_contrasts_it():
    model, batch = fitted(scheme="CL"), random_batch()
    model.scheme.on_image = True
    model.scheme.hints.table[:] = torch.tensor([1, 0, 0.5, 0, 0.2])
    contrast, candidates = last_losses(model, batch)["contrast"], torch.tensor([0, 2, 4])
    best = candidates[gradient(model, batch, batch.target > 0).sum(2)[:, candidates].argmax(1)]
    critical = F.one_hot(best, 5).bool()
    whole, alone, rest = (
        model.backbone(batch._replace(region_mask=mask)).joint for mask in (None, critical, ~critical)
    )
    expected = 2 * F.softplus(F.cosine_similarity(whole, rest) - F.cosine_similarity(whole, alone)).mean()
    assert contrast.item() == pytest.approx(expected.item())


@pytest.mark.parametrize("scheme", ["CSS", "CL"])
def test_a_question_with_no_hints_loses_neither_regions_nor_answers(scheme):
    model, batch = fitted(scheme=scheme), random_batch()
    model.scheme.on_image = True
    model.scheme.hints.table.zero_()
    second = last_losses(model, batch)
    assert not model.scheme.critical_regions.any()
    torch.testing.assert_close(sum(second.values()), model.objective(model.backbone(batch), batch)["answer"])


def test_environments_that_stay_empty_do_not_count_in_the_mean():
    few, many = (fitted(objective="Unshuffling", environments=count) for count in (2, 5))
    few.objective.offsets.data = many.objective.offsets.data.normal_()[:2]
    torch.testing.assert_close(*(last_losses(model, random_batch()) for model in (few, many)))


def test_a_twin_has_all_of_its_own_image():
    batch = random_batch()
    other = batch.with_images(torch.tensor([1, 0, 3, 2]))._replace(region_mask=torch.eye(4, 5) > 0)
    twin = batch.with_twin_images(other).twin()
    for name in ("features", "boxes", "region_mask", "object_ids", "attribute_ids"):
        torch.testing.assert_close(getattr(twin, name), getattr(other, name))


def test_mces_inner_fit_is_the_minimum_and_has_its_gradient():
    torch.manual_seed(0)
    logits, prior, target = torch.randn(32, 4).double(), torch.randn(4).double(), torch.rand(32, 4).double()
    members = torch.eye(2).double().repeat(2, 1)
    line = fitted_lines(logits, prior, target, members, 0.01)[:, :2].requires_grad_()
    scale, shift = line @ members.T
    wrong = F.binary_cross_entropy_with_logits((1 + scale) * logits + shift + prior, target, reduction="sum") / 32
    assert torch.autograd.grad(wrong + 0.005 * line.square().sum(), line)[0].abs().max() < 1e-8
    torch.autograd.gradcheck(lambda x: fitted_lines(x, prior, target, members, 0.01), logits.requires_grad_())


@pytest.mark.parametrize("free_shapes", [False, True])
def test_unshuffling_sums_each_environments_loss_and_predicts_with_their_mean(free_shapes):
    model, batch = fitted(objective="Unshuffling", environments=2), random_batch()._replace(free_shapes=free_shapes)
    objective, encoded = model.objective, model.backbone(batch)
    objective.environment_of, objective.shares = torch.tensor([0, 1, 1, 1]), torch.tensor([0.25, 0.75])
    objective.offsets.data.normal_()
    *layers, last = objective.classifier
    weights, hidden = (
        last.weight + objective.offsets - objective.offsets.mean(0),
        torch.nn.Sequential(*layers)(encoded.joint),
    )
    each = [
        bce(F.linear(hidden[n], weights[min(n, 1)], last.bias).tolist(), batch.target[n].tolist()) for n in range(4)
    ]
    variance = np.mean([((own - weights.mean(0)).norm() / own.abs().sum()).item() ** 2 for own in weights])
    losses = {name: loss.item() for name, loss in objective(encoded, batch).items()}
    assert losses == pytest.approx({"answer": each[0] + np.mean(each[1:]), "variance": variance}, rel=1e-4)
    torch.testing.assert_close(model.predict(batch)[""], F.linear(hidden, weights.mean(0), last.bias))


def test_type_exposure():
    assert [*map(group_of, ["no", "12", "light blue and red", "red car"])] == [0, 1, 2, 3]
    objective = fixed_objective("TypeExposure")
    objective.kind, objective.groups = Fixed([*map(log, (0.4, 0.3, 0.2, 0.1))]), torch.tensor([2, 0])
    chances = [sigmoid(0.5) * 0.2, sigmoid(-1) * 0.4]
    expected = {"answer": 0.9 * bce([log(p / (1 - p)) for p in chances], [0.9, 0.3]), "group": -0.4 * log(0.2)}
    assert losses_of(objective) == pytest.approx(expected, rel=1e-5)


def test_mutants_projection():
    model, batch = fitted(scheme="MUTANT"), random_batch()
    scheme, pair = model.scheme, (batch, batch.twin())
    scheme.blanks.zero_()
    answers = F.normalize(scheme.of_answer(scheme.answer_vectors))
    joints, right = (
        [F.normalize(scheme.of_joint(model.backbone(each).joint)) for each in pair],
        [each.target.argmax(1) for each in pair],
    )
    contrast = sum(F.cross_entropy(joint @ answers.T, label) for joint, label in zip(joints, right, strict=True))
    pairwise = ((joints[0] * joints[1]).sum(1) - (answers[right[0]] * answers[right[1]]).sum(1)).abs().mean()
    assert last_losses(model, batch)["projection"].item() == pytest.approx(7 * (contrast + pairwise).item(), rel=1e-5)


def asked(*pairs):
    rows = [Question(n, "5", text, {answer: 1}, 1, answer) for n, (text, answer) in enumerate(pairs)]
    return Questions.of({"train": rows})


def test_the_stand_in_edits():
    questions = asked(
        ("Is it red?", "no"), ("Is it a dog?", "yes"), ("What is it?", "dog"), ("Isn't it?", "no"), ("Why?", "a")
    )
    twins, blanked = negated(questions, np.array([1, 1, 1, 0, 0], bool), True)
    assert [(row.text, row.labels) for row in twins.records()] == [
        ("Is not it red?", {"yes": 1}),
        ("Is it a dog?", {"no": 1}),
        ("What is it?", {}),
        ("Isn't it?", {"no": 1}),
        ("Why?", {"a": 1}),
    ]
    assert blanked.tolist() == [False, True, True, False, False]


def test_the_published_mutants(tmp_path):
    record = {"img_id": "5_count_dog_1", "sent": "How many?", "label": {"1": 1.0}}
    record |= {"orig_img_id": "COCO_train2014_000000000005", "orig_sent": "How many?", "orig_label": {"2": 1.0}}
    path = write_json(tmp_path / "mutants.json", [record])
    twins = published_mutants(path, asked(("how many", "2"), ("Why?", "a"))).records()
    assert [(row.image, row.labels) for row in twins] == [("5_count_dog_1", {"1": 1}), ("5", {"a": 1})]
    with pytest.raises(UserError, match="None of the 1 records"):
        published_mutants(path, asked(("Why?", "a")))


def test_mangos_noise_has_unit_length_and_each_side_trains_its_own_weights():
    model, batch = fitted(scheme="MANGO", masked=0), random_batch()
    scheme, (attack, noisy) = model.scheme, model.scheme.updates()
    assert all(torch.allclose(each.norm(dim=2), torch.ones(())) for each in scheme.draw_noise(batch))
    losses = []
    for update in (attack, noisy):
        torch.manual_seed(0)
        losses.append(model(batch, update))
    assert losses[0]["attack"].item() == pytest.approx(-losses[1]["noisy"].item())
    generator = scheme.regions[0].weight
    assert torch.autograd.grad(losses[0]["attack"], generator)[0].any()
    assert torch.autograd.grad(losses[1]["noisy"], generator, allow_unused=True) == (None,)
    schedule = []
    for iteration in range(7):
        scheme.start_iteration(iteration, None)
        schedule.append([update.restart is not None for update in scheme.updates()[:-1]])
    assert schedule == [[False], [], [False], [], [True], [], [False]]


@pytest.mark.parametrize("free_shapes", [False, True])
def test_vgqe_grounds_each_word_in_the_regions(free_shapes):
    backbone, batch = fitted("VGQE").backbone, random_batch()
    batch = batch._replace(tokens=batch.tokens.flip(1), free_shapes=free_shapes)
    batch.tokens[0] = 0
    words, labels = backbone.word_embedding(batch.tokens), backbone.labels(batch.features)
    weights = backbone.match_score(backbone.match(words[:, :, None] * labels[:, None])).softmax(2)
    grounded = backbone.found((weights * batch.features[:, None]).sum(2)) * backbone.word(words)
    states = [backbone.gru.states(grounded)[-1], backbone.backward_gru.states(grounded.flip(1))[-1]]
    torch.testing.assert_close(backbone.encode_question(batch), torch.cat(states, 1))


def test_groupdro_raises_the_weight_of_the_worse_group():
    objective = fixed_objective("GroupDRO", eta=0.5)
    objective.fit(TrainingData(voted(["a"], ["a"], types="xy"), ["a", "b"]))
    logits, batch = torch.tensor([[2.0, 0], [0, 0]]), BATCH._replace(target=torch.eye(2)[[0, 0]], rows=torch.arange(2))
    each = np.array([bce(row, [1, 0]) for row in logits.tolist()])
    for steps in (1, 2):
        weights = np.exp(0.5 * steps * each)
        assert objective.loss(logits, ENCODED, batch)["answer"].item() == pytest.approx(weights @ each / weights.sum())
        objective.take_tallies()


def test_lpft_first_leaves_the_backbone_alone():
    model, batch = fitted(scheme="LPFT"), random_batch()
    weight = model.backbone.word_embedding.weight
    reached = [
        torch.autograd.grad(last_losses(model, batch, done)["answer"], weight, allow_unused=True)
        for done in (0.29, 0.3)
    ]
    assert [each is not None for (each,) in reached] == [False, True]


@pytest.mark.parametrize("backbone", ["UpDn", "LXMERT"])
def test_dvqa_penalises_the_right_answer_with_another_image_and_with_another_question(backbone):
    model, batch = fitted(backbone, scheme="DVQA"), random_batch()
    images, questions = torch.tensor([1, 0, 3, 2]), torch.tensor([3, 2, 0, 1])
    draws = [images, questions]
    model.scheme.draw_images = lambda size, device: draws.pop(0)
    losses, right = last_losses(model, batch), F.one_hot(batch.target.argmax(1), len(SPEC.answers)) * (batch.target > 0)
    for name, weight, wrong in (
        ("wrong_image", 3, batch.with_images(images)),
        ("wrong_question", 2.1, batch._replace(tokens=batch.tokens[questions])),
    ):
        torch.testing.assert_close(losses[name], weight * (logits_of(model, wrong).softmax(1) * right).sum(1).mean())
