"""X-GGM's target relations G [B, N, N]."""

import hashlib
from pathlib import Path

import torch
import torch.nn.functional as F
from filelock import FileLock
from torch import Tensor

from vqaood.errors import UserError, examples
from vqaood.io.hub import BERT, model_file
from vqaood.io.public_files import DETECTOR_CLASSES, cache_dir, public_file
from vqaood.io.reading import read_text
from vqaood.io.weights import read_tensors
from vqaood.io.writing import replacing
from vqaood.models.generators.base import without_diagonal
from vqaood.models.layers import cosines
from vqaood.models.part import Part
from vqaood.registry import RELATIONS
from vqaood.structures import Batch, Need, TrainingData

_NAME_LISTS = dict(zip(("objects_vocab.txt", "attributes_vocab.txt"), DETECTOR_CLASSES.values(), strict=True))


def relations_from(similarity: Tensor) -> Tensor:
    """Mirror the upper triangle, which doubles the diagonal; divide by the maximum; zero the diagonal."""
    upper = similarity.triu()
    mirrored = upper + upper.mT
    largest = mirrored.amax((1, 2), keepdim=True)
    return without_diagonal(mirrored / largest.masked_fill(largest == 0, 1))


@RELATIONS.register_module()
class FeatureRelations(Part):
    """From the cosines between region features, for stores without class names. Not the paper's."""

    def forward(self, batch: Batch) -> Tensor:
        return relations_from(cosines(batch.features, batch.features))

    def record(self) -> dict[str, object]:
        return {"relations": "features"}


@RELATIONS.register_module()
class NameRelations(Part):
    """From the cosines between BERT's vectors for object i's class name and object j's attribute name.

    They depend on the names alone, so one table serves every image. The name lists are the detector's,
    fetched unless their paths are given.
    """

    table: Tensor

    def __init__(
        self, object_names: str | None = None, attribute_names: str | None = None, encoder: str = BERT
    ) -> None:
        super().__init__()
        self._given = (object_names, attribute_names)
        self._encoder = encoder
        self.register_buffer("table", torch.empty(0), persistent=False)

    def forward(self, batch: Batch) -> Tensor:
        assert batch.object_ids is not None and batch.attribute_ids is not None
        return relations_from(self.table[batch.object_ids[:, :, None], batch.attribute_ids[:, None, :]])

    def fit(self, data: TrainingData) -> None:
        objects, attributes = detector_names(*self._given)
        self.table = _cached_table(objects, attributes, self._encoder).to(self.table.device)

    def needs(self) -> dict[Need, str]:
        return {
            Need.CLASS_NAMES: "Import LXMERT's TSV files, which have them, or depart from the paper with "
            "--cfg-options model.scheme.relations.type=FeatureRelations."
        }

    def record(self) -> dict[str, object]:
        return {"relations": "names"}


def detector_names(objects: str | None = None, attributes: str | None = None) -> list[list[str]]:
    """The names of its object classes and of its attributes, fetched unless their files are given."""
    settings = "model.scheme.relations.object_names", "model.scheme.relations.attribute_names"
    return [*map(_name_list, _NAME_LISTS, (objects, attributes), settings)]


def object_names(file: str | None, setting: str) -> list[str]:
    return _name_list(next(iter(_NAME_LISTS)), file, setting)


def _name_list(name: str, file: str | None, setting: str) -> list[str]:
    path = public_file(name, file, setting)
    names = [line.strip() for line in read_text(path).rstrip().splitlines()]
    if len(names) != _NAME_LISTS[name]:
        raise UserError(
            f"{path} has {len(names):,} lines ({examples(names, 2)}), and {name} has {_NAME_LISTS[name]:,}."
        )
    return names


def name_table(objects: list[str], attributes: list[str], encoder: str) -> Tensor:
    """Cosines [objects, attributes] between the names' pooler outputs."""
    from transformers import BertModel, BertTokenizer

    model_file(encoder, "config.json")  # Fails with our message if the model cannot be had.
    model, report = BertModel.from_pretrained(encoder, output_loading_info=True)
    tokenizer = BertTokenizer.from_pretrained(encoder)
    if report["missing_keys"] or len(tokenizer) != model.config.vocab_size:
        raise UserError(f"{encoder} is not a whole BERT model with its vocabulary.")
    names = objects + attributes
    # Names of like length go together, so that little of the work is padding.
    order = torch.tensor([len(ids) for ids in tokenizer(names)["input_ids"]]).argsort()
    vectors = torch.empty(len(names), model.config.hidden_size)
    with torch.no_grad():
        for rows in order.split(128):
            inputs = tokenizer([names[row] for row in rows], padding=True, return_tensors="pt")
            vectors[rows] = F.normalize(model(**inputs).pooler_output, dim=-1)
    return vectors[: len(objects)] @ vectors[len(objects) :].T


def _cached_table(objects: list[str], attributes: list[str], encoder: str) -> Tensor:
    if Path(encoder).exists():  # A folder's contents can change under the same name.
        return name_table(objects, attributes, encoder)
    digest = hashlib.sha256(repr((encoder, objects, attributes)).encode()).hexdigest()[:16]
    path = cache_dir() / f"name_relations_{digest}.pt"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if not path.exists():
            with replacing(path) as scratch:
                torch.save(name_table(objects, attributes, encoder), scratch)
    return read_tensors(path).clone()
