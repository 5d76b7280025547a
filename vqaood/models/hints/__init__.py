from vqaood.models.hints.base import Hints, build_hints
from vqaood.models.hints.from_boxes import AttentionMapHints, DetectionHints, SceneGraphHints
from vqaood.models.hints.from_scores import HintFile, RandomHints
from vqaood.models.hints.from_words import ClassNameHints, ExplanationHints

__all__ = [
    "AttentionMapHints",
    "ClassNameHints",
    "DetectionHints",
    "ExplanationHints",
    "HintFile",
    "Hints",
    "RandomHints",
    "SceneGraphHints",
    "build_hints",
]
