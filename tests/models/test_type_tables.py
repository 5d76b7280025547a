import torch

from tests.helpers import voted
from vqaood.models import priors
from vqaood.structures import TrainingData


def test_a_table_too_large_to_hold_whole_gives_the_same_rows(monkeypatch):
    data = TrainingData(voted(["a"], ["c"], ["unlisted"], ["b"], ["c"], types="xxyzz"), ["a", "b", "c"])
    for cells in (100, 0):
        monkeypatch.setattr(priors, "_MOST_DENSE_CELLS", cells)
        (prior := priors.TypePrior()).fit(data)
        assert prior(torch.tensor([2, 1, 0])).tolist() == [[0, 0.5, 0.5], [0, 0, 0], [0.5, 0, 0.5]]
