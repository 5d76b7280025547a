"""Small inputs and short runs that many tests share."""

import base64
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from vqaood.apis.config import load_config
from vqaood.runs.checkpoint import Checkpoint
from vqaood.structures import Batch, DataSpec, TrainingData
from vqaood.structures.batch import TrainingImages, TrainingWords
from vqaood.structures.questions import Question, Questions

ROOT = Path(__file__).parents[1]
SPEC = DataSpec(list("abcdefg"), [str(token) for token in range(30)], 0, 5, 12)
TINY_LXMERT = dict(type="LXMERT", width=16, heads=2, language_layers=2, object_layers=1, cross_layers=2, dropout=0.0)
# The demo, shrunk to 10 iterations an epoch, with dropout on.
SHORT_RUN = {
    "model.backbone.width": 16,
    "model.backbone.dropout": 0.1,
    "optim_wrapper.optimizer.lr": 1e-3,
    "train_cfg.max_epochs": 2,
    "train_dataloader.batch_size": 32,
}


def short_config(data_root, work_dir, name="xggm/lxmert_demo.py", base=SHORT_RUN, **overrides):
    """In `overrides`, a double underscore stands for a dot."""
    overrides = {key.replace("__", "."): value for key, value in overrides.items()}
    places = {"dataset.data_root": str(data_root), "work_dir": str(work_dir)}
    return load_config(ROOT / "configs" / name, base | places | overrides)


def cfg_options(*settings):
    return ["--cfg-options", *(f"{key}={value}" for group in settings for key, value in group.items())]


def tool_command(name, *arguments):
    launcher = "bash" if name.endswith(".sh") else sys.executable
    return [launcher, str(ROOT / "tools" / name), *map(str, arguments)]


def tool_environment():
    return os.environ | {"PYTHON": sys.executable, "PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}


def run_tool(name, *arguments, fails=False, cwd=ROOT):
    command = tool_command(name, *arguments)
    done = subprocess.run(command, capture_output=True, text=True, env=tool_environment(), cwd=cwd, timeout=300)
    assert (done.returncode != 0) == fails, done.stdout + done.stderr
    return done


def weights_of(path):
    return Checkpoint.load(path).state_dict


def read_json(path):
    return json.loads(path.read_text())


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


def random_batch(size=4, spec=SPEC, seed=0):
    generator = torch.Generator().manual_seed(seed)
    lengths = torch.randint(2, 8, (size, 1), generator=generator)
    tokens = torch.randint(1, len(spec.vocabulary), (size, 9), generator=generator) * (torch.arange(9) < lengths)
    batch = Batch(
        tokens=tokens,
        features=torch.randn(size, spec.regions, spec.feature_width, generator=generator),
        boxes=torch.rand(size, spec.regions, 4, generator=generator),
        target=torch.rand(size, len(spec.answers), generator=generator).round(),
        question_type=torch.zeros(size, dtype=torch.long),
        rows=torch.arange(size),
        token_budget=size * 7,
    )
    batch = batch._replace(twin_tokens=tokens.roll(1, 0), twin_target=batch.target.roll(1, 0))
    return batch._replace(voted_answers=torch.arange(len(spec.answers)).repeat(size, 1), votes=batch.target.clone())


def voted(*references, types=None):
    """A table with a question for each list of annotators' answers."""
    rows = [
        Question(n, "0", "?", {answer: answers.count(answer) for answer in answers}, len(answers), answers[0])
        for n, answers in enumerate(references)
    ]
    for row, name in zip(rows, types or [], strict=False):
        row.question_type = row.answer_type = name
    return Questions.of({"test": rows})


def fit(model):
    """On 20 questions, each with a hint for some of its regions."""
    questions, spec = voted(*[["a"] * 7 + ["b"] * 3] * 20, types="xy" * 10), model.spec
    classes = (np.random.default_rng(0).random((20, spec.regions)) < 0.5) | np.eye(spec.regions, dtype=bool)[0]
    arrays = {"features": np.zeros((20, spec.regions, 1)), "object_ids": classes.astype(int)}
    images = TrainingImages(arrays, np.full(20, spec.regions), np.arange(20), ["b", "a"])
    data = TrainingData(questions, spec.answers, images, TrainingWords(lambda texts: [[1]] * len(texts), 0))
    for part in model.parts():
        part.fit(data)
    model.scheme.twins(data)
    return model


def encode(array, dtype="<f4"):
    return base64.b64encode(np.asarray(array, dtype).tobytes()).decode()


def image_arrays(seed, regions=3, width=8):
    rng = np.random.default_rng(seed)
    return {
        "features": rng.normal(size=(regions, width)).astype(np.float32),
        "boxes": (np.sort(rng.random((regions, 2, 2)), 1) * (640, 480)).reshape(regions, 4),
        "object_ids": rng.integers(1600, size=regions),
        "attribute_ids": rng.integers(400, size=regions),
    }


def tsv_line(image_id, arrays, layout="lxmert"):
    count = len(arrays["boxes"])
    tail = [count, encode(arrays["boxes"]), encode(arrays["features"])]
    if layout == "bottom-up":
        return "\t".join(map(str, [image_id, 640, 480, *tail]))
    ones = encode(np.ones(count))
    classes = [encode(arrays["object_ids"], "<i8"), ones, encode(arrays["attribute_ids"], "<i8"), ones]
    return "\t".join(map(str, [image_id, 480, 640, *classes, *tail]))


def write_lines(path, lines, end="\n"):
    path.write_bytes("".join(line + end for line in lines).encode())
    return path


def write_pictures(folder, numbers):
    """Red, green and blue in turn. Returns an image, a question and its answer for each."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        pixels = np.random.default_rng(number).integers(60, size=(16, 16, 3)) + 190 * np.eye(3, dtype=int)[number % 3]
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.png")
    return [(f"{number}.png", "What colour is it?", ("Red", "Green", "Blue")[number % 3]) for number in numbers]


def save_vision_model(folder, kind):
    """A tiny model with random weights, in the layout of a hub model."""
    import transformers

    torch.manual_seed(0)
    config = {
        "resnet": transformers.ResNetConfig(
            embedding_size=4, hidden_sizes=[4, 4, 8, 8], depths=[1] * 4, layer_type="basic"
        ),
        "dinov2": transformers.Dinov2Config(hidden_size=8, num_hidden_layers=1, num_attention_heads=2, patch_size=4),
    }[kind]
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    write_json(folder / "preprocessor_config.json", {"image_mean": [0.4] * 3, "image_std": [0.2] * 3})
    return folder


class RunsCode:
    """Unpickling it carelessly makes a folder."""

    def __init__(self, folder):
        self.folder = str(folder)

    def __reduce__(self):
        return os.mkdir, (self.folder,)
