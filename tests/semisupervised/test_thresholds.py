import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fedrepro.semisupervised.thresholds import (
    class_thresholds,
    pseudo_labels,
    scaled_distribution,
    tail_classes,
)

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def test_thresholds_by_hand():
    # p̃ = (1/2, 1/3, 1/6) × 3/10, whose deviation with C − 1 in the denominator is 0.05.
    assert_allclose(scaled_distribution([30, 20, 10]), [0.15, 0.1, 0.05])
    assert_allclose(class_thresholds([30, 20, 10]), [0.94, 0.89, 0.84])
    assert_allclose(class_thresholds([30, 20, 10], cap=0.9), [0.9, 0.89, 0.84])
    assert_allclose(class_thresholds([30, 20, 10], base=0.88), [0.95, 0.93, 0.88])


@quick
@given(st.lists(st.integers(0, 10**6), min_size=10, max_size=10).filter(any), st.floats(0, 1))
def test_theorem_3_1(counts, base):
    upper = base + np.divide(counts, sum(counts))
    uncapped = class_thresholds(counts, base, np.inf)
    assert (upper - 0.1**0.5 - 1e-12 <= uncapped).all()
    assert (uncapped <= upper + 1e-12).all()
    assert_allclose(class_thresholds(counts, base), np.minimum(uncapped, 0.95))


def test_one_class_meets_the_lower_bound_and_absent_classes_keep_a_high_threshold():
    one = np.eye(10)[0]
    assert_allclose(class_thresholds(7 * one, cap=np.inf), 0.84 + one - 0.1**0.5)


@pytest.mark.parametrize("classes", [2, 10, 100])
def test_balanced_classes_have_the_same_threshold_however_many(classes):
    assert_allclose(class_thresholds([5] * classes), [0.94] * classes)
    assert not tail_classes([5] * classes).any()


def test_all_of_100_classes_can_be_chosen():
    labels = pseudo_labels(np.eye(100), class_thresholds(np.arange(100)))
    assert labels.tolist() == list(range(100))


def test_the_tail_is_below_the_cutoff_on_the_scaled_share():
    assert tail_classes([86, 14]).tolist() == [False, True]  # p̃ = 0.028
    assert tail_classes([84, 16]).tolist() == [False, False]
    assert tail_classes([84, 16], 0.07).tolist() == [False, True]
    assert not tail_classes([1, 0], 0).any()


@pytest.mark.parametrize("counts", [[0, 0], [3], [2, -1], [1, np.nan], [[1, 2], [3, 4]]])
def test_unusable_counts_are_refused(counts):
    with pytest.raises(ValueError, match="counts needs"):
        class_thresholds(counts)


def test_pseudo_labels_by_hand():
    rows = {
        (0.92, 0.02, 0.06): 0,  # confident, so its rare runner-up does not matter
        (0.9, 0.08, 0.02): -1,  # at the threshold, not above it
        (0.2, 0.7, 0.1): 1,  # passes its own class's lower threshold
        (0.7, 0.1, 0.2): 2,  # fails, and its runner-up is rare
        (0.2, 0.1, 0.7): -1,  # a rare first choice is no help
    }
    thresholds, tail = [0.9, 0.6, 0.8], [False, False, True]
    assert pseudo_labels(list(rows), thresholds, tail).tolist() == list(rows.values())
    assert pseudo_labels(list(rows), thresholds).tolist() == [0, -1, 1, -1, -1]
