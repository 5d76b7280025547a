from pathlib import Path

import msgspec
import numpy as np
import pytest

from vqaood.evaluation.bootstrap import Bootstrap, interval
from vqaood.evaluation.statistic import Statistic
from vqaood.reporting.comparisons import comparisons
from vqaood.reporting.formats import as_csv, as_markdown, as_text
from vqaood.reporting.quoted import Quoted
from vqaood.reporting.runs import Run
from vqaood.reporting.tables import scores_table
from vqaood.runs.results import Results


def run(score, seed=0, eta=0.8, **changes):
    model = {"backbone": {"type": "LXMERT"}, "scheme": {"type": "XGGM", "eta": eta}}
    results = {
        "scores": [{"test_set": "test", "value": score}],
        "seed": seed,
        "benchmark": "vqacp",
        "protocol": "classic",
        "splits": {"train": {"size": 9, "checksum": "a"}, "ood": {"size": 219_928, "checksum": "b"}},
        "reported": ["ood"],
        "scoring_rule": "2021",
        "config": {"model": model, "randomness": {"seed": seed}, "work_dir": f"runs/{seed}"},
    }
    return Run(Path(f"{score}/results.json"), msgspec.convert(results | changes, Results))


def test_seeds_are_averaged_and_settings_are_not():
    said = []
    (found,) = comparisons([run(10), run(14, 1), run(30, eta=0.5), run(99, 1)], said.append)
    scores = {method.label: method.score("all") for method in found.methods}
    assert scores == {"LXMERT + X-GGM (eta=0.8)": (12, pytest.approx(8**0.5)), "LXMERT + X-GGM (eta=0.5)": (30, None)}
    assert "99/results.json is left out" in said[0]


@pytest.mark.parametrize(
    "change", [{"protocol": "xggm"}, {"scoring_rule": "2017"}, {"splits": {"ood": {"size": 5, "checksum": "c"}}}]
)
def test_other_conditions_get_another_table(change):
    assert [len(found.methods[0].runs) for found in comparisons([run(10), run(20, 1, **change)], print)] == [1, 1]


@pytest.mark.parametrize(
    "change",
    [
        {"features": {"checksum": "other"}},
        {"selection": {"rule": "none"}},
        {"start": {"checksum": "other"}},
        {"trained_on": {"protocol": "xggm", "splits": {"train": {"checksum": "c"}}}},
    ],
)
def test_other_features_or_weights_get_another_row(change):
    (found,) = comparisons([run(10), run(20, 1, **change)], print)
    assert len({method.label for method in found.methods}) == 2


def test_quoted_scores_and_overlap_are_marked():
    runs = [run(10, pretraining_overlap={"train": 9, "ood": 0}), run(20, eta=0.5, pretraining_overlap={"ood": 4})]
    quoted = [Quoted("A paper", "vqacp", protocol, ["all"], {protocol: [99.0]}) for protocol in ("classic", "xggm")]
    table = scores_table(comparisons(runs, print)[0], ["all"], quoted)
    assert [" ".join(line.split()) for line in as_markdown([table]).splitlines()[4:7]] == [
        "| LXMERT + X-GGM (eta=0.8) | 1 | 10.00 |",
        "| LXMERT + X-GGM (eta=0.5) † | 1 | **20.00** |",
        "| *classic (quoted)* | | *99.00* |",
    ]
    assert "† Starts from public weights" in as_text(table) and "xggm" not in as_text(table)
    assert [line.rpartition(",")[2] for line in as_csv([table]).splitlines()] == [
        "source",
        "measured",
        "measured",
        "quoted",
    ]


def test_the_bootstrap_draws_whole_images():
    by_image = np.random.default_rng(0).normal(1, 2, 400)
    error = 1.96 * by_image.std() / 400**0.5
    # Ten copies of each question are no more evidence than one.
    differences, images = np.stack([by_image.repeat(10), np.zeros(4000)]), np.arange(400).repeat(10)
    expected = [[by_image.mean() - error, by_image.mean() + error], [0, 0]]
    draws = Bootstrap(400)(Statistic.mean_of(np.arange(4000)), differences, images)
    np.testing.assert_allclose([*map(interval, draws)], expected, atol=0.1 * error)


def test_published_scores_stand_only_beside_the_published_test():
    found = comparisons([run(10, splits={"ood": {"size": 5, "checksum": "b"}})], print)[0]
    table = scores_table(found, ["all"], [Quoted("A paper", "vqacp", "classic", ["all"], {"theirs": [99.0]})])
    assert not table.quoted and "has 5 questions, not 219,928" in table.notes[0]
