"""`alpha` mixes a debiased prediction with an ordinary one, and leaves the published method as it is."""

import pytest
import torch

from tests.helpers import random_batch
from tests.models.test_unreleased_methods import fitted, last_losses
from vqaood.structures import HEADLINE

WITH_A_HEAD = ["LMH", "LRS", "CCB", "RUBi", "AdaVQA"]


def with_and_without(objective, alpha):
    mixed, published = fitted(objective=objective, alpha=alpha), fitted(objective=objective)
    assert not mixed.load_state_dict(published.state_dict(), strict=False).unexpected_keys
    return mixed, published


@pytest.mark.parametrize("objective", [*WITH_A_HEAD, "CFVQA"])
def test_the_published_model_trains_and_answers_as_without_it(objective):
    (mixed, published), batch, results = with_and_without(objective, "auto"), random_batch(), []
    names = [name for name, weight in published.named_parameters() if weight.requires_grad]
    for model, rule in ((mixed, "published"), (published, HEADLINE)):
        torch.manual_seed(0)
        gradients = torch.autograd.grad(sum(last_losses(model, batch).values()), [*map(model.get_parameter, names)])
        results.append([model.predict(batch)[rule], *gradients])
    torch.testing.assert_close(*results)
    assert len(mixed.choices) == 11 and not published.choices


@pytest.mark.parametrize("objective", [*WITH_A_HEAD, "CFVQA"])
def test_the_mix(objective):
    (mixed, _), batch = with_and_without(objective, 0.25), random_batch()
    scores = mixed.predict(batch)
    ordinary = (
        scores["total_effect"] if objective == "CFVQA" else mixed.objective.plain_head(mixed.backbone(batch).joint)
    )
    torch.testing.assert_close(scores[HEADLINE], 0.25 * scores["published"] + 0.75 * ordinary)
