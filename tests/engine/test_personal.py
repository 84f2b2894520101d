"""Each client is scored with its personal model, and the run is none the wiser."""

import random
from pathlib import Path

import by_hand
import numpy as np
import pytest
import tiny
import torch
import yaml
from PIL import Image
from project import SELECTION, listed_only

import fedrepro
from fedrepro import InputError, Method
from fedrepro.config.studies import load_config
from fedrepro.engine.personal import score_clients, try_personal_models
from fedrepro.engine.scoring import class_recalls
from fedrepro.plan.planner import make_plan

IMAGES = [(0, (80, 20)), (0, (40, 60)), (1, (10, 90)), (1, (60, 40))]


class Shifted(Method):
    def start(self, server):
        self.personal = [0, np.log(2), -np.log(2), np.nan]  # state may have the hook's name

    def personal(self, server, id):
        return {"w": torch.tensor([self.personal[id]])}


def test_a_row_has_the_recalls_of_one_clients_model():
    clients = [[image] for image in IMAGES]
    run = tiny.finish(by_hand.run(Shifted(), *clients, labelled=None, learns=True, rounds=1))
    scores = score_clients(run)
    # Doubling the odds of class 0 wins it the second image, and halving them loses it the fourth.
    assert scores.recalls["client_recalls"].tolist() == [[0.5, 0.5], [1, 0.5], [0.5, 1], [0, 0]]
    assert list(scores.recalls) == ["client_recalls"]
    assert not scores.logits


def test_a_class_with_no_image_has_no_recall():
    recalls = class_recalls(np.eye(3, dtype=np.float32), np.array([0, 0, 1]))
    np.testing.assert_equal(recalls, [0.5, 0, np.nan])


def test_state_that_is_named_personal_is_no_hook():
    class Released(Method):
        def start(self, server):
            self.personal = {}

    run = tiny.finished(Released(), rounds=1)
    try_personal_models(run)
    assert not score_clients(run).recalls


def test_a_run_that_diverged_is_not_scored():
    run = tiny.finished(FineTuned(), lr=1e30, rounds=2)
    assert run.state.diverged_round
    assert not score_clients(run).recalls


class FineTuned(Method):
    """Its hook does all that could leave a trace."""

    def start(self, server):
        self.calls = [torch.zeros(1, requires_grad=True) + 1]  # which `deepcopy` refuses

    def round(self, server, cohort):
        server.count("calls", len(self.calls))
        return server.fedavg(cohort)

    def personal(self, server, id):
        self.calls.append(random.random() + np.random.rand() + torch.rand(1))  # noqa: NPY002
        server.count("asked", 1)
        server.log("losses", server.client_losses([id]))
        return server.train([id])[0]


@pytest.mark.parametrize("optimiser", [None, "scaffold"])
def test_the_hook_may_train_and_leaves_no_trace(optimiser):
    def outcome(after_each_round):
        options = {"optimiser": optimiser and tiny.optimiser(optimiser), "momentum": 0.9}
        run = tiny.begun(FineTuned(), rounds=3, clients_per_round=2, **options)
        draws = []
        while not run.done:
            run.advance()
            after_each_round(run)
            draws += [random.random(), np.random.rand(), torch.rand(1).item()]  # noqa: NPY002
        history = run.state.history
        weights = [tensor.tolist() for tensor in run.server.weights.values()]
        return history.table(), history.tally, history.series, draws, weights

    assert outcome(try_personal_models) == outcome(score_clients) == outcome(lambda run: None)


PLUGIN = """
import torch
from fedrepro import Method

CALLS = []

class Mine(Method):
    def round(self, server, cohort):
        print("trains round", server.round)
        self.seen = dict.fromkeys(cohort, server.weights)
        return server.fedavg(cohort)

    def {hook}
"""
OF_CLASS_ID = "personal(self, server, id): "
OF_CLASS_ID += "return server.weights | {'7.bias': 1e3 * torch.eye(server.classes)[id % 2]}"


@pytest.fixture
def configure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(hook, study=SELECTION):
        Path("mine.py").write_text(PLUGIN.format(hook=hook))
        study = listed_only(study | {"methods": ["mine.py:Mine", "random"]})
        Path("study.yaml").write_text(yaml.safe_dump({"studies": [study]}))
        return make_plan(load_config(Path("study.yaml").absolute()))

    return write


def train(method="Mine"):
    return fedrepro.train("study.yaml", "selection", method, 1)


FAULTS = {
    "personal(self, id): pass": r"mine.py: Mine has a `personal` that does not take \(self, server",
    "personal(self, server, id): pass": r"from `personal`, but for client \d it returned NoneType",
    "personal(self, server, id): return {}": "it left out '1.weight'",
    "personal(self, server, id): return server.weights | {'x': 0}": "'x', which the model lacks",
    "personal(self, server, id): return server.weights | {'1.bias': torch.ones(2)}": (
        r"'1.bias' is no tensor of shape \(64,\)"
    ),
    "personal(self, server, id): server.weights['1.bias'] += 1": "changed server.weights",
    "personal(self, server, id): return CALLS.append(id) or server.weights": "CALLS changes",
    "personal(self, server, id): return self.seen[id]": "",
}


@pytest.mark.parametrize("hook", FAULTS)
def test_a_faulty_hook_fails_in_round_1(configure, capsys, hook):
    configure(hook)
    with pytest.raises((InputError, KeyError), match=FAULTS[hook] or None):
        train()
    assert "trains round 2" not in capsys.readouterr().out


def test_only_a_method_with_the_hook_is_trained_again(configure):
    mine, built_in = configure(OF_CLASS_ID).targets
    assert "each client is scored with its `personal` model" in mine.corrections
    assert not built_in.corrections
    mine, _ = configure("start(self, server): self.personal = {}").targets
    assert not any("personal" in name for name in mine.corrections)


def test_a_run_stores_the_recalls_on_the_test_set_and_on_the_validation_split(configure):
    configure(OF_CLASS_ID, SELECTION | {"validation": 0.25})
    expected = np.eye(10)[np.arange(10) % 2]
    own, plain = train(), train("random")
    np.testing.assert_equal(own.details["client_recalls"], expected)
    np.testing.assert_equal(own.details["validation_client_recalls"], expected)
    assert own.rounds.equals(plain.rounds)
    assert "client_recalls" not in plain.details
    by_client = plain.details["validation_client_recalls"].mean(1)
    assert by_client == pytest.approx(10 * [plain.rounds["validation_balanced_accuracy"].iloc[-1]])


def test_with_sites_each_clients_logits_are_stored(configure):
    Path("scans").mkdir()
    rng = np.random.default_rng(0)
    rows = ["file,label,site"]
    for number in range(60):
        Image.fromarray(rng.integers(256, size=(28, 28), dtype=np.uint8)).save(
            f"scans/{number}.png"
        )
        rows.append(f"{number}.png,{'ab'[number % 2]},{['Oslo', 'Lima', 'Pune'][number % 3]}")
    Path("labels.csv").write_text("\n".join(rows))
    study = SELECTION | {"dataset": {"images": "scans", "table": "labels.csv"}}
    del study["clients"]
    configure(OF_CLASS_ID, study)
    train()
    [stored] = [np.load(path) for path in Path().rglob("logits.npz")]
    assert stored["personal_logits"].shape == (3, *stored["logits"].shape)
    assert (stored["personal_logits"].argmax(2).T == [0, 1, 0]).all()
