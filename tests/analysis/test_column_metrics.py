"""A column of rounds.csv as a study's metric."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from analysis.made_up import PENDING, STUDY, MadeUp, level
from scipy import stats

from fedrepro.analysis.collect import write_long_tables
from fedrepro.analysis.measuring import measure_run
from fedrepro.analysis.tables.formats import as_markdown
from fedrepro.analysis.tables.latex import as_latex
from fedrepro.analysis.terminal import summary
from fedrepro.errors import InputError

PLUGIN = """
from fedrepro import Method


class Mine(Method):
    pass
"""
BYTES = {"column": "bytes_sent", "over": "sum", "better": "lower"}


def mine(label, **settings):
    """Entries that differ only in their label would share their runs."""
    return {"method": "mine.py:Mine", "label": label, "batch_size": ord(label), **settings}


@pytest.fixture
def planned(plan):
    Path("mine.py").write_text(PLUGIN)
    usual = STUDY | {"methods": [mine("A"), mine("B")], "baseline": "A", "metric": BYTES}
    return lambda *others, **study: plan(usual | study, *(usual | other for other in others))


@pytest.fixture
def made_up(planned):
    def made(columns, *others, **study):
        def outcome(run):
            given = columns(run)
            return given if given is PENDING else {"accuracy": level(run, 50)} | given

        return MadeUp(planned(*others, **study), outcome)

    return made


def each_round(run, amount, at_start=0):
    return [at_start] + [amount] * run.rounds


def costs(amounts):
    """Give each label its bytes a round, and each seed a tenth more than the one before."""
    return lambda run: {"bytes_sent": each_round(run, amounts[run.label] * (0.9 + run.seed / 10))}


def values_of(made, column):
    return made.results.runs.groupby("label")[column].first().to_dict()


@pytest.mark.parametrize(
    ("size", "cell"), [(1e9, "2.300e10 ± 0.258e10"), (1e-8, "2.300e−7 ± 0.258e−7"), (1e20, None)]
)
def test_any_size_has_scipys_test_and_shows_its_digits(made_up, size, cell):
    made = made_up(costs({"A": 2 * size, "B": size}))
    ours = 20 * size * np.array([1, 1.1, 1.2, 1.3])
    test = stats.ttest_rel(ours, 2 * ours)
    row = made.differences().loc["B"]
    expected = [*test.confidence_interval(), test.pvalue]
    np.testing.assert_allclose(row[["Low", "High", "p"]].tolist(), expected)
    assert row[["Wins", "Verdict"]].tolist() == [4, "better"]
    assert made.bold("s_metric") == {("B", "Total bytes_sent")}
    if cell:
        assert made.cells("s_metric").loc["B", "Total bytes_sent"] == cell
    write_long_tables(made.results)
    runs = pd.read_csv(made.folder / "runs.csv")
    np.testing.assert_allclose(runs["bytes_sent_sum"], [*2 * ours, *ours])


def test_the_direction_is_the_studys(made_up):
    made = made_up(costs({"A": 2, "B": 1}), metric=BYTES | {"better": "higher"})
    assert made.differences().loc["B", ["Wins", "Verdict"]].tolist() == [0, "worse"]
    assert made.bold("s_metric") == {("A", "Total bytes_sent")}


def test_a_tie_is_judged_by_the_size_of_the_two(made_up):
    amounts = {"A": 1e9, "B": 1e9 - 1, "C": 2, "D": 1}
    study = {"methods": list(map(mine, amounts))}
    made = made_up(costs(amounts), study | {"name": "t"}, **study)
    assert made.differences().loc["B", ["Wins", "Verdict"]].tolist() == [0, "inconclusive"]
    assert made.cells("across-studies")["Mean rank"].tolist() == ["3.50", "3.50", "2.00", "1.00"]


@pytest.mark.parametrize(("over", "expected"), [("sum", 310), ("mean", 10.5), ("last", 20)])
def test_only_a_sum_has_round_0_and_none_goes_past_the_horizon(made_up, over, expected):
    def columns(run):
        return {"bytes_sent": [100, *range(1, run.rounds + 1)]}

    made = made_up(
        columns, methods=[mine("A"), mine("B", rounds=40)], metric=BYTES | {"over": over}
    )
    assert values_of(made, f"bytes_sent_{over}") == {"A": expected, "B": expected}


def test_a_short_run_is_not_cheap(made_up):
    def columns(run):
        return {"bytes_sent": each_round(run, 3, at_start=7)}

    made = made_up(columns, methods=[mine("A"), mine("B", rounds=2)])
    assert values_of(made, "bytes_sent_sum") == {"A": 67, "B": 67}


def test_a_sum_has_what_the_warm_up_spent(experiment):
    metric = BYTES | {"column": "client_trainings"}
    experiment.study("cbafed/svhn", "table-1", metric=metric, rounds=2)
    artifact = experiment.run("cbafed", 1, [0.5, 0.6, 0.7], warmup=[0.1, 0.5])
    assert experiment.collect().runs["client_trainings_sum"].tolist() == [10]
    rounds = pd.read_csv(artifact.rounds)
    rounds.loc[1, "client_trainings"] = 3
    [variant] = experiment.studies()[0].variants
    assert measure_run(rounds, False, variant.entry, variant.problem)["client_trainings_sum"] == 13


def test_a_run_gains_nothing_by_how_often_it_is_tested(made_up):
    def columns(run):
        rounds = np.arange(run.rounds + 1.0)
        return {"loss": np.where(rounds % run.evaluate_every, np.nan, 30 - rounds)}

    metric = {"column": "loss", "over": "mean", "better": "lower"}
    made = made_up(columns, methods=[mine("A"), mine("B", evaluate_every=10)], metric=metric)
    assert values_of(made, "loss_mean") == {"A": 15, "B": 15}


def test_one_lucky_last_round_wins_nothing(made_up):
    def columns(run):
        ending = [2e-7, 2e-7] if run.label == "A" else [9e-7, 1e-7]
        return {"train_loss": [np.nan, *[1] * 18, *ending]}

    made = made_up(columns, metric={"column": "train_loss", "over": "last", "better": "lower"})
    assert made.differences().loc["B", ["Wins", "Verdict"]].tolist() == [4, "inconclusive"]
    assert not made.bold("s_metric")


@pytest.mark.parametrize("lacks", [{}, {"bytes_sent": [0] + [np.nan] * 10 + [1] * 10}])
def test_a_run_that_lacks_the_column_is_named_and_is_not_0(made_up, lacks):
    def columns(run):
        if (run.label, run.seed) == ("B", 2):
            return lacks
        return costs({"A": 3, "B": 1, "C": 2})(run)

    made = made_up(columns, methods=list(map(mine, "ABC")))
    assert made.differences()["Verdict"].tolist() == ["not compared", "better"]
    assert made.cells("s_metric").loc["B", "Total bytes_sent"] == "not recorded"
    assert not made.bold("s_metric")
    assert "no total bytes_sent for B (seed 2)" in made.table("s_comparison").legend


def test_a_typo_shows_the_columns_that_there_are(made_up):
    made = made_up(costs({"A": 2, "B": 1}), metric=BYTES | {"column": "bytes_send"})
    said = " ".join(summary(made.results).split())
    assert "for A (seeds 1, 2, 3, 4); B (seeds 1, 2, 3, 4)" in said
    assert "the columns accuracy, bytes_sent, client_trainings, loss_reports." in said


def test_a_diverged_run_is_not_cheap(made_up):
    def columns(run):
        if run.label in "BD" and run.seed == 2:
            return {"accuracy": [0.1, 0.2], "bytes_sent": [0, 1], "diverged": 2}
        return costs({"A": 3, "B": 1, "C": 2, "D": 1})(run)

    study = {"methods": list(map(mine, "ABCD"))}
    made = made_up(columns, study | {"name": "t"}, **study)
    assert made.differences()["Verdict"].tolist() == ["not compared", "better", "not compared"]
    assert made.cells("s_metric").loc["B", "Total bytes_sent"] == "–"
    assert made.bold("s_metric") == {("C", "Total bytes_sent")}
    assert made.cells("across-studies")["Mean rank"].tolist() == ["2.00", "3.50", "1.00", "3.50"]


def test_a_study_with_no_result_yet_has_its_table(made_up):
    assert (
        made_up(lambda run: PENDING).cells("s_metric")["Runs"].tolist() == ["0 of 4; 4 pending"] * 2
    )


TUNED = {"methods": [mine("A"), mine("B", sweep={"local_epochs": [1, 2, 3]})], "validation": 0.1}


@pytest.mark.parametrize("column", ["auc", "attack_success"])
def test_tuning_takes_the_validation_twin(made_up, column):
    def columns(run):
        epochs = run.sweep.get("local_epochs", 1)
        return {column: epochs / 10, f"validation_{column}": 0.9 if epochs == 2 else 0.5}

    made = made_up(columns, metric={"column": column, "over": "mean", "better": "higher"}, **TUNED)
    assert made.cells("s_tuning")["Chosen"].tolist() == ["–", "yes", "–"]


def test_tuning_by_a_cost_passes_over_a_value_that_diverged(made_up):
    def columns(run):
        epochs = run.sweep.get("local_epochs", 1)
        diverged = 20 if (epochs, run.seed) == (1, 1) else None
        return {"bytes_sent": epochs, "validation_accuracy": epochs / 10, "diverged": diverged}

    assert made_up(columns, **TUNED).cells("s_tuning")["Chosen"].tolist() == ["–", "yes", "–"]


def test_the_name_stays_text(made_up):
    made = made_up(lambda run: {"_a_ b--c": run.seed}, metric=BYTES | {"column": "_a_ b--c"})
    assert r"Total \_a\_ b--c" in as_markdown(made.table("s_metric"))
    assert r"total \_a\_ b{-}{-}c" in as_latex(made.table("s_metric"))


def test_the_last_tenth_can_be_the_metric(made_up):
    def columns(run):
        return {"accuracy": [0.5] * 19 + ([0.6, 0.6] if run.label == "A" else [0.9, 0.5])}

    made = made_up(columns, metric="last_tenth_accuracy")
    assert made.differences().loc["B", "Difference"] == pytest.approx(10)
    assert made.table("s_accuracy").header[1] == "Last tenth (%)"
    assert ("B", "Last tenth (%)") in made.bold("s_accuracy")


def test_the_metric_changes_no_run(planned):
    assert planned().manifest.runs == planned(metric="accuracy").manifest.runs


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"metric": {"column": "bytes_sent", "over": "sum"}}, "better: this setting is required"),
        ({"metric": BYTES | {"over": "max"}}, "over: should be 'last', 'mean' or 'sum'"),
        ({"metric": "bytes_sent"}, "For a column of rounds.csv, write"),
        ({"metric": BYTES | {"column": "=1+1"}}, "no name of letters"),
        ({"metric": BYTES | {"column": "seed"}}, "measures nothing"),
        ({"metric": BYTES | {"column": "validation_auc"}}, "needs a validation split"),
        ({"metric": BYTES | {"column": "loss"}, **TUNED}, "cannot tune .* the test set"),
        (
            {"metric": BYTES | {"column": "trainloss"}, "methods": ["random"], "baseline": None},
            "Did you mean 'train_loss'",
        ),
    ],
)
def test_what_cannot_be_measured_is_refused(planned, settings, words):
    with pytest.raises(InputError, match=words):
        planned(**settings)
