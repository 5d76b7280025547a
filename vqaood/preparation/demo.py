"""Synthetic scenes and questions, written in VQA-CP's and LXMERT's layouts.

A scene is a few coloured objects. Two things shift from train to test: each question type's answer
prior is reversed, and every kind of object appears in colours that it never had in training.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pybase64

from vqaood.io.writing import replacing, write_json
from vqaood.preparation.features.tsv import LXMERT_FIELDS

DEMO = "synthetic demo"  # The benchmark's name.
SHAPES = ("ball", "cube", "cone", "ring", "star", "disc")
COLORS = ("red", "green", "blue", "yellow", "white", "black")
_REGIONS, _WIDTH, _IMAGE_SIZE, _MOST_COUNTED, _ANNOTATORS = 6, 32, (640, 480), 3, 10
_QUESTIONS_A_SCENE, _DRAWS = 4, 20
_ANNOTATOR_ERROR = 0.05
_PRIOR_RATIO = 4  # Of a question type's commonest answer to its rarest.
_ANSWERS = {
    "is there a": ("yes/no", ("yes", "no")),
    "how many": ("number", tuple(map(str, range(_MOST_COUNTED + 1)))),
    "what color is the": ("other", COLORS),
    "what is the": ("other", SHAPES),
}
Scene = list[tuple[str, str]]  # (colour, shape) of each region


class DemoFiles(NamedTuple):
    features: Path
    train: list[Path]
    test: list[Path]


def write_demo(folder: Path, train_scenes: int = 4000, test_scenes: int = 1000, seed: int = 0) -> DemoFiles:
    rng = np.random.default_rng(seed)
    looks = {name: rng.normal(size=_WIDTH) for name in SHAPES + COLORS}
    lines: list[bytes] = []
    paths = {}
    for split, scenes in (("train", train_scenes), ("test", test_scenes)):
        questions: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for image_id in range(len(lines), len(lines) + scenes):
            scene = _draw_scene(rng, split)
            lines.append(_tsv_line(rng, image_id, scene, looks))
            for number, (kind, text, answer) in enumerate(_draw_questions(rng, scene, split)):
                ids = {"question_id": image_id * 1000 + number, "image_id": image_id}
                questions.append({**ids, "question": text})
                annotations.append({**ids, **_annotate(rng, kind, answer)})
        paths[split] = [folder / f"demo_{split}_{part}.json" for part in ("questions", "annotations")]
        write_json(paths[split][0], questions)
        write_json(paths[split][1], annotations)
    with replacing(folder / "demo_features.tsv") as scratch:
        scratch.write_bytes(b"".join(lines))
    return DemoFiles(folder / "demo_features.tsv", paths["train"], paths["test"])


def _draw_scene(rng: np.random.Generator, split: str) -> Scene:
    shapes = rng.integers(len(SHAPES), size=_REGIONS)
    # Offset 0 is the colour that a shape has only at test time.
    offsets = rng.integers(1 if split == "train" else 0, len(COLORS), size=_REGIONS)
    return [
        (COLORS[(shape + offset) % len(COLORS)], SHAPES[shape]) for shape, offset in zip(shapes, offsets, strict=True)
    ]


def _all_questions(scene: Scene) -> dict[tuple[str, str], list[str]]:
    """Every question that the scene answers without ambiguity, by type and answer."""
    colors, shapes = zip(*scene, strict=True)
    found = [
        ("is there a", "yes" if (color, shape) in scene else "no", f"Is there a {color} {shape}?")
        for color in COLORS
        for shape in SHAPES
    ]
    found += [("how many", str(shapes.count(shape)), f"How many {shape}s are there?") for shape in SHAPES]
    for color, shape in scene:
        if shapes.count(shape) == 1:
            found.append(("what color is the", color, f"What color is the {shape}?"))
        if colors.count(color) == 1:
            found.append(("what is the", shape, f"What is the {color} object?"))
    grouped: dict[tuple[str, str], list[str]] = {}
    for kind, answer, text in found:
        grouped.setdefault((kind, answer), []).append(text)
    return grouped


def _draw_questions(rng: np.random.Generator, scene: Scene, split: str) -> list[tuple[str, str, str]]:
    """Draw a type, then an answer from the split's prior, and keep it if the scene has such a question."""
    available, kinds = _all_questions(scene), list(_ANSWERS)
    chosen = []
    for kind_index, lot, pick in zip(rng.integers(len(kinds), size=_DRAWS), *rng.random((2, _DRAWS)), strict=True):
        kind = kinds[kind_index]
        answers = _ANSWERS[kind][1][:: 1 if split == "train" else -1]
        prior = np.cumsum(_PRIOR_RATIO ** -(np.arange(len(answers)) / (len(answers) - 1)))
        answer = answers[np.searchsorted(prior, lot * prior[-1])]
        if texts := available.get((kind, answer)):
            chosen.append((kind, texts.pop(int(pick * len(texts))), answer))
        if len(chosen) == _QUESTIONS_A_SCENE:
            break
    return chosen


def _annotate(rng: np.random.Generator, kind: str, answer: str) -> dict[str, Any]:
    answer_type, answers = _ANSWERS[kind]
    slips = rng.random(_ANNOTATORS) < _ANNOTATOR_ERROR
    votes = [answers[rng.integers(len(answers))] if slip else answer for slip in slips]
    return {
        "question_type": kind,
        "answer_type": answer_type,
        "multiple_choice_answer": answer,
        "answers": [{"answer": vote, "answer_id": number} for number, vote in enumerate(votes, 1)],
    }


def _tsv_line(rng: np.random.Generator, image_id: int, scene: Scene, looks: dict[str, np.ndarray]) -> bytes:
    corners = np.sort(rng.random((_REGIONS, 2, 2)), axis=1) * _IMAGE_SIZE
    features = np.array([looks[color] + looks[shape] for color, shape in scene])
    confidence = np.ones(_REGIONS, "<f4")
    row: dict[str, Any] = {
        "image_id": image_id,
        "width": _IMAGE_SIZE[0],
        "height": _IMAGE_SIZE[1],
        "count": _REGIONS,
        "object_ids": np.array([SHAPES.index(shape) for _, shape in scene], "<i8"),
        "attribute_ids": np.array([COLORS.index(color) for color, _ in scene], "<i8"),
        "object_confidence": confidence,
        "attribute_confidence": confidence,
        "boxes": corners.astype("<f4"),
        "features": (features + rng.normal(scale=0.5, size=features.shape)).astype("<f4"),
    }
    values = (row[name] for name in LXMERT_FIELDS)
    fields = (b"%d" % value if isinstance(value, int) else pybase64.b64encode(value.tobytes()) for value in values)
    return b"\t".join(fields) + b"\n"
