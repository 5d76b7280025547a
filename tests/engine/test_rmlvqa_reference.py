import pytest
import torch

from tests.engine.xggm_reference import load, under
from vqaood.engine.executor import Executor
from vqaood.models.published import from_rmlvqa
from vqaood.models.vqa_model import VQAModel
from vqaood.structures import Batch, DataSpec, Share


def our_state(published):
    return from_rmlvqa(published).state


def test_three_updates_and_a_prediction_match_the_release(world):
    values = {name: value.to(world.device) for name, value in load("rmlvqa").items()}
    model = VQAModel(
        DataSpec(list("abcdefghijk"), [str(token) for token in range(31)], 30, 36, 24),
        backbone=dict(type="UpDn", width=16, word_width=12, attention_dropout=0, classifier_dropout=0),
        objective=dict(type="RMLVQA"),
    )
    model.load_state_dict(our_state(under(values, "initial/")))
    executor = Executor(model, world, precision="float32", cuda_graphs=False)
    executor.build_optimizers(dict(optimizer=dict(type="Adamax", lr=2e-3), clip_norm=0.25))
    model.objective.frequencies.table = values["frequency"]
    model.objective.frequencies.row_of_type = torch.arange(3, device=world.device)

    def batch(number):
        inputs = under(values, f"batch{number}/")
        return Batch(inputs["tokens"], inputs["features"], target=inputs["target"], question_type=inputs["group"])

    for number, epoch in enumerate((0, 15, 29)):
        expected = under(values, f"update{number}/")
        model.objective.set_epoch(epoch)
        model.objective.draw_noise = lambda shape, batch, noise=expected["noise"]: noise
        executor.train_step([Share(batch(number), 1.0)], seed=0, iteration=number)
        (reading,) = executor.readings.take()
        names = ("angular", "bias_injection", "contrastive", "grad_norm")
        assert reading.values == pytest.approx({name: float(expected[name]) for name in names}, rel=1e-5)

    ours, final = dict(model.state_dict()), our_state(under(values, "final/"))
    for state in (ours, final):
        del state["backbone.attention_score.bias"]  # Its true gradient is 0, so it moves by rounding noise.
    torch.testing.assert_close(ours, final, rtol=0, atol=1e-5)
    torch.testing.assert_close(model.eval().predict(batch(3))[""], values["predict/scores"], rtol=0, atol=1e-5)
    assert torch.equal(executor.predict(batch(3))[""], values["predict/scores"].argmax(1))
