from functools import partial

import cv2
import numpy as np
import pydicom
import pytest
import torch
import transformers
from PIL import Image

from tests.helpers import save_vision_model
from vqaood.errors import UserError
from vqaood.preparation.extraction import extractor
from vqaood.preparation.extraction import to_store as extraction
from vqaood.preparation.extraction.image_files import ImageFiles
from vqaood.preparation.extraction.images import read_image
from vqaood.preparation.extraction.to_store import extract

GREYS = np.repeat(np.repeat(np.array([[0, 80], [160, 255]], np.uint8), 16, 0), 16, 1)
COLORS = np.stack([GREYS, GREYS.T, 255 - GREYS], -1)


def rotated_with_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return Image.fromarray(np.rot90(COLORS)), {"exif": exif}


@pytest.mark.parametrize(
    ("name", "image", "options", "expected"),
    [
        ("grey.png", Image.fromarray(GREYS), {}, GREYS[..., None]),
        ("16.png", Image.fromarray(GREYS.astype(np.uint16) * 257), {}, GREYS[..., None]),
        ("12.tif", Image.fromarray(GREYS.astype(np.uint16) * 16), {}, GREYS[..., None]),
        ("8.png", Image.fromarray(GREYS.astype(np.uint16)), {}, GREYS[..., None]),
        ("float.tif", Image.fromarray(GREYS / np.float32(255)), {}, GREYS[..., None]),
        ("palette.png", Image.fromarray(COLORS).quantize(4), {}, COLORS),
        ("cmyk.jpg", Image.fromarray(COLORS).convert("CMYK"), {"quality": 100}, COLORS),
        ("rotated.png", *rotated_with_exif(), COLORS),
        ("clear.png", Image.new("RGBA", (32, 32)), {}, np.array(255)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_images_come_out_as_they_look(tmp_path, name, image, options, expected):
    image.save(tmp_path / name, **options)
    assert np.abs(read_image(tmp_path / name, 32).pixels.astype(int) - expected).max() <= 2


def save_scan(path, values, kind):
    scan = pydicom.Dataset()
    scan.SOPClassUID, scan.SOPInstanceUID = pydicom.uid.SecondaryCaptureImageStorage, pydicom.uid.generate_uid()
    scan.set_pixel_data(values, kind, 12)
    scan.save_as(path, enforce_file_format=True)


@pytest.mark.parametrize(
    ("save", "expected"),
    [
        (lambda path: save_scan(path, GREYS.astype(np.uint16) * 16, "MONOCHROME2"), GREYS[..., None]),
        (lambda path: save_scan(path, GREYS.astype(np.uint16) * 16, "MONOCHROME1"), 255 - GREYS[..., None]),
        (lambda path: path.write_bytes(cv2.imencode(".png", COLORS[..., ::-1].astype(np.uint16) * 16)[1]), COLORS),
    ],
    ids=["DICOM", "DICOM, white is zero", "12 bits of colour in 16"],
)
def test_scans_come_out_as_a_viewer_shows_them(tmp_path, save, expected):
    save(tmp_path / "scan")
    assert np.abs(read_image(tmp_path / "scan", 32).pixels.astype(int) - expected).max() <= 2


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (Image.fromarray(np.where(GREYS, GREYS, np.nan).astype(np.float32)), {}, "NaN"),
        (Image.fromarray(GREYS), {"save_all": True, "append_images": [Image.fromarray(GREYS)]}, "2 frames"),
        (Image.new("1", (11_000, 10_000)), {"compression": "group4"}, "limit is 100,000,000"),
    ],
    ids=["NaN", "frames", "size"],
)
def test_an_image_with_no_one_picture_is_refused(tmp_path, image, options, cause):
    image.save(tmp_path / "a.tif", **options)
    with pytest.raises(UserError, match=f"a.tif .*{cause}"):
        read_image(tmp_path / "a.tif", 32)


def test_a_copy_in_another_format_has_the_same_digest(tmp_path):
    for name, pixels in (("a.png", COLORS), ("b.bmp", COLORS), ("c.png", COLORS[::-1])):
        Image.fromarray(pixels).save(tmp_path / name)
    store = extract(
        ImageFiles(tmp_path),
        ["a.png", "b.bmp", "c.png"],
        tmp_path / "f.h5",
        str(save_vision_model(tmp_path / "m", "dinov2")),
        None,
        2,
    )
    assert store.digests[0] == store.digests[1] != store.digests[2]


@pytest.fixture
def folder(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(10):
        Image.fromarray(rng.integers(256, size=(30, 40, 3), dtype=np.uint8)).save(tmp_path / f"{number}.jpg")
    return tmp_path


NAMES = [f"{number}.jpg" for number in range(10)]


@pytest.mark.parametrize("kind", ["resnet", "dinov2"])
def test_regions_are_the_cells_of_the_models_feature_map(folder, kind):
    path = save_vision_model(folder / "model", kind)
    store = extract(ImageFiles(folder), NAMES, folder / "store.h5", str(path), None, grid=2, float32=True)
    size = {"resnet": 64, "dinov2": 24}[kind]
    assert store.source == {"kind": "extracted", "model": str(path), "size": size, "grid": 2}
    assert store.arrays["boxes"][0, 1].tolist() == [0.5, 0, 1, 0.5]

    resized = np.asarray(Image.open(folder / "9.jpg").resize((size, size), Image.Resampling.BICUBIC))
    pixels = torch.tensor((resized / 255 - 0.4) / 0.2, dtype=torch.float32).permute(2, 0, 1)[None]
    states = transformers.AutoModel.from_pretrained(path)(pixel_values=pixels).last_hidden_state[0].detach()
    top_right = states[:, 0, 1] if kind == "resnet" else states[1:].view(6, 6, -1)[:3, 3:].mean((0, 1))
    np.testing.assert_allclose(store.arrays["features"][9, 1], top_right, rtol=2e-3, atol=1e-3)


def test_a_bad_image_is_named_and_finished_work_is_kept(folder, monkeypatch):
    model, whole = str(save_vision_model(folder / "model", "resnet")), (folder / "3.jpg").read_bytes()
    counts, run_model = [], extractor.GridExtractor.__call__
    monkeypatch.setattr(
        extractor.GridExtractor, "__call__", lambda self, x: counts.append(len(x)) or run_model(self, x)
    )

    def run(out="store.h5"):
        counts.clear()
        store = extract(ImageFiles(folder), NAMES, folder / out, model, None, 2)
        return store.arrays["features"][np.argsort(store.image_ids)]

    (folder / "3.jpg").write_bytes(whole[:-300])
    with pytest.raises(UserError, match="3.jpg cannot be read as an image"):
        run()
    (spool,) = folder.glob("store.h5*")
    spool.write_bytes(spool.read_bytes()[:-10])  # As a kill in mid-write leaves it.
    (folder / "3.jpg").write_bytes(whole)
    (folder / "0.jpg").write_bytes(whole)
    resumed = run()
    assert counts == [1, 3] and not spool.exists()  # The first call sizes the store.
    np.testing.assert_allclose(resumed, run("fresh.h5"), rtol=2e-3, atol=1e-3)
    run()
    assert counts == []


def test_missing_images_and_unsuitable_models_are_refused(folder):
    with pytest.raises(UserError, match="lacks 2 of the 12 images: 'x.jpg', 'y.jpg'"):
        extract(ImageFiles(folder), [*NAMES, "x.jpg", "y.jpg"], folder / "store.h5", "unused", None, 2)
    with pytest.raises(UserError, match="Raise --image-size"):
        extract(
            ImageFiles(folder), NAMES, folder / "store.h5", str(save_vision_model(folder / "model", "resnet")), 32, 2
        )


def test_bfloat16_is_recorded_and_a_float32_store_is_not_made_again(folder, monkeypatch):
    for module in (extractor, extraction):
        monkeypatch.setattr(module, "extraction_precision", lambda device: "bfloat16")
    run = partial(
        extract,
        ImageFiles(folder),
        NAMES,
        folder / "store.h5",
        str(save_vision_model(folder / "model", "dinov2")),
        None,
        2,
    )
    assert [run(float32=exact).source.get("precision") for exact in (False, True, False)] == ["bfloat16", None, None]
