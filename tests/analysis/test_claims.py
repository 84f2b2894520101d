from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from analysis.synthetic import drawn
from scipy import stats

from fedrepro.analysis import papers
from fedrepro.analysis.claims import CLAIMS, cbafed, judge_claims
from fedrepro.analysis.exhibits import tables_of
from fedrepro.analysis.tables.study import accuracy_table
from fedrepro.files import write_text

PRESETS = {
    f"{path.stem}/{name}": preset
    for path in (Path(__file__).parents[2] / "config/presets").glob("*.yaml")
    for name, preset in yaml.safe_load(path.read_bytes()).items()
}


def judged(experiment, words):
    (judgement,) = (
        each for each in judge_claims(experiment.studies()) if words in each.claim.statement
    )
    return judgement


def assessment(experiment, words):
    (evidence,) = judged(experiment, words).evidence
    return evidence.assessment


def test_claims_name_real_presets():
    named = {
        preset
        for claims in CLAIMS.values()
        for claim in claims
        for case in claim.cases
        for preset in case.presets
    }
    assert named <= set(PRESETS)


@pytest.mark.parametrize(
    ("preset", "rows"),
    [
        ("cbafed/_ablation", papers.ABLATION),
        ("cbafed/svhn-strategies", [papers.FIXED_ONCE, *papers.OTHER_STRATEGIES]),
    ],
)
def test_rows_are_those_that_the_presets_run(preset, rows):
    ours = {row.name: {"method": row.method, "label": row.name, **row.changes} for row in rows}
    assert ours == {entry["label"]: entry for entry in PRESETS[preset]["methods"]}


def test_the_presets_sweep_every_point_of_figure_4():
    for entry in PRESETS["cbafed/fashion-mnist-sensitivity"]["methods"]:
        ((setting, values),) = entry["sweep"].items()
        assert list(papers.printed_sweep(setting)) == values[:5]


def test_pairing_by_seed_finds_a_gain_that_the_spread_would_hide(experiment):
    experiment.study("cbafed/cifar10", "table-1")
    plus, lower = [51.0, 61.2, 70.8], [50, 60, 70]
    experiment.finals("fedavg-residual", plus, label="fedavg-lower")  # Labels must not mislead.
    experiment.finals("fedavg-lower", lower, label="fedavg-residual")
    found = assessment(experiment, "FedAvg+ beats")
    low, high = stats.ttest_rel(plus, lower).confidence_interval()
    assert found.ours[0].startswith(f"1.0 [{low:.1f}, {high:.1f}] points")
    assert (found.direction, found.size) == ("holds", "does not hold")  # 58.21 − 54.66 published


def test_a_reduced_study_leaves_the_papers_claim_not_run(experiment):
    experiment.study("cbafed/cifar10", "table-1", reductions=["3 rounds, not 501"])
    experiment.finals("fedavg-residual", [55, 65, 75.1])
    experiment.finals("fedavg-lower", [50, 60, 70])
    judgement = judged(experiment, "FedAvg+ beats")
    assert judgement.tally == {"not run": 7}
    assert judgement.reduced_tally == {"holds": 1}


def test_a_rival_with_no_paired_seed_is_named(experiment):
    experiment.study("fedcor/cifar10-dir", "comparison", target=0.6)
    experiment.finals("fedcor", [70, 70, 70])
    experiment.finals("random", [50, 50, 50])
    assert "Not measured: fewer rounds than AFL" in assessment(experiment, "converges faster").ours


def test_a_variant_does_not_stand_in_for_the_method(experiment):
    experiment.study("cbafed/cifar10", "table-1")
    experiment.finals("fedavg-residual", [55, 65, 75], changes={"lr": 1})
    experiment.finals("fedavg-lower", [50, 60, 70])
    assert not judged(experiment, "FedAvg+ beats").evidence


def test_a_claim_cannot_hold_while_a_rival_is_missing(experiment):
    experiment.study("cbafed/cifar10", "table-1")
    experiment.finals("cbafed", [70, 71, 72])
    for rival in ("fedavg-lower", "fedirm", "fed-consist", "fed-consist-fixed"):
        experiment.finals(rival, [50, 50, 50])
    assert assessment(experiment, "CBAFed beats").direction == "inconclusive"
    experiment.finals("rscfed", [50, 50, 50])
    assert assessment(experiment, "CBAFed beats").direction == "holds"


def test_a_diverged_seed_counts_against_its_method(experiment):
    experiment.study("cbafed/cifar10", "table-1")
    experiment.finals("fed-consist-fixed", [60, 61, 60])
    experiment.run("fed-consist-fixed", 4, [0.6], diverged=1)
    experiment.finals("fed-consist", [50, 50, 50, 50])
    assert assessment(experiment, "Fed-Consist+ beats").direction == "inconclusive"


def reaching(experiment, method, rounds):
    for seed, at in enumerate(rounds, 1):
        experiment.run(method, seed, (np.arange(101) >= at) * 0.7)


@pytest.mark.parametrize(
    ("powd", "speed_up", "size"), [([33, 34, 35], 62, "holds"), ([23, 24, 25], 14, "does not hold")]
)
def test_speed_up_is_over_the_best_baseline_with_censored_runs_kept(
    experiment, powd, speed_up, size
):
    experiment.study("fedcor/fashion-mnist-dir", "comparison", rounds=100, target=0.64)
    reaching(experiment, "fedcor", [20, 21, 22])
    reaching(experiment, "powd", powd)
    reaching(experiment, "afl", [999, 999, 999])
    reaching(experiment, "random", [94, 999, 999])
    found = assessment(experiment, "converges faster")
    assert (found.direction, found.size) == ("holds", size)
    assert [line.split()[0] for line in found.ours[1:3]] == ["79", "77"]
    assert f"Speed-up {speed_up} % over Pow-d, the best rival" in found.ours
    assert "Reached the target: FedCor 3 of 3, Pow-d 3 of 3, AFL 0 of 3, Rand 1 of 3" in found.ours


NEVER = 999


@pytest.mark.parametrize(
    ("fedcor", "powd", "size", "words"),
    [
        ([85, 87, 89], [NEVER] * 3, "inconclusive", "at least 15 % over each of Pow-d, AFL, Rand"),
        ([40, 41, 42], [NEVER] * 3, "holds", "at least 144 % over each of Pow-d, AFL, Rand"),
        ([NEVER] * 3, [49, 50, 51], "does not hold", "at most −50 % over Pow-d, the best rival"),
        (
            [30] * 19 + [NEVER],
            [90] * 20,
            "inconclusive",
            "at most 169 % over Pow-d, the best rival",
        ),
        (
            [30] * 19 + [NEVER],
            [90] * 19 + [NEVER],
            "holds",
            "170 % within the budget over Pow-d, the best rival",
        ),
        (
            [90, 92, NEVER],
            [98, NEVER, NEVER],
            "inconclusive",
            "6 % within the budget over Pow-d, the best rival",
        ),
    ],
)
def test_a_censored_run_only_bounds_the_speed_up(experiment, fedcor, powd, size, words):
    experiment.study("fedcor/cifar10-2spc", "comparison", rounds=100, target=0.62)
    reaching(experiment, "fedcor", fedcor)
    reaching(experiment, "powd", powd)
    for rival in ("afl", "random"):
        reaching(experiment, rival, [NEVER] * len(fedcor))
    found = assessment(experiment, "converges faster")
    assert found.size == size
    assert f"Speed-up {words}" in found.ours


def test_a_further_row_that_is_seldom_tested_changes_no_verdict(experiment):
    experiment.study("fedcor/cifar10-2spc", "comparison", rounds=100, target=0.62)
    reaching(experiment, "fedcor", [26, 27, 28])
    for rival in ("powd", "afl", "random"):
        reaching(experiment, rival, [45, 47, 48])
    alone = assessment(experiment, "converges faster")
    experiment.run("random", 1, [0.1] * 101, label="Mine", changes={"evaluate_every": 50})
    assert (alone.direction, alone.size) == ("holds", "holds")
    assert assessment(experiment, "converges faster") == alone


def test_a_claim_whose_own_method_always_failed_is_unfinished(experiment):
    experiment.study("fedcor/cifar10-2spc", "comparison", rounds=100, target=0.62)
    reaching(experiment, "powd", [45, 47, 48])
    write_text(experiment.run("fedcor").failure, "Out of memory")
    assert assessment(experiment, "converges faster").direction == "unfinished"


def test_a_reduced_study_is_not_held_to_the_published_accuracy(experiment):
    experiment.study("fedcor/cifar10-central", "central", reductions=["rounds: 3, not 50"])
    experiment.finals("central", [40])
    assert assessment(experiment, "Central training").direction == "inconclusive"


@pytest.mark.parametrize(
    ("fedcor", "powd", "mean", "arrows"),
    [
        ([25, 30, NEVER], [50, 55, 60], 100 * (165 / 155 - 1), {">"}),
        ([35, 55, 80], [NEVER] * 3, 100 * (300 / 170 - 1), {">"}),
        ([NEVER] * 3, [45, 50, 55], -50, set()),
    ],
)
def test_the_figure_shows_a_vague_speed_up_as_such(experiment, fedcor, powd, mean, arrows):
    experiment.study("fedcor/cifar10-2spc", "comparison", rounds=100, target=0.62)
    reaching(experiment, "fedcor", fedcor)
    reaching(experiment, "powd", powd)
    experiment.manifest.has_overview = True
    [panel] = drawn("effects", experiment.studies()).axes
    by_marker = {line.get_marker(): line for line in panel.lines}
    assert by_marker["o"].get_xdata() == pytest.approx([mean])
    assert by_marker.keys() & {"<", ">"} == arrows
    left, right = panel.get_xlim()
    assert left > -120  # as no speed-up is below -100 %
    assert right < 300


def test_a_target_that_nobody_reaches_decides_nothing(experiment):
    experiment.study("fedcor/fashion-mnist-dir", "comparison", rounds=100, target=0.64)
    for method in ("fedcor", "powd"):
        reaching(experiment, method, [999, 999, 999])
    found = assessment(experiment, "converges faster")
    assert (found.direction, found.size) == ("inconclusive", "inconclusive")


def test_a_fedcor_that_falls_further_is_not_steadier(experiment):
    experiment.study("fedcor/cifar10-1spc", "comparison")
    for seed in (1, 2, 3):
        experiment.run("fedcor", seed, [0.1, 0.9, 0.8 - seed / 100])
        experiment.run("random", seed, [0.1, 0.2, 0.3])
    assert assessment(experiment, "more steadily").direction == "does not hold"


@pytest.mark.parametrize(("rare", "expected"), [(69, "holds"), (66, "does not hold")])
def test_rare_refits_may_cost_two_points_and_never_is_not_judged(experiment, rare, expected):
    experiment.study("fedcor/cifar10-refits", "refit-sweep")
    experiment.finals("fedcor", [70, 70.1, 70], sweep={"refit_every": 50})
    for every, accuracy in [(500, rare), ("never", 10), (5, 10)]:
        sweep = {"refit_every": every}
        experiment.finals("fedcor", [accuracy] * 3, label=str(every), sweep=sweep, changes=sweep)
    assert assessment(experiment, "Rare refits").direction == expected


@pytest.mark.parametrize(
    ("places", "expected"), [([0, 1, 8, 9], "holds"), ([0, 8, 1, 9], "does not hold")]
)
def test_embeddings_must_beat_chance(experiment, places, expected):
    experiment.study("fedcor/cifar10-1spc", "comparison")  # Main labels are 0, 0, 1, 1.
    experiment.finals("fedcor", [50] * 3, details={"embeddings": np.array([places], float)})
    assert assessment(experiment, "embeddings").direction == expected


GRID = np.linspace(0, 1, 1002)[1:-1]
NORMAL, UNIFORM = stats.norm.ppf(GRID), GRID
PEAKS = np.repeat([-1.0, 0, 1], [167, 666, 167])  # with a Gaussian's skewness and kurtosis


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([NORMAL, NORMAL], "holds"),
        ([PEAKS], "does not hold"),
        ([UNIFORM, stats.expon.ppf(GRID), NORMAL], "does not hold"),
        ([UNIFORM, NORMAL], "inconclusive"),
        ([stats.t(5).ppf(GRID)], "inconclusive"),
        ([stats.norm.ppf(np.linspace(0.1, 0.9, 10))], "inconclusive"),  # too few to tell
    ],
)
def test_gaussian_check(experiment, samples, expected):
    experiment.study("fedcor/cifar10-gaussian", "gaussian-check")
    for seed, sample in enumerate(samples):
        experiment.run(
            "gaussian-check", seed, [0.1, 0.5], details={"loss_change_component": sample}
        )
    assert assessment(experiment, "Gaussian").direction == expected


def test_the_gaussian_check_says_how_near_its_verdict_is(experiment):
    experiment.study("fedcor/cifar10-gaussian", "gaussian-check")
    for seed, sample in enumerate([UNIFORM, stats.expon.ppf(GRID), NORMAL]):
        details = {"loss_change_component": sample}
        experiment.run("gaussian-check", seed, [0.1, 0.5], details=details)
    middle = stats.kstest(UNIFORM, "norm", (UNIFORM.mean(), UNIFORM.std())).statistic
    limit = np.ceil(1000 * middle) / 1000
    assert (
        assessment(experiment, "Gaussian").ours[-1].startswith(f"A limit of {limit} for our 0.05")
    )


@pytest.mark.parametrize(
    ("before", "last", "verdicts"),
    [
        (60, 60, ("holds", "holds")),
        (51, 60, ("holds", "inconclusive")),
        (45, 60, ("inconclusive", "inconclusive")),
        (60, 45, ("inconclusive", "inconclusive")),
        (45, 45, ("does not hold", "does not hold")),
    ],
)
def test_a_verdict_that_the_last_tenth_would_change_is_inconclusive(
    experiment, before, last, verdicts
):
    experiment.study("cbafed/cifar10", "table-1")
    for seed in (1, 2, 3):  # Its last tenth holds only one mixing step.
        experiment.run("fedavg-residual", seed, warmup=np.array([before] * 50 + [last]) / 100)
        experiment.run("fedavg-lower", seed, warmup=[0.5] * 51)
    found = assessment(experiment, "FedAvg+ beats")
    assert (found.direction, found.size) == verdicts
    tenth = f"{(4 * before + last) / 5 - 50:.1f}".replace("-", "−")
    assert [line.split()[0] for line in found.steady] == [tenth] * (before != last)


@pytest.mark.parametrize(("hics", "first"), [(10, "holds"), (35, "does not hold")])
def test_hics_fls_table_is_checked_by_its_order(experiment, hics, first):
    experiment.study("hics/fashion-mnist", "table-2", rounds=100, target=0.6)
    order = {"hics": hics, "clustered": 20, "fedcor": 30, "powd": 40, "random": 50, "divfl": 999}
    for method, at in order.items():
        reaching(experiment, method, [at, at + 1, at + 3])
    claims = "HiCS-FL is the fastest", "are faster than Rand", "DivFL is the slowest"
    assert [assessment(experiment, each).direction for each in claims] == [first, "holds", "holds"]


@pytest.mark.parametrize(
    ("best", "seeds", "expected"),
    [
        (87.5, 3, "holds"),
        (87.4, 3, "does not hold"),
        (89.2, 3, "does not hold"),
        (88, 2, "inconclusive"),
    ],
)
def test_niid_benchs_best_accuracies_must_be_met_within_a_point(experiment, best, seeds, expected):
    experiment.study("niid-bench/fashion-mnist", "dirichlet")
    for changes in ({}, {"optimiser": "fedprox"}, {"optimiser": "scaffold"}):
        for seed in range(seeds):
            experiment.run(
                "random", seed, [0.1, best / 100, 0.5], label=str(changes), changes=changes
            )
    assert assessment(experiment, "SCAFFOLD reach").direction == expected


@pytest.mark.parametrize(("accuracy", "expected"), [(73, "holds"), (72.5, "does not hold")])
def test_central_training_may_fall_a_point_short_of_73_84(experiment, accuracy, expected):
    experiment.study("fedcor/cifar10-central", "central").finals("central", [accuracy])
    assert assessment(experiment, "Central").direction == expected


@pytest.mark.parametrize(
    ("means", "expected"), [([60, 61, 62, 63], "holds"), ([60, 62, 61, 70], "does not hold")]
)
def test_every_step_of_the_ablation_must_add(experiment, means, expected):
    experiment.study("cbafed/cifar10-ablation", "table-4")
    for row, mean in zip(papers.ABLATION, means, strict=True):
        experiment.finals("cbafed", [mean] * 3, label=row.name, changes=row.changes)
    (evidence,) = judged(experiment, "Each part").evidence
    assert evidence.assessment.direction == expected
    last_step = "points (With connections over With tail classes)"
    assert evidence.assessment.ours[2].startswith(f"{means[3] - means[2]}.0 [")
    assert evidence.assessment.ours[2].endswith(last_step)
    assert evidence.case.published[2] == f"1.93 {last_step}"  # 67.08 − 65.15


def test_the_warm_ups_steadiness_is_taken_at_mixing_epochs(experiment):
    experiment.study("cbafed/svhn-warmup", "figure-2")
    for seed in (1, 2, 3):
        experiment.run("fedavg-residual", seed, warmup=[0.1, *[0.7, 0.1, 0.1, 0.1, 0.1] * 2, 0.7])
        experiment.run("fedavg-lower", seed, warmup=[0.1, *[0.7] * 5, *[0.6] * 6])
    assert assessment(experiment, "steadies").ours[0].startswith("5.00 [5.00, 5.00]")


def test_several_labelled_clients_mix_every_fifth_round_of_epochs(experiment):
    experiment.study("cbafed/cifar10-two-labelled", "table-3")
    experiment.run("fedavg-residual", warmup=pd.Series(0.5, index=range(0, 24, 3)))
    (study,) = experiment.studies()
    assert study.variants[0].mixing_epochs == [3, 18]


@pytest.mark.parametrize(("final", "expected"), [(30, "holds"), (48, "does not hold")])
def test_a_collapse_is_a_loss_of_five_points(experiment, final, expected):
    experiment.study("cbafed/svhn-strategies", "figure-3")
    for row in papers.PER_BATCH:
        experiment.finals(row.method, [final] * 3, label=row.name, changes=row.changes)
    assert assessment(experiment, "collapse").direction == expected


@pytest.mark.parametrize(
    ("settings", "step", "expected"),
    [(3, 0.4, "holds"), (2, 0.4, "inconclusive"), (1, 0.6, "does not hold")],
)
def test_insensitivity_needs_all_three_grids(experiment, settings, step, expected):
    experiment.study("cbafed/fashion-mnist-sensitivity", "figure-4")
    for setting in list(papers.SENSITIVITY)[:settings]:
        for index, value in enumerate(papers.printed_sweep(setting)):
            sweep = {setting: value}
            accuracy = 80 + step * index
            experiment.finals("cbafed", [accuracy], label=str(sweep), sweep=sweep, changes=sweep)
    assert assessment(experiment, "insensitive").direction == expected


@pytest.mark.parametrize(("theirs", "expected"), [(15, "holds"), (12, "does not hold")])
def test_models_sent(experiment, theirs, expected):
    experiment.study("cbafed/svhn", "table-1")
    experiment.finals("cbafed", [50], client_trainings=10)
    experiment.finals("rscfed", [50], client_trainings=theirs)
    assert cbafed.sends_fewer_models(*experiment.studies()).direction == expected


def race(experiment, ours, seeds=20):
    """FedCor's runs as given, against rivals that all reach the target in round 4."""
    experiment.study("fedcor/fashion-mnist-dir", "comparison", target=0.6)
    for seed in range(seeds):
        ours(seed)
        for rival in ("powd", "afl", "random"):
            experiment.run(rival, seed, [0.1, 0.3, 0.2 + seed / 1000, 0.4, 0.7])


@pytest.mark.parametrize("failed", [False, True])
def test_no_verdict_is_given_until_all_planned_runs_are_in(experiment, failed):
    def ours(seed):
        artifact = experiment.run("fedcor", seed, [0.1] + [0.7] * 4 if seed < 11 else None)
        if failed and seed >= 11:
            write_text(artifact.failure, "Out of memory")

    race(experiment, ours)
    for words in ("converges faster", "more steadily"):
        assert judged(experiment, words).tally == {"unfinished": 1, "not run": 5}
        assert assessment(experiment, words).ours == ["fedcor: 11 of 20 runs are in"]


@pytest.mark.parametrize(
    ("diverging", "verdict"), [(0, "holds"), (2, "inconclusive"), (6, "does not hold")]
)
def test_diverged_seeds_count_against_steadiness(experiment, diverging, verdict):
    def ours(seed):
        lost = seed < diverging
        experiment.run(
            "fedcor", seed, [0.1] + [0.7] * (1 if lost else 4), diverged=2 if lost else None
        )

    race(experiment, ours, seeds=8)
    found = assessment(experiment, "more steadily")
    assert found.direction == verdict
    assert any(f"{diverging} diverged runs" in line for line in found.ours) == bool(diverging)


@pytest.mark.parametrize(
    "change",
    [
        {"data": "own images (scans)"},
        {"data": "CIFAR-100"},
        {"data": "unofficial files in the CIFAR-10 format"},
        {"reductions": ["labelled_clients: 3, not 1"]},
    ],
    ids=str,
)
def test_a_study_of_other_data_or_labels_is_the_users_own(experiment, change):
    experiment.study("cbafed/cifar10", "table-1", **change)
    experiment.finals("fedavg-residual", [55, 65, 75.1])
    experiment.finals("fedavg-lower", [50, 60, 70])
    assert judged(experiment, "FedAvg+ beats").evidence == []
    assert "cbafed-table-1" not in tables_of(experiment.collect().manifest)
    assert "Published (%)" not in accuracy_table(*experiment.studies()).header


@pytest.mark.parametrize(
    ("ours", "expected"), [([82, 84, 83], "holds"), ([60, 61, 63], "does not hold")]
)
def test_cbafeds_thresholds_are_judged_against_flexmatchs(experiment, ours, expected):
    experiment.study("cbafed/fashion-mnist-flexmatch", "flexmatch").finals(
        "flexmatch", [70, 71, 72]
    )
    experiment.finals("cbafed", ours, changes=papers.ABLATION[1].changes)
    assert judged(experiment, "CBAFed's thresholds beat").tally == {expected: 1}


@pytest.mark.parametrize(
    ("fewest", "expected"), [([55, 57, 56], "holds"), ([79, 80, 82], "does not hold")]
)
def test_very_few_labels_must_leave_both_the_warm_up_and_cbafed_poor(experiment, fewest, expected):
    experiment.study("cbafed/fashion-mnist-very-few", "very-few-labels", "s")
    rows = {"fedavg-lower": ([50, 52, 51], [75, 76, 77]), "cbafed": (fewest, [81, 82, 83])}
    for method, accuracies in rows.items():
        for count, finals in zip((30, "all"), accuracies, strict=True):
            sweep = {"labelled_images": count}
            options = {"sweep": sweep, "changes": {} if count == "all" else sweep}
            experiment.finals(method, finals, label=f"{method} {count}", **options)
    assert judged(experiment, "With very few labels").tally == {expected: 1}
    gains = drawn("s_ever-fewer-labels", experiment.studies()).axes[1].lines[-1].get_ydata()
    assert gains == pytest.approx([sum(fewest) / 3 - 51, 6])
