import pytest
import torch

from tests.engine import xggm_reference as reference


def with_total(reading):
    return reading.values | {"total": sum(value for name, value in reading.values.items() if name != "grad_norm")}


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("generator", ["GCN", "GIN"])
def test_six_updates_match_the_release(generator, fast, world):
    values = reference.load(f"xggm_{generator.lower()}")
    model, readings = reference.replay(values, generator, world, fast=fast, precision="float32")

    assert [reading.update for reading in readings] == ["plain", "relation", "plain", "node", "plain", "relation"]
    for number, reading in enumerate(readings):
        assert with_total(reading) == pytest.approx(
            reference.expected_reading(values, number, reading.update), rel=1e-4
        )
    final = reference.our_state(reference.under(values, "final/"))
    torch.testing.assert_close(dict(model.state_dict()), final, rtol=0, atol=1e-4, check_device=False)


def test_bfloat16_stays_close_and_keeps_float32_weights(world):
    values = reference.load("xggm_gcn")
    model, readings = reference.replay(values, "GCN", world, precision="bfloat16")

    # This tiny model is chaotic: merely rounding its first weights to bfloat16 moves the last loss by 6%.
    for number, reading in enumerate(readings[:5]):
        expected = reference.expected_reading(values, number, reading.update)
        assert with_total(reading)["total"] == pytest.approx(expected["total"], rel=0.03)
    assert {tensor.dtype for tensor in model.state_dict().values()} == {torch.float32}
