"""FixMatch, SAGE and FlexMatch's thresholds, and every method in each scenario of labels."""

from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
import torch.nn.functional as F
from numpy.testing import assert_equal

from fedrepro.config.registry import OPTIMISERS, SELECTORS
from fedrepro.engine.client import Client
from fedrepro.semisupervised.fixmatch import unlabelled_loss
from fedrepro.semisupervised.flexmatch import flexible_labels, flexible_thresholds

LOCAL = torch.tensor([[0.98, 0.01, 0.01], [0.96, 0.03, 0.01], [0.6, 0.3, 0.1], [0.9, 0.05, 0.05]])
GLOBAL = torch.tensor([[0.08, 0.88, 0.04], [0.7, 0.2, 0.1], [0.01, 0.02, 0.97], [0.05, 0.9, 0.05]])
SIZES = (24, 18, 16, 20, 9, 14)
OPTIONS = tiny.SEMI | {"sizes": SIZES, "clients_per_round": 3, "rounds": 3, "batch_size": 4}
SCENARIOS = ["labelled-clients", "every-client", "server"]
EVERYWHERE = ["fedavg-lower", "cbafed", "fed-consist-fixed", "flexmatch", "fixmatch", "sage"]
SUITED = [(method, scenario) for method in EVERYWHERE for scenario in SCENARIOS]
SUITED += [("fed-consist", "server"), ("fedirm", "server"), ("pseudo-label", "every-client")]


@pytest.mark.parametrize(
    ("name", "settings", "loss"),
    [
        ("fixmatch", {}, 0.3466),
        ("fixmatch", {"labelled_by": "global"}, 0.4024),
        ("sage", {}, 0.7041),
    ],
)
def test_the_worked_losses(name, settings, loss):
    targets = tiny.component(name, **settings).targets(LOCAL, GLOBAL)
    strong = torch.tensor([0.5, 0.3, 0.2]).log().expand(4, 3)
    assert unlabelled_loss(strong, targets).item() == pytest.approx(loss, abs=1e-4)


def test_sages_worked_targets():
    expected = [[0.25, 0.75, 0], [1, 0, 0], [0, 0, 1], [0, 0, 0]]
    np.testing.assert_allclose(tiny.component("sage").targets(LOCAL, GLOBAL), expected, atol=1e-5)


def test_flexmatchs_worked_thresholds():
    chances = torch.tensor([*[[0.97, 0.02, 0.01]] * 4, [0.03, 0.96, 0.01], [0.3, 0.3, 0.4]])
    thresholds = flexible_thresholds(chances, 0.95)
    assert thresholds.tolist() == pytest.approx([0.95, 0.2375, 0])
    assert flexible_labels(chances, thresholds).tolist() == [0, 0, 0, 0, 1, 2]
    assert flexible_labels(chances[5:], flexible_thresholds(chances[5:], 0.95)).tolist() == [-1]


def test_a_fixmatch_turn_is_that_of_plain_pytorch():
    method = tiny.component("fixmatch", threshold=0.34, labelled_by="global", strength=2)
    run = tiny.begun(method, **OPTIONS, scenario="every-client", local_epochs=2)
    client, naive, frozen = tiny.turn(run, 1), tiny.Naive(run, 0.03), tiny.Naive(run, 0)
    known, kept = client.known_labels, 0
    labelled = (known >= 0).nonzero().flatten()
    for step in range(2 * 4):  # 18 images: 4 steps an epoch, and 2 full batches of 8 a pass
        number = step // 4 * 4 + step % 4 // 2
        batch = list(client.batches(number, size=8))[step % 2]
        drawn = labelled[client.rng("labelled batch", step).integers(len(labelled), size=4)]
        weak, strong = client.view(number)[batch], client.strong_view(number)[batch]
        logits = naive.model.train()(torch.cat([client.view(step, 1, drawn)[:], weak, strong]))
        confidence, labels = frozen.predict(weak).max(1)
        each = F.cross_entropy(logits[12:], labels, reduction="none") * (confidence >= 0.34)
        naive.step(F.cross_entropy(logits[:4], known[drawn]) + 2 * each.mean())
        kept += each.count_nonzero()
    assert 0 < kept < 64
    method.train_unlabelled(run.server, ours := tiny.turn(run, 1))
    tiny.assert_close(ours.weights(), naive.weights())


def made(start, method, scenario, selector="random", optimiser="fedavg", **options):
    selector = "random" if method == "fedavg-lower" else selector  # it takes no other
    others = {"selector": tiny.case(selector)[0], "optimiser": tiny.optimiser(optimiser)}
    return start(tiny.case(method)[0], **others | OPTIONS | options, scenario=scenario)


@pytest.mark.parametrize(("method", "scenario"), SUITED)
def test_with_any_selector_and_optimiser_a_run_resumes_to_the_same_bits(method, scenario, tmp_path):
    rivals, index = sorted(SELECTORS.keys() - {"gaussian-check"}), SUITED.index((method, scenario))
    chosen = (
        method,
        scenario,
        rivals[index % len(rivals)],
        [*OPTIMISERS][index // 2 % len(OPTIMISERS)],
    )
    unbroken = made(tiny.begun, *chosen)
    if not unbroken.done:
        unbroken.advance()
    (resumed := made(tiny.run, *chosen)).restore(tiny.stored(unbroken, tmp_path))
    assert tiny.finish(resumed).state.diverged_round is None
    assert tiny.identical(resumed.server.weights, tiny.finish(unbroken).server.weights)
    assert_equal(resumed.state.history.rows, unbroken.state.history.rows)
    assert_equal(resumed.details(), unbroken.details())


@pytest.mark.parametrize(("method", "scenario"), SUITED)
def test_only_visible_labels_change_a_weight(method, scenario):
    data, dealt = tiny.data(sum(SIZES)), tiny.in_scenario(tiny.partition(SIZES, [0]), scenario)
    hidden = ~dealt.visible if scenario == "every-client" else np.arange(sum(SIZES)) >= SIZES[0]
    selector = ["powd", "oort"][SUITED.index((method, scenario)) % 2]
    options = {"held_out": 2, "rounds": 2, "warmup_epochs": 1, "evaluate_every": 9}

    def weights(shuffled):
        labels = data.train_labels.copy()
        labels[shuffled] = np.random.default_rng(0).permutation(labels[shuffled])
        prepared = replace(data, train_labels=labels)
        run = made(tiny.finished, method, scenario, selector, prepared=prepared, **options)
        return run.server.weights

    plain = weights([])
    assert tiny.identical(plain, weights(hidden))
    assert not tiny.identical(plain, weights(~hidden))


@pytest.mark.parametrize("name", ["fixmatch", "sage", "flexmatch", "fedavg-lower"])
def test_a_client_with_no_label_and_no_confident_image_changes_nothing(name):
    method = tiny.component(name, **({} if name == "fedavg-lower" else {"threshold": 1}))
    run = tiny.begun(method, **OPTIONS | {"clients_per_round": 1}, scenario="every-client")
    before, run.selector.select = run.server.weights, lambda server, count: [5]
    assert tiny.identical(tiny.finish(run).server.weights, before)


def test_a_client_smaller_than_a_batch_takes_one_step_and_one_image_is_passed_over():
    options = OPTIONS | {"sizes": (3, 1, 9), "batch_size": 8, "rounds": 1}
    run = tiny.finished(tiny.component("sage", threshold=0), **options, scenario="every-client")
    assert tiny.column(run, "local_steps")[-1] == 1 + 0 + 1


def test_the_lower_bound_is_fedavg_on_the_labelled_parts():
    options = OPTIONS | {"clients_per_round": None, "scenario": "every-client"}
    ours = made(tiny.finished, "fedavg-lower", **options)
    visible, data = ours.partition.visible, ours.data
    parts = replace(
        data, train_images=data.train_images[visible], train_labels=data.train_labels[visible]
    )
    sizes = np.bincount(ours.partition.owners[visible])
    plain = options | {"sizes": sizes, "labelled": None, "scenario": "labelled-clients"}
    assert tiny.identical(
        ours.server.weights, tiny.finished(prepared=parts, **plain).server.weights
    )


def test_the_server_joins_every_round_outside_the_cohort_and_gets_half(monkeypatch):
    method = tiny.case("fixmatch")[0]
    averaged = tiny.spy(monkeypatch, type(method), "aggregate")
    run = tiny.finished(method, **OPTIONS, scenario="server")
    (*_, updates), mean = averaged[-1]
    assert [each.labelled for each in updates] == [False, False, False, True]
    sizes = [run.server.sizes[each.client] for each in updates[:3]]
    tiny.assert_close(mean, tiny.blend([each.weights for each in updates], [*sizes, sum(sizes)]))
    assert tiny.column(run, "client_trainings") == [0, 3, 3, 3]
    assert run.details()["label_counts"].sum(1).tolist() == [0, 0, 0, 0, 0, 24]


def test_a_selectors_own_weights_keep_the_servers_share():
    run = made(tiny.begun, "cbafed", "server")
    run.dispatcher.weigh_cohort({0: 0.5, 1: 0.5})
    assert run.server.importance(5) == pytest.approx(24 / (18 + 16))


def test_adapted_cbafed_trains_on_true_labels_and_counts_them_but_they_are_not_scored():
    method = tiny.component("cbafed", base_threshold=1, max_threshold=1, tail_classes=False)
    run = tiny.finished(method, **OPTIONS | {"clients_per_round": 6}, scenario="every-client")
    visible = run.data.train_labels[run.partition.visible]
    assert method.counts.tolist() == np.bincount(visible).tolist()
    assert tiny.column(run, "pseudo_share")[1:] == [0, 0, 0]


@pytest.mark.parametrize("strong_view", [False, True])
def test_cbafed_trains_on_the_strong_view_if_asked(strong_view, monkeypatch):
    run = tiny.begun(tiny.component("cbafed", strong_view=strong_view), **tiny.SEMI)
    epochs, labelled = (tiny.spy(monkeypatch, Client, name) for name in ("train_epoch", "predict"))
    run.method.round(run.server, np.array([1]))
    [((*_, trained_on), _)], [((_, predicted_on), _)] = epochs, labelled
    expected = tiny.turn(run, 1, round=0).strong_view(0) if strong_view else predicted_on
    assert torch.equal(trained_on[:], expected[:])
