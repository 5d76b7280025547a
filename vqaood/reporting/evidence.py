"""The questions behind a comparison's scores, and what each run answered."""

from pathlib import Path

import numpy as np

from vqaood.datasets.prepared import FILE_NAME, PreparedData
from vqaood.errors import UserError
from vqaood.evaluation.matching import align
from vqaood.evaluation.metrics import build_accuracy
from vqaood.evaluation.predictions import read_predictions
from vqaood.io.keeping import versions_of
from vqaood.registry import UnknownType
from vqaood.reporting.comparisons import Comparison, Method, Run
from vqaood.runs.results import ALL
from vqaood.structures.questions import Column


class NoData(UserError):
    """The runs' prepared folder, or their predictions, are not at hand."""


class Evidence:
    """For one test set. `rows` are those of a `group` of its questions."""

    def __init__(self, comparison: Comparison, test_set: str, group: str = ALL, data_root: Path | None = None) -> None:
        self.root, self.prepared = _find_data(comparison, data_root)
        self.protocol = self.prepared.description.protocols[str(comparison.results.protocol)]
        self.report, questions = test_set, self.prepared.questions
        self.questions = questions.select(questions.in_splits(self.protocol.reports[test_set]))
        try:
            self.accuracy = build_accuracy(comparison.results.config["evaluator"], self.questions)
        except UnknownType as error:
            raise NoData("their metric is not registered. Give its module as --custom-imports") from error
        self.rows = self.accuracy.breakdown[group]
        for run in (run for method in comparison.methods for run in method.runs):
            if not self._predictions(run).is_file():
                raise NoData(f"{self._predictions(run)} is gone")
        self._by_run: dict[Path, tuple[Column, np.ndarray]] = {}

    def _predictions(self, run: Run) -> Path:
        return run.path.with_name(run.results.predictions[self.report])

    def _scored(self, run: Run) -> tuple[Column, np.ndarray]:
        if run.path not in self._by_run:
            path = self._predictions(run)
            answers, _ = align(read_predictions(path), self.questions, path)
            points = 100 * self.accuracy.key.score(answers)
            if abs(points.mean() - run.results.accuracy_on(self.report)) > 1e-6:
                raise UserError(f"{path} does not give the score in {run.path}. One of them has been changed.")
            self._by_run[run.path] = answers, points
        return self._by_run[run.path]

    def answers(self, run: Run) -> Column:
        return self._scored(run)[0]

    def points(self, run: Run) -> np.ndarray:
        return self._scored(run)[1]

    def mean_points(self, method: Method) -> np.ndarray:
        return np.mean([self.points(run) for run in method.runs], 0)


def _find_data(comparison: Comparison, given: Path | None) -> tuple[Path, PreparedData]:
    recorded = [run.results.data_root for method in comparison.methods for run in method.runs]
    if not any(recorded):
        raise NoData("these scores come from evaluate.py, and name no prepared folder")
    wanted = {name: split["checksum"] for name, split in comparison.results.splits.items()}
    roots = [*([given] if given else []), *map(Path, dict.fromkeys(filter(None, recorded)))]
    for root in roots:
        for path in versions_of(root / FILE_NAME) or ([root] if root == given or root.is_file() else []):
            prepared = PreparedData.load(path)
            if wanted.items() <= prepared.description.checksums.items():
                return root, prepared
    raise NoData(f"{roots[0]} does not hold the prepared data of these runs. Give --data-root")
