"""The questions behind a comparison's scores, and what each run answered."""

from functools import cache
from pathlib import Path

import numpy as np

from vqaood.datasets.dataset import PreparedFolder
from vqaood.datasets.prepared import FILE_NAME
from vqaood.errors import UserError
from vqaood.evaluation.matching import align, answers_of
from vqaood.evaluation.metrics import build_accuracy
from vqaood.evaluation.predictions import read_predictions
from vqaood.io.keeping import versions_of
from vqaood.registry import UnknownType
from vqaood.reporting.comparisons import Comparison, Method
from vqaood.reporting.runs import Run
from vqaood.runs.results import ALL, Results
from vqaood.runs.saving import read_details
from vqaood.structures.questions import Column


class NoData(UserError):
    """The runs' prepared folder, or their predictions, are not at hand."""


class Evidence:
    """For one test set, and the `methods` that have answered it. `rows` are those of a `group` of its questions."""

    def __init__(self, name: str, methods: list[Method], folder: PreparedFolder, group: str = ALL) -> None:
        self.name, self.methods, self.folder = name, methods, folder
        self._holders = {run: holder for method in methods for run in method.runs if (holder := run.holder_of(name))}
        first, own_name = self._holders[methods[0].runs[0]]
        self.questions = folder.subset(folder.protocol.reports[own_name])
        try:
            self.accuracy = build_accuracy(first.results.config["evaluator"], self.questions)
        except UnknownType as error:
            raise NoData("their metric is not registered. Give its module as --custom-imports") from error
        self.rows = self.accuracy.breakdown.get(group, self.accuracy.breakdown[ALL])
        for run in self._holders:
            if not self._predictions(run).is_file():
                raise NoData(f"{self._predictions(run)} is gone")
        self._scored = cache(self._score)

    def results(self, method: Method) -> Results:
        """Of its first seed on this test set."""
        return self._holders[method.runs[0]][0].results

    def answers(self, run: Run) -> Column:
        return self._scored(run)[0]

    def points(self, run: Run) -> np.ndarray:
        return self._scored(run)[1]

    def mean_points(self, method: Method) -> np.ndarray:
        return np.mean([self.points(run) for run in method.runs], 0)

    def details(self, run: Run) -> dict[str, np.ndarray]:
        return read_details(self._predictions(run), self.questions)

    def _predictions(self, run: Run) -> Path:
        holder, name = self._holders[run]
        return holder.path.with_name(holder.results.predictions[name])

    def _score(self, run: Run) -> tuple[Column, np.ndarray]:
        path, (holder, name) = self._predictions(run), self._holders[run]
        answers = answers_of(align(read_predictions(path), self.questions, path))
        points = 100 * self.accuracy.key.score(answers)
        if abs(points.mean() - holder.results.accuracy_on(name)) > 1e-6:
            raise UserError(f"{path} does not give the score in {holder.path}. One of them has been changed.")
        return answers, points


class Sources:
    """A comparison's evidence by test set. Each file is read once, when it is first needed."""

    def __init__(self, comparison: Comparison, data_root: Path | None = None, group: str = ALL) -> None:
        self.comparison, self._given, self._group = comparison, data_root, group
        self._open, self.on = cache(PreparedFolder), cache(self._evidence)

    def everywhere(self) -> list[Evidence]:
        if not self.comparison.test_sets:
            raise NoData("these scores come from evaluate.py without --work-dir, and keep no predictions")
        return [*map(self.on, self.comparison.test_sets)]

    def _evidence(self, test_set: str) -> Evidence:
        methods = [each for each in self.comparison.methods if all(run.holder_of(test_set) for run in each.runs)]
        holders = [holder[0].results for each in methods for run in each.runs if (holder := run.holder_of(test_set))]
        if not holders:
            raise NoData(f"no row has predictions for {test_set} from all its seeds")
        return Evidence(test_set, methods, self._find_data(holders), self._group)

    def _find_data(self, results: list[Results]) -> PreparedFolder:
        wanted = {name: split["checksum"] for name, split in results[0].splits.items()}
        roots = [*filter(None, [self._given]), *dict.fromkeys(Path(str(each.data_root)) for each in results)]
        for root in roots:
            for path in versions_of(root / FILE_NAME) or ([root] if root == self._given or root.is_file() else []):
                folder = self._open(path)
                if wanted.items() <= folder.description.checksums.items():
                    folder.use_protocol(results[0].protocol)
                    return folder
        raise NoData(f"{roots[0]} does not hold the prepared data of these runs. Give --data-root")
