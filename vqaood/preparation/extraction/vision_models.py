"""transformers' image models, each family brought to one form: pixels in, a feature map out."""

import inspect
import math
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AutoConfig, AutoImageProcessor, AutoModel

from vqaood.errors import UserError, examples, first_line
from vqaood.io.base_models import loading
from vqaood.io.hub import model_file

_CONVOLUTION_STRIDE, _PATCHES_A_CELL, _PROBE_SIZE = 32, 3, 64
_FAMILIES = "Use a ResNet, ConvNeXt, ViT, DINOv2, ViT-MAE, Swin, CLIP, SigLIP, DETR or timm model."


def _loading(name: str) -> AbstractContextManager[None]:
    model_file(name, "config.json")  # Fails with our message if the model cannot be had.
    return loading(name, "an image model")


def default_size(name: str, grid: int) -> int:
    """A side that the grid divides evenly: one position a cell, or 3 × 3 patches. Some models take only their own."""
    with _loading(name):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    config = getattr(config, "vision_config", config)
    if timm := getattr(config, "pretrained_cfg", None):
        return int(timm["input_size"][-1])
    if hasattr(config, "window_size") and hasattr(config, "depths"):
        return int(np.max(config.image_size))
    return grid * (_PATCHES_A_CELL * patch if (patch := _patch_size(config)) else _CONVOLUTION_STRIDE)


def _patch_size(config: Any) -> int | None:
    """None for a model whose stages merge its patches."""
    patch = getattr(config, "patch_size", None)
    return (
        patch
        if isinstance(patch, int) and not hasattr(config, "depths") and not hasattr(config, "hidden_sizes")
        else None
    )


class Scaling(NamedTuple):
    """A pixel's three bytes become `bytes @ matrix + offset`."""

    matrix: np.ndarray
    offset: np.ndarray

    def equals(self, other: "Scaling") -> bool:
        return np.allclose(255 * self.matrix, 255 * other.matrix, atol=1e-4) and np.allclose(
            self.offset, other.offset, atol=1e-4
        )


def scalings(name: str) -> tuple[Scaling, Scaling | None]:
    """What the model's own processor does to colours; and what its mean and deviation alone would do.

    The first is read off plain images, so that it can run on the device, on whole images at any size.
    """
    with _loading(name):
        processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        plain = [Image.new("RGB", (_PROBE_SIZE, _PROBE_SIZE), colour) for colour in ("#000", "#f00", "#0f0", "#00f")]
        pixels = processor(plain, return_tensors="pt")["pixel_values"].double().numpy()
    if pixels.ndim != 4 or pixels.shape[1] != 3:
        raise UserError(f"{name}'s processor does not give one colour image for each picture. {_FAMILIES}")
    black, *primaries = pixels[:, :, pixels.shape[2] // 2, pixels.shape[3] // 2]
    own = Scaling((np.array(primaries) - black) / 255, black)
    mean, deviation = getattr(processor, "image_mean", None), getattr(processor, "image_std", None)
    if mean is None or deviation is None:
        return own, None
    deviation = np.broadcast_to(deviation, 3)
    return own, Scaling(np.diag(1 / deviation / 255), -np.asarray(mean) / deviation)


class FeatureMap(nn.Module):
    """Scaled pixels [B, 3, size, size] to the last feature map [B, width, side, side]."""

    def __init__(self, name: str) -> None:
        super().__init__()
        with _loading(name):
            model, report = AutoModel.from_pretrained(
                name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
            raise UserError(f"{name} lacks {len(missing)} of its model's weights: {examples(missing, 3)}.")
        self.name, self.model = name, getattr(model, "vision_model", model).eval()
        self._arguments = inspect.signature(self.model.forward).parameters
        if "pixel_values" not in self._arguments:
            raise UserError(f"{name} is a {type(model).__name__}, which does not read images. {_FAMILIES}")
        self._config, self._timm = self.model.config, getattr(self.model, "timm_model", None)
        if hasattr(self._config, "mask_ratio"):
            self._config.mask_ratio = 0.0

    def use_plain_attention(self) -> None:
        self.model.set_attn_implementation("eager")

    def forward(self, pixels: Tensor) -> Tensor:
        size, patch = pixels.shape[-1], _patch_size(self._config)
        options: dict[str, Any] = {}
        if "interpolate_pos_encoding" in self._arguments:
            options["interpolate_pos_encoding"] = True
        if "noise" in self._arguments and patch:  # ViT-MAE orders its patches by it.
            options["noise"] = torch.arange((size // patch) ** 2, device=pixels.device).expand(len(pixels), -1)
        try:
            outputs = self.model(pixel_values=pixels, **options)
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, ValueError, TypeError, AssertionError) as error:
            raise UserError(
                f"{self.name} cannot read images alone at {size} pixels: {first_line(error)} Try the --image-size "
                f"that it was trained at. {_FAMILIES}"
            ) from error
        # A detector's last states are its queries, which have no place in the image.
        states = outputs.get("encoder_last_hidden_state", outputs.get("last_hidden_state"))
        if states is not None and states.dim() == 4:
            return states.permute(0, 3, 1, 2) if getattr(self._timm, "output_fmt", None) == "NHWC" else states
        if states is not None and (side := self._side(states.shape[1], size // patch if patch else None)):
            return states[:, -side * side :].mT.unflatten(2, (side, side))
        raise UserError(f"{self.name}'s output is not a square map of the image. {_FAMILIES}")

    def _side(self, tokens: int, expected: int | None) -> int | None:
        """The patches follow any registers, and up to two class tokens."""
        tokens -= getattr(self._timm, "num_prefix_tokens", getattr(self._config, "num_register_tokens", 0))
        side = expected or math.isqrt(tokens)
        return side if 0 <= tokens - side * side <= 2 else None
