"""Each source of hints, on two questions about one image with three regions."""

import pickle

import numpy as np
import pytest
from PIL import Image

from tests.helpers import RunsCode, write_json, write_lines
from vqaood.errors import UserError
from vqaood.models.hints import build_hints
from vqaood.models.hints.base import rows_by_id
from vqaood.structures import TrainingData
from vqaood.structures.batch import TrainingImages
from vqaood.structures.questions import Question, Questions

# The left half, the right half and the whole.
BOXES = np.array([[[0, 0, 0.5, 1], [0.5, 0, 1, 1], [0, 0, 1, 1]]])
ARRAYS = {"features": np.zeros((1, 3, 2)), "boxes": BOXES, "object_ids": np.array([[0, 1, 2]])}
QUESTIONS = [
    Question(7, "5", "Are the Dogs on the grass?", {"yes": 1}, 1, "yes"),
    Question(8, "5", "What is red?", {"fire hydrant": 1}, 1, "fire hydrant"),
]


def hints(arrays=ARRAYS, **settings):
    images = TrainingImages(arrays, np.array([3]), np.zeros(2, int), ["dog,puppy", "fire hydrant", "fire truck"])
    part = build_hints({key: str(value) for key, value in settings.items()})
    part.fit(TrainingData(Questions.of({"train": QUESTIONS}), ["yes"], images))
    return pytest.approx(part.table.numpy(), abs=1e-3)


def test_class_names_in_the_question_or_its_answer():
    assert hints() == np.array([[1, 0, 0], [0, 1, 0]])
    with pytest.raises(UserError, match="needs hints, and the store has no class names.*docs/hints.md"):
        hints({"features": ARRAYS["features"]})


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_the_published_pickles_and_json(tmp_path, protocol):
    scores = [0.5, 0.25, 1]
    for given in (scores, np.array(scores, ">f4"), [*np.array(scores)]):
        (tmp_path / "hints.pkl").write_bytes(pickle.dumps({np.int64(8): given, 99: given}, protocol))
        assert hints(type="HintFile", path=tmp_path / "hints.pkl") == np.array([[0, 0, 0], scores])
    assert hints(type="HintFile", path=write_json(tmp_path / "a.json", {"7": scores})) == np.array([scores, [0, 0, 0]])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"1": [1, 0, 0], "2": [1, 0, 0]}, "None of the 2 ids .* is among the 2 training questions"),
        ({"7": [1] * 36, "8": [1] * 3}, "for 1 of 2 questions: '7' has 36, and its image 3"),
        ({"7": ["a", "b", "c"]}, "not numbers"),
        ({"7": [[1], [0, 1], [0]]}, "one flat list"),
        ({"7": [[1, 0, 0]]}, "one flat list"),
        ({"7": [0, 0, 0]}, "marks no region for any of the 2"),
        ({"7": [1e-12, 0, 0]}, "marks no region for any of the 2"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_with_counts(tmp_path, given, cause):
    with pytest.raises(UserError, match=cause):
        hints(type="HintFile", path=write_json(tmp_path / "hints.json", given))


@pytest.mark.parametrize("wrap", [lambda value: value, lambda value: np.array([value], object)])
def test_a_pickle_runs_no_code(tmp_path, wrap):
    (tmp_path / "hints.pkl").write_bytes(pickle.dumps({7: wrap(RunsCode(tmp_path / "ran"))}))
    with pytest.raises(UserError, match="cannot be loaded"):
        hints(type="HintFile", path=tmp_path / "hints.pkl")
    assert not (tmp_path / "ran").exists()


def test_explanations(tmp_path):
    axes = {"dog": [1, 0], "hound": [0.8, 0.6], "cat": [0.5, 0.866]}
    lines = [" ".join(map(str, [word, *map(float, vector), *[0.0] * 298])) for word, vector in axes.items()]
    path = write_json(tmp_path / "x.json", {"7": ["a hound", "a dog"], "8": ["a cat"]})
    found = hints(type="ExplanationHints", path=path, glove=write_lines(tmp_path / "glove.txt", lines))
    assert found == np.array([[0.8, 0, 0], [0, 0, 0]])


def test_slakes_boxes(tmp_path):
    boxes = [{"Left Dog": [0, 0, 50, 100]}, {"Liver": [0, 0, 200, 100]}]
    path = write_json(tmp_path / "boxes.json", {"5": {"width": 200, "height": 100, "detection": boxes}})
    assert hints(type="DetectionHints", path=path) == np.array([[0.5, 0, 0.25], [0, 0, 0]])


def test_boxes_as_fractions_and_questions_in_another_layout_are_refused(tmp_path):
    image = {"width": 200, "height": 100, "detection": [{"Dog": [0, 0, 0.5, 1]}]}
    with pytest.raises(UserError, match="in pixels, not as fractions"):
        hints(type="DetectionHints", path=write_json(tmp_path / "boxes.json", {"5": image}))
    with pytest.raises(UserError, match="image_id"):
        hints(
            type="AttentionMapHints", folder=tmp_path, questions=write_json(tmp_path / "v1.json", {"questions": [{}]})
        )


def test_a_score_over_one_scales_only_its_own_question(tmp_path):
    path = write_json(tmp_path / "hints.json", {"7": [100, 50, -1], "8": [0.5, 0, 0]})
    assert hints(type="HintFile", path=path) == np.array([[1, 0.5, 0], [0.5, 0, 0]])


def test_rows_counted_from_zero_are_not_taken_for_rows_counted_from_one():
    numbered = [Question(f"train-{n}", "5", "Why?", {"a": 1}, 1, "a") for n in (1, 2)]
    data = TrainingData(Questions.of({"train": numbered}), ["a"])
    assert rows_by_id(data, ["2", "1"], "a file") == {"2": 1, "1": 0}
    with pytest.raises(UserError, match="start at 0"):
        rows_by_id(data, ["0", "1"], "a file")


def test_gqas_scene_graphs(tmp_path):
    objects = {"31": dict(x=0, y=0, w=100, h=100), "32": dict(x=150, y=0, w=50, h=100)}
    scenes = write_json(tmp_path / "scenes.json", {"5": {"width": 200, "height": 100, "objects": objects}})
    asked = {"7": {"annotations": {"question": {"2": "31"}}}, "8": {"semantic": [{"argument": "hydrant (32)"}]}}
    found = hints(type="SceneGraphHints", scene_graphs=scenes, questions=write_json(tmp_path / "asked.json", asked))
    assert found == np.array([[1, 0, 0.5], [0, 0.5, 0.25]])


def test_attention_maps_are_joined_by_image_and_words(tmp_path):
    Image.fromarray(np.array([[30, 30, 10, 10]], np.uint8)).save(tmp_path / "50_1.png")
    asked = {"questions": [{"image_id": 5, "question": "what is red", "question_id": 50}]}
    found = hints(type="AttentionMapHints", folder=tmp_path, questions=write_json(tmp_path / "v1.json", asked))
    assert found == np.array([[0, 0, 0], [0.75, 0.25, 1]])
