"""A plain loop on transformers and peft, in 16 bits, with a frozen tower and the pixels ready on the device.

It is let off generating: a prediction is one forward pass, for the first token.
"""

from itertools import cycle
from typing import Any

import peft
import torch
from PIL import Image

from benchmarks.timing import Finished, Stopwatch
from vqaood.datasets.dataset import PreparedFolder
from vqaood.hardware.precision import fastest_precision
from vqaood.io.base_models import open_base_model
from vqaood.io.model_families import BLIP, QUESTION


def run(config: dict[str, Any], trains: bool, stopwatch: Stopwatch, device: torch.device) -> None:
    base, data = (
        open_base_model(config["model"]["backbone"]["pretrained"]),
        PreparedFolder(config["dataset"]["data_root"]),
    )
    dtype, is_blip = getattr(torch, fastest_precision(device)), base.family.backbone == BLIP
    model, size, batches = base.load().to(device, dtype).eval(), config["train_dataloader"]["batch_size"], []
    if trains:
        targets = r"text_.*\.self\.(query|value)" if is_blip else r".*text_model.*\.(q|k|v|o)_proj"
        model = peft.inject_adapter_in_model(peft.LoraConfig(r=16, target_modules=targets), model)
        optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], 1e-4, fused=True)
    names, texts = data.questions.images.values(), data.questions.texts.values()
    for start in range(0, 4 * size, size):
        rows = [row % len(names) for row in range(start, start + size)]
        pictures = [Image.open(data.root / f"{names[row]}.jpg") for row in rows]
        prompts = [base.text_around(base.family.prompt.replace(QUESTION, texts[row])) for row in rows]
        images = pictures if is_blip else [[each] for each in pictures]
        inputs = base.processor(
            text=prompts, images=images, padding=True, return_tensors="pt", **base.family.image_options
        )
        batches.append(inputs.to(device, dtype))
    answers = torch.full((size, 3), 5, device=device)
    try:
        for inputs in cycle(batches):
            with torch.set_grad_enabled(trains):
                if is_blip:
                    loss = model(**inputs, labels=answers[:, : 3 if trains else 2]).loss
                else:
                    loss = torch.nn.functional.cross_entropy(
                        model(**inputs, logits_to_keep=1).logits[:, 0], answers[:, 0]
                    )
            if trains:
                loss.backward()
                optimizer.step()
                optimizer.zero_grad()
            stopwatch.tick()
    except Finished:
        return
