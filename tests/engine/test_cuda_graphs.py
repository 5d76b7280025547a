"""When graphs are made and dropped, with the tape in place of CUDA."""

import pytest
import torch

from tests.engine.tape import TapeRecorder
from tests.engine.test_executor import UPDN, executor_for, new_model
from tests.helpers import TINY_LXMERT, random_batch
from vqaood.engine.execution.cuda_graphs import MOST_GRAPHS, WARMUP_CALLS, CudaGraphs


def captured(graphs, name, **options):
    for _ in range(WARMUP_CALLS + 1):
        graphs.run(name, lambda: torch.ones(1) + 1, **options)
    return graphs


def test_training_never_warms_up_beside_a_graphs_activations():
    graphs = captured(CudaGraphs(TapeRecorder()), "first", trains=True)
    assert len(graphs) == 1
    assert graphs.run("second", lambda: torch.tensor(len(graphs)), trains=True) == 0
    graphs.run("first", lambda: torch.ones(1), trains=True)
    assert len(graphs) == 1


def test_a_prediction_that_does_not_fit_beside_the_graphs_runs_without_them():
    def predict():
        if len(graphs):
            raise torch.OutOfMemoryError
        return torch.tensor(7)

    graphs = captured(CudaGraphs(TapeRecorder()), "update", trains=True)
    assert graphs.run("predict", predict) == 7


def test_the_graph_that_was_used_longest_ago_goes():
    recorder = TapeRecorder()
    graphs = CudaGraphs(recorder)
    for name in range(2 * MOST_GRAPHS):
        captured(captured(graphs, name), "usual")
    assert (len(graphs), recorder.recordings) == (MOST_GRAPHS, 2 * MOST_GRAPHS + 1)


@pytest.mark.parametrize(("backbone", "count"), [(UPDN, 1), (TINY_LXMERT, 3)], ids=["UpDn", "LXMERT"])
def test_only_a_backbone_that_packs_tokens_has_a_graph_for_each_budget(backbone, count):
    executor = executor_for(new_model(backbone).eval())
    executor.free_shapes, executor.graphs = False, CudaGraphs(TapeRecorder())
    for budget in (28, 30, 32) * (WARMUP_CALLS + 1):
        executor.predict(random_batch()._replace(token_budget=budget))
    assert len(executor.graphs) == count
