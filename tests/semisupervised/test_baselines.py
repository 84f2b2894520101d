from dataclasses import replace
from math import exp, log

import by_hand
import numpy as np
import pytest
import tiny
import torch
from by_hand import ADDS_ONE
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import entropy

from fedrepro.errors import InputError
from fedrepro.semisupervised import fedirm, rscfed
from fedrepro.semisupervised.base import SemiSupervised, Update, raised_shares
from fedrepro.semisupervised.teacher import Teacher, teacher_decay

PAIR = tiny.SEMI | {"sizes": (24, 16)}
UNLABELLED = [name for name, (_, _, options) in tiny.CASES.items() if "labelled" in options]


def updates(*rows):
    """From (labelled, the model's one weight, size)."""
    return [
        Update(id, labelled, {"w": torch.tensor([value]), "steps": torch.tensor(100 * id)}, size)
        for id, (labelled, value, size) in enumerate(rows)
    ]


@pytest.fixture
def no_chance(monkeypatch):
    by_hand.remove_chance(monkeypatch)


@pytest.mark.parametrize("name", UNLABELLED)
def test_true_labels_of_unlabelled_clients_reach_only_the_upper_bound(name):
    honest = tiny.data(72)
    scrambled = replace(honest, train_labels=np.r_[honest.train_labels[:24], [2, 0, 0] * 16])
    models = []
    for prepared in (honest, scrambled):
        method, options = tiny.case(name, rounds=2, prepared=prepared)
        models.append(tiny.finished(method, **options).server.weights)
    assert tiny.identical(*models) == (name != "fedavg-upper")


def test_images_that_truly_lack_labels_train_the_same_and_have_no_precision():
    honest = tiny.data(72)
    blank = replace(honest, train_labels=np.r_[honest.train_labels[:24], [-1] * 48])
    options = tiny.case("cbafed")[1]
    runs = [tiny.finished(tiny.case("cbafed")[0], prepared=p, **options) for p in (honest, blank)]
    assert tiny.identical(runs[0].server.weights, runs[1].server.weights)
    assert np.isnan(runs[1].state.history.rows[-1]["pseudo_precision"])
    with pytest.raises(InputError, match="needs every label"):
        tiny.run(tiny.component("fedavg-upper"), prepared=blank, **options)


def test_every_door_to_an_unlabelled_clients_labels_is_shut():
    server = tiny.run(labelled=[0]).server
    for ask in (
        lambda: server.client(1).labels,
        lambda: server.class_counts(1),
        lambda: server.train([1]),
    ):
        with pytest.raises(ValueError, match="unlabelled"):
            ask()


@pytest.mark.parametrize("importance", [None, -1, np.nan, np.inf])
def test_a_bad_importance_is_reported_with_its_method(importance):
    class Careless(SemiSupervised):
        def train_unlabelled(self, server, client):
            return importance

    with pytest.raises(InputError, match=r"test_baselines\.py: Careless returned .* train_unlab"):
        tiny.finished(Careless(), labelled=[0])


def test_labelled_clients_share_half_and_each_half_goes_by_size():
    mixed = updates((True, 0, 10.0), (False, 0, 100.0), (True, 0, 30.0), (False, 0, 400.0))
    assert_allclose(raised_shares(mixed, 0.5), [0.125, 0.1, 0.375, 0.4])
    assert_allclose(raised_shares(mixed[1::2], 0.5), [0.2, 0.8])


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        # A is labelled once and trained on twice, as it was seen: 0.2 + 0.2. One image is kept.
        ("pseudo-label", {"labelling": "fixed"}, (1 + 0.4) / 2),
        # A, then the mirrored B as class 1: 0.2 − 0.1. Two images were kept at some time.
        ("pseudo-label", {"labelling": "per-epoch"}, (1 + 2 * 0.1) / 3),
        # The same labels, but each trained on the other view: 0.6 − 0.4.
        ("pseudo-label", {"labelling": "per-batch"}, (1 + 2 * 0.2) / 3),
        ("fed-consist", {}, (1 + 0.2) / 2),  # per batch, and as heavy as the labelled client
        ("fed-consist-fixed", {}, (1 + 3 * 0.4) / 4),  # fixed, and as heavy as its size
    ],
)
def test_each_way_of_labelling_by_hand(no_chance, name, settings, expected):
    a, b, unsure = (0, (80, 20), (40, 60)), (1, (40, 60), (10, 90)), (0, (50, 50))
    method = tiny.component(name, threshold=0.7, **settings)
    run = by_hand.run(method, ADDS_ONE, [a, b, unsure], unlabelled_epochs=2)
    assert_allclose(by_hand.weights(run), [expected], rtol=1e-5)


@pytest.mark.parametrize(
    ("labelling", "precisions"),
    [("fixed", [1]), ("per-epoch", [1, 0.5]), ("per-batch", [0.5, 0.5])],
)
def test_a_mistake_creeps_in_as_soon_as_the_local_model_labels(no_chance, labelling, precisions):
    # The first batch adds 5 × 0.2 to w, which lifts the second from 0.6 to 0.80 for class 0.
    images = [(0, (80, 20))] * 2 + [(1, (60, 40))] * 2
    method = tiny.component("pseudo-label", threshold=0.7, labelling=labelling)
    options = {"learns": True, "batch_size": 2, "unlabelled_lr": 5, "unlabelled_epochs": 2}
    run = tiny.finish(by_hand.run(method, ADDS_ONE, images, **options))
    assert run.details()["first_round_precision"].tolist() == precisions


def test_teacher_decay_starts_as_a_running_mean():
    assert [teacher_decay(step, 0.99) for step in (0, 1, 3, 500)] == [0, 0.5, 0.75, 0.99]


def test_a_teacher_averages_statistics_keeps_counters_whole_and_remembers():
    server, memory = tiny.run(**PAIR).server, {}
    for values in ([3, 5], [10]):
        client = server.client(1)
        teacher = Teacher(client, memory, 0.99)
        if not memory:
            assert tiny.identical(teacher.memory()[0], server.weights)
        for value in values:
            for tensor in client.model.state_dict().values():
                tensor.fill_(value)
            teacher.follow()
        memory[1] = teacher.memory()
    weights, steps = memory[1]
    assert steps == 3
    assert not teacher.model.training
    assert weights["1.num_batches_tracked"].dtype == torch.int64
    for name in ("0.weight", "1.running_mean", "1.running_var"):
        assert_allclose(weights[name], 6, rtol=1e-6)


def taught(name, rate, **options):
    """A run in which an unlabelled client's step is rate × 4 (t − p) p (1 − p), for a target t.

    That is the slope of the squared distance, 2 (t − p)². The labelled client all but stands still.
    At w = 0, p is 1/2 and t is 4/5, which RSCFed gets by squaring odds of 2 to 1.
    """
    if name == "fedirm":  # the ramp stays at e⁻⁵, and no image enters a relation matrix
        settings, mirrored = {"strength": exp(5), "ramp_rounds": 10**9, "min_confidence": 1}, (4, 1)
    else:  # the defaults multiply the rate by 0.02 × 1.05
        settings, mirrored, rate = {"subsets": 1, "subset_size": 2}, (2, 1), rate / 0.021
    method = tiny.component(name, teacher_decay=options.pop("decay"), **settings)
    clients = ADDS_ONE * 3, [(0, (1, 1), mirrored)] * 3
    return by_hand.run(method, *clients, lr=1e-9, unlabelled_lr=rate, **options)


@pytest.mark.parametrize(
    ("name", "student", "teacher"), [("fedirm", 0.216, 0.381), ("rscfed", 0.303704, 0.413889)]
)
def test_a_teacher_sees_the_other_view_and_follows_every_step(no_chance, name, student, teacher):
    # Two steps of 4 × 0.3 / 4. Then the views swap, for two of −4 × 0.3 × 0.16 in FedIRM, and of
    # −4 × 1/6 × 2/9 in RSCFed. The teacher is the mean of the four models.
    run = taught(name, 1, decay=0.99, batch_size=2, unlabelled_epochs=2)
    assert_allclose(by_hand.weights(run), [student / 2], rtol=1e-5)
    assert_allclose(run.method.teachers[1][0]["w"], teacher, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "second", "teacher"), [("fedirm", 1.25693, 1.71210), ("rscfed", 1.34614, 1.84592)]
)
def test_the_target_comes_from_last_rounds_teacher(no_chance, name, second, teacher):
    # Round 1 takes student and teacher to ln 4, and the average to ln 2. So p = 2/3, and t = 16/17
    # or, sharpened, 64/65: a step s of 1.12756 or 1.30599. The average is ln 2 + s / 2, and the
    # teacher 0.25 ln 4 + 0.75 (ln 2 + s).
    run = taught(name, log(4) / 0.3, decay=0.25, learns=True, rounds=2)
    assert_allclose(by_hand.weights(run), [log(2), second], rtol=1e-5)
    assert_allclose(run.method.teachers[1][0]["w"], teacher, rtol=1e-5)


def test_relation_matrix_and_loss_against_scipy():
    logits = torch.tensor([[4.0, 0, 0], [0, 0, 2], [0, 6, 0], [9, 9, 0]])
    first = fedirm.relation_matrix(logits, torch.tensor([0, 0, 1, -1]), 2)
    second = fedirm.relation_matrix(logits, torch.tensor([0, 2, -1, -1]), 2)
    p, q = softmax([1, 0, 0.5]), softmax([2, 0, 0])
    assert first[1].tolist() == [True, True, False]
    assert_allclose(first[0][:2], [p, softmax([0, 3, 0])], rtol=1e-6)
    assert_allclose(fedirm.relation_loss(first, second), (entropy(p, q) + entropy(q, p)) / 2, 1e-5)
    apart = fedirm.relation_matrix(logits, torch.tensor([2, 2, -1, -1]), 2)
    assert fedirm.relation_loss(first, apart) == 0
    matrix, present = fedirm.mean_relation([first, second])
    assert present.all()
    assert_allclose(matrix, [(p + q) / 2, softmax([0, 3, 0]), softmax([0, 0, 1])], rtol=1e-6)


def test_fedirm_trusts_confident_images_of_low_entropy():
    rows = torch.zeros(4, 20)
    rows[0, :4] = torch.tensor([0.2, 0.3, 0.25, 0.25])  # just confident enough
    rows[1, :4] = 0.25
    rows[2], rows[2, 0] = 0.5 / 19, 0.5  # 2.17 nats
    rows[3], rows[3, 5] = 0.4 / 19, 0.6  # 1.85 nats, which is 2.67 bits
    assert fedirm.reliable_labels(rows, 0.3, 2).tolist() == [1, -1, -1, 5]


def test_fedirms_ramp():
    assert_allclose([fedirm.ramp(t, 30) for t in (0, 15, 30, 99)], np.exp([-5, -1.25, 0, 0]))


def test_fedirms_first_matrix_is_a_mean_over_batches(no_chance):
    # A temperature of 2 takes the root of the odds, so the two batches give 3/4 and 1/2.
    run = by_hand.run(tiny.component("fedirm"), [(0, (90, 10))] * 2 + ADDS_ONE, batch_size=2)
    assert_allclose(run.method.relation[0][0], [5 / 8, 3 / 8], rtol=1e-5)


def test_two_rounds_of_fedirms_relation_loss_by_hand(no_chance):
    # The labelled client adds 0.2 + 1 a round. Its row is k = 3/4 at first, and then 5/8, the mean
    # of its two epochs. The other client's is r = 2/3, from its one confident image. The loss has
    # the slope (r (1 − r) (logit r − logit k) + r − k) / 4, which is −0.043359, then 0.020546.
    # Times −20 and a ramp of e⁻⁵, then e^−1.25, these are steps of 0.005843 and −0.117730.
    method = tiny.component("fedirm", strength=20, ramp_rounds=2, min_confidence=0.6)
    clients = [(0, (90, 10), (50, 50))], [(0, (80, 20)), (0, (55, 45))]
    run = by_hand.run(method, *clients, local_epochs=2, rounds=2)
    assert_allclose(by_hand.weights(run), [1.205843 / 2, (1.205843 + 1.082270) / 2], rtol=1e-5)


def test_fedirm_runs_with_a_labelled_client_of_one_image():
    run = tiny.finished(tiny.component("fedirm"), **tiny.SEMI | {"sizes": (1, 16)})
    assert (run.server.round, run.state.diverged_round) == (1, None)
    assert run.method.relation[1].tolist() == [True, False, False]


def test_rscfeds_distance_sums_norms_and_skips_counters():
    first = {"a": torch.tensor([3.0, 4]), "b": torch.tensor([-2.0]), "steps": torch.tensor(50)}
    assert rscfed.distance(first, {name: 0 * each for name, each in first.items()}) == 7


@pytest.mark.parametrize(
    ("labelled", "beta", "expected"),
    [
        # Shares of (4, 1, 3) / 8 put the centre at 1.25. Times exp(−(1.25, 0.25, 1.75 / 3)), they
        # are 0.143252, 0.097350 and 0.209263.
        (True, 100, 1.61190),
        # (1, 1, 3) / 5 put it at 2. Times exp(−(2, 1, 1 / 3)): 0.027067, 0.073576 and 0.429919.
        (False, 1e4, 2.56960),
    ],
)
def test_rscfeds_consensus_by_hand(labelled, beta, expected):
    subset = updates((labelled, 0.0, 1.0 * beta), (False, 1.0, beta), (False, 3.0, 3 * beta))
    merged = tiny.component("rscfed").aggregate(None, subset)
    assert merged["w"].item() == pytest.approx(expected, rel=1e-5)
    assert merged["steps"].dtype == torch.int64


def test_large_distances_leave_the_nearest_model():
    subset = updates((False, -1e9, 5.0), (False, 1e8, 5.0), (False, 1e9, 5.0))
    assert tiny.component("rscfed").aggregate(None, subset)["w"].item() == 1e8


def test_rscfed_means_three_subsets_of_five_and_trains_repeats_again():
    run = by_hand.run(tiny.component("rscfed", labelled_distance_scale=0), *[ADDS_ONE] * 10)
    found, turns = by_hand.weights(run), run.state.turns
    assert tiny.column(run, "client_trainings") == [0, 15]
    assert len(turns) > 5 and turns[0] in (1, 2)
    # Only the labelled client moves, so a subset comes to 1/2 with it and to 0 without.
    assert_allclose(found, [turns.pop(0) / 6], rtol=1e-5)
    assert {id: steps for id, (_, steps) in run.method.teachers.items()} == turns


def test_no_client_is_twice_in_one_of_rscfeds_subsets():
    run = tiny.finish(by_hand.run(tiny.component("rscfed"), *[ADDS_ONE] * 5))
    assert list(run.state.turns.values()) == [3] * 5


def test_rscfed_refuses_subsets_larger_than_the_cohort():
    with pytest.raises(InputError, match="subset_size: 5"):
        tiny.run(tiny.component("rscfed"), labelled=[0])
