import pytest
import torch

from tests.engine.test_executor import ADAMAX, UPDN, XGGM, executor_for, new_model, train_and_predict
from tests.helpers import random_batch
from vqaood.engine.optim.loss_scale import LossScale
from vqaood.errors import UserError
from vqaood.structures import Share

RULES = ["BertAdam", "Adam", "AdamW", "Adamax"]


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("rule", RULES)
def test_the_one_pass_formula_steps_as_the_library_does(rule, compiled, world):
    settings = dict(optimizer=dict(type=rule, lr=0.01, weight_decay=0.1), lr_mult=dict(backbone=0.5), clip_norm=1)
    library, formula = (
        executor_for(new_model(UPDN, None, dict(type="RMLVQA")), settings, "bfloat16", world).optimizers["main"]
        for _ in range(2)
    )
    formula.compiled_step = torch.compile(formula.step_by_formula) if compiled else formula.step_by_formula
    for step, rate in enumerate([0, 1, 0.5, 1]):
        norms = []
        for optimizer in (library, formula):
            torch.manual_seed(step)
            for segment in optimizer.segments:
                segment.gradient.normal_().relu_()
            optimizer.set_rates({1: 0.01, 0.5: 0.005}, rate)
            norms.append(optimizer.step(clip=step != 2))
        torch.testing.assert_close(*norms)
    for one, other in zip(library.segments, formula.segments, strict=True):
        torch.testing.assert_close(other.master, one.master)
        torch.testing.assert_close(other.working, one.working)
    torch.testing.assert_close(formula.state_dict(), library.state_dict(), rtol=1e-4, atol=1e-7)


def test_the_loss_scale_halves_on_overflow_and_doubles_after_a_good_run():
    scale, gradient = LossScale(torch.device("cpu")), torch.tensor([4096.0, torch.inf])
    scale.unscale_([gradient])
    assert (gradient.tolist(), scale.value) == ([0, 0], 2048)
    for _ in range(2000):
        scale.unscale_([gradient.fill_(4096)])
    assert (gradient.tolist(), scale.value) == ([2, 2], 4096)
    for _ in range(30):
        scale.unscale_([gradient.fill_(torch.nan)])
    assert gradient.isnan().all()


def test_float16_trains_as_float32_does_once_its_scale_has_settled(world):
    half, full = (executor_for(new_model(scheme=XGGM), precision=name, world=world) for name in ("float16", "float32"))
    half.optimizers["main"].loss_scale.value.fill_(2**22)
    batch, readings = random_batch().map(lambda tensor: tensor.to(world.device)), []
    for executor in (half, full):
        executor.model.scheme.branch = "relation"
        for step in range(14):
            executor.train_step([Share(batch, 1.0)], 0, step, rate_factor=0)
        readings.append(executor.readings.take())
    assert readings[0][0].values["grad_norm"] == 0
    assert readings[0][-1].values == pytest.approx(readings[1][-1].values, rel=0.02)


def test_the_loss_scale_is_saved_and_another_precision_ignores_it():
    first, second, full = (executor_for(new_model(UPDN), ADAMAX, name) for name in ("float16", "float16", "float32"))
    train_and_predict(first, 2)
    for executor in (second, full):
        executor.optimizers["main"].load_state_dict(first.optimizers["main"].state_dict())
    assert second.optimizers["main"].loss_scale.state == first.optimizers["main"].loss_scale.state
    assert first.optimizers["main"].loss_scale.state != LossScale(torch.device("cpu")).state


def test_a_method_that_takes_its_own_gradients_avoids_float16(monkeypatch):
    monkeypatch.setattr("vqaood.engine.executor.fastest_precision", lambda device: "float16")
    assert executor_for(new_model(), precision="auto").precision == "float16"
    assert executor_for(new_model(scheme=dict(type="VILLA")), precision="auto").precision == "float32"
    with pytest.raises(UserError, match="VILLA cannot run in float16"):
        executor_for(new_model(scheme=dict(type="VILLA")), precision="float16")
