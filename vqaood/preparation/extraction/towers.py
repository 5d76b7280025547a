"""A vision-language model's own tower as the extractor: every token that the rest of the model reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image

from vqaood.io.base_models import BaseModel
from vqaood.io.model_families import BLIP
from vqaood.preparation.extraction.extractor import Extractor


def tower_source(base: BaseModel) -> dict[str, Any]:
    return {"kind": "extracted", "tower": base.checksum}


class TowerExtractor(Extractor):
    def __init__(self, base: BaseModel, source: dict[str, Any], device: torch.device) -> None:
        super().__init__(source, device)
        model, self._base, self.batch_size = base.load(), base, 32 if device.type == "cuda" else 2
        if base.family.backbone == BLIP:
            tower = model.vision_model
            self._tokens_of = lambda pixel_values: tower(pixel_values)[0]
        else:
            tower, (parent, _, language_model) = model.model, base.family.language_model.partition(".")
            delattr(getattr(model, parent), language_model)
            self._tokens_of = lambda **inputs: torch.stack([*tower.get_image_features(**inputs).pooler_output])
        self.speed_up(tower.eval().to(device, torch.float32))

    def __call__(self, images: Sequence[np.ndarray]) -> np.ndarray:
        family, processor = self._base.family, self._base.processor.image_processor
        pictures = [[Image.fromarray(each)] if family.image_options else Image.fromarray(each) for each in images]
        inputs = processor(pictures, return_tensors="pt", **family.image_options)
        with self.running():
            tensors = {
                name: inputs[name].to(self.device)
                for name in ("pixel_values", "pixel_attention_mask")
                if name in inputs
            }
            return self._tokens_of(**tensors).float().cpu().numpy()
