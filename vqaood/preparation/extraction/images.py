"""An image file as the RGB pixels that a person would see."""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import mmcv
import numpy as np
from PIL import Image, ImageOps

from vqaood.errors import UserError, first_line
from vqaood.io.extras import reader_for

MAX_PIXELS = 100_000_000
_RANGES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_PHOTOMETRIC_TAG, _WHITE_IS_ZERO = 262, 0
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is checked in its place.


Source = Path | Image.Image | np.ndarray


class Picture(NamedTuple):
    pixels: np.ndarray  # [size, size, 3] bytes of the whole image, whatever its shape; with no size, as it is.
    size: tuple[int, int]  # Its own width and height.
    digest: bytes  # Of its own pixels, so the same for a copy in another lossless format.


def read_image(source: Source, size: int | None) -> Picture:
    try:
        pixels = np.asarray(_as_rgb(_from_file(source) if isinstance(source, Path) else _from_memory(source)))
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        name = source if isinstance(source, Path) else f"This {type(source).__name__}"
        raise UserError(f"{name} cannot be read as an image: {first_line(error)}") from error
    resized = mmcv.imresize(pixels, (size, size), interpolation="bicubic", backend="pillow") if size else pixels
    return Picture(resized, (pixels.shape[1], pixels.shape[0]), hashlib.sha256(pixels.data).digest())


def _from_file(path: Path) -> Image.Image:
    with path.open("rb") as file:
        is_dicom = file.read(132)[128:] == b"DICM" or path.suffix.lower() == ".dcm"
    return _dicom(path) if is_dicom else _ordinary(path)


def _from_memory(image: Image.Image | np.ndarray) -> Image.Image:
    """An array is [height, width], or has 1, 3 (RGB) or 4 channels after those. Floats from 0 to 1 are brightness."""
    if isinstance(image, Image.Image):
        _check_shape(*image.size, 1)
        image = ImageOps.exif_transpose(image)
        return Image.fromarray(_as_bytes(np.asarray(image))) if image.mode.startswith(("I", "F")) else image
    values = image[..., 0] if image.shape[2:] == (1,) else image
    if (
        values.ndim < 2
        or values.shape[2:] not in ((), (3,), (4,))
        or not values.size
        or values.dtype.kind not in "buif"
    ):
        raise ValueError(f"it must be numbers of shape [height, width] or [height, width, 3], and has {image.shape}.")
    _check_shape(values.shape[1], values.shape[0], 1)
    if values.dtype.kind in "bf":
        white = 1 if values.max() <= 2 else 255  # Resizing and jitter overshoot either range.
        if values.min() >= -white / 4 and values.max() <= 2 * white:
            values = np.rint(values * (255 / white)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(_as_bytes(values))


def _check_shape(width: int, height: int, frames: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"it has {width:,} × {height:,} pixels, and the limit is {MAX_PIXELS:,}.")
    if frames > 1:
        raise ValueError(f"it holds {frames} frames. Save the one that the question is about.")


def _ordinary(path: Path) -> Image.Image:
    # Not OpenCV's decoder, which fills a cut file with grey and drops transparency.
    with Image.open(path) as stored:
        # A phone's photo may carry a depth map as a second frame.
        _check_shape(*stored.size, 1 if stored.format == "MPO" else getattr(stored, "n_frames", 1))
        is_deep_colour = stored.mode in ("RGB", "RGBA") and any(";16" in str(tile[3]) for tile in stored.tile)
        is_inverted = getattr(stored, "tag_v2", {}).get(_PHOTOMETRIC_TAG) == _WHITE_IS_ZERO
        image = ImageOps.exif_transpose(stored)
        if is_deep_colour and stored.format in ("PNG", "TIFF") and _is_dark(image):
            # Pillow keeps only the upper 8 of the 16 bits.
            values = mmcv.imfrombytes(path.read_bytes(), "unchanged", backend="cv2")
            deep = Image.fromarray(_as_bytes(values[..., 2::-1] if values.ndim == 3 else values))
            deep.info = stored.info if stored.format == "PNG" else {}
            return ImageOps.exif_transpose(deep)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these to 255.
        grey = _as_bytes(np.asarray(image))
        return Image.fromarray(255 - grey if is_inverted else grey)
    return image


def _is_dark(image: Image.Image) -> bool:
    """Whether it uses at most 14 of its 16 bits."""
    return int(np.asarray(image)[..., :3].max()) < 64


def _as_bytes(values: np.ndarray, stretch: bool = False) -> np.ndarray:
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("some of its pixels are NaN or infinite.")
    if not stretch and values.dtype.kind != "f" and low >= 0 and high <= _RANGES[-1]:
        # Scanners often store fewer bits in 16, which at full range would be all but black.
        low, high = 0, next(top for top in _RANGES if high <= top)
    return np.rint((values.astype(np.float32) - low) * 255 / (high - low or 1)).astype(np.uint8)


def _dicom(path: Path) -> Image.Image:
    """Through the file's own window, if it has one."""
    pydicom: Any = reader_for(path, "pydicom")
    try:
        scan = pydicom.dcmread(path)
        _check_shape(scan.Columns, scan.Rows, int(scan.get("NumberOfFrames") or 1))
        values, kind = scan.pixel_array, scan.PhotometricInterpretation
        if kind == "PALETTE COLOR":
            values = pydicom.pixels.apply_color_lut(values, scan)
        if not kind.startswith("MONOCHROME"):
            return Image.fromarray(_as_bytes(values[..., :3]))
        grey = _as_bytes(pydicom.pixels.apply_voi_lut(pydicom.pixels.apply_modality_lut(values, scan), scan), True)
    except (pydicom.errors.InvalidDicomError, AttributeError, RuntimeError) as error:
        raise ValueError(" ".join(str(error).split())) from error  # A missing decoder is named after the first line.
    return Image.fromarray(255 - grey if kind == "MONOCHROME1" else grey)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def read_batches(sources: Sequence[Source], size: int | None, batch_size: int) -> Iterator[list[Picture | UserError]]:
    """Threads decode the next batch while the model works on this one."""

    def read(source: Source) -> Picture | UserError:
        try:
            return read_image(source, size)
        except UserError as fault:
            return fault

    with ThreadPoolExecutor() as pool:
        ahead = pool.map(read, sources[:batch_size])
        for end in range(batch_size, len(sources) + batch_size, batch_size):
            current, ahead = ahead, pool.map(read, sources[end : end + batch_size])
            yield [*current]
