"""Each family of image models, tiny and random."""

import importlib.util

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image

from tests.helpers import save_vision_model, write_json
from vqaood.errors import UserError
from vqaood.preparation.extraction.extractor import GridExtractor, extraction_source

CPU, HAS_TIMM = torch.device("cpu"), importlib.util.find_spec("timm") is not None
TINY = dict(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8)
PATCHES = TINY | dict(patch_size=4, image_size=16)
STAGES = dict(hidden_sizes=[8] * 4, depths=[1] * 4)
RESNET = STAGES | dict(embedding_size=8, layer_type="basic")
# A config, its processor, and the side that a grid of 2 should get.
FAMILIES = {
    "resnet": (lambda: hf.ResNetConfig(**RESNET), "ConvNext", 64),
    "convnext": (lambda: hf.ConvNextConfig(**STAGES), "ConvNext", 64),
    "vit": (lambda: hf.ViTConfig(**PATCHES), "ViT", 24),
    "registers": (lambda: hf.Dinov2WithRegistersConfig(**PATCHES), "Bit", 24),
    "mae": (lambda: hf.ViTMAEConfig(**PATCHES), "ViT", 24),
    "swin": (lambda: hf.SwinConfig(embed_dim=8, depths=[1, 1], num_heads=[1, 1], image_size=56), "ViT", 56),
    "clip": (lambda: hf.CLIPConfig(text_config=TINY, vision_config=PATCHES), "CLIP", 24),
    "siglip": (lambda: hf.SiglipConfig(text_config=TINY, vision_config=PATCHES), "Siglip", 24),
    "detr": (
        lambda: hf.DetrConfig(
            backbone_config=hf.ResNetConfig(**RESNET, out_features=["stage4"]),
            d_model=16, encoder_layers=1, decoder_layers=1, encoder_ffn_dim=8, decoder_ffn_dim=8,
        ),
        "Detr",
        64,
    ),
    "mobilevit": (lambda: hf.MobileViTConfig(hidden_sizes=[8] * 3, neck_hidden_sizes=[8] * 7), "MobileViT", 64),
}  # fmt: skip


def saved(folder, config, processor):
    torch.manual_seed(0)
    hf.AutoModel.from_config(config).save_pretrained(folder)
    write_json(folder / "preprocessor_config.json", {"image_processor_type": f"{processor}ImageProcessor"})
    return str(folder)


def noise(size):
    return np.random.default_rng(0).integers(256, size=(2, size, size, 3), dtype=np.uint8)


def by_transformers(folder, family, images):
    """The feature map [B, width, side, side], through the model's own processor."""
    processor, model = hf.AutoImageProcessor.from_pretrained(folder), hf.AutoModel.from_pretrained(folder)
    pixels = processor([*map(Image.fromarray, images)], do_resize=False, do_center_crop=False, return_tensors="pt")
    pixels = pixels["pixel_values"]
    if family in ("resnet", "convnext", "mobilevit"):
        return model(pixels).last_hidden_state
    if family == "detr":
        return model(pixels).encoder_last_hidden_state.mT.unflatten(2, (2, 2))
    if family == "swin":
        return model(pixels).last_hidden_state.mT.unflatten(2, (7, 7))
    model.config.mask_ratio = 0.0
    options = {} if family == "registers" else {"interpolate_pos_encoding": True}
    outputs = getattr(model, "vision_model", model)(pixels, **options)
    patches = outputs.last_hidden_state[:, -36:]
    if family == "mae":
        patches = patches.take_along_dim(outputs.ids_restore[..., None], 1)
    return patches.mT.unflatten(2, (6, 6))


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_its_own_feature_map(tmp_path, family):
    config, processor, size = FAMILIES[family]
    source = extraction_source(saved(tmp_path, config(), processor), None, 2)
    assert source["size"] == size
    with torch.no_grad():
        expected = torch.nn.functional.adaptive_avg_pool2d(by_transformers(tmp_path, family, noise(size)), 2)
    expected = expected.flatten(2).mT.numpy()
    for precision, tolerance in (("float32", 1e-4), ("bfloat16", 0.1)):
        found = GridExtractor(source | {"precision": precision}, CPU)(noise(size))
        assert np.linalg.norm(found - expected) <= tolerance * np.linalg.norm(expected)


def test_a_source_of_the_first_release_keeps_its_float32_and_its_scaling(tmp_path):
    folder = save_vision_model(tmp_path, "dinov2")
    write_json(
        folder / "preprocessor_config.json", {"image_mean": [0.4] * 3, "image_std": [0.2] * 3, "do_rescale": False}
    )
    recorded = {"kind": "extracted", "model": str(folder), "size": 24, "grid": 6}
    assert extraction_source(str(folder), 24, 6) == recorded | {"scaling": "processor"}
    pixels = torch.tensor((noise(24) / 255 - 0.4) / 0.2).float().permute(0, 3, 1, 2)
    expected = hf.AutoModel.from_pretrained(folder)(pixels).last_hidden_state[:, 1:].detach()
    np.testing.assert_allclose(GridExtractor(recorded, CPU)(noise(24)), expected, atol=1e-5)


@pytest.mark.skipif(not HAS_TIMM, reason="needs timm")
@pytest.mark.parametrize(
    ("name", "size"), [("test_resnet", 160), ("test_vit", 160), ("swin_tiny_patch4_window7_224", 224)]
)
def test_timm_models(tmp_path, name, size):
    import timm

    model = timm.create_model(name).eval()
    timm.models._hub.save_for_hf(model, tmp_path, safe_serialization=True)
    source, settings = extraction_source(str(tmp_path), None, 2), model.pretrained_cfg
    assert source["size"] == size
    pixels = torch.tensor((noise(size) / 255 - settings["mean"]) / settings["std"]).float().permute(0, 3, 1, 2)
    states = model.forward_features(pixels).detach()
    if name != "test_resnet":
        states = states[:, 1:].mT.unflatten(2, (10, 10)) if name == "test_vit" else states.permute(0, 3, 1, 2)
    expected = torch.nn.functional.adaptive_avg_pool2d(states, 2).flatten(2).mT
    np.testing.assert_allclose(GridExtractor(source, CPU)(noise(size)), expected, atol=1e-4)


@pytest.mark.skipif(HAS_TIMM, reason="timm is installed")
def test_a_timm_model_says_what_to_install(tmp_path):
    write_json(tmp_path / "config.json", {"architecture": "resnet18", "pretrained_cfg": {}})
    with pytest.raises(UserError, match="needs another package.*pip install timm"):
        extraction_source(str(tmp_path), None, 2)


@pytest.mark.parametrize(
    ("config", "size", "cause"),
    [
        (lambda: hf.BertConfig(**TINY), 24, "does not read images"),
        (lambda: hf.YolosConfig(**TINY, patch_size=4, image_size=[16, 16]), 24, "not a square map"),
        (FAMILIES["swin"][0], 32, "Try the --image-size"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, config, size, cause):
    with pytest.raises(UserError, match=cause):
        GridExtractor(extraction_source(saved(tmp_path, config(), "ViT"), size, 2), CPU)(noise(size))
