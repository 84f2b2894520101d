"""One weight, from 1. Client 0 has the loss y²/2 and one image, and client 1 (y − 4)² and three."""

import by_hand
import pytest
import tiny
import torch

from fedrepro import Method, Optimiser, average
from fedrepro.errors import InputError

LOSSES = [lambda y: y**2 / 2, lambda y: (y - 4) ** 2]
EXTRAS = {"momentum": 0.5, "weight_decay": 0.1, "clip_norm": 4}
ADAPTIVE = {"server_lr": 1, "beta2": 0.5, "tau": 0.5}


class Quadratics(Method):
    def round(self, server, cohort):
        models = []
        for id in cohort:
            client = server.client(id)
            for _ in client.epochs:
                client.step(LOSSES[id](client.model.w).sum())
            models.append(client.weights())
        return average(models, server.sizes[cohort])


def started(name, settings=None, cohorts=None, **training):
    optimiser = tiny.optimiser(name, **settings or {}) if isinstance(name, str) else name
    options = {"labelled": None, "lr": 0.25, "local_epochs": 2, "rounds": 2} | training
    options |= {"optimiser": optimiser, "clients_per_round": 1 if cohorts else 2}
    run = by_hand.run(Quadratics(), by_hand.ADDS_ONE, by_hand.ADDS_A_FIFTH, **options)
    run.state.weights = {"w": torch.ones(1)}
    if cohorts:
        run.selector.select = lambda server, count: [cohorts[(server.round - 1) % 2]]
    return run


@pytest.mark.parametrize(
    ("name", "settings", "options", "expected"),
    [
        ("fedavg", {}, {}, [2.578125, 3.095947]),
        ("fedprox", {"mu": 1}, {}, [2.3125, 2.886719]),
        ("scaffold", {}, {}, [2.578125, 3.158936]),
        ("scaffold", {}, {"cohorts": [1, 0]}, [3.25, 3.304688]),
        ("fedavgm", {}, {}, [2.578125, 4.516260]),
        ("fedavgm", {"nesterov": True}, {}, [3.998438, 4.447463]),
        ("fedadam", ADAPTIVE, {}, [1.094466, 1.252806]),
        ("fedyogi", ADAPTIVE, {}, [1.091602, 1.229717]),
        ("fedavg", {}, EXTRAS, [2.656875, 3.621051]),
        ("fedprox", {"mu": 1}, EXTRAS, [2.500625, 3.345557]),
        ("fedprox", {"mu": 1}, EXTRAS | {"reset_momentum": True}, [2.500625, 3.050116]),
        ("scaffold", {}, EXTRAS, [2.656875, 3.690045]),
    ],
)
def test_two_rounds(name, settings, options, expected):
    assert by_hand.weights(started(name, settings, **options)) == pytest.approx(expected, abs=1e-5)


def test_scaffolds_variates_and_its_cost():
    run = started("scaffold")
    run.advance()
    assert [run.optimiser.variates[id]["w"].item() for id in (0, 1)] == [0.875, -4.5]
    assert run.optimiser.variate["w"].item() == -3.15625
    run.advance()
    assert run.optimiser.variate["w"].item() == pytest.approx(-1.161621, abs=1e-5)
    assert tiny.column(run, "extra_models_sent")[1:] == [2, 2]


@pytest.mark.parametrize(
    ("name", "settings", "options", "limit"),
    [
        ("scaffold", {}, {}, 24 / 7),
        ("scaffold", {}, {"cohorts": [0, 1]}, 24 / 7),
        ("scaffold", {}, {"momentum": 0.9, "local_epochs": 10, "lr": 0.01}, 24 / 7),
        ("fedavg", {}, {}, 144 / 43),
        ("fedavgm", {}, {"rounds": 300}, 144 / 43),
        ("fedyogi", {"server_lr": 0.1}, {"rounds": 500}, 144 / 43),
    ],
)
def test_only_scaffold_removes_the_drift(name, settings, options, limit):
    run = started(name, settings, **{"rounds": 100, "evaluate_every": 1000} | options)
    assert by_hand.weights(run)[-1] == pytest.approx(limit, abs=1e-4)


def test_many_steps_of_fedprox_end_at_the_proximal_points():
    run = started("fedprox", {"mu": 1}, local_epochs=200, rounds=1)
    assert by_hand.weights(run) == pytest.approx([(0.5 + 3 * 3) / 4])


@pytest.mark.parametrize("hook", ["correction", "server_step"])
@pytest.mark.parametrize("result", [None, {"w": torch.ones(2)}, {"v": torch.ones(1)}])
def test_a_users_hook_must_return_what_fits(hook, result):
    wrong = type("Wrong", (Optimiser,), {hook: lambda *_: result, "__module__": __name__})
    with pytest.raises(InputError, match=f"Wrong must return tensors from {hook}"):
        started(wrong()).advance()
