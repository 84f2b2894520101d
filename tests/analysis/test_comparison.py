"""Methods against a baseline, tuned on the validation split, and ranked across studies."""

import numpy as np
import pandas as pd
import pytest
from analysis.synthetic import drawn
from scipy import stats

from fedrepro.analysis.tables import write_tables

FINALS = {"base": [70, 74, 72, 75], "good": [73, 76, 76, 77.5], "poor": [71, 70, 72, 73]}


def table(experiment, name):
    write_tables(experiment.collect())
    return pd.read_csv(experiment.folder / f"tables/{name}.csv", index_col="Method")


def text(experiment, name):
    return (experiment.folder / "tables" / name).read_text("utf-8")


def compared(experiment, finals=FINALS, name="s", preset="fedcor/cifar10-dir", **settings):
    experiment.study(preset, "comparison", name, **settings)
    for method, accuracies in finals.items():
        experiment.finals(method, accuracies)
    experiment.manifest.studies[-1].baseline = ["base"]
    return experiment


def test_each_other_method_has_scipys_difference_interval_and_p(experiment):
    rows = table(compared(experiment), "s_comparison")
    assert list(rows.index) == ["good", "poor"]
    for method, row in rows.iterrows():
        test = stats.ttest_rel(FINALS[method], FINALS["base"])
        expected = [*test.confidence_interval(), test.pvalue]
        assert row[["Low", "High", "p"]].tolist() == pytest.approx(expected)
    assert rows["Difference"].tolist() == pytest.approx([2.875, -1.25])
    assert rows["Wins"].tolist() == [4, 1]  # a tie is no win
    assert rows["Holm p"].tolist() == pytest.approx((rows["p"] * [2, 1]).tolist())


def test_the_forest_plot_has_the_tables_intervals(experiment):
    rows = table(compared(experiment), "s_comparison")
    lines = drawn("s_comparison", experiment.studies()).axes[0].lines
    bars = [line.get_xdata() for line in lines[1::2]]
    np.testing.assert_allclose(bars[::2], rows[["Low", "High"]])
    np.testing.assert_allclose(bars[1::2], rows[["Steady low", "Steady high"]])


def test_only_the_best_cell_is_bold(experiment):
    table(compared(experiment), "s_accuracy")
    assert text(experiment, "s_accuracy.tex").count(r"\textbf") == 1
    assert r"good & \textbf{75.6" in text(experiment, "s_accuracy.tex")
    assert "**75.6 ± 1.9**" in text(experiment, "s_accuracy.md")


def test_seeds_are_paired_where_both_have_ended_and_a_diverged_run_loses(experiment):
    compared(experiment, {"base": [70, 74, 72]})
    experiment.run("own", 1, [0.5, 0.8])
    experiment.run("own", 2)
    experiment.run("own", 3, [0.5, 0.9], diverged=2)
    row = table(experiment, "s_comparison").loc["own"]
    assert row[["Difference", "Wins", "Seeds"]].tolist() == pytest.approx([(10 - 72) / 2, 1, 2])


@pytest.mark.parametrize(
    ("metric", "difference", "wins"),
    [
        ("accuracy", -10, 0),
        ("balanced_accuracy", 20, 1),
        ("auc", 0.05, 1),
        ("mean_accuracy", 15, 1),
        ("rounds_to_target", -1, 1),
    ],
)
def test_the_metric_is_the_studys(experiment, metric, difference, wins):
    compared(experiment, {}, metric=metric, target=0.6, rounds=2)
    experiment.run("base", 1, [0.1, 0.3, 0.8], balanced_accuracy=0.4, auc=0.9)
    experiment.run("own", 1, [0.1, 0.7, 0.7], balanced_accuracy=0.6, auc=0.95)
    row = table(experiment, "s_comparison").loc["own"]
    assert row[["Difference", "Wins"]].tolist() == pytest.approx([difference, wins])


def test_rounding_in_the_stored_results_is_no_evidence_and_breaks_no_tie(experiment):
    right = {"base": [20, 22], "one more": [21, 23], "as many": [22, 22]}  # of 30 test images
    finals = {name: [round(100 * n / 30, 4) for n in each] for name, each in right.items()}
    compared(experiment, finals)
    compared(experiment, finals, "t", "fedcor/cifar10-1spc")
    assert np.isnan(table(experiment, "s_comparison").loc["one more", "p"])
    assert table(experiment, "across-studies")["Mean rank"].tolist() == [3, 1.5, 1.5]
    assert text(experiment, "s_accuracy.md").count("**73.3") == 2


def test_nothing_is_bold_while_a_run_is_pending(experiment):
    compared(experiment).run("poor", 5)
    table(experiment, "s_accuracy")
    assert "**" not in text(experiment, "s_accuracy.md") + text(experiment, "s_comparison.md")


def test_a_warm_ups_early_epochs_are_not_in_its_mean_over_the_rounds(experiment):
    compared(experiment, {}, preset="cbafed/svhn", metric="mean_accuracy", rounds=2)
    experiment.run("base", warmup=[0.1, 0.2, 0.7])
    experiment.run("own", 1, [0.7, 0.7, 0.8], warmup=[0.1, 0.2, 0.7])
    assert table(experiment, "s_comparison").loc["own", "Difference"] == pytest.approx(5)


def tuned(experiment, grid, **settings):
    """`grid` has each value's columns."""
    compared(experiment, {}, **settings)
    experiment.finals("base", [70, 70], balanced_accuracy=0.5)
    for value, (test, columns) in grid.items():
        sweep = {"mu": value}
        experiment.finals("own", test, label=f"mu={value}", sweep=sweep, changes=sweep, **columns)
    experiment.manifest.studies[-1].tuned = {"own, tuned": [f"mu={value}" for value in grid]}
    return experiment


GRID = {
    1: ([90, 90], {"validation_accuracy": 0.6, "validation_balanced_accuracy": 0.7}),
    2: ([60, 62], {"validation_accuracy": 0.8, "validation_balanced_accuracy": 0.5}),
    3: ([80, 80], {"validation_accuracy": 0.7, "validation_balanced_accuracy": 0.4}),
}


def test_a_sweep_enters_once_at_its_best_validation_value_even_if_that_tests_worst(experiment):
    rows = table(tuned(experiment, GRID), "s_comparison")
    assert list(rows.index) == ["mu=2"]
    assert rows.loc["mu=2", ["Difference", "Values tried"]].tolist() == pytest.approx([-9, 3])
    assert table(experiment, "s_tuning")["Chosen"].tolist() == ["–", "yes", "–"]
    assert "**90" not in text(experiment, "s_accuracy.md")


def test_a_sweep_is_tuned_by_the_studys_metric(experiment):
    rows = table(tuned(experiment, GRID, metric="balanced_accuracy"), "s_tuning")
    assert rows["Chosen"].tolist() == ["yes", "–", "–"]


def test_no_value_is_chosen_from_an_unfinished_grid(experiment):
    tuned(experiment, GRID).run("own", 3, label="mu=3", sweep={"mu": 3}, changes={"mu": 3})
    assert table(experiment, "s_comparison")["Seeds"].to_dict() == {"own, tuned": 0}
    assert "yes" not in table(experiment, "s_tuning")["Chosen"].tolist()


def test_mean_ranks_are_scipys_among_the_methods_that_every_study_has(experiment):
    means = {"a": [70, 80, 60], "b": [75, 75, 50], "c": [90, 10, 95]}
    for (name, values), preset in zip(means.items(), ("dir", "1spc", "2spc"), strict=True):
        finals = {method: [each] for method, each in zip(FINALS, values, strict=True)}
        compared(experiment, finals, name, f"fedcor/cifar10-{preset}")
    experiment.finals("only here", [99])
    ranks = table(experiment, "across-studies")["Mean rank"]
    expected = stats.rankdata(-np.array(list(means.values())), axis=1).mean(axis=0)
    assert ranks.tolist() == [*(f"{each:.2f}" for each in expected), "–"]
