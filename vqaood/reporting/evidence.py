"""The questions behind a comparison's scores, and what each run answered."""

from pathlib import Path

import numpy as np

from vqaood.datasets.prepared import FILE_NAME, PreparedData
from vqaood.errors import UserError, suggestion
from vqaood.evaluation.bootstrap import paired_intervals
from vqaood.evaluation.metrics import Accuracy
from vqaood.evaluation.predictions import align, read_predictions
from vqaood.questions import Column
from vqaood.registry import METRICS
from vqaood.reporting.formats import Cell
from vqaood.reporting.runs import Comparison, Method, Run


class NoData(UserError):
    """The runs' prepared folder, or their predictions, are not at hand."""


class Evidence:
    """For the report and the questions that `metric` is a mean over, such as "ood/other"."""

    def __init__(self, comparison: Comparison, metric: str, data_root: Path | None = None) -> None:
        self.root, self.prepared = _find_data(comparison, data_root)
        self.protocol = self.prepared.description.protocols[comparison.results["protocol"]]
        reports, questions = self.protocol.reports, self.prepared.questions
        self.report, _, part = metric.partition("/") if len(reports) > 1 else (next(iter(reports)), "", metric)
        if self.report not in reports:
            raise UserError(f"{metric!r} is not a mean over questions. Give a --metric of {' or '.join(reports)}.")
        self.questions = questions.select(questions.in_splits(reports[self.report]))
        self.accuracy: Accuracy = METRICS.build(comparison.results["config"]["evaluator"], questions=self.questions)
        if part not in self.accuracy.breakdown:
            raise UserError(
                f"{metric!r} is not a plain mean over questions. {suggestion(part, self.accuracy.breakdown)}"
            )
        self.rows = self.accuracy.breakdown[part]
        for run in (run for method in comparison.methods for run in method.runs):
            if not self._predictions(run).is_file():
                raise NoData(f"{self._predictions(run)} is gone")
        self._by_run: dict[Path, tuple[Column, np.ndarray]] = {}

    def _predictions(self, run: Run) -> Path:
        return run.path.with_name(run.results["predictions"][self.report])

    def _scored(self, run: Run) -> tuple[Column, np.ndarray]:
        if run.path not in self._by_run:
            path = self._predictions(run)
            answers = align(read_predictions(path), self.questions, path)
            points = 100 * self.accuracy.key.score(answers)
            name = "all" if len(self.protocol.reports) == 1 else f"{self.report}/all"
            if abs(points.mean() - run.results["metrics"][name]) > 1e-6:
                raise UserError(f"{path} does not give the score in {run.path}. One of them has been changed.")
            self._by_run[run.path] = answers, points
        return self._by_run[run.path]

    def answers(self, run: Run) -> Column:
        return self._scored(run)[0]

    def points(self, run: Run) -> np.ndarray:
        return self._scored(run)[1]

    def mean_points(self, method: Method) -> np.ndarray:
        return np.mean([self.points(run) for run in method.runs], 0)

    def differences(self, methods: list[Method], baseline: Method) -> dict[str, Cell]:
        others = [method for method in methods if method is not baseline]
        if not others:
            return {}
        gains = (np.stack([self.mean_points(method) for method in others]) - self.mean_points(baseline))[:, self.rows]
        intervals = paired_intervals(gains, self.questions.images.codes[self.rows])
        return {
            method.label: Cell(float(gain.mean()), interval=(low, high))
            for method, gain, (low, high) in zip(others, gains, intervals.tolist(), strict=True)
        }


def _find_data(comparison: Comparison, given: Path | None) -> tuple[Path, PreparedData]:
    recorded = [run.results.get("data_root") for method in comparison.methods for run in method.runs]
    if not any(recorded):
        raise NoData("these scores come from evaluate.py, and name no prepared folder")
    wanted = {name: split["checksum"] for name, split in comparison.results["splits"].items()}
    roots = [*([given] if given else []), *map(Path, dict.fromkeys(filter(None, recorded)))]
    for root in roots:
        if root == given or (root / FILE_NAME).is_file():
            prepared = PreparedData.load(root)
            if wanted.items() <= prepared.description.checksums.items():
                return root, prepared
    raise NoData(f"{roots[0]} does not hold the prepared data of these runs. Give --data-root")
