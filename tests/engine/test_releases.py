"""The comparison methods against their authors' releases: losses, gradients, weights and test-time scores."""

import numpy as np
import pytest
import torch

from tests.engine.releases import Replay
from tests.engine.xggm_reference import load
from tests.helpers import ROOT, voted
from vqaood.apis.config import load_config
from vqaood.engine.optim.schedules import StepRate
from vqaood.structures import TrainingData
from vqaood.structures.labels import Cells

TWO_HEADS = dict(type="TwoHeadUpDn", width=8, word_width=6)


def adamax(lr):
    return dict(type="Adamax", lr=lr)


def adam(lr, **more):
    return dict(type="Adam", lr=lr, **more)


def in_turn(*values):
    waiting = iter(values)
    return lambda *arguments: next(waiting)


@pytest.mark.parametrize(
    ("name", "optimizer", "settings"),
    [
        ("bias_product", adamax(2e-3), dict(objective=dict(type="BiasProduct"))),
        ("learned_mixin", adamax(2e-3), dict(objective=dict(type="LearnedMixin"))),
        ("lmh", adamax(2e-3), dict(objective=dict(type="LMH"))),
        ("rubi", adamax(2e-3), dict(objective=dict(type="RUBi", branch_width=8))),
        ("adavqa", adamax(2e-3), dict(objective=dict(type="AdaVQA"))),
        ("gge", adamax(1e-3), dict(objective=dict(type="GGE", branch_width=8))),
        ("ban", adamax(5e-4), dict(backbone=dict(type="BAN", width=8, word_width=6, glimpses=2))),
        (
            "mcan",
            adam(2.5e-5, betas=[0.9, 0.98], eps=1e-9 / 4),
            dict(backbone=dict(type="MCAN", width=8, word_width=6, heads=2, layers=2), clip=None, pad_id=0),
        ),
    ],
)
def test_methods_that_draw_nothing(world, name, optimizer, settings):
    run = Replay(name, world, optimizer, **settings)
    for number in range(3):
        run.check_step(run.batch(number))
    run.check_end()


@pytest.mark.parametrize("fusion", ["sum", "harmonic"])
def test_cfvqa(world, fusion):
    run = Replay(f"cfvqa_{fusion}", world, adam(1.5e-4), objective=dict(type="CFVQA", fusion=fusion, branch_width=8))
    for number in range(3):
        label = run.values[f"batch{number}/label"].view(4, 1)
        run.check_step(run.batch(number, voted_answers=label, votes=torch.ones_like(label, dtype=torch.float32)))
    run.check_end()


def test_ssl(world):
    run = Replay("ssl", world, adam(1e-3), backbone=TWO_HEADS, scheme=dict(type="SSL"))
    run.model.scheme.draw_images = in_turn(*(run.values[f"update{number}/permutation"] for number in (1, 2)))
    for number in range(3):
        run.model.scheme.set_progress(number / 2)
        run.check_step(run.batch(number))
    run.check_end()


@pytest.mark.parametrize(("name", "config"), [("ssl", "ssl"), ("cfvqa_sum", "cfvqa")])
def test_the_recipes_learning_rates(name, config):
    expected, config = load(f"methods/{name}")["rate_by_epoch"], load_config(ROOT / f"configs/{config}/updn_vqacp.py")
    factor = StepRate(**{key: value for key, value in config["param_scheduler"].items() if key != "type"})
    epochs, rate = config["train_cfg"]["max_epochs"], config["optim_wrapper"]["optimizer"]["lr"]
    assert [rate * factor(epoch, epochs) for epoch in range(epochs)] == pytest.approx(expected.tolist(), rel=1e-5)


def test_genb(world):
    widths = dict(noise_width=4, generator_widths=[5, 6, 8], discriminator_widths=[8, 7, 6])
    run = Replay("genb", world, adamax(1e-3), scheme=dict(type="GenB", **widths))
    for number in range(3):
        noise = run.values[f"update{2 * number}/noise"].reshape(12, 4)
        run.model.scheme.draw_regions = lambda batch, noise=noise: run.model.scheme.generator(noise).view(4, 3, 10)
        run.check_step(run.batch(number))
    run.check_end()


@pytest.mark.parametrize("name", ["advreg", "grl"])
def test_advreg(world, name):
    run = Replay(name, world, adamax(1e-3), scheme=dict(type="AdvReg", adversary_width=7))
    for number in range(3):
        run.model.scheme.strength.fill_(run.values["strength"][number])
        run.check_step(run.batch(number))
    run.check_end()


def test_villa(world):
    sizes = dict(width=8, heads=2, feed_forward=12, language_layers=1, object_layers=1, cross_layers=1, positions=6)
    model = dict(backbone=dict(type="LXMERT", dropout=0, **sizes), scheme=dict(type="VILLA", step_size=0.5))
    run = Replay("villa", world, dict(type="BertAdam", lr=1e-3), clip=5, pad_id=0, **model)
    for number, rate in enumerate((0, 1, 8 / 9)):
        run.check_step(run.batch(number), rate)
    run.check_end()


@pytest.mark.parametrize(("case", "task"), [("stage1", "bce"), ("bce", "bce"), ("ce", "ce"), ("lmh", "lmh")])
def test_lrs(world, case, task):
    run = Replay("lrs", world, adamax(2e-3), renamed={"M.": "objective.mask.1."}, objective=dict(type="LRS", task=task))
    counts = run.values["N"].cpu().numpy()
    data = TrainingData(voted(["a"], ["a"], ["a"], types="xyz"), run.model.spec.answers)
    run.model.objective.weights.fill_from(Cells(*np.nonzero(counts), counts[np.nonzero(counts)]), data)
    run.model.objective.set_progress(0 if case == "stage1" else 1)
    ((losses, gradients),) = run.step(run.batch(0))
    losses["answer"] += losses.pop("entropy", 0)
    run.check(f"{case}/", losses, gradients, {"answer": "L_task", "mask": "L_mask"})


def restricted_as_released(scores, mask):
    if mask is None:
        return scores.softmax(-1)
    weights = (scores - scores.max()).exp() * mask[:, None]
    return weights / (weights.sum(-1, keepdim=True) + 1e-5)


def test_css(world, monkeypatch):
    monkeypatch.setattr("vqaood.models.backbones.updn.softmax_over", restricted_as_released)  # Ours has no 1e-5.
    run = Replay("css", world, adamax(2e-3), objective=dict(type="LMH"), scheme=dict(type="CSS"))
    scheme = run.model.scheme
    scheme.fit(TrainingData(voted(*[["a"]] * 4), run.model.spec.answers))
    scheme.to(world.device)
    for number, on_image in enumerate((False, True)):
        scheme.start_iteration, scheme.on_image = lambda *arguments: None, on_image
        scheme.content.forward = lambda batch, number=number: run.values[f"batch{number}/content"].bool()
        scheme.hints.table = run.values[f"batch{number}/hint"]
        run.check_step(run.batch(number))
    assert scheme.critical_words.tolist() == run.values["update1/critical_word"].tolist()
    run.check_end()


def test_mfe(world):
    run = Replay(
        "mfe", world, adamax(2e-3), objective=dict(type="LMH"), scheme=dict(type="MFE", weight=1e-6, entries=44)
    )
    for number in range(2):
        run.model.scheme.draw_noise = in_turn(*(run.values[f"update{number}/noise_{each}"] for each in "qv"))
        run.check_step(run.batch(number), names={"information": "regulariser"})
    run.check_end()


def test_dvqa(world):
    renamed = {"psi.": "scheme.share.", "e.": "scheme.debias.0.", "z_d.": "scheme.classifier."}
    for symbol, name in (("q", "question"), ("v", "image")):
        layers = {f"e_{symbol}.0.": "layers.0.", f"e_{symbol}.1.": "layers.2.", f"n_{symbol}.": "gate."}
        renamed |= {old: f"scheme.{name}.{new}" for old, new in (layers | {f"z_{symbol}.": "classifier."}).items()}
    backbone = TWO_HEADS | dict(batch_norm=True)
    run = Replay("dvqa", world, adam(1e-3), renamed=renamed, backbone=backbone, scheme=dict(type="DVQA"))
    names = {"answer": "BCE_z", "question": "BCE_z_q", "image": "BCE_z_v", "debiased": "BCE_z_d", "contrast": "C"}
    run.check_step(run.batch(0), names=names)
    run.model.scheme.set_progress(1)
    run.model.scheme.draw_images = in_turn(*(run.values[f"update1/permutation_{each}"] for each in "vq"))
    run.values |= {"update1/Neg_v": 3 * run.values["update1/Neg_v"], "update1/Neg_q": 2.1 * run.values["update1/Neg_q"]}
    run.check_step(run.batch(1), names=names | {"wrong_image": "Neg_v", "wrong_question": "Neg_q"})
