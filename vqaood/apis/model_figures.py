"""The figures that need the images, the feature store or a checkpoint."""

from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from vqaood.apis.inferencer import Inferencer
from vqaood.apis.score_figures import Drawn
from vqaood.datasets.dataset import find_store
from vqaood.datasets.images import read_image
from vqaood.datasets.prepare.demo import COLORS, DEMO, SHAPES
from vqaood.datasets.store import FeatureStore
from vqaood.engine.checkpoints import Checkpoint
from vqaood.errors import UserError
from vqaood.models.relations import detector_names
from vqaood.models.schemes import XGGM
from vqaood.questions import image_key
from vqaood.reporting.evidence import Evidence
from vqaood.reporting.runs import Method
from vqaood.structures import TrainingData
from vqaood.visualization import answers, internals

_PICTURE_SIZE, _MAPPED_QUESTIONS, _LEAST_MAPPED, _RELATION_CASES = 448, 1000, 10, 2


class ModelFigures:
    """Each method stands for its first seed. `images` is a folder of the pictures, if it is not the prepared one."""

    def __init__(self, evidence: Evidence, images: Path | None) -> None:
        self._evidence, self._questions, self._description = evidence, evidence.questions, evidence.prepared.description
        self._folder = images or (Path(folder) if (folder := self._description.image_folder) else None)
        self._sample = np.random.default_rng(0).permutation(evidence.rows)[:_MAPPED_QUESTIONS]

    def examples(self, pair: tuple[Method, Method], rows: np.ndarray) -> Drawn | None:
        if not len(rows):
            return None
        store, evidence, shown = self._store(pair[0]), self._evidence, []
        columns = [self._questions.images, self._questions.texts, self._questions.main_answers()]
        given = [
            (method.label, evidence.answers(method.runs[0]).values(), evidence.points(method.runs[0]))
            for method in pair
        ]
        texts = zip(*(column[rows].values() for column in columns), strict=True)
        for row, stored, (image, question, reference) in zip(rows, store.rows_of(columns[0][rows]), texts, strict=True):
            path = self._image_file(image)
            pixels, (width, height) = read_image(path, _PICTURE_SIZE) if path else (None, store.image_sizes[stored])
            # An extractor's grid is the same on every image, and says nothing.
            has_boxes = "boxes" in store.arrays and store.source["kind"] != "extracted"
            boxes = store.arrays["boxes"][stored, : store.region_counts[stored]] if has_boxes else np.empty((0, 4))
            said = [(label, said[row], bool(points[row] > 50)) for label, said, points in given]
            names = self._region_names(store, stored) or []
            shown.append(
                answers.Example(question, reference, said, pixels, height / width if width else 0.75, boxes, names)
            )
        return Drawn(
            answers.example_panels(shown),
            "Examples on which the two disagree, with their images and detected regions where those are at hand.",
        )

    def joint_features(self, methods: list[Method]) -> Drawn | None:
        if len(self._sample) < _LEAST_MAPPED or not methods:
            return None
        features = {}
        for method in methods:
            inferencer = self._inferencer(method)
            batches = inferencer.batches(*self._inputs(self._sample))
            joints = [inferencer.executor.infer(inferencer.model.backbone, batch).joint for batch in batches]
            features[method.label] = torch.cat(joints).float().cpu().numpy()
        groupings = {"answer": self._questions.main_answers(), "question type": self._questions.question_types}
        figure = internals.joint_features(
            features, {name: column[self._sample].values() for name, column in groupings.items()}
        )
        return Drawn(
            figure, f"The joint vectors of {len(self._sample):,} random test questions, by t-SNE on their cosines."
        )

    def relations(self, method: Method) -> Drawn:
        inferencer, store, rows = self._inferencer(method), self._store(method), self._sample[:_RELATION_CASES]
        model, scheme = inferencer.model, inferencer.model.scheme
        assert isinstance(scheme, XGGM)
        scheme.relations.fit(TrainingData(self._questions, model.spec.answers))  # Loads its table, and reads no label.
        images, questions = self._inputs(rows)
        found = [
            inferencer.executor.infer(
                lambda batch: torch.stack(
                    [scheme.relations(batch), scheme.generate_relations(model.backbone(batch, True))[1]], 1
                ),
                batch,
            )
            for batch in inferencer.batches(images, questions)
        ]
        numbers = [str(region + 1) for region in range(store.regions)]
        cases = [
            internals.Relations(question, self._region_names(store, stored) or numbers, *matrices)
            for question, stored, matrices in zip(
                questions,
                store.rows_of(self._questions.images[rows]),
                torch.cat(found).float().cpu().numpy(),
                strict=True,
            )
        ]
        caption = f"{method.label}: target relations, and R-GGM's with no noise. Each has its own scale."
        return Drawn(internals.relation_matrices(cases), caption)

    def _inputs(self, rows: np.ndarray) -> tuple[list[str], list[str]]:
        return self._questions.images[rows].values(), self._questions.texts[rows].values()

    def _store(self, method: Method) -> FeatureStore:
        results = method.runs[0].results
        given = results["config"].get("dataset", {}).get("features")
        store = FeatureStore(
            Path(given) if given and Path(given).is_file() else find_store(self._evidence.root, self._description)
        )
        if store.checksum != results["features"]["checksum"]:
            raise UserError(f"{store.path} does not hold the features that {method.label} ran on.")
        return store

    def _inferencer(self, method: Method) -> Inferencer:
        run = method.runs[0]
        recorded = Path(run.results["checkpoint"]["path"])
        for path in (recorded, run.path.with_name(recorded.name)):  # Its work dir may have moved.
            if path.is_file() and Checkpoint.load(path).fingerprint() == run.results["checkpoint"].get("fingerprint"):
                return Inferencer(path, self._store(method).path)
        raise UserError(f"The weights that {run.path} tested are no longer at {recorded}.")

    def _region_names(self, store: FeatureStore, row: int) -> list[str] | None:
        if "object_ids" not in store.arrays or self._class_names is None:
            return None
        objects, attributes = self._class_names
        pairs = zip(store.arrays["attribute_ids"][row], store.arrays["object_ids"][row], strict=True)
        # A line of the detector's lists may hold synonyms.
        return [f"{attributes[look].partition(',')[0]} {objects[kind].partition(',')[0]}" for look, kind in pairs]

    @cached_property
    def _class_names(self) -> list[list[str]] | None:
        try:
            return [list(SHAPES), list(COLORS)] if self._description.benchmark == DEMO else detector_names()
        except UserError:  # Regions then go by number.
            return None

    def _image_file(self, image: str) -> Path | None:
        if self._folder is None:
            return None
        return self._folder / image if (self._folder / image).is_file() else self._files.get(image_key(image))

    @cached_property
    def _files(self) -> dict[str, Path]:
        """The benchmarks name an image by its id, without folder or suffix."""
        files = self._folder.rglob("*") if self._folder else ()
        return {image_key(path.stem): path for path in files if path.suffix.lower() in (".jpg", ".jpeg", ".png")}
