"""Hints from places in the image, for any store with boxes."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from vqaood.errors import UserError
from vqaood.io.public_files import require_files
from vqaood.io.reading import read_plain
from vqaood.models.hints.base import Hints, mentioned_words, rows_by_id, stems
from vqaood.registry import HINTS
from vqaood.structures import Need, TrainingData
from vqaood.structures.batch import TrainingImages
from vqaood.structures.questions import image_key
from vqaood.structures.wording import words_of

Box = tuple[float, float, float, float]  # Left, top, width and height, in pixels.


class _FromPlaces(Hints):
    def __init__(self, *paths: str) -> None:
        super().__init__()
        self.paths = [*map(Path, paths)]

    def needs(self) -> dict[Need, str]:
        return {Need.BOXES: "Use a store with boxes, or another kind of hints."}

    def scored(self, data: TrainingData, images: TrainingImages) -> Iterator[tuple[int, np.ndarray]]:
        raise NotImplementedError

    def derive(self, data: TrainingData, images: TrainingImages) -> np.ndarray:
        require_files(self.paths)
        table = np.zeros((len(images.rows), images.regions), np.float32)
        for row, scores in self.scored(data, images):
            table[row] = scores
        return table


def _overlaps(
    regions: np.ndarray, boxes: list[Box], size: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As shares of the image: what each region [N, 1] and each box [K] have in common, and their own areas."""
    starts, sides = np.split(np.array(boxes).reshape(-1, 4) / np.tile(size, 2), 2, 1)
    common = np.minimum(regions[:, None, 2:], starts + sides) - np.maximum(regions[:, None, :2], starts)
    return common.clip(0).prod(2), (regions[:, 2:] - regions[:, :2]).prod(1, keepdims=True), sides.prod(1)


class _Detected(msgspec.Struct):
    detection: list[dict[str, Box]]
    width: float
    height: float


@HINTS.register_module()
class DetectionHints(_FromPlaces):
    """The greatest share of a region that is covered by a box whose name the question or its answer mentions.

    `path` is SLAKE's folder, with a detection.json beside each image at its first size; or one JSON file of
    image → {width, height, detection}.
    """

    def __init__(self, path: str) -> None:
        super().__init__(path)

    def scored(self, data: TrainingData, images: TrainingImages) -> Iterator[tuple[int, np.ndarray]]:
        (path,), names = self.paths, data.questions.images
        found = dict(self._beside(path, names.names)) if path.is_dir() else read_plain(path, dict[str, _Detected])
        if found.keys().isdisjoint(names.names):
            raise UserError(
                f"{path} has boxes for none of the {len(names.names):,} training images, such as {names.names[0]!r}."
            )
        extents = [max(box) for image in found.values() for each in image.detection for box in each.values()]
        if extents and max(extents) <= 1 and any(image.width > 1 for image in found.values()):
            raise UserError(f"The boxes in {path} are all within one pixel. Give them in pixels, not as fractions.")
        for row, (name, said) in enumerate(zip(names.values(), mentioned_words(data), strict=True)):
            if image := found.get(name):
                named = (pair for each in image.detection for pair in each.items())
                boxes = [box for kind, box in named if (words := stems(kind) - {"left", "right"}) and words <= said]
                common, own, _ = _overlaps(images.boxes_of(row), boxes, (image.width, image.height))
                yield row, (common / own.clip(1e-9)).max(1, initial=0)

    @staticmethod
    def _beside(folder: Path, names: list[str]) -> Iterator[tuple[str, _Detected]]:
        for name in names:
            if (path := (folder / name).with_name("detection.json")).is_file():
                with Image.open(folder / name) as picture:
                    yield name, _Detected(read_plain(path, list[dict[str, Box]]), *picture.size)


class _Object(msgspec.Struct, gc=False):
    x: float
    y: float
    w: float
    h: float


class _Scene(msgspec.Struct):
    width: float
    height: float
    objects: dict[str, _Object]


class _Step(msgspec.Struct, gc=False):
    argument: str = ""


class _Grounded(msgspec.Struct):
    annotations: dict[str, dict[str, str]] = {}
    semantic: list[_Step] = []


@HINTS.register_module()
class SceneGraphHints(_FromPlaces):
    """The greatest IoU with the objects that a GQA question's `annotations` or `semantic` point to."""

    def __init__(self, scene_graphs: str, questions: str) -> None:
        super().__init__(scene_graphs, questions)

    def scored(self, data: TrainingData, images: TrainingImages) -> Iterator[tuple[int, np.ndarray]]:
        scenes, asked = read_plain(self.paths[0], dict[str, _Scene]), read_plain(self.paths[1], dict[str, _Grounded])
        names = data.questions.images.values()
        for name, row in rows_by_id(data, [*asked], self.paths[1]).items():
            if scene := scenes.get(names[row]):
                pointers = [each for part in asked[name].annotations.values() for each in part.values()]
                ids = re.findall(r"\d+", " ".join([*pointers, *(step.argument for step in asked[name].semantic)]))
                boxes = [(each.x, each.y, each.w, each.h) for each in map(scene.objects.get, ids) if each]
                common, own, other = _overlaps(images.boxes_of(row), boxes, (scene.width, scene.height))
                yield row, (common / (own + other - common).clip(1e-9)).max(1, initial=0)


class _VQAQuestion(msgspec.Struct, gc=False):
    image_id: int | str
    question_id: int | str
    question: str


class _VQAQuestions(msgspec.Struct):
    questions: list[_VQAQuestion]


@HINTS.register_module()
class AttentionMapHints(_FromPlaces):
    """From VQA-HAT's grey maps: in / (in + out), their means inside and outside a region.

    The maps go by VQA v1's ids, so `questions` is its file, and they are joined to ours by image and words.
    """

    def __init__(self, folder: str, questions: str) -> None:
        super().__init__(folder, questions)

    def scored(self, data: TrainingData, images: TrainingImages) -> Iterator[tuple[int, np.ndarray]]:
        maps = {path.stem.removesuffix("_1"): path for path in self.paths[0].rglob("*_1.png")}
        listed = read_plain(self.paths[1], _VQAQuestions).questions
        paths = {(str(each.image_id), words_of(each.question)): maps.get(str(each.question_id)) for each in listed}
        for row, (image, text) in enumerate(
            zip(data.questions.images.values(), data.questions.texts.values(), strict=True)
        ):
            if path := paths.get((image_key(image), words_of(text))):
                with Image.open(path) as picture:
                    yield row, _inside_against_outside(np.asarray(picture.convert("F")), images.boxes_of(row))


def _inside_against_outside(grey: np.ndarray, regions: np.ndarray) -> np.ndarray:
    sums = np.pad(grey.cumsum(0, float).cumsum(1), (1, 0))
    left, top, right, bottom = np.rint(regions.clip(0, 1) * np.tile(grey.shape[::-1], 2)).astype(int).T
    total, area = (
        sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left],
        (right - left) * (bottom - top),
    )
    inside, outside = total / area.clip(1), (sums[-1, -1] - total) / (grey.size - area).clip(1)
    return inside / (inside + outside).clip(1e-9)
