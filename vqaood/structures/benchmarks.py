"""The sizes by which the published test sets are recognised, and how their parts are marked."""

from collections.abc import Mapping

VQACP_V2_TEST, VQA2_VAL, VQA2_TEST = 219_928, 214_354, 447_793
# A metadata column whose name starts so marks a published subset. No user's column has a space in its name.
SUBSET = "subset "
VQA_VS_SETS = ("QT", "KW", "KWP", "QT+KW", "KO", "KOP", "QT+KO", "KW+KO", "QT+KW+KO")
REPHRASING_OF = "rephrasing_of"
# The splits that together make up each test, and how many questions that is.
_PUBLISHED: dict[str, dict[tuple[str, ...], int]] = {
    "gqaood": {("head",): 1733, ("tail",): 1063},
    "vqacp": {("ood", "select"): VQACP_V2_TEST},
    "vqa2": {("val",): VQA2_VAL},
}
_NAMES = {"gqaood": "GQA-OOD's testdev", "vqacp": "VQA-CP v2's test", "vqa2": "VQA v2's val"}
_TOLERANCE = {"vqacp": 0.02}  # X-GGM's archive lacks some of its questions.


def why_not_published(benchmark: str | None, sizes: Mapping[str, int]) -> str | None:
    """None if these splits have the sizes of the test on which the benchmark's scores are published."""
    for splits, published in _PUBLISHED.get(benchmark or "", {}).items():
        found = sum(sizes.get(name, 0) for name in splits)
        if abs(found - published) > published * _TOLERANCE.get(str(benchmark), 0):
            return (
                f"this is not {_NAMES[str(benchmark)]}: {' + '.join(splits)} has {found:,} questions, not {published:,}"
            )
    return None
