"""Inputs for the pretrained backbones' cases: pictures, and random models of BLIP's and SmolVLM-256M's sizes."""

from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import transformers as hf
from PIL import Image

from benchmarks.inputs import QUESTIONS_AN_IMAGE, random_texts
from vqaood.datasets.prepared import Protocol, store_paths
from vqaood.preparation.benchmarks import Benchmark
from vqaood.structures.questions import Question

_IMAGES, _ANSWERS = 32, 160
_SIZES: dict[str, Any] = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
}


def write_pictures(folder: Path, store: Path) -> None:
    """A prepared folder, whose images have the first ids of `store`."""
    rng, count = np.random.default_rng(0), _IMAGES * QUESTIONS_AN_IMAGE
    folder.mkdir()
    for image in range(_IMAGES):
        Image.fromarray(rng.integers(255, size=(30, 40, 3), dtype=np.uint8)).resize((640, 480)).save(
            folder / f"{image}.jpg"
        )
    answers = [f"w{number % _ANSWERS}" for number in range(2 * count)]
    texts = zip(random_texts(2 * count, rng), answers, strict=True)
    rows = [Question(n, str(n % _IMAGES), text, {answer: 1}, 1, answer) for n, (text, answer) in enumerate(texts)]
    protocols = {"generated": Protocol(["train"], {"test": ["test"]})}
    benchmark = Benchmark("generated", "VQAAccuracy", {"train": rows[:count], "test": rows[count:]}, protocols)
    prepared = benchmark.prepare(1, store_paths(store, folder))
    prepared.description.image_folder = str(folder)
    prepared.save(folder)


def write_model(folder: Path, name: str) -> None:
    for part in {"blip": _blip, "vlm": _smol_vlm}[name]():
        part.save_pretrained(folder)


def _vocabulary(special: list[str], size: int) -> dict[str, int]:
    return {token: number for number, token in enumerate([*special, "?", *(f"w{n}" for n in range(size))][:size])}


def _blip() -> list[Any]:
    config = hf.BlipConfig(text_config=_SIZES | {"sep_token_id": 3}, vision_config=_SIZES | {"initializer_range": 0.02})
    tokenizer = hf.BertTokenizer(_vocabulary(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"], 30522))
    return [hf.BlipForQuestionAnswering(config), hf.BlipProcessor(hf.BlipImageProcessor(), tokenizer)]


def _smol_vlm() -> list[Any]:
    special = ["<pad>", "<unk>", "<end_of_utterance>", "<image>", "<fake_token_around_image>", "<global-img>"]
    plain = tokenizers.Tokenizer(tokenizers.models.WordLevel(_vocabulary(special, 49152), "<unk>"))
    plain.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=plain, pad_token=special[0], unk_token=special[1], eos_token=special[2]
    )
    tokenizer.add_tokens(special, special_tokens=True)
    text = {
        "model_type": "llama",
        "vocab_size": 49280,
        "hidden_size": 576,
        "intermediate_size": 1536,
        "pad_token_id": 0,
    }
    text |= {"num_hidden_layers": 30, "num_attention_heads": 9, "num_key_value_heads": 3}
    vision = _SIZES | {"image_size": 512, "patch_size": 16}
    config = hf.Idefics3Config(text_config=text, vision_config=vision, scale_factor=4, image_token_id=3, pad_token_id=0)
    images = hf.Idefics3ImageProcessor(size={"longest_edge": 512}, max_image_size={"longest_edge": 512})
    return [hf.Idefics3ForConditionalGeneration(config), hf.Idefics3Processor(images, tokenizer, image_seq_len=64)]
