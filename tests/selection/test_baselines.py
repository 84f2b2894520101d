import by_hand
import numpy as np
import pytest
import tiny
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from fedrepro.errors import InputError
from fedrepro.selection import gaussian_check
from fedrepro.selection.afl import softmax_sample


class Reports:
    """A server whose clients report given losses."""

    def __init__(self, losses, sizes=None):
        self.losses, self.clients = np.array(losses, float), len(losses)
        self.sizes = np.ones(self.clients) if sizes is None else np.array(sizes)
        self.shares = self.sizes / self.sizes.sum()
        self.generator = np.random.default_rng(0)

    def rng(self, purpose=None):
        return self.generator

    def client_losses(self, clients=None):
        return self.losses.copy() if clients is None else self.losses[clients]


def cohorts(selector, server, count, draws):
    selector.start(server)
    found = np.array([selector.select(server, count) for _ in range(draws)])
    assert (np.diff(np.sort(found)) > 0).all()
    return found


def frequencies(found, clients):
    return np.bincount(np.ravel(found), minlength=clients) / len(found)


def test_rand_ignores_sizes():
    server = Reports(range(5), sizes=[1, 1, 1, 1, 50])
    assert_allclose(
        frequencies(cohorts(tiny.component("random"), server, 2, 2000), 5), 0.4, atol=0.04
    )


@pytest.mark.parametrize(
    ("candidates", "count", "chances"),
    [
        (None, 1, [2 / 6, 0, 3 / 6, 1 / 6]),  # of the 6 pairs, it wins one for each lower loss
        (3, 1, [1 / 4, 0, 3 / 4, 0]),  # the second highest wins if the highest is left out
        (4, 1, [0, 0, 1, 0]),
        (None, 2, [1, 0, 1, 0]),
    ],
)
def test_powd_keeps_the_highest_losses_among_d_clients(candidates, count, chances):
    found = cohorts(
        tiny.component("powd", candidates=candidates), Reports([3, 1, 4, 2]), count, 1000
    )
    assert_allclose(frequencies(found, 4), chances, rtol=0.2)


def test_powd_draws_candidates_by_size():
    # Client 1 wins only against client 0, a pair that is drawn with chance 2 × 1/4 × 1/3.
    found = cohorts(tiny.component("powd"), Reports([1, 2, 3], sizes=[1, 1, 2]), 1, 1000)
    assert_allclose(frequencies(found, 3), [0, 1 / 6, 5 / 6], atol=0.035)


@pytest.mark.parametrize("candidates", [1, 5])
def test_powd_refuses_candidates_outside_the_cohort_and_the_clients(candidates):
    with pytest.raises(InputError, match=f"candidates: {candidates}"):
        tiny.run(tiny.component("powd", candidates=candidates), clients_per_round=2)


@pytest.mark.parametrize(
    ("name", "reports"), [("random", [0, 0, 0]), ("powd", [0, 4, 4]), ("afl", [6, 2, 2])]
)
def test_each_selector_pays_only_for_what_it_asks(name, reports):
    selector, options = tiny.case(name, rounds=2)
    run = tiny.finished(selector, **options)
    assert tiny.column(run, "loss_reports") == reports
    assert tiny.column(run, "client_trainings") == [0, 2, 2]


def test_softmax_sampling_is_successive_draws():
    # The last is missed with chance 2 × 1/4 × 1/3, and the others share the rest of the two draws.
    rng = np.random.default_rng(0)
    found = [softmax_sample(4000 + np.log([1, 1, 2]), 2, rng) for _ in range(3000)]
    assert_allclose(frequencies(found, 3), [7 / 12, 7 / 12, 5 / 6], atol=0.025)


def test_afl_draws_from_the_top_quarter_by_value_and_fills_up_from_all():
    # The values are 100 and 200 for the last two, although their losses are the lowest.
    server = Reports([60] * 6 + [10, 50], sizes=[1] * 6 + [100, 16])
    top = 1 / (1 + np.exp(-1))
    by_value = np.array([0] * 6 + [1 - top, top])
    found = cohorts(tiny.component("afl"), server, 2, 2500)
    assert_allclose(frequencies(found, 8), by_value + (1 - by_value) / 7, atol=0.03)


@pytest.mark.parametrize(
    ("by_value", "count", "valued"), [(0.9, 5, 4), (0.9, 10, 9), (0.58, 50, 29)]
)
def test_afl_draws_the_floor_of_its_share_by_value(by_value, count, valued):
    server = Reports(np.arange(1000) * 4000.0)
    found = cohorts(tiny.component("afl", by_value=by_value), server, count, 20)
    always = np.flatnonzero(frequencies(found, 1000) == 1)
    assert always.tolist() == list(range(1000 - valued, 1000))


def test_afl_survives_a_loss_of_4000():
    server = Reports([1] * 7 + [4000], sizes=[600] * 8)
    with np.errstate(all="raise"):
        assert frequencies(cohorts(tiny.component("afl"), server, 2, 20), 8)[7] == 1


def test_afl_refreshes_only_the_selected_on_the_model_that_they_receive():
    afl, options = tiny.case("afl", rounds=2)
    run = tiny.begun(afl, **options)
    first = run.server.client_losses()
    run.advance()
    received, before = run.server.client_losses(), run.state.history.selections.copy()
    run.advance()
    losses = np.where(run.state.history.selections > before, received, first)
    assert_allclose(afl.values, np.sqrt(options["sizes"]) * losses, rtol=1e-5)


def test_first_component_is_scikit_learns():
    samples = np.random.default_rng(0).normal(3, [1, 5, 2], (40, 3))
    expected = PCA(1).fit_transform(samples)[:, 0]
    found = gaussian_check.first_component(samples)
    assert_allclose(found * np.sign(found @ expected), expected, atol=1e-9)


def test_gaussian_check_ends_on_the_model_of_fedcors_warmup():
    check, options = tiny.case("gaussian-check", rounds=2)
    run, warmup = (tiny.finished(each, **options) for each in (check, tiny.case("fedcor")[0]))
    assert run.details()["loss_change_component"].shape == (10,)
    assert tiny.identical(run.server.weights, warmup.server.weights)


@pytest.mark.parametrize(
    ("averaging", "losses"),
    [("equal", [0.07889, 0.69315, 2.57889]), ("by-size", [0.12693, 0.69315, 2.12693])],
)
def test_gaussian_check_by_hand(averaging, losses):
    # Clients of sizes 2, 3 and 2 train to w = 5, 0 and −5, so pairs come to 0 and ±2.5, or by size
    # ±2. Each holds out the same image, of loss ln(1 + e^−w), so the component is √3 times that.
    yes, no = (0, (50, 50)), (1, (50, 50))
    options = {"labelled": None, "held_out": 1, "clients_per_round": 2, "averaging": averaging}
    check = tiny.component("gaussian-check", cohorts=20)
    run = by_hand.run(check, [yes, yes], [yes, no, yes], [no, yes], learns=True, lr=10, **options)
    gaps = np.diff(np.sort(check.details(run.server)["loss_change_component"]))
    assert_allclose(gaps[gaps > 1e-4], 3**0.5 * np.diff(losses), rtol=1e-4)
