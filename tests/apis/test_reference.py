import pytest

from tests.helpers import voted
from vqaood.apis.evaluate import evaluate_prepared
from vqaood.apis.reference import reference
from vqaood.datasets.dataset import VQADataset
from vqaood.errors import UserError
from vqaood.evaluation.prior_answers import answers_by_type


def test_the_prior_and_its_inverse():
    answers = ["no", "red", "yes"]
    given = [["yes"], ["yes"], ["yes"], ["no"], ["red"], ["red"], ["unlisted"]]
    training = voted(*given, types=["is"] * 4 + ["what"] * 2 + ["why"])
    assert answers_by_type("prior", training, answers) == ({"is": 2, "what": 1, "why": 2}, 2)
    assert answers_by_type("inverted-prior", training, answers) == ({"is": 0, "what": 1, "why": 1}, 1)


def test_its_results_stand_beside_a_runs(demo_root, tmp_path):
    metrics = reference("prior", VQADataset(demo_root), tmp_path, {}).metrics
    assert metrics["id/yes/no"] > 60 > metrics["ood/yes/no"]
    assert evaluate_prepared(tmp_path / "predictions_ood.json", demo_root, ["ood"]).metrics["all"] == metrics["ood/all"]
    with pytest.raises(UserError, match="holds another run"):
        reference("inverted-prior", VQADataset(demo_root), tmp_path, {})
