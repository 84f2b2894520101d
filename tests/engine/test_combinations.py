"""Any selector, method and optimiser together."""

from dataclasses import replace
from pathlib import Path

import by_hand
import numpy as np
import pytest
import tiny
from numpy.testing import assert_equal

from fedrepro import Optimiser
from fedrepro.config.effects import check_effects
from fedrepro.config.registry import METHODS, OPTIMISERS, SELECTORS
from fedrepro.config.studies import load_study
from fedrepro.config.suitability import check_suited
from fedrepro.config.variants import variants_of
from fedrepro.data.summary import Summary
from fedrepro.errors import InputError

SIZES = (24, 12, 16, 20, 9, 14)
SEMI = tiny.SEMI | {"sizes": SIZES, "labelled": [0, 3], "clients_per_round": 3, "rounds": 4}
RIVALS = [name for name in SELECTORS if name != "gaussian-check"]
STATEFUL = [("cbafed", "scaffold"), ("fedirm", "fedadam"), ("fed-consist", "fedavgm")]


def parts(method, selector, optimiser):
    first = tiny.case(method)[0]
    selector = {"selector": tiny.case(selector)[0]} if selector != "random" else {}
    return first, selector | {"optimiser": tiny.optimiser(optimiser)}


def refusal(method, selector, optimiser, is_semi):
    entry = {"method": method, "selector": selector, "optimiser": optimiser}
    typed = {"extends": "cbafed/cifar10" if is_semi else "fedcor/cifar10-dir", "methods": [entry]}
    study, data = load_study(typed, Path()), Summary("", 5000, 100, "")
    study = study.model_copy(update={"clients": 20, "clients_per_round": 5})
    try:
        [variant] = variants_of(study, Path())
        check_suited(variant, data)
        check_effects(study, [variant], lambda spec: data)
    except InputError as error:
        return str(error)
    return None


@pytest.mark.parametrize("seed", range(40))
def test_a_drawn_combination_is_refused_or_resumes_to_the_same_bits(seed, tmp_path):
    rng = np.random.default_rng(seed)
    method, optimiser = rng.choice(list(METHODS)).item(), rng.choice(list(OPTIMISERS)).item()
    is_semi = "labelled" in tiny.CASES[method][2]
    selector = rng.choice(list(SELECTORS)).item() if is_semi or seed % 4 == 0 else "random"
    senseless = [
        selector != "random" and (method in SELECTORS or tiny.component(method).why_no_selector),
        selector == "gaussian-check" or (method == "gaussian-check" and optimiser != "fedavg"),
        method in ("central", "fedavg-lower", "fedavg-residual"),
    ]
    if any(senseless) or refusal(method, selector, optimiser, is_semi):
        assert any(senseless)
        assert refusal(method, selector, optimiser, is_semi)
        return
    options = SEMI | (
        {} if is_semi else {"labelled": None, "model": ["mlp", "small-cnn"][seed % 2]}
    )
    options |= {"client_optimiser": rng.choice(["sgd", "sgd", "adam", "adamw"]).item(), "lr": 0.01}
    options |= {"reset_momentum": bool(rng.integers(2))}

    def make(start):
        first, others = parts(method, selector, optimiser)
        return start(first, **others, **options)

    unbroken = make(tiny.begun)
    for _ in range(rng.integers(1, 4)):
        unbroken.advance()
    (resumed := make(tiny.run)).restore(tiny.stored(unbroken, tmp_path))
    assert tiny.finish(resumed).state.diverged_round is None
    assert tiny.identical(resumed.server.weights, tiny.finish(unbroken).server.weights)
    assert_equal(resumed.state.history.rows, unbroken.state.history.rows)
    assert_equal(resumed.details(), unbroken.details())


@pytest.mark.parametrize("selector", RIVALS)
@pytest.mark.parametrize(
    "method", ["cbafed", "fed-consist", "fed-consist-fixed", "fedirm", "pseudo-label"]
)
def test_shuffling_hidden_labels_changes_no_cohort_and_no_weight(method, selector):
    data = tiny.data(sum(SIZES))
    labels, hidden = data.train_labels.copy(), ~np.isin(tiny.partition(SIZES).owners, [0, 3])
    labels[hidden] = np.random.default_rng(0).permutation(labels[hidden])
    runs = []
    for prepared in (data, replace(data, train_labels=labels)):
        first, others = parts(method, selector, "fedavg")
        options = SEMI | {"warmup_epochs": 1, "evaluate_every": 9, "held_out": 2}
        runs.append(tiny.finished(first, **others, prepared=prepared, **options))
    assert_equal(*(run.state.history.selections for run in runs))
    assert tiny.identical(*(run.server.weights for run in runs))


def test_an_unlabelled_clients_loss_is_its_entropy():
    run = by_hand.run(tiny.component("cbafed"), [(1, (80, 20))], [(1, (80, 20)), (0, (50, 50))])
    entropies = -0.8 * np.log(0.8) - 0.2 * np.log(0.2), np.log(2)
    assert run.server.client_losses() == pytest.approx([np.log(5), np.mean(entropies)])


@pytest.mark.parametrize(("method", "optimiser"), STATEFUL)
def test_a_trial_is_the_round_before_its_connection_and_leaves_only_its_cost(method, optimiser):
    def begun():
        first, others = parts(method, "random", optimiser)
        run = tiny.begun(first, **others, **SEMI)
        run.selector.select = lambda server, count: [0, 1, 4]
        run.advance()
        return run

    tried, plain, seen = begun(), begun(), []

    def select(server, count):
        server.trial([2, 3, 5])
        seen.append(server.trial([0, 1, 4]))
        return [0, 1, 4]

    tried.selector.select = select
    stepped = tiny.spy(pytest.MonkeyPatch(), plain.method, "conclude")
    for run in (tried, plain):
        run.advance()
    assert tiny.identical(seen[0], stepped[0][0][1] if stepped else plain.server.weights)
    assert tiny.identical(tiny.finish(tried).server.weights, tiny.finish(plain).server.weights)
    assert tiny.column(tried, "client_trainings")[-3:] == [9, 9, 9]
    for name in ("pseudo_share", "tail_images", "loss"):
        assert_equal(tiny.column(tried, name), tiny.column(plain, name))
    assert_equal(tried.state.history.series, plain.state.history.series)


class Counting(Optimiser):
    steps = 0

    def correction(self, step):
        self.steps += 1
        return {}


def test_a_discarded_turn_leaves_a_users_optimiser_as_it_was():
    run = tiny.begun(optimiser=Counting(), sizes=(16, 8))
    run.server.fedavg([0, 1], discard=True)
    run.server.trial([0])
    assert tiny.finish(run).optimiser.steps == 3


def test_fedcor_takes_one_sample_for_each_probe():
    selector = tiny.component("fedcor", probes=3, **tiny.SHORT_FITS)
    run = tiny.finished(selector, sizes=SIZES, clients_per_round=2, rounds=6)
    assert [round for round, _ in selector.samples] == [4, 4, 4, 6, 6, 6]
    assert len({change.tobytes() for _, change in selector.samples}) == 6
    assert tiny.column(run, "client_trainings")[-1] == 2 + 3 * 2
    assert tiny.column(run, "loss_reports")[-1] == 6 + 3 * 6


def test_cbafed_counts_the_classes_of_those_who_sit_a_round_out():
    clients = [(0, (50, 50))] * 2, [(1, (1, 99))] * 3, [(0, (99, 1))] * 5
    run = by_hand.run(tiny.component("cbafed"), *clients, rounds=3, clients_per_round=1)
    run.selector.select = lambda server, count: [[1, 2, 1][server.round - 1]]
    counts = []
    while not run.done:
        run.advance()
        counts.append(run.method.counts.tolist())
    assert counts == [[2, 3], [7, 3], [7, 3]]
