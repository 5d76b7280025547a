"""Generated inputs of the real shapes, so that the benchmark needs no download."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch

from benchmarks.cases import Case
from vqaood.apis.config import load_config
from vqaood.datasets.prepared import Protocol, store_paths
from vqaood.datasets.store import IMPORTED
from vqaood.io.public_files import DETECTOR_CLASSES
from vqaood.models.relations import NameRelations
from vqaood.preparation.benchmarks import Benchmark
from vqaood.preparation.features.store_writer import Regions, store_writer
from vqaood.registry import RELATIONS
from vqaood.structures import TrainingData
from vqaood.structures.questions import Question

_ANSWERS, _QUESTION_TYPES, _WORD_PIECES, _WORDS, _REGIONS, _WIDTH = 2274, 65, 30522, 13_000, 36, 2048
_IMAGES, _TRAINING_QUESTIONS = 1024, 20_480
QUESTIONS_AN_IMAGE = 5  # As in VQA v2.
# With "?", [CLS] and [SEP], a question has VQA's 9.5 word pieces on average.
_LEAST_WORDS, _FURTHER_WORDS = 3, 3.5
PER_IMAGE_FILE, PICTURES, DEMO = "per_image.h5", "pictures", "demo"


@RELATIONS.register_module()
class RandomNameRelations(NameRelations):
    """The same look-up in a table of the same size, without BERT."""

    def fit(self, data: TrainingData) -> None:
        self.table = torch.rand(*DETECTOR_CLASSES.values())


def random_texts(count: int, rng: np.random.Generator) -> list[str]:
    lengths = _LEAST_WORDS + rng.poisson(_FURTHER_WORDS, count)
    # Word frequencies fall off with their rank, as in any language.
    words = np.split((_WORDS ** rng.random(lengths.sum())).astype(int), lengths.cumsum()[:-1])
    return [" ".join(f"w{word}" for word in drawn) + "?" for drawn in words]


def write_inputs(folder: Path) -> None:
    rng = np.random.default_rng(0)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "?"]
    (folder / "vocab.txt").write_text("\n".join(pieces + [f"w{n}" for n in range(_WORD_PIECES - len(pieces))]))
    with store_writer(folder / "features.h5", IMPORTED) as store, h5py.File(folder / PER_IMAGE_FILE, "w") as per_image:
        for image in range(_IMAGES):
            arrays: dict[str, np.ndarray] = {
                "features": np.maximum(rng.standard_normal((_REGIONS, _WIDTH), np.float32), 0),
                "boxes": rng.random((_REGIONS, 4), np.float32),
            }
            for name, array in arrays.items():
                per_image[f"{image}/{name}"] = array
            arrays |= {name: rng.integers(count, size=_REGIONS) for name, count in DETECTOR_CLASSES.items()}
            store.add(Regions(str(image), (1, 1), arrays))

    images = [*rng.integers(_IMAGES, size=_TRAINING_QUESTIONS), *np.arange(_IMAGES).repeat(QUESTIONS_AN_IMAGE)]
    questions = []
    for number, text in enumerate(random_texts(len(images), rng)):
        answer = f"a{number % _ANSWERS}"
        kind = number % _QUESTION_TYPES
        labels: dict[str, float] = {answer: 7} | {f"a{kind}": 3}
        questions.append(Question(number, str(images[number]), text, labels, 10, answer, str(kind)))
    splits = {"train": questions[:_TRAINING_QUESTIONS], "test": questions[_TRAINING_QUESTIONS:]}
    benchmark = Benchmark("generated", "VQAAccuracy", splits, {"generated": Protocol(["train"], {"test": ["test"]})})
    benchmark.prepare(1, store_paths(folder / "features.h5", folder)).save(folder)


def case_config(case: Case, folder: Path, overrides: dict[str, Any]) -> dict[str, Any]:
    """The shipped config, pointed at the generated inputs."""
    batch_size = case.gpu_batch if torch.cuda.is_available() else case.cpu_batch
    settings: dict[str, Any] = {
        "dataset.data_root": str(folder / DEMO if case.on_demo else folder),
        "dataset.protocol": None,
        "work_dir": str(folder / "run"),
        "train_dataloader.batch_size": batch_size,
        "test_dataloader.batch_size": batch_size,
    }
    if not case.on_demo:  # As long as a real run, which repays compiling.
        settings["train_cfg.max_epochs"] = 1000
    if case.base_model:
        settings |= {
            "dataset.data_root": str(folder / PICTURES),
            "model.backbone.pretrained": str(folder / case.base_model),
        }
    if "lxmert" in case.config:
        settings |= {"model.backbone.pretrained": None, "tokenizer.vocabulary": str(folder / "vocab.txt")}
    if case.config.startswith("xggm") and not case.on_demo:
        settings["model.scheme.relations.type"] = RandomNameRelations.__name__
    return load_config(Path(__file__).parents[1] / "configs" / case.config, settings | case.overrides | overrides)
