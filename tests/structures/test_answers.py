import numpy as np
import pytest

from vqaood.structures.answers import credit, normalize


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The Dog.", "dog"),
        ("t-shirt", "t shirt"),
        ("red - white-blue", "red whiteblue"),
        ("1,000 (about)", "1000 about"),
        ("3.5 m.", "3.5 m"),
        ("None", "0"),
        ("ten\tapples\n", "10 apples"),
        ("dont", "don't"),
        ("couldnt've", "couldn't've"),
        ("couldntve", "couldntve"),
        ("somebody'd", "somebodyd"),
        ("its", "its"),
    ],
)
def test_normalize(text, expected):
    assert normalize(text) == expected


def test_credit_for_ten_annotators():
    assert credit(np.arange(6.0), np.full(6, 10)) == pytest.approx([0, 0.3, 0.6, 0.9, 1, 1])


def test_one_annotator_and_soft_scores_count_as_they_are():
    assert credit(np.array([1, 0.6]), np.array([1, 0])) == pytest.approx([1, 0.6])
