"""A pretrained vision model as a source of region features: the cells of a grid."""

import inspect
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from tqdm import tqdm
from transformers import AutoModel
from transformers.utils import logging as transformers_logging

from vqaood.datasets.images import read_batches
from vqaood.downloads import model_file
from vqaood.errors import UserError, examples, first_line
from vqaood.files import read_plain

_CONVOLUTION_STRIDE, _PATCHES_A_CELL = 32, 3


def default_size(model: str, grid: int) -> int:
    """A side that the grid divides evenly: one position a cell for ResNets, 3 × 3 patches for transformers."""
    path = model_file(model, "config.json")
    patch = read_plain(path, dict[str, Any]).get("patch_size")
    return grid * (_PATCHES_A_CELL * patch if isinstance(patch, int) else _CONVOLUTION_STRIDE)


class GridExtractor:
    """The model's last feature map, averaged over `grid` × `grid` cells. It runs on a GPU if there is one."""

    def __init__(self, model: str, size: int, grid: int) -> None:
        self.name, self.size, self.grid = model, size, grid
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.batch_size = 128 if self.device.type == "cuda" else 8
        path = model_file(model, "preprocessor_config.json")
        preprocessing = read_plain(path, dict[str, Any])
        if not {"image_mean", "image_std"} <= preprocessing.keys():
            raise UserError(f"{path} gives no image_mean and image_std, so {model} is not a supported image model.")
        self._mean, self._std = (
            torch.tensor(preprocessing[key], device=self.device).view(-1, 1, 1) for key in ("image_mean", "image_std")
        )
        self._model = _load(model).to(self.device, memory_format=torch.channels_last)
        resizable = "interpolate_pos_encoding" in inspect.signature(self._model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if resizable else {}
        rows, columns = np.divmod(np.arange(grid * grid), grid)
        self.boxes = np.stack([columns, rows, columns + 1, rows + 1], 1) / grid

    @torch.inference_mode()
    def __call__(self, images: np.ndarray) -> np.ndarray:
        """Bytes [B, size, size, 3] to features [B, grid², width], row by row."""
        pixels = (torch.from_numpy(images).to(self.device).permute(0, 3, 1, 2) / 255 - self._mean) / self._std
        states = self._model(pixel_values=pixels, **self._options).last_hidden_state
        if states.dim() == 3:  # Patches, after the class and register tokens.
            side = self.size // self._model.config.patch_size
            if states.shape[1] < side * side:
                raise UserError(f"{self.name} merges its patches, which is not supported. Use a ResNet, ViT or DINOv2.")
            states = states[:, -side * side :].mT.unflatten(2, (side, side))
        if states.shape[-1] < self.grid:
            raise UserError(
                f"At {self.size} pixels {self.name} has {states.shape[-1]} positions a side, too few for a grid of "
                f"{self.grid}. Raise --image-size or lower --grid."
            )
        return F.adaptive_avg_pool2d(states, self.grid).flatten(2).mT.cpu().numpy()

    def of_files(self, paths: list[str]) -> np.ndarray:
        """In float16, as a store would hold them."""
        if missing := [path for path in paths if not Path(path).is_file()]:
            raise UserError(f"{len(missing):,} of the {len(paths):,} image files do not exist: {examples(missing)}.")
        features = []
        with tqdm(desc="Extracting", total=len(paths), unit=" images", disable=None, delay=5) as progress:
            for batch in read_batches(Path(), paths, self.size, self.batch_size):
                pixels = []
                for image in batch.values():
                    if isinstance(image, UserError):
                        raise image
                    pixels.append(image[0])
                features.append(self(np.stack(pixels)).astype(np.float16))
                progress.update(len(batch))
        return np.concatenate(features)


def _load(name: str) -> Any:
    transformers_logging.set_verbosity_error()  # It lists a classifier's unused weights as if they were a fault.
    transformers_logging.disable_progress_bar()
    try:
        model, report = AutoModel.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(f"{name} cannot be loaded: {first_line(error)}") from error
    if model.main_input_name != "pixel_values":
        raise UserError(f"{name} is a {type(model).__name__}, not a model of images alone.")
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise UserError(f"{name} lacks {len(missing)} of its model's weights: {examples(missing, 3)}.")
    return model.eval()
