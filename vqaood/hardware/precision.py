"""Which number format the matrix products use."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Literal

import torch

Precision = Literal["bfloat16", "float16", "float32"]
_FIRST_TENSOR_CORES = (7, 0)


def fastest_precision(device: torch.device) -> Precision:
    """What the hardware itself multiplies in. Emulated, the 16-bit formats are far slower than float32."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            if torch.cuda.is_bf16_supported(including_emulation=False):
                return "bfloat16"
        return "float16" if torch.cuda.get_device_capability(device) >= _FIRST_TENSOR_CORES else "float32"
    return "bfloat16" if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16") else "float32"


def products_in(dtype: torch.dtype, device: torch.device) -> AbstractContextManager[object]:
    """For a forward pass. Casts are not cached, since they would outlive the weights that they were made from."""
    if not torch.amp.is_autocast_available(device.type):
        return nullcontext()
    if dtype == torch.float32:
        return torch.autocast(device.type, enabled=False)
    return torch.autocast(device.type, dtype, cache_enabled=False)


@contextmanager
def all_digits_of(dtype: torch.dtype) -> Iterator[None]:
    """For both passes. Left alone, cuDNN rounds float32 to the 10 bits of TF32."""
    before = torch.backends.cudnn.allow_tf32
    torch.backends.cudnn.allow_tf32 = before and dtype != torch.float32
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = before
