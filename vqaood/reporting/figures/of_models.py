"""The figures that need the images, the feature store or a checkpoint."""

from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch

from vqaood.datasets.batches import Images
from vqaood.datasets.dataset import find_store, tower_path
from vqaood.datasets.store import FeatureStore
from vqaood.engine.predictor import Predictor
from vqaood.errors import UserError
from vqaood.io.keeping import kept_name
from vqaood.models.relations import detector_names
from vqaood.models.schemes import XGGM
from vqaood.preparation.demo import COLORS, DEMO, SHAPES
from vqaood.preparation.extraction.image_files import ImageFiles
from vqaood.preparation.extraction.images import read_image
from vqaood.reporting.comparisons import Method
from vqaood.reporting.evidence import Evidence
from vqaood.reporting.figures import answer_plots, model_plots
from vqaood.reporting.figures.of_scores import Drawn
from vqaood.runs.checkpoint import Checkpoint
from vqaood.structures import TrainingData
from vqaood.structures.questions import Column

_PICTURE_SIZE, _MAPPED_QUESTIONS, _LEAST_MAPPED, _RELATION_CASES = 448, 1000, 10, 2


class ModelFigures:
    """Each method stands for its first seed. `images` is a folder of the pictures, if it is not the prepared one."""

    def __init__(self, evidence: Evidence, images: Path | None) -> None:
        self._evidence, self._questions, self._description = evidence, evidence.questions, evidence.folder.description
        folder = images or self._description.image_folder
        self._images = ImageFiles(Path(folder), by_id=True) if folder else None
        self._sample = np.random.default_rng(0).permutation(evidence.rows)[:_MAPPED_QUESTIONS]
        self._open_store = cache(FeatureStore)

    def examples(self, methods: list[Method], rows: np.ndarray) -> Drawn | None:
        if not len(rows):
            return None
        evidence, shown = self._evidence, []
        trained = [method for method in methods if method.is_trained]
        store = (
            self._store(trained[0])
            if trained
            else self._open_store(find_store(evidence.folder.root, self._description))
        )
        columns = [self._questions.images, self._questions.texts, self._questions.main_answers()]
        given = [
            (method.label, evidence.answers(method.runs[0]).values(), evidence.points(method.runs[0]))
            for method in methods
        ]
        texts = zip(*(column[rows].values() for column in columns), strict=True)
        for row, stored, (image, question, reference) in zip(rows, store.rows_of(columns[0][rows]), texts, strict=True):
            path = self._images and self._images.find(image)
            pixels, (width, height) = read_image(path, _PICTURE_SIZE)[:2] if path else (None, store.image_sizes[stored])
            # An extractor's grid is the same on every image, and says nothing.
            has_boxes = "boxes" in store.arrays and store.source["kind"] != "extracted"
            boxes = store.arrays["boxes"][stored, : store.region_counts[stored]] if has_boxes else np.empty((0, 4))
            said = [(label, said[row], bool(points[row] > 50)) for label, said, points in given]
            names = self._region_names(store, stored) or []
            shown.append(
                answer_plots.Example(question, reference, said, pixels, height / width if width else 0.75, boxes, names)
            )
        which = "on which the two disagree" if len(methods) == 2 else "that it gets wrong"
        caption = f"From {evidence.name}, examples {which}, with images and regions where those are at hand."
        return Drawn(answer_plots.example_panels(shown), caption)

    def joint_features(self, methods: list[Method]) -> Drawn | None:
        if len(self._sample) < _LEAST_MAPPED or not methods:
            return None
        features = {}
        for method in methods:
            features[method.label] = self._predictor(method).outputs(*self._inputs(method, self._sample))[1]
        groupings = {"answer": self._questions.main_answers(), "question type": self._questions.question_types}
        figure = model_plots.joint_features(
            features, {name: column[self._sample].values() for name, column in groupings.items()}
        )
        return Drawn(
            figure, f"The joint vectors of {len(self._sample):,} random test questions, by t-SNE on their cosines."
        )

    def relations(self, method: Method) -> Drawn:
        predictor, store, rows = self._predictor(method), self._store(method), self._sample[:_RELATION_CASES]
        model, scheme = predictor.model, predictor.model.scheme
        assert isinstance(scheme, XGGM)
        scheme.relations.fit(TrainingData(self._questions, model.spec.answers))  # Loads its table, and reads no label.
        images, questions = self._inputs(method, rows)
        found = [
            predictor.executor.infer(
                lambda batch: torch.stack(
                    [
                        scheme.relations(model.backbone.as_objects(batch)),
                        scheme.generate_relations(model.backbone(batch, True))[1],
                    ],
                    1,
                ),
                batch,
            )
            for batch in predictor.batches(images, questions)
        ]
        numbers = [str(region + 1) for region in range(scheme.regions)]
        cases = [
            model_plots.Relations(question, self._region_names(store, stored) or numbers, *matrices)
            for question, stored, matrices in zip(
                questions.values(),
                images.rows,
                torch.cat(found).float().cpu().numpy(),
                strict=True,
            )
        ]
        caption = f"{method.label}: target relations, and R-GGM's with no noise. Each has its own scale."
        return Drawn(model_plots.relation_matrices(cases), caption)

    def _inputs(self, method: Method, rows: np.ndarray) -> tuple[Images, Column]:
        return Images.in_store(self._store(method), self._questions.images[rows]), self._questions.texts[rows]

    def _store(self, method: Method) -> FeatureStore:
        results = self._evidence.results(method)
        settings = results.config.get("dataset", {})
        given, checksum = settings.get("features"), results.features["checksum"]
        path = (
            Path(given)
            if given and Path(given).is_file()
            else find_store(self._evidence.folder.root, self._description)
        )
        tower = results.features["source"].get("tower")
        if tower and not (given and self._open_store(path).source.get("tower")):
            pattern = tower_path(self._evidence.folder.root, tower, "*", settings.get("tower_folder"))
            stores = map(self._open_store, pattern.parent.glob(pattern.name))
            path = next((each.path for each in stores if each.checksum == checksum), path)
        store = self._open_store(kept if (kept := kept_name(path, checksum)).is_file() else path)
        if store.checksum != checksum:
            raise UserError(f"{store.path} does not hold the features that {method.label} ran on.")
        return store

    def _predictor(self, method: Method) -> Predictor:
        run, tested = method.runs[0], method.results.checkpoint
        assert tested is not None
        for path in (Path(tested.path), run.path.with_name(Path(tested.path).name)):  # Its work dir may have moved.
            if path.is_file() and (checkpoint := Checkpoint.load(path)).fingerprint() == tested.fingerprint:
                return Predictor(checkpoint, path, self._store(method))
        raise UserError(f"The weights that {run.path} tested are no longer at {tested.path}.")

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
