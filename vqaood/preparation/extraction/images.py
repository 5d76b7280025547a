"""An image file as the RGB pixels that a person would see."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mmcv
import numpy as np
from PIL import Image, ImageOps

from vqaood.errors import UserError, first_line

Picture = tuple[np.ndarray, tuple[int, int]]
_RANGES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]


def read_image(path: Path, size: int) -> Picture:
    """[size, size, 3] bytes of the whole image, whatever its shape; and its own width and height."""
    try:
        # Not OpenCV's decoder, which fills a cut file with grey and drops transparency.
        with Image.open(path) as stored:
            pixels = np.asarray(_as_rgb(ImageOps.exif_transpose(stored)))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{path} cannot be read as an image: {first_line(error)}") from error
    return mmcv.imresize(pixels, (size, size), interpolation="bicubic", backend="pillow"), (
        pixels.shape[1],
        pixels.shape[0],
    )


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these to 255.
        values = np.asarray(image, np.float32)
        low, high = float(values.min()), float(values.max())
        if image.mode != "F" and low >= 0 and high <= _RANGES[-1]:
            # Scanners often store fewer bits in 16, which at full range would be all but black.
            low, high = 0, next(top for top in _RANGES if high <= top)
        image = Image.fromarray(np.rint((values - low) * 255 / (high - low or 1)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def read_batches(
    folder: Path, names: list[str], size: int, batch_size: int
) -> Iterator[dict[str, Picture | UserError]]:
    """Threads decode the next batch while the model works on this one."""

    def read(name: str) -> Picture | UserError:
        try:
            return read_image(folder / name, size)
        except UserError as fault:
            return fault

    with ThreadPoolExecutor() as pool:
        ahead = pool.map(read, names[:batch_size])
        for start in range(0, len(names), batch_size):
            end = start + batch_size
            current, ahead = ahead, pool.map(read, names[end : end + batch_size])
            yield dict(zip(names[start:end], current, strict=True))
