from contextlib import nullcontext

import pytest
import torch
import torch.nn.functional as F

from vqaood.errors import UserError
from vqaood.hardware.devices import choose_device
from vqaood.hardware.packed_weights import PackedWeights
from vqaood.hardware.precision import fastest_precision

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]


@pytest.fixture
def two_cards(monkeypatch):
    def pretend(capability, builds=CUDA_13):
        answers = {
            "is_available": True,
            "device_count": 2,
            "current_device": 0,
            "get_device_capability": capability,
            "get_device_name": "Card",
            "get_arch_list": builds,
            "is_bf16_supported": capability >= (8, 0),
            "device": nullcontext(),
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)

    return pretend


@pytest.mark.parametrize(
    ("capability", "builds", "precision"),
    [
        ((6, 1), ["sm_60", "sm_90"], "float32"),
        ((7, 5), CUDA_13, "float16"),
        ((8, 9), CUDA_13, "bfloat16"),
        ((12, 0), ["sm_90a", "compute_90"], "bfloat16"),
    ],
)
def test_a_card_with_kernels_is_chosen(two_cards, capability, builds, precision):
    two_cards(capability, builds)
    assert choose_device() == choose_device("cuda") == torch.device("cuda", 0)
    assert choose_device(local_rank=1) == choose_device("cuda:1") == torch.device("cuda", 1)
    assert fastest_precision(choose_device()) == precision


@pytest.mark.parametrize(
    ("capability", "builds", "command"),
    [((6, 1), CUDA_13, "whl/cu126"), ((7, 0), CUDA_13, "whl/cu126"), ((12, 0), ["sm_70", "sm_90"], "--upgrade")],
)
def test_a_card_without_kernels_is_refused_with_the_command_that_mends_it(two_cards, capability, builds, command):
    two_cards(capability, builds)
    with pytest.raises(UserError, match=f"no kernels for Card .* `pip install .*{command}"):
        choose_device()
    assert choose_device("cpu").type == "cpu"


def test_devices_that_are_not_there_are_refused(two_cards):
    with pytest.raises(UserError, match="'gpu' cannot be used"):
        choose_device("gpu")
    two_cards((9, 0))
    with pytest.raises(UserError, match="GPU 2 was asked for, and this machine has 2"):
        choose_device(local_rank=2)


@pytest.mark.skipif(not hasattr(torch.backends, "python_native"), reason="this torch builds no kernels of its own")
def test_choosing_a_card_turns_off_the_kernels_that_need_a_compiler(two_cards):
    torch.backends.python_native.triton.enabled = True
    two_cards((9, 0))
    choose_device()
    assert not torch.backends.python_native.triton.enabled


@pytest.mark.skipif(not PackedWeights.helps(torch.device("cpu"), torch.bfloat16), reason="needs a CPU with bfloat16")
@pytest.mark.parametrize("bias", [True, False])
def test_packed_weights_give_the_same_product(bias):
    layer, rows = torch.nn.Linear(70, 33, bias).bfloat16(), torch.randn(5, 70, 3).bfloat16().mT
    with torch.no_grad(), PackedWeights([layer.weight]):
        packed, other = layer(rows), F.linear(rows, 2 * layer.weight, None)
    torch.testing.assert_close(packed, layer(rows), atol=0.02, rtol=0.02)
    assert torch.equal(other, F.linear(rows, 2 * layer.weight))
