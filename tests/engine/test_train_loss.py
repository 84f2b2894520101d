"""The column `train_loss`: the mean loss over the steps of a round's real turns."""

import warnings
from math import inf, log

import by_hand
import numpy as np
import pytest
import tiny
import torch
import torch.nn.functional as F

from fedrepro import Method, Selector
from fedrepro.engine.feedback import mean_loss


def train_losses(run):
    return [row["train_loss"] for row in run.state.history.table()]


class Trying(Selector):
    def select(self, server, count):
        server.trial([2])
        server.train([2])
        return [0, 1]


def test_it_is_the_mean_over_the_steps_of_the_real_turns():
    clients = by_hand.ADDS_ONE, by_hand.ADDS_A_FIFTH, [(0, (1, 99))]
    run = by_hand.run(Trying(), *clients, labelled=None, batch_size=2, rounds=1)
    assert train_losses(tiny.finish(run)) == [None, pytest.approx(-(log(0.5) + 2 * log(0.9)) / 3)]


@pytest.mark.parametrize("optimiser", [None, "scaffold"])
def test_the_mlps_fast_path_gives_what_the_general_path_does(optimiser):
    def losses(fast_paths):
        options = {"optimiser": optimiser and tiny.optimiser(optimiser), "local_epochs": 2}
        return train_losses(tiny.finished(rounds=2, fast_paths=fast_paths, **options))[1:]

    assert losses(True) == pytest.approx(losses(False), rel=1e-5)


def test_a_warm_up_has_it_and_a_round_without_a_step_has_none():
    method, options = tiny.case("fed-consist", rounds=1)
    is_blank = [loss is None for loss in train_losses(tiny.finished(method, **options))]
    assert is_blank == [True, False, False, False, True, False]

    class Nobody(Selector):
        def select(self, server, count):
            return []

    assert train_losses(tiny.finished(Nobody(), rounds=1)) == [None, None]


class Stepping(Method):
    def round(self, server, cohort):
        client = server.client(0)
        for images, labels in client.labelled_batches():
            self.step(client, F.cross_entropy(client.logits(images), labels))
        return client.weights()


def test_steps_without_a_loss_are_left_out():
    class Mixed(Stepping):
        def step(self, client, loss):
            loss.backward(retain_graph=True)
            client.step()
            if self.gives_one:
                client.step(0 * client.model.w.sum() + 7)

    for gives_one, expected in [(False, None), (True, 7)]:
        method = Mixed()
        method.gives_one = gives_one
        run = tiny.finish(by_hand.run(method, by_hand.ADDS_ONE, rounds=1))
        assert train_losses(run) == [None, expected]


def test_a_loss_that_is_not_finite_is_no_divergence():
    class Endless(Stepping):
        def step(self, client, loss):
            client.step(loss + inf)

    run = tiny.finished(Endless(), rounds=2)
    assert train_losses(run) == [None, inf, inf]
    assert run.state.diverged_round is None


def test_a_plugin_that_counts_it_has_the_whole_column():
    class Counting(Method):
        def round(self, server, cohort):
            if server.round == 2:
                server.count("train_loss", 0.25)
                server.count("train_loss", 0.5)
            return server.fedavg(cohort)

    run = tiny.finished(Counting(), rounds=3)
    assert train_losses(run) == [0, 0, 0.75, 0]
    assert run.state.history.table()[0].keys() == tiny.begun().state.history.table()[0].keys()


def test_it_is_blank_in_the_rounds_that_an_older_version_trained():
    run = tiny.begun(rounds=2)
    run.advance()
    run.state.history.rows[1] = {"phase": "train", "round": 1, "loss": 1.0}
    assert [loss is None for loss in train_losses(tiny.finish(run))] == [True, True, False]


def test_a_gpu_is_waited_for_once_and_gives_the_mean_of_its_replayed_steps(gpu):
    run = tiny.begun(device=gpu, model="small-cnn", batch_size=5)
    run.server.train([0, 1, 2])
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with warnings.catch_warnings(record=True) as waits:
            warnings.simplefilter("always")
            found = mean_loss(run.dispatcher.traces())
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(waits) == 1
    batches = [batch for answer in run.server.feedback().values() for batch in answer.losses()]
    assert found == pytest.approx(np.mean([batch.mean() for batch in batches]), rel=1e-5)
