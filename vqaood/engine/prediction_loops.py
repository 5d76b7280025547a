"""The Runner's loops that predict: on the selection set, and on the tests. Each scores on every rank."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.runner import BaseLoop
from torch import Tensor

from vqaood.datasets.loaders import TestLoader
from vqaood.evaluation.further_metrics import data_samples
from vqaood.runs.fitting import fit_on
from vqaood.runs.results import Results
from vqaood.runs.scoring import Answered, Predictions, score
from vqaood.runs.test_sets import TestSet
from vqaood.runs.wise_ft import State
from vqaood.structures import HEADLINE, CurvePoint, RuleName
from vqaood.structures.questions import Column


class _PredictionLoop(BaseLoop):
    dataloader: TestLoader
    mode: str

    def __init__(self, runner: Any, dataloader: TestLoader, test_sets: list[TestSet]) -> None:
        super().__init__(runner, dataloader)
        self.test_sets = test_sets

    @contextmanager
    def _between_hooks(self) -> Iterator[dict[str, float]]:
        """Yields the metrics that the hooks will get, to be filled in."""
        runner, mode, was_training = self.runner, self.mode, self.runner.model.training
        runner.call_hook(f"before_{mode}")
        runner.call_hook(f"before_{mode}_epoch")
        runner.executor.refresh_weights()  # A hook may have swapped them, as EMAHook does.
        runner.model.eval()
        yield (metrics := dict[str, float]())
        runner.model.train(was_training)
        runner.call_hook(f"after_{mode}_epoch", metrics=metrics)
        runner.call_hook(f"after_{mode}")
        runner.executor.refresh_weights()

    def _predict(self, confident: Sequence[RuleName], only_those: bool = False, with_hooks: bool = True) -> Predictions:
        """All the test sets, in one pass."""
        runner, mode, loader, found = self.runner, self.mode, self.dataloader, list[Tensor]()
        rules, listed = runner.model.rule_names(loader.prior_rows is not None), runner.model.spec.answers
        samples = []
        if with_hooks and runner.has_hook_at(f"after_{mode}_iter"):
            samples = data_samples(loader.questions, loader.questions.texts)  # Each batch fills in its predictions.
        for index, batch in enumerate(loader):
            if with_hooks:
                runner.call_hook(f"before_{mode}_iter", batch_idx=index, data_batch=batch)
            found.append(runner.executor.answer(batch, tuple(confident)).T)
            if samples:
                answers = Column(listed, found[-1][:, rules.index(HEADLINE)].long().cpu().numpy())
                places = zip(loader.places_of(index).tolist(), answers.values(), strict=True)
                outputs = [samples[place] | {"pred_answer": answer} for place, answer in places]
                runner.call_hook(f"after_{mode}_iter", batch_idx=index, data_batch=batch, outputs=outputs)
        own = torch.cat(found).cpu() if found else torch.empty(0, len(rules) + len(confident), dtype=torch.double)
        values, predictions = loader.in_order(torch.cat(runner.executor.world.gather(own)).numpy()), {}
        for each in self.test_sets:
            rows = values[loader.questions.in_splits(each.questions.splits.names)].T
            chosen = zip(rules, rows[: len(rules)].astype(int), strict=True)
            predictions[each.name] = Answered(
                {rule: Column(listed, row) for rule, row in chosen if rule in confident or not only_those},
                dict(zip(confident, rows[len(rules) :], strict=True)),
            )
        return predictions


class SelectionLoop(_PredictionLoop):
    """Fits what the selection set decides, and scores only the headline."""

    mode = "val"

    def run(self) -> dict[str, float]:
        runner, (selection,) = self.runner, self.test_sets
        with self._between_hooks() as metrics:
            answered = self._predict(runner.model.choices or [HEADLINE], only_those=True)[selection.name]
            runner.fitted, runner.fitted_at = fit_on(selection, answered), runner.iter
            metrics.update(runner.fitted.metrics)
        return runner.fitted.metrics


class TestLoop(_PredictionLoop):
    __test__ = False  # Not for pytest.
    mode = "test"

    def run(self, other_weights: Mapping[CurvePoint, Callable[[State], State]] | None = None) -> Results:
        """Each of `other_weights` makes a curve's point from the model's own, and takes a further pass."""
        with self._between_hooks() as metrics:
            self.predictions = self._predict([HEADLINE])
            if other_weights:
                self._add_curve(other_weights)
            results = score(self.test_sets, self.predictions, self.runner.fitted.calibration)
            metrics.update(results.metrics)
        return results

    def _add_curve(self, other_weights: Mapping[CurvePoint, Callable[[State], State]]) -> None:
        model = self.runner.model
        own = {name: tensor.clone() for name, tensor in model.state_dict().items()}
        for point, weights_from in other_weights.items():
            model.load_state_dict(weights_from(own), strict=False)
            self.runner.executor.refresh_weights()
            for name, found in self._predict([HEADLINE], with_hooks=False).items():
                self.predictions[name].answers[point] = found.answers[HEADLINE]
        model.load_state_dict(own, strict=False)
