"""A pretrained vision model as a source of region features: the cells of a grid."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from tqdm import tqdm

from vqaood.errors import UserError, examples
from vqaood.hardware.devices import current
from vqaood.hardware.packed_weights import PackedWeights
from vqaood.hardware.precision import all_digits_of, fastest_precision, products_in
from vqaood.preparation.extraction.images import Source, read_batches
from vqaood.preparation.extraction.vision_models import FeatureMap, default_size, scalings


def extraction_source(model: str, size: int | None, grid: int) -> dict[str, Any]:
    """What decides an image's features. Stores and checkpoints record it."""
    name = str(Path(model).resolve()) if Path(model).is_dir() else model
    source = {"kind": "extracted", "model": name, "size": size or default_size(model, grid), "grid": grid}
    own, by_mean = scalings(model)
    # Where the two agree it goes unsaid, so that earlier checkpoints take these features too.
    return source if by_mean and own.equals(by_mean) else source | {"scaling": "processor"}


def extraction_precision(device: torch.device) -> str:
    """Not float16, whose range some pretrained models exceed."""
    return "bfloat16" if fastest_precision(device) == "bfloat16" else "float32"


class Extractor:
    """From images to region features, in the precision that `source` records, where the device has it."""

    size: int | None = None  # Of the square that images are resized to as they are read.
    batch_size: int

    def __init__(self, source: Mapping[str, Any], device: torch.device) -> None:
        wanted = source.get("precision", "float32") == extraction_precision(device) == "bfloat16"
        self.device, self.dtype = device, torch.bfloat16 if wanted else torch.float32
        self.further_arrays: dict[str, np.ndarray] = {}  # Those that are the same for every image.
        self._packed: PackedWeights | None = None

    def __call__(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """Bytes [height, width, 3] to features [images, regions, width]."""
        raise NotImplementedError

    def speed_up(self, model: nn.Module) -> None:
        layers = [layer.to(self.dtype) for layer in model.modules() if isinstance(layer, nn.Linear)]
        if PackedWeights.helps(self.device, self.dtype):
            self._packed = PackedWeights(layer.weight for layer in layers)

    @contextmanager
    def running(self) -> Iterator[None]:
        with (
            torch.no_grad(),
            current(self.device),
            all_digits_of(self.dtype),
            products_in(self.dtype, self.device),
            self._packed or nullcontext(),
        ):
            yield

    def bytes_an_image(self) -> int:
        return 2 * self([np.zeros((self.size or 64, self.size or 64, 3), np.uint8)]).size

    def of_images(self, images: Sequence[Source]) -> np.ndarray:
        """In float16, as a store would hold them."""
        if missing := [str(each) for each in images if isinstance(each, Path) and not each.is_file()]:
            raise UserError(f"{len(missing):,} of the {len(images):,} image files do not exist: {examples(missing)}.")
        features = []
        with tqdm(desc="Extracting", total=len(images), unit=" images", disable=None, delay=5) as progress:
            for batch in read_batches(images, self.size, self.batch_size):
                pixels = []
                for image in batch:
                    if isinstance(image, UserError):
                        raise image
                    pixels.append(image.pixels)
                features.append(self(pixels).astype(np.float16))
                progress.update(len(batch))
        return np.concatenate(features)


class GridExtractor(Extractor):
    """The last feature map of a source's model, averaged over `grid` × `grid` cells, row by row."""

    def __init__(self, source: Mapping[str, Any], device: torch.device) -> None:
        super().__init__(source, device)
        self.name, self.size, self.grid = source["model"], source["size"], source["grid"]
        self.batch_size = 64 if device.type == "cuda" else 8
        own, by_mean = scalings(self.name)
        scaling = own if source.get("scaling") == "processor" or by_mean is None else by_mean
        self._matrix, self._offset = (torch.tensor(part, dtype=torch.float32, device=device) for part in scaling)
        self._model = FeatureMap(self.name).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if device.type == "cpu" and self.dtype != torch.float32:  # There, the fused kernel takes twice as long.
            self._model.use_plain_attention()
        self.speed_up(self._model)
        rows, columns = np.divmod(np.arange(self.grid**2), self.grid)
        self.further_arrays["boxes"] = np.stack([columns, rows, columns + 1, rows + 1], 1) / self.grid

    def __call__(self, images: Sequence[np.ndarray]) -> np.ndarray:
        pixels = torch.from_numpy(np.stack(images)).to(self.device).float() @ self._matrix + self._offset
        with self.running():
            states = self._model(pixels.permute(0, 3, 1, 2))
        if states.shape[-1] < self.grid:
            raise UserError(
                f"At {self.size} pixels {self.name} has {states.shape[-1]} positions a side, too few for a grid of "
                f"{self.grid}. Raise --image-size or lower --grid."
            )
        return F.adaptive_avg_pool2d(states.float(), self.grid).flatten(2).mT.cpu().numpy()
