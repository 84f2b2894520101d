"""Which images show their labels, and who holds them."""

import numpy as np
import pytest
import tiny

from fedrepro.data import schemes
from fedrepro.data.partition import (
    SERVER,
    UNUSED,
    Partition,
    PartitionSettings,
    class_counts,
    make_partition,
)
from fedrepro.errors import InputError

LABELS = np.repeat([0, 1, 2], [300, 200, 7])
DATA = tiny.data(labels=LABELS)


def dealt(data=DATA, seed=1, **settings):
    return make_partition(data, PartitionSettings(**{"clients": 4} | settings), seed)


def shown(partition, labels=LABELS):
    return np.flatnonzero(partition.visible_labels(labels) >= 0)


@pytest.mark.parametrize("at", ["every-client", "server"])
@pytest.mark.parametrize(
    ("amount", "counts"), [({"per_class": 5}, [5, 5, 5]), ({"share": 0.07}, [21, 14, 1])]
)
def test_each_class_shows_its_amount_also_after_saving(at, amount, counts, tmp_path):
    dealt(labels={"at": at} | amount).save(tmp_path)
    made = Partition.load(tmp_path)
    assert (made.scenario, np.bincount(LABELS[shown(made)]).tolist()) == (at, counts)
    assert (made.owners == SERVER).sum() == sum(counts) * (at == "server")
    assert UNUSED not in made.owners


def test_the_seed_picks_the_labelled_images_and_fewer_are_among_more():
    def at(place, count, seed=1):
        return set(shown(dealt(seed=seed, labels={"at": place, "per_class": count})))

    assert at("server", 2) < at("server", 6) == at("every-client", 6) != at("server", 6, seed=2)


@pytest.mark.parametrize("amount", [{}, {"per_class": 5}])
def test_the_least_size_is_that_of_all_a_clients_images(amount):
    few_missing = tiny.data(labels=np.append(LABELS, [-1] * 6))
    labels = {"at": "every-client"} | amount
    made = dealt(few_missing, labels=labels, partition="dirichlet-classes", min_client_size=70)
    assert np.bincount(made.owners).min() >= 70
    with pytest.raises(InputError, match="cannot"):
        dealt(few_missing, labels=labels, min_client_size=200)


def test_no_validation_image_shows_its_label():
    made = dealt(labels={"at": "server", "share": 0.5}, validation=0.2)
    assert (made.owners == -2).sum() == 101
    assert len(shown(made)) == pytest.approx((507 - 101) / 2, abs=2)


def test_a_clients_two_parts_have_mixes_of_their_own():
    labels = np.arange(4000) % 10
    settings = {"partition": "dirichlet-classes", "concentration": 0.1, "clients": 10}
    made = dealt(
        tiny.data(classes=10, labels=labels),
        labels={"at": "every-client", "share": 0.5},
        **settings,
    )
    parts = (np.where(made.visible == each, labels, -1) for each in (True, False))
    first, second = (class_counts(made.owners, each, 10, 10).argmax(1) for each in parts)
    assert (first == second).mean() < 0.5


def test_a_partly_labelled_site_stays_one_client():
    labels, sites = np.array([0, -1, 1, -1, -1, -1, 0, 1]), np.array([0, 0, 0, 0, 1, 1, 2, 2])
    data = tiny.data(labels=labels, classes=2, sites=sites, site_names=list("abc"))
    made = dealt(data, labels={"at": "every-client"})
    assert (made.owners.tolist(), made.visible_labels(labels).tolist()) == (
        sites.tolist(),
        labels.tolist(),
    )
    assert made.labelled_parts().labelled.tolist() == [True, False, True]


def test_a_labelled_client_keeps_a_nested_part_and_the_others_all():
    whole, more, fewer = (dealt(labelled_clients=1, labelled_images=n) for n in ("all", 30, 10))
    assert set(shown(fewer)) < set(shown(more)) < set(shown(whole))
    assert (len(shown(fewer)), len(shown(more))) == (10, 30)
    assert set(fewer.owners[fewer.owners != whole.owners]) == {UNUSED}
    assert whole.labelled[whole.owners[fewer.owners != whole.owners]].all()


def test_no_label_is_left_over_from_shards():
    made = dealt(labels={"at": "every-client", "per_class": 5}, partition="shards")
    assert (made.owners[made.visible] >= 0).sum() == 15
    with pytest.raises(InputError, match="labels: shards cannot deal 3 labelled images"):
        dealt(labels={"at": "every-client", "per_class": 1}, partition="shards")


def test_a_class_with_too_few_images_is_named():
    with pytest.raises(InputError, match="'class 2' has only 7"):
        dealt(labels={"at": "server", "per_class": 8})


def test_sages_partition_is_even_and_far_less_skewed_than_cbafeds():
    labels, largest = np.arange(20_000) % 10, {}
    for scheme in (schemes.dirichlet_classes, schemes.dirichlet_pairs):
        owners = (scheme(labels, 20, 0.1, np.random.default_rng(seed)) for seed in range(5))
        counts = np.concatenate([class_counts(each, labels, 20, 10) for each in owners])
        largest[scheme] = np.mean(counts.max(1) / counts.sum(1).clip(1))
    assert set(counts.sum(1)) == {1000}
    assert list(largest.values()) == pytest.approx([0.70, 0.21], abs=0.05)
