import pytest
import torch

from vqaood.models.dropout import Dropout


@pytest.mark.parametrize("rate", [0, 1e-4, 0.1, 0.5, 0.9999, 1])
def test_values_are_dropped_at_the_rate_and_independently(rate):
    torch.manual_seed(0)
    ones = torch.ones(200_001, 5, requires_grad=True)
    out = Dropout(rate)(ones)
    dropped, error = (out == 0).float(), 4 * (rate * (1 - rate) / len(ones)) ** 0.5
    assert dropped.mean(0).tolist() == pytest.approx([rate] * 5, abs=error)
    assert (dropped[:, 1:] * dropped[:, :-1]).mean().item() == pytest.approx(rate**2, abs=error)
    if rate < 0.9:
        assert out.mean().item() == pytest.approx(1, abs=0.005)
    assert torch.equal(torch.autograd.grad(out.sum(), ones)[0], out)
    assert torch.equal(Dropout(rate).eval()(ones), ones)
