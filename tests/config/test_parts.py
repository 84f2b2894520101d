"""Naming a selector and an optimiser."""

import json
from pathlib import Path

import numpy as np
import pytest
from project import ROOT, SELECTION, SEMI

import fedrepro
from fedrepro.data.partition import PartitionSettings, class_counts, deal
from fedrepro.errors import InputError
from fedrepro.plan.status import check_memory, describe

PLAIN = {key: value for key, value in SELECTION.items() if key != "method_settings"}
PARTIAL = SEMI | {"clients_per_round": 2}


def runs(planned):
    return {run.label: run for run in planned.manifest.runs}


def test_parts_are_named_in_labels_and_changes(plan):
    fedprox = {"method": "fedcor", "optimiser": {"name": "FedProx", "mu": 0.1}}
    swept = {"method": "afl", "optimiser": "fedavgm", "sweep": {"optimiser.server_lr": [0.5, 1]}}
    found = runs(plan(PLAIN | {"methods": [fedprox, swept]}))
    assert {label: run.changes for label, run in found.items()} == {
        "FedCor + FedProx, optimiser.mu=0.1": {"optimiser": "fedprox", "optimiser.mu": 0.1},
        "AFL + FedAvgM, optimiser.server_lr=0.5": {
            "optimiser": "fedavgm",
            "optimiser.server_lr": 0.5,
        },
        "AFL + FedAvgM, optimiser.server_lr=1.0": {"optimiser": "fedavgm"},
    }


def test_the_defaults_by_name_are_the_same_run(plan):
    named = {"method": "cbafed", "selector": "random", "optimiser": "fedavg"}
    assert runs(plan(SEMI | {"methods": [named]})) == runs(plan(SEMI))


def test_a_studys_optimiser_is_for_entries_with_rounds_that_name_none(plan):
    methods = ["fedavg-lower", "cbafed", {"method": "fedirm", "optimiser": "fedavg"}]
    found = runs(plan(SEMI | {"optimiser": "scaffold", "methods": methods}))
    assert list(found) == ["FedAvg lower bound", "CBAFed + SCAFFOLD", "FedIRM"]


def test_all_combinations_share_the_supervised_warmup(plan):
    sweep = {"selector": ["random", "fedcor", "oort"], "optimiser": ["fedavg", "fedyogi"]}
    planned = plan(PARTIAL | {"methods": [{"method": "cbafed", "sweep": sweep}]})
    kinds = [job.kind for job in planned.jobs.values()]
    assert (kinds.count("run"), kinds.count("warmup"), kinds.count("gp-warmup")) == (6, 1, 0)
    assert "CBAFed + FedCor + FedYogi" in runs(planned)


def test_fedcors_warmup_is_shared_only_under_one_optimiser(plan):
    sweep = {"optimiser": ["fedavg", "fedprox"], "anneal": [0.5, 0.9]}
    planned = plan(SELECTION | {"methods": [{"method": "fedcor", "sweep": sweep}]})
    assert [job.kind for job in planned.jobs.values()].count("gp-warmup") == 2


def test_method_settings_reach_a_selector(plan):
    study = PARTIAL | {"methods": [{"method": "cbafed", "selector": "powd"}]}
    [job] = plan(study | {"method_settings": {"powd": {"candidates": 3}}}).targets
    assert job.settings["selector"]["candidates"] == 3
    assert job.corrections == ["CBAFed counts the classes of clients that sit a round out"]
    assert plan(SEMI | {"clients_per_round": 5}).targets[0].corrections == []


def test_only_singles_out_an_optimiser(plan):
    study = PLAIN | {"methods": ["afl", {"method": "afl", "optimiser": "scaffold"}]}
    [job] = plan(study, only="scaffold").targets
    assert "SCAFFOLD" in job.title


@pytest.mark.parametrize(
    ("study", "entry", "message"),
    [
        (PARTIAL, {"method": "rscfed", "selector": "powd"}, "draws subsets of clients by itself"),
        (PARTIAL, {"method": "cbafed", "selector": "fedirm"}, "There is no selector 'fedirm'"),
        (PARTIAL, {"method": "cbafed", "selector": "gaussian-check"}, "plain FedAvg alone"),
        (PARTIAL, {"method": "fedcor"}, "{method: cbafed, selector: fedcor}"),
        (SEMI, {"method": "cbafed", "selector": "afl"}, "every client trains in each round"),
        ({"extends": "fedavg/iid"}, "powd", "the selector 'powd' has no effect, as every client"),
        (PLAIN | {"sweep": {"lr": [1, 2]}}, "powd", "Set it in an entry of `methods`"),
        (SEMI, {"method": "fedavg-lower", "optimiser": "fedprox"}, "fedavg-lower has no rounds"),
        (PLAIN, {"method": "fedcor", "selector": "powd"}, "it is a selector itself"),
        (PLAIN, {"method": "fedprox"}, "{method: random, optimiser: fedprox}"),
        (PLAIN, {"method": "afl", "optimiser": "adam"}, "`client_optimiser: adam`"),
        (PLAIN, {"method": "afl", "optimizer": "fedprox"}, "Did you mean 'optimiser'"),
        (PLAIN, {"method": "afl", "optimiser": {"mu": 1}}, "give it a `name`"),
        (PLAIN, {"method": "afl", "optimiser": ["fedprox"]}, "list them under `sweep`"),
        (PLAIN, {"method": "afl", "optimiser": "fedprox", "mu": 1}, "{name: fedprox, mu: …}"),
        (PLAIN, {"method": "afl", "optimiser": {"name": "fedprox", "mu": -1}}, "optimiser: mu: "),
        (PLAIN, {"method": "afl", "sweep": {"optimiser.mu": [1]}}, "fedavg has no setting 'mu'"),
        (PLAIN, {"method": "afl", "client_optimiser": "adam", "momentum": 0.5}, "clients use adam"),
        (PLAIN, {"method": "afl", "reset_momentum": True}, "there is no momentum"),
        (PLAIN, {"method": "afl", "partition": "dirichlet-parts"}, "concentrations: list from 1"),
        (PLAIN, {"method": "hics", "model": "net.py:net"}, "bias of the output layer"),
        (PLAIN, {"method": "afl", "optimiser": "net.py:net"}, "subclass of Optimiser"),
        (
            PLAIN | {"optimiser": "fedprox"},
            {"method": "afl", "optimiser": "fedavg"},
            "overrides it",
        ),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_reason(plan, study, entry, message):
    Path("net.py").write_text(
        "from torch import nn\n"
        "def net(shape, classes):\n"
        "    return nn.Sequential(nn.Flatten(), nn.Linear(784, classes, bias=False))\n"
    )
    with pytest.raises(InputError) as refusal:
        plan(study | {"methods": [entry]})
    assert message in str(refusal.value)


def test_a_selector_may_say_that_it_matters_when_all_clients_may_train(plan):
    Path("mine.py").write_text(
        "from fedrepro import Selector\n"
        "class Mine(Selector):\n"
        "    matters_when_all_may_train = True\n"
        "    def select(self, server, count):\n"
        "        return {id: 1 + id for id in range(count)}\n"
    )
    study = {"extends": "fedavg/iid", "seeds": [1], "methods": ["random", "mine.py:Mine"]}
    assert len(plan(study).targets) == 2


@pytest.mark.parametrize(
    "entry", [{"method": "random", "optimiser": "scaffold"}, "divfl", "clustered"]
)
def test_state_for_each_client_is_estimated_and_refused_past_the_memory(plan, entry):
    study = {
        "extends": "fedcor/cifar10-2spc",
        "model": "resnet18",
        "seeds": [1],
        "methods": [entry],
    }
    planned = plan(study)
    assert "keeps 4.5 GB for its clients" in describe(planned)
    check_memory(planned.unfinished(), 5000)
    with pytest.raises(InputError, match=r"4\.5 GB for its clients, and this machine has 4\.0 GB"):
        check_memory(planned.unfinished(), 4000)


def test_a_step_that_cannot_fit_is_refused_but_a_full_batch_that_can_is_not(plan):
    study = {"extends": "fedcor/cifar10-2spc", "seeds": [1], "methods": ["random"]}
    huge = plan(study | {"model": "resnet18", "image_size": 1024, "batch_size": 1000})
    with pytest.raises(InputError, match=r"need roughly 1,2\d\d\.\d GB, and this machine has 24"):
        check_memory(huge.unfinished(), 24_000)
    check_memory(plan(study | {"batch_size": 100_000}).unfinished(), 4000)


def test_the_example_of_an_own_optimiser_is_short_and_is_fedprox(plan):
    example = ROOT / "examples/proximal.py"
    assert len(example.read_text().splitlines()) < 20
    entries = [
        {"method": "random", "label": label, "optimiser": {"name": name, "mu": 0.5}}
        for label, name in (("own", f"{example}:Proximal"), ("ours", "fedprox"))
    ]
    plan(PLAIN | {"methods": [*entries, "random"], "fast_paths": False})
    own, ours, plain = (
        fedrepro.train("study.yaml", "selection", label, 1) for label in ("own", "ours", "Rand")
    )
    assert (
        own.rounds["loss"].tolist() == ours.rounds["loss"].tolist() != plain.rounds["loss"].tolist()
    )
    assert json.dumps(own.record["settings"]["optimiser"]).endswith('Proximal", "mu": 0.5}')


def test_each_of_hics_parts_has_a_like_share_of_every_class():
    labels, values = np.repeat(np.arange(10), 6000), (0.001, 0.002, 0.005, 0.01, 0.2)
    settings = PartitionSettings(
        partition="dirichlet-parts", concentrations=values, min_client_size=240
    )
    counts = class_counts(deal(labels, 50, settings, np.random.default_rng(1)), labels, 50, 10)
    assert (counts.reshape(5, 10, 10).sum(1) == 1200).all()
    assert counts.sum(1).min() >= 240
    purity = (counts.max(1) / counts.sum(1)).reshape(5, 10).mean(1)
    assert purity[0] > 0.95 > 0.7 > purity[-1]
