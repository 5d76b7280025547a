"""What a test found, and what is needed to trust and compare it: the contents of results.json."""

import platform
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import msgspec

from vqaood import __version__
from vqaood.errors import UserError
from vqaood.io.formats import FileFormat
from vqaood.io.reading import read_plain
from vqaood.io.writing import write_json
from vqaood.runs.results_format_1 import scores_of_format_1
from vqaood.structures import HEADLINE, CurvePoint, RuleName

RESULTS_FORMAT = FileFormat("results file", 2)
RESULTS_NAME = "results.json"
ACCURACY, ALL = "accuracy", "all"
ID, OOD = "id", "ood"
# These stand as test sets of their own: `id` minus another, all of them together, and the selection set.
GAP, POOLED, SELECT = "gap", "pooled", "select"


class Score(msgspec.Struct, frozen=True, omit_defaults=True):
    test_set: str
    value: float
    rule: RuleName = HEADLINE
    group: str = ALL  # Of the test set's questions: an answer type, head or tail.
    metric: str = ACCURACY
    unseen: bool = False  # Whether it is on only the questions that pre-training left out.
    of: str = OOD  # The test set of a gap.
    by: str = ""  # The column, if the group is one of its values.
    questions: int | None = None  # In such a group.

    @property
    def is_headline(self) -> bool:
        return self.rule == HEADLINE and not self.unseen and self.test_set != SELECT

    @property
    def is_overall(self) -> bool:
        """Whether it is the headline's accuracy on a whole test set."""
        return self == Score(self.test_set, self.value) and self.test_set not in (GAP, SELECT)

    def row(self, with_test_set: bool = True) -> list[str]:
        parts = [self.test_set * with_test_set, self.of * (self.of != OOD), self.rule, "unseen" * self.unseen]
        return [part for part in parts if part and isinstance(part, str)]

    @property
    def column(self) -> str:
        if self.by:
            return f"{self.by}={self.group}" if self.metric == ACCURACY else f"{self.by}/{self.metric}"
        return self.group if self.metric == ACCURACY else self.metric


class Selection(msgspec.Struct):
    rule: str
    score: float | None = None
    fitted: dict[str, Any] | msgspec.UnsetType = msgspec.UNSET  # What else the selection set decided.


class TestedWeights(msgspec.Struct):
    path: str
    iteration: int
    epochs: float
    fingerprint: str | None = None


class Results(msgspec.Struct, dict=True):
    scores: list[Score]
    splits: dict[str, dict[str, Any]]  # Each one's size and checksum.
    scoring_rule: str
    benchmark: str | None = None
    protocol: str | None = None
    reported: list[str] = []
    reports: dict[str, list[str]] = {}  # Each test set's splits.
    unanswered: list[str] = []  # The protocol's test sets that an outside model left out.
    pooled_questions: dict[str, int] = {}  # How many are behind each pooled score.
    features: dict[str, Any] = {}
    data_root: str | None = None
    # What gave the answers: a checkpoint, a reference rule, or with neither, someone's file.
    checkpoint: TestedWeights | None = None
    reference: str | None = None
    scored_file: str | None = None
    seed: int | None = None
    selection: Selection | None = None
    trained_on: dict[str, Any] = {}
    start: dict[str, Any] = {}
    pretraining_overlap: dict[str, int | None] | None = None
    precision: str | None = None
    predictions: dict[str, str] = {}  # Each test set's file, which is beside this one.
    ignored_predictions: int = 0
    remarks: list[str] = []  # Why a score may be lower than it should be.
    versions: dict[str, str] = {}
    config: dict[str, Any] = {}
    records: dict[str, Any] = {}  # What the model's parts add. In the file, these stand at the top level.

    def named(self, point: CurvePoint | None = None) -> dict[str, Score]:
        """The scores by flat name, such as "ood/other"; or those at one point of a curve."""
        return self._named.get(point, {})

    @property
    def curve_points(self) -> list[CurvePoint]:
        return [point for point in self._named if point is not None]

    @property
    def metrics(self) -> dict[str, float]:
        return {name: score.value for name, score in self.named().items() if score.test_set != SELECT}

    def accuracy_on(self, test_set: str) -> float:
        return next(score.value for score in self.scores if score == Score(test_set, score.value))

    def as_json(self) -> dict[str, Any]:
        """The flat names are for people and their scripts. Our own code reads `scores`."""
        curves: dict[str, dict[str, dict[str, float]]] = {}
        for point in self.curve_points:
            values = {name: score.value for name, score in self.named(point).items()}
            curves.setdefault(point.setting, {})[str(point.value)] = values
        fields = msgspec.json.decode(msgspec.json.encode(self))
        last = {"scores": fields.pop("scores")}
        headline = [name for name, score in self.named().items() if score.is_headline]
        flat = {"metrics": self.metrics, "headline": headline, "curves": curves}
        own = {name: value for name, value in fields.pop("records").items() if name not in flat | fields | last}
        return RESULTS_FORMAT.stamp() | flat | fields | own | last

    def save(self, path: Path) -> None:
        write_json(path, self.as_json(), indent=2)

    @classmethod
    def load(cls, path: Path) -> Self:
        fields = read_plain(path, dict[str, Any])
        RESULTS_FORMAT.check(fields, path)
        try:
            if fields["format_version"] == 1:
                fields["scores"] = scores_of_format_1(fields)
            known = {*cls.__struct_fields__, *RESULTS_FORMAT.stamp(), "metrics", "headline", "curves"}
            return msgspec.convert(fields | {"records": {name: fields[name] for name in fields.keys() - known}}, cls)
        except (msgspec.ValidationError, KeyError) as error:
            raise UserError(f"{path} is damaged: {error}") from error

    @cached_property
    def _named(self) -> dict[CurvePoint | None, dict[str, Score]]:
        named: dict[CurvePoint | None, dict[str, Score]] = {}
        for score in self.scores:
            name = "/".join([*self.row_of(score), score.column])
            if (
                named.setdefault(score.rule if isinstance(score.rule, CurvePoint) else None, {}).setdefault(name, score)
                is not score
            ):
                raise UserError(f"Two scores are both called {name!r}. Give your metric or rule another name.")
        return named

    @cached_property
    def _has_several_test_sets(self) -> bool:
        scored = {score.test_set for score in self.scores} - {POOLED, SELECT}
        return len(scored) + len(self.unanswered) > 1 or (self.protocol == "custom" and scored != {"test"})

    def row_of(self, score: Score) -> list[str]:
        """A lone test set and the headline go unnamed."""
        return score.row(self._has_several_test_sets or score.test_set in (POOLED, SELECT))


def versions(*packages: str) -> dict[str, str]:
    return {"vqaood": __version__, "python": platform.python_version()} | {name: version(name) for name in packages}


def predictions_stem(out: Path) -> str:
    """Predictions are named after their results file, unless that has the usual name."""
    return "predictions" if out.name == RESULTS_NAME else f"{out.stem}_predictions"
