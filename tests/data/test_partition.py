import re
from itertools import product

import numpy as np
import pytest
import tiny
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy.optimize import nnls

from fedrepro.data import partition, schemes
from fedrepro.data.partition import (
    UNUSED,
    VALIDATION,
    Partition,
    PartitionSettings,
    drawing,
    make_partition,
)
from fedrepro.data.partition.labelled_clients import choose_labelled
from fedrepro.errors import InputError

SCHEMES = ["iid", "shards", "dirichlet-clients", "dirichlet-classes"]
quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def labels_of(counts):
    return np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))


def split(labels, seed=1, sites=None, groups=None, **values):
    data = tiny.data(
        classes=max(labels) + 1,
        side=1,
        labels=labels,
        sites=sites,
        groups=groups,
        site_names=list("abcd"),
    )
    return make_partition(data, PartitionSettings(**values), seed)


def table(made, labels):
    """Images by client and class."""
    counts = np.zeros((len(made.labelled), labels.max() + 1), int)
    np.add.at(counts, (made.owners[made.owners >= 0], labels[made.owners >= 0]), 1)
    return counts


@pytest.mark.parametrize("scheme", SCHEMES)
@quick
@given(
    counts=st.lists(st.integers(60, 120), min_size=2, max_size=4),
    clients=st.integers(8, 14),
    tenths=st.integers(0, 5),
    seed=st.integers(0, 2**32),
)
def test_clients_are_disjoint_large_enough_and_hold_the_data(scheme, counts, clients, tenths, seed):
    labels = labels_of(counts)
    made = split(labels, seed, partition=scheme, clients=clients, holdout=tenths / 10)
    trained, held = made.members(held_out=False), made.members(held_out=True)
    dealt = np.concatenate(trained + held)
    left_over = len(labels) % (2 * clients) if scheme == "shards" else 0
    assert len(set(dealt)) == len(dealt) == len(labels) - left_over
    assert (made.owners == UNUSED).sum() == left_over
    assert len(trained) == len(held) == clients
    for client, (own, kept) in enumerate(zip(trained, held, strict=True)):
        assert (made.owners[[*own, *kept]] == client).all()
        assert len(own) + len(kept) >= 2
        assert len(own) == (len(own) + len(kept)) * (10 - tenths) // 10


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_seed_alone_decides_and_a_partition_survives_the_disk(scheme, tmp_path):
    labels, values = labels_of([100] * 3), {"partition": scheme, "holdout": 0.2}
    split(labels, **values).save(tmp_path)
    stored = Partition.load(tmp_path)
    assert_equal(vars(stored), vars(split(labels, **values)))
    assert (stored.owners != split(labels, 2, **values).owners).any()
    assert_array_equal(stored.owners, split(labels, partition=scheme, labelled_clients=2).owners)


@pytest.mark.parametrize("per_client", [1, 2])
def test_shards_are_equal_and_of_one_class(per_client):
    labels = labels_of([200] * 10)
    made = split(labels, partition="shards", clients=100, shards_per_client=per_client)
    counts = table(made, labels)
    assert (counts.sum(1) == 20).all()
    assert set(counts.flat) == {0, 20 // per_client, 20}


def test_103_images_in_20_shards_leave_3_over():
    made = split(labels_of([50, 53]), partition="shards")
    assert np.bincount(made.owners + 1).tolist() == [3] + [10] * 10


@pytest.mark.parametrize(("seed", "solvable"), [(0, True), (1, True), (2, False), (3, False)])
def test_dir_sizes_solve_the_quadratic_programme(seed, solvable):
    mixtures = np.random.default_rng(seed).dirichlet([0.5] * 3, 15)
    counts = np.array([900, 400, 150])
    # The primal, as non-negative least squares with a heavy penalty on the constraints.
    expected, _ = nnls(np.vstack([np.eye(15), 1e5 * mixtures.T]), np.r_[[0] * 15, 1e5 * counts])
    assert np.allclose(expected @ mixtures, counts) == solvable
    found = schemes.smallest_sizes(mixtures, counts)
    if solvable:
        assert_allclose(found, expected, atol=0.01)
    else:
        assert found is None


def test_dir_sizes_by_hand():
    mixtures = np.array([[1, 0], [1, 0], [0, 1], [0.5, 0.5]])
    assert_allclose(schemes.smallest_sizes(mixtures, np.array([22, 22])), [8, 8, 16, 12], atol=1e-4)
    # Without x ≥ 0, the third client would get a negative size.
    sizes = schemes.smallest_sizes(mixtures, np.array([100, 1]))
    assert_allclose(sizes, [49.5, 49.5, 0, 2], atol=1e-4)
    assert schemes.smallest_sizes(mixtures[:2], np.array([5, 5])) is None


def test_dir_at_the_papers_scale():
    labels = labels_of([6000] * 10)
    made = split(labels, partition="dirichlet-clients", clients=100, concentration=0.2)
    counts = table(made, labels)
    sizes = counts.sum(1)
    # A Dirichlet with a for each of C classes has E Σq² = (a + 1) / (Ca + 1).
    assert ((counts**2).sum(1) / sizes**2).mean() == pytest.approx(1.02 / 1.2, abs=0.06)
    assert 400 < np.median(sizes) < 800


class Scripted:
    """Draws given Dirichlet shares, shuffles nothing, and picks the first client."""

    def __init__(self, *shares):
        self.shares = list(shares)

    def dirichlet(self, concentrations, size=None):
        return np.array(self.shares.pop(0))

    def permutation(self, values):
        return values

    def integers(self, high, size):
        return np.zeros(size, int)


def test_dir_rounds_quotas_down_and_deals_the_rest_at_random():
    # Sizes of (8, 8, 16, 12) × 23/22 leave one image of each class over.
    rng = Scripted([[1, 0], [1, 0], [0, 1], [0.5, 0.5]])
    owners = schemes.dirichlet_clients(np.repeat([0, 1], 23), 4, 0.2, rng)
    assert [np.bincount(each).tolist() for each in owners.reshape(2, 23)] == [
        [9, 8, 0, 6],
        [1, 0, 16, 6],
    ]


def test_cbafeds_partition_passes_over_full_clients():
    rng = Scripted([1, 0, 0], [0.25, 0.75], [0.75, 0.25])
    owners = schemes.dirichlet_classes(np.repeat([0, 1, 2], 8), 3, 0.8, rng)
    assert owners.tolist() == [0] * 8 + [1] * 2 + [2] * 6 + [1] * 6 + [2] * 2


def test_cbafeds_concentration_is_each_clients_own():
    # Among many clients, a share's variance over its squared mean is 1 / concentration.
    owners = schemes.dirichlet_classes(
        np.zeros(200_000, int), 10_000, 0.8, np.random.default_rng(0)
    )
    assert np.bincount(owners).var() / 20**2 == pytest.approx(1.25, rel=0.1)


@quick
@given(classes=st.integers(2, 100), seed=st.integers(0, 2**32))
def test_no_class_goes_to_a_client_that_already_holds_a_tenth(classes, seed):
    labels = labels_of([100] * classes)
    counts = table(split(labels, seed, partition="dirichlet-classes"), labels)
    assert (counts[counts.cumsum(1) - counts >= len(labels) / 10] == 0).all()
    assert (counts.sum(0) == 100).all()


def test_all_of_100_classes_are_dealt():
    labels = labels_of([20] * 100)
    made = split(labels, partition="dirichlet-classes", min_client_size=10)
    assert table(made, labels).sum(0).tolist() == [20] * 100


def test_a_partition_is_drawn_up_to_100_times(monkeypatch):
    monkeypatch.setattr(drawing, "DRAWS_OF_A_REMEDY", 0)  # the script has no draws for those
    labels, chosen = np.zeros(4, int), PartitionSettings(partition="dirichlet-classes")
    draws = [[1, 0]] * 100 + [[0.5, 0.5]]
    assert partition.deal(labels, 2, chosen, Scripted(*draws[1:])).tolist() == [0, 0, 1, 1]
    with pytest.raises(InputError, match="cannot give each of 2 clients"):
        partition.deal(labels, 2, chosen, Scripted(*draws))


@pytest.mark.parametrize("scheme", SCHEMES[2:])
def test_a_hopeless_dirichlet_is_refused(scheme):
    with pytest.raises(InputError, match=r"20 clients at least 10 .* `partition: iid`"):
        split(
            labels_of([20] * 10),
            partition=scheme,
            clients=20,
            concentration=0.01,
            min_client_size=10,
        )


@pytest.mark.parametrize(
    ("scheme", "counts", "clients", "concentration"),
    [
        ("dirichlet-classes", [100] * 10, 100, 0.05),
        ("dirichlet-clients", [100] * 10, 100, 0.05),
        ("dirichlet-clients", [90, 9, 1], 10, 0.2),
        ("dirichlet-clients", [90, 9, 1], 10, 1e-4),
        ("dirichlet-classes", [90, 9, 1], 10, 1e-4),
    ],
)
@pytest.mark.filterwarnings("error")
def test_extreme_skew_gives_a_valid_partition_or_a_refusal(scheme, counts, clients, concentration):
    labels = labels_of(counts)
    try:
        made = split(labels, partition=scheme, clients=clients, concentration=concentration)
    except InputError as refusal:
        assert "It can with" in str(refusal)
    else:
        assert table(made, labels).sum(0).tolist() == counts
        assert table(made, labels).sum(1).min() >= 2


@pytest.mark.parametrize("clients", [5, 10])
def test_the_advice_for_too_few_clients_works(clients):
    labels = labels_of([600] * 10)
    values = {"partition": "dirichlet-clients", "concentration": 0.2, "clients": clients}
    with pytest.raises(InputError) as caught:
        split(labels, **values)
    remedies = [yaml.safe_load(line) for line in re.findall("`(.*?)`", str(caught.value))]
    assert remedies[0]["clients"] > clients
    for remedy, seed in product(remedies, range(3)):
        assert table(split(labels, seed, **values | remedy), labels).sum() == len(labels)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"clients": 21}, "`clients: 10`"),
        ({"partition": "shards", "shards_per_client": 5}, "`shards_per_client: 1`"),
        ({"holdout": 0.9}, "holdout: 0.9"),
        ({"validation": 0.001}, "validation: 0.001"),
        ({"labelled_clients": 11}, "11 is more than the 10"),
        ({"labelled_clients": [10]}, "no client is '10'"),
        ({"labelled_clients": []}, "labelled_clients"),
    ],
)
def test_impossible_settings_are_named(values, message):
    with pytest.raises(InputError, match=message):
        split(labels_of([20, 20]), **values)


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [(1, [3]), (2, [2, 3]), (4, [0, 1, 2, 3]), ((4, 0), [0, 4]), (None, [0, 1, 2, 3, 4])],
)
def test_labelled_clients_have_the_most_classes_then_the_most_typical_size(wanted, chosen):
    # The mean size is 20, which client 0 has, but it lacks a class.
    counts = np.array([[10, 10, 0], [1, 1, 1], [10, 10, 10], [5, 5, 6], [31, 0, 0]])
    assert np.flatnonzero(choose_labelled(counts, wanted, [])).tolist() == chosen


def test_the_holdout_is_random_within_a_client():
    made = split(np.repeat([0, 1], 200), clients=2, holdout=0.2)
    assert made.held_out.sum() == 80
    assert 25 < made.held_out[:200].sum() < 55


def test_validation_images_reach_no_client():
    made = split(labels_of([50, 50]), validation=0.1)
    assert (made.owners == VALIDATION).sum() == 10
    assert sum(map(len, made.members(held_out=False))) == 90


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("labels", [[0, 1, 0] * 20, [0, 1, -1] * 20], ids=["all", "some"])
def test_no_group_is_both_in_validation_and_with_a_client(seed, labels):
    groups = np.arange(60) // 3
    made = split(labels, seed, groups=groups, validation=0.25, clients=3, labelled_clients=1)
    held = set(groups[made.owners == VALIDATION])
    assert len(held) == 5
    assert set(groups[made.owners >= 0]) == set(range(20)) - held
    assert (np.array(labels)[made.owners == VALIDATION] >= 0).all()


def test_sites_are_the_clients_and_can_be_named():
    sites = np.array([3, 0, 1] * 4)
    made = split([0, 1] * 6, sites=sites, labelled_clients=["d"])
    assert made.owners.tolist() == [2, 0, 1] * 4
    assert made.labelled.tolist() == [False, False, True]
    with pytest.raises(InputError, match="no client is 'c'"):
        split([0, 1] * 6, sites=sites, labelled_clients=["c"])


@pytest.mark.parametrize("scheme", SCHEMES)
def test_rows_without_a_label_go_to_unlabelled_clients_only(scheme):
    labels = np.array([0, 1, -1] * 20 + [0])
    made = split(labels, partition=scheme, clients=5, labelled_clients=1)
    assert made.labelled.tolist() == [True, False, False, False, False]
    assert made.owners.min() == 0
    assert_array_equal(made.labelled[made.owners], labels >= 0)


def test_a_supervised_study_leaves_rows_without_a_label_unused():
    labels = np.array([0, 1, -1] * 20)
    assert_array_equal(split(labels).owners == UNUSED, labels < 0)


def test_a_site_with_both_kinds_of_row_becomes_two_clients():
    made = split([0, 1, -1, -1, -1, -1], sites=np.array([0, 0, 0, 0, 1, 1]), labelled_clients=1)
    assert made.owners.tolist() == [0, 0, 1, 1, 2, 2]
    assert made.labelled.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("values", "message"),
    [({"labelled_clients": 1}, "3 images have no label"), ({"labelled_clients": 10}, "below")],
)
def test_rows_without_a_label_need_clients_to_go_to(values, message):
    with pytest.raises(InputError, match=message):
        split([0, 1] * 20 + [-1] * 3, **values)


@pytest.mark.parametrize("wanted", [("a",), 1])
def test_only_the_named_sites_keep_their_labels_where_one_is_missing(wanted):
    labels, sites = [0, 1, 0, 0, -1, 1, 1], np.array([0, 0, 1, 1, 1, 2, 2])
    data = tiny.data(labels=labels, sites=sites, site_names=list("abc"))
    made = make_partition(data, PartitionSettings(labelled_clients=wanted), 1, every_label=False)
    assert made.owners.tolist() == sites.tolist()
    assert made.labelled.tolist() == [True, False, False]
