"""What a release must not change without saying so: numbers, keys and signatures."""

import hashlib
import inspect
import json
import re
from contextlib import chdir
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
from project import ROOT, STALE
from release import pin

import fedrepro
from fedrepro.config.registry import METHODS
from fedrepro.config.studies import load_config
from fedrepro.engine.training import Training
from fedrepro.paths import config_file
from fedrepro.plan.planner import make_plan

pytestmark = pytest.mark.xdist_group("pinned")
REFERENCES = pin.pinned_runs()
RELEASED = json.loads(Path(__file__).with_name("keys.json").read_text())
UNDECLARED = "A result has changed. If that is meant, name a correction: see CONTRIBUTING.md."


@pytest.fixture(scope="module", autouse=True)
def empty_folder(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("pinned")):
        yield


def compare(name):
    # Other processors' kernels moved these by at most 2e-5 in float32, and 4e-12 in float64.
    tolerance = 2e-4 if name.startswith(pin.STACKED) else 1e-6
    found = pin.numbers(name)
    for measure, pinned in REFERENCES[name]["numbers"].items():
        np.testing.assert_allclose(found[measure], pinned, 0, tolerance, err_msg=UNDECLARED)


@pytest.mark.parametrize("name", REFERENCES)
def test_a_reference_run_gives_its_pinned_numbers(name):
    compare(name)


@pytest.mark.parametrize("name", ["stacked-mlp: Rand", "semi: FedAvg upper bound"])
def test_a_learning_rate_that_is_a_thousandth_off_is_noticed(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rate = Training.rate
    monkeypatch.setattr(Training, "rate", lambda *given: 1.001 * rate(*given))
    with pytest.raises(AssertionError, match="A result has changed"):
        compare(name)


def test_every_method_has_a_reference_run_pinned_under_its_key():
    studies = pin.studies()
    assert {run.method for study in studies for run in study.runs} == set(METHODS)
    keys = pin.keys_in(studies)
    assert keys.keys() == REFERENCES.keys(), STALE
    assert keys == {name: entry["key"] for name, entry in REFERENCES.items()}, pin.CHANGED_KEY


@pytest.mark.parametrize("scale", RELEASED)
def test_a_scale_has_its_released_keys(scale):
    digests = {
        study.name: hashlib.sha256(" ".join(run.key for run in study.runs).encode()).hexdigest()
        for study in make_plan(load_config(config_file(scale))).manifest.studies
    }
    assert {name: digests[name][:16] for name in RELEASED[scale]} == RELEASED[scale]


SIGNATURES = """
train(config, study, method, seed)
load_run(folder, study=None, method=None, seed=None)
load_results(folder)
average(models, importance=None)
fit_embeddings(embeddings, loss_changes, weights=None, steps=100, noise=0.01, lr=0.01)
select_clients(embeddings, shares, count, penalties=None, noise=0.01)
class_thresholds(counts, base=0.84, cap=0.95)
tail_classes(counts, cutoff=0.03)
pseudo_labels(probabilities, thresholds, tail=False)
Update(client, labelled, weights, importance)
TrainedRun.model(self)
TrainedRun.predict(self, images)
TrainedRun.write_predictions(self, images, file)
Results.details(self, key)
Selector.select(self, server, count)
Selector.start(self, server)
Selector.observe(self, server, cohort)
Selector.details(self, server)
Method.round(self, server, cohort)
SemiSupervised.train_unlabelled(self, server, client)
SemiSupervised.train_labelled(self, server, client)
SemiSupervised.aggregate(self, server, updates)
SemiSupervised.start(self, server)
SemiSupervised.details(self, server)
Server.client_losses(self, clients=None, weights=None)
Server.fedavg(self, cohort, discard=None)
Server.train(self, cohort, discard=None)
Server.client(self, id, discard=None)
Server.class_counts(self, id)
Server.rng(self, purpose='selection')
Server.log(self, name, value)
Client.weights(self)
Client.view(self, epoch, which=0, among=None)
Client.strong_view(self, epoch, which=0)
Client.batches(self, epoch, among=None, size=None)
Client.logits(self, images)
Client.predict(self, images, model=None)
Client.step(self, loss=None)
Client.train_epoch(self, epoch, labels=None, view=None)
Client.report(self, labels)
Client.rng(self, purpose, epoch=0)
"""


@pytest.mark.parametrize("released", SIGNATURES.strip().splitlines())
def test_a_call_that_the_manual_shows_has_its_released_signature(released):
    name = released.partition("(")[0]
    parameters = inspect.signature(attrgetter(name)(fedrepro)).parameters.values()
    bare = [str(each.replace(annotation=each.empty)) for each in parameters]
    assert f"{name}({', '.join(bare)})" == released


def shown_in_the_manual():
    """Each call in the first column of a table of members, with the classes that it may be of."""
    owners = {
        "A selector": [fedrepro.Selector],
        "A semi-supervised method": [fedrepro.SemiSupervised],
        "A method": [fedrepro.Method],
        "An optimiser": [fedrepro.Optimiser],
        "`Feedback`": [fedrepro.Feedback],
        "`Server`": [fedrepro.Server],
        "`Client`": [fedrepro.Client],
    }
    for section in (ROOT / "docs/extending.md").read_text().split("\n## "):
        for owner in owners.get(section.partition("\n")[0], ()):
            for cell in re.findall(r"^\| (.*?) \|", section, re.M):
                yield from ((owner, call) for call in re.findall(r"`(\w+\(.*?\))`", cell))


def test_the_manuals_signatures_are_those_of_the_code():
    shown = list(shown_in_the_manual())
    assert len(shown) > 20
    for owner, call in shown:
        name = call.partition("(")[0]
        _, *parameters = inspect.signature(getattr(owner, name)).parameters.values()
        bare = [str(each.replace(annotation=each.empty)) for each in parameters]
        assert call.replace('"', "'") == f"{name}({', '.join(bare)})"
