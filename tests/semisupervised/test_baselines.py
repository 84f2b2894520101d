from dataclasses import replace
from math import exp

import numpy as np
import pytest
import tiny
import torch
import torch.nn.functional as F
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


def confident(probabilities, threshold):
    return torch.tensor([int(p.argmax()) if p.max() > threshold else -1 for p in probabilities])


def follow(teacher, student, step, limit):
    decay, own, other = min(1 - 1 / (step + 1), limit), teacher.weights(), student.weights()
    teacher.load(tiny.blend([own, other], [decay, 1 - decay]))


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
        tiny.run(tiny.part("fedavg-upper"), prepared=blank, **options)


def test_every_door_to_an_unlabelled_clients_labels_is_shut():
    server = tiny.run(labelled=[0]).server
    for ask in (
        lambda: server.client(1).labels,
        lambda: server.class_counts(1),
        lambda: server.client_losses([1]),
        lambda: server.train([1]),
    ):
        with pytest.raises(ValueError, match="unlabelled"):
            ask()


@pytest.mark.parametrize("importance", [None, -1, np.nan, np.inf])
def test_a_bad_importance_is_blamed_on_its_method(importance):
    class Careless(SemiSupervised):
        def train_unlabelled(self, server, client):
            return importance

    with pytest.raises(InputError, match=r"test_baselines\.py: Careless returned .* train_unlab"):
        tiny.finished(Careless(), labelled=[0])


def test_labelled_clients_share_half_and_each_half_goes_by_size():
    mixed = updates((True, 0, 10.0), (False, 0, 100.0), (True, 0, 30.0), (False, 0, 400.0))
    assert_allclose(raised_shares(mixed, 0.5), [0.125, 0.1, 0.375, 0.4])
    assert_allclose(raised_shares(mixed[1::2], 0.5), [0.2, 0.8])


def fixed(naive, client, threshold, relabel=False):
    for epoch in client.epochs:
        if relabel or epoch == 0:
            images = client.view(epoch)[:]
            labels = confident(naive.predict(images), threshold)
        naive.epoch(client, epoch, labels, images)
        yield labels >= 0


def per_epoch(naive, client, threshold):
    return fixed(naive, client, threshold, relabel=True)


def per_batch(naive, client, threshold):
    for epoch in client.epochs:
        kept = torch.zeros(client.size, dtype=torch.bool)
        for batch in client.batches(epoch):
            labels = confident(naive.predict(client.view(epoch)[batch]), threshold)
            kept[batch] = passed = labels >= 0
            if passed.any():
                logits = naive.logits(client.view(epoch, 1)[batch])
                naive.step(F.cross_entropy(logits[passed], labels[passed]))
        yield kept


@pytest.mark.parametrize(
    ("name", "settings", "strategy", "weight"),
    [
        ("pseudo-label", {"labelling": "fixed"}, fixed, "kept"),
        ("pseudo-label", {"labelling": "per-epoch"}, per_epoch, "kept"),
        ("pseudo-label", {"labelling": "per-batch"}, per_batch, "kept"),
        ("fed-consist", {}, per_batch, 24),  # as much as the labelled client
        ("fed-consist-fixed", {}, fixed, 16),  # its size
    ],
)
def test_each_way_of_labelling_equals_its_description(name, settings, strategy, weight):
    method = tiny.part(name, threshold=0.615, **settings)
    run = tiny.begun(method, unlabelled_epochs=3, **PAIR)
    labelled, naive = tiny.Naive(run, 0.03).epochs(tiny.turn(run, 0)), tiny.Naive(run, 0.02)
    kept = torch.stack(list(strategy(naive, tiny.turn(run, 1), 0.615)))
    assert 0 < kept[0].sum() < 16
    weight = int(kept.any(0).sum()) if weight == "kept" else weight
    expected = tiny.blend([labelled, naive.weights()], [24, weight])
    tiny.assert_close(tiny.finish(run).server.weights, expected)
    assert len(run.details()["first_round_precision"]) == (1 if strategy is fixed else 3)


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


def relation_rows(logits, labels):
    return {c: (logits[labels == c].mean(0) / 2).softmax(0) for c in set(labels.tolist()) - {-1}}


def mean_rows(matrices):
    classes = {c for matrix in matrices for c in matrix}
    return {c: torch.stack([m[c] for m in matrices if c in m]).mean(0).detach() for c in classes}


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


def test_two_rounds_of_fedirm_equal_the_description():
    method = tiny.part("fedirm", strength=20, ramp_rounds=2, min_confidence=0.5, teacher_decay=0.6)
    run = tiny.begun(method, rounds=2, **PAIR)
    labelled, student, teacher = (tiny.Naive(run, lr) for lr in (0.03, 0.02, 0))
    client, step = tiny.turn(run, 0, 0), 0
    logits = labelled.model.eval()(client.view(0)[:])
    known = mean_rows([relation_rows(logits[b], client.labels[b]) for b in client.batches(0)])
    for round, ramp in ((1, exp(-5)), (2, exp(-1.25))):
        client, matrices = tiny.turn(run, 0, round), []
        labelled.load(run.server.weights)
        for batch in client.batches(0):
            logits = labelled.logits(client.view(0)[batch])
            matrices.append(relation_rows(logits, client.labels[batch]))
            labelled.step(F.cross_entropy(logits, client.labels[batch]))
        client = tiny.turn(run, 1, round)
        student.load(run.server.weights)
        for batch in client.batches(0):
            logits = student.logits(client.view(0)[batch])
            gaps = logits.softmax(1) - teacher.predict(client.view(0, 1)[batch])
            own = relation_rows(logits, confident(logits.softmax(1), 0.5))
            pairs = [pair for c in own for pair in ((own[c], known[c]), (known[c], own[c]))]
            relation = torch.stack([(p * (p / q).log()).sum() for p, q in pairs]).mean()
            student.step(ramp * 20 * ((gaps**2).sum() / len(batch) + relation))
            follow(teacher, student, step, 0.6)
            step += 1
        known = mean_rows(matrices)
        run.advance()
        expected = tiny.blend([labelled.weights(), student.weights()], [1, 1])
        tiny.assert_close(run.server.weights, expected)


def test_fedirm_runs_with_a_labelled_client_of_one_image():
    run = tiny.finished(tiny.part("fedirm"), **tiny.SEMI | {"sizes": (1, 16)})
    assert (run.server.round, run.state.diverged_round) == (1, None)
    assert run.method.relation[1].tolist() == [True, False, False]


def test_rscfeds_distance_sums_norms_and_skips_counters():
    first = {"a": torch.tensor([3.0, 4]), "b": torch.tensor([-2.0]), "steps": torch.tensor(50)}
    assert rscfed.distance(first, {name: 0 * each for name, each in first.items()}) == 7


@pytest.mark.parametrize(
    ("labelled", "base", "beta"), [(True, [0.5, 0.125, 0.375], 100), (False, [0.2, 0.2, 0.6], 1e4)]
)
def test_rscfeds_consensus_by_hand(labelled, base, beta):
    values, sizes = np.array([0, 1, 3.0]), np.array([1, 1, 3]) * beta
    shares = base * np.exp(-beta * np.abs(values - values @ base) / sizes)
    subset = updates(*zip([labelled, False, False], values.tolist(), sizes * 1.0, strict=True))
    merged = tiny.part("rscfed").aggregate(None, subset)
    assert merged["w"].item() == pytest.approx(values @ shares / shares.sum(), rel=1e-5)
    assert merged["steps"].dtype == torch.int64


def test_large_distances_leave_the_nearest_model():
    subset = updates((False, -1e9, 5.0), (False, 1e8, 5.0), (False, 1e9, 5.0))
    assert tiny.part("rscfed").aggregate(None, subset)["w"].item() == 1e8


def test_rscfed_means_three_subsets_of_five_and_trains_repeats_again(monkeypatch):
    method = tiny.part("rscfed")
    run = tiny.begun(method, sizes=(6,) * 10, labelled=[0])
    subsets = tiny.spy(monkeypatch, method, "aggregate")
    run.advance()
    members = [frozenset(each.client for each in arguments[1]) for arguments, _ in subsets]
    assert [len(each) for each in set(members)] == [5, 5, 5]
    assert tiny.column(run, "client_trainings") == [0, 15]
    tiny.assert_close(run.server.weights, tiny.blend([model for _, model in subsets], [1, 1, 1]))
    assert set(method.teachers) == frozenset.union(*members) - {0}


def test_rscfeds_unlabelled_client_equals_the_description(monkeypatch):
    method = tiny.part("rscfed", subsets=2, subset_size=2)
    run = tiny.begun(method, rounds=2, **PAIR)
    subsets = tiny.spy(monkeypatch, method, "aggregate")
    student, teacher, step = tiny.Naive(run, 0.021), tiny.Naive(run, 0), 0
    for round in (1, 2):
        received = run.server.weights
        run.advance()
        for repeat in (0, 1):
            client = tiny.turn(run, 1, round, repeat)
            student.load(received)
            for batch in client.batches(0):
                target = F.normalize(teacher.predict(client.view(0, 1)[batch]) ** 2, p=1)
                gaps = student.logits(client.view(0)[batch]).softmax(1) - target
                student.step(0.02 * (gaps**2).sum() / len(batch))
                follow(teacher, student, step, 0.999)
                step += 1
            [sent] = [each for each in subsets.pop(0)[0][1] if each.client == 1]
            tiny.assert_close(sent.weights, student.weights(), atol=1e-6)


def test_rscfed_refuses_subsets_larger_than_the_cohort():
    with pytest.raises(InputError, match="subset_size: 5"):
        tiny.run(tiny.part("rscfed"), labelled=[0])
