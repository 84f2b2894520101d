import numpy as np
import pytest
from scipy import stats
from sklearn.neighbors import NearestNeighbors

from fedrepro.analysis import statistics
from fedrepro.analysis.claims import toy
from fedrepro.analysis.statistics import Interval
from fedrepro.analysis.verdicts import Gain, direction, size


def test_interval_is_scipys_paired_one():
    a, b = np.random.default_rng(0).normal(size=(2, 7))
    ours = statistics.t_interval([*(a - b), np.nan])
    assert (ours.low, ours.high) == pytest.approx(stats.ttest_rel(a, b).confidence_interval())
    assert ours.n == 7


@pytest.mark.parametrize("seeds", [2, 3, 20])
def test_the_p_value_is_scipys_paired_one(seeds):
    a, b = np.random.default_rng(seeds).normal(size=(2, seeds))
    assert statistics.paired_p(a - b) == pytest.approx(stats.ttest_rel(a, b).pvalue)


@pytest.mark.parametrize("differences", [[], [2], [0, 0, 0], [0.1 + 0.2, 0.3]])
def test_differences_that_do_not_vary_have_no_p_value(differences):
    assert np.isnan(statistics.paired_p(differences))


@pytest.mark.parametrize(
    ("ps", "corrected"),
    [
        ([0.01, 0.04, 0.03, 0.005], [0.03, 0.06, 0.06, 0.02]),
        ([0.6, 0.7], [1, 1]),
        ([0.02, 0.02], [0.04, 0.04]),
        ([np.nan, 0.02, 0.01], [np.nan, 0.04, 0.03]),
    ],
)
def test_holms_correction_by_hand(ps, corrected):
    np.testing.assert_allclose(statistics.holm(ps), corrected)


def test_one_seed_has_a_mean_and_no_interval():
    one = statistics.t_interval([4.0])
    assert (one.mean, one.n) == (4, 1)
    assert np.isnan([one.low, one.high]).all()


def test_only_falls_count_as_unsteady():
    assert statistics.mean_fall([10, 50, 44, 60, 58]) == (6 + 2) / 4


@pytest.mark.parametrize("sign", [1, -1])
def test_the_distance_from_a_gaussian_is_scipys(sign):
    sample = sign * np.random.default_rng(0).gamma(2, size=200)
    expected = stats.kstest(stats.zscore(sample), stats.norm.cdf).statistic
    assert statistics.distance_from_gaussian(sample) == pytest.approx(expected)


def test_a_speed_ups_interval_ends_where_scipys_t_test_begins_to_reject():
    theirs, ours = np.array([180, 150, 240, 210, 170]), np.array([110, 120, 130, 95, 100])
    found = statistics.speed_up(theirs, ours)
    assert found.low < found.mean == pytest.approx(950 / 555 - 1)
    for end in (found.low, found.high):
        assert stats.ttest_rel(theirs, (1 + end) * ours).pvalue == pytest.approx(0.05)
    assert statistics.speed_up([5, 6], [1, 9]).high == np.inf


def test_nearest_share_is_scikit_learns():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=40)
    embeddings = rng.normal(size=(5, 40)) + labels
    nearest = NearestNeighbors(n_neighbors=1).fit(embeddings.T).kneighbors()[1][:, 0]
    assert statistics.nearest_share(embeddings, labels) == np.mean(labels[nearest] == labels)


def test_chance_is_the_share_of_pairs_that_agree():
    assert statistics.chance_share(np.array([0, 0, 0, 1, 1])) == (3 + 1) / 10


def test_toy_case_spends_its_second_pick_on_the_unlike_client():
    picks = toy.picks()
    assert picks["By loss"] == [0, 1]
    assert 2 in picks["By correlation"]
    # A and C are independent: each falls by its own deviation, and B by its overlap with both.
    assert toy.expected_fall([0, 2]) == pytest.approx((1 + 0.8 + 0.93 + 0.2) / 3, abs=1e-3)


def gain(low, high, n=5, published=None):
    def shifted(by):
        return Interval((low + high) / 2 - by, low - by, high - by, n)

    return Gain("", shifted(0), excess=None if published is None else shifted(published))


@pytest.mark.parametrize(
    ("comparisons", "expected"),
    [
        ([gain(1, 3), gain(0.1, 9)], "holds"),
        ([gain(1, 3), gain(-1, 9)], "inconclusive"),
        ([gain(1, 3), gain(-2, -1)], "does not hold"),
        ([gain(0, 0)], "inconclusive"),
        ([gain(1, 3, n=3)], "holds"),
        ([gain(1, 3, n=2)], "inconclusive"),
        ([gain(-3, -1, n=2)], "inconclusive"),
        ([gain(1, 3), gain(np.nan, np.nan, n=0)], "inconclusive"),
        ([gain(-3, -1), gain(np.nan, np.nan, n=0)], "does not hold"),
    ],
)
def test_direction(comparisons, expected):
    assert direction(comparisons) == expected


@pytest.mark.parametrize(
    ("comparison", "expected"),
    [
        (gain(1, 3), None),
        (gain(1, 3, published=1.5), "holds"),
        (gain(1, 3, published=2.5), "inconclusive"),
        (gain(1, 3, published=4), "does not hold"),
        (gain(1, 3, published=4, n=2), "inconclusive"),
        (gain(-1, 9, published=2), "inconclusive"),
    ],
)
def test_size(comparison, expected):
    assert size([comparison]) == expected
