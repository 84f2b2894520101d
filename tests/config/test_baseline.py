"""What `baseline`, `metric` and a sweep beside `validation` mean."""

import pytest
from project import SELECTION, SEMI

from fedrepro.errors import InputError

SWEPT = {"method": "powd", "sweep": {"candidates": [3, 4]}}
GRID = ["Pow-d, candidates=3", "Pow-d, candidates=4"]


def entry(plan, methods=("random", "powd"), **settings):
    study = SELECTION | {"methods": list(methods), "method_settings": {}} | settings
    return plan(study).manifest.studies[0]


@pytest.mark.parametrize("typed", ["Rand", "rand", "random"])
def test_a_baseline_is_a_label_or_a_method(plan, typed):
    assert entry(plan, baseline=typed).baseline == ["Rand"]


def test_a_sweep_is_tuned_only_with_a_validation_split(plan):
    assert entry(plan, ["random", SWEPT]).tuned == {}
    tuned = entry(plan, ["random", SWEPT], validation=0.1, baseline="powd")
    assert (tuned.tuned, tuned.baseline) == ({"Pow-d, tuned": GRID}, GRID)


def test_a_sweep_over_the_partition_is_not_tuned(plan):
    swept = {"method": "random", "sweep": {"clients": [5, 10]}}
    assert entry(plan, [swept], validation=0.1).tuned == {}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"baseline": "FedAvg"}, "names no method. Use one of these labels: Rand; Pow-d"),
        ({"baseline": "powd", "methods": ["random", SWEPT]}, "names 2 methods"),
        ({"baseline": GRID[0], "methods": ["random", SWEPT], "validation": 0.1}, "validation"),
        ({"baseline": "Rand", "methods": ["random"]}, "no other method"),
        ({"metric": "f1"}, "balanced_accuracy"),
        ({"metric": "rounds_to_target", "target": None}, "target"),
    ],
)
def test_what_cannot_be_compared_is_refused(plan, settings, words):
    with pytest.raises(InputError, match=words):
        entry(plan, **settings)


def test_a_warm_up_is_no_baseline_for_rounds_to_target(plan):
    study = SEMI | {"methods": ["fedavg-lower", "cbafed"], "metric": "rounds_to_target"}
    assert plan(study | {"target": 0.5, "baseline": "cbafed"}).manifest.studies[0].baseline
    with pytest.raises(InputError, match="ends with its warm-up"):
        plan(study | {"target": 0.5, "baseline": "fedavg-lower"})


def test_neither_changes_a_run(plan):
    assert entry(plan, baseline="Rand", metric="auc").runs == entry(plan).runs
