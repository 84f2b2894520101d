"""The figures of a study whose metric is a column of rounds.csv."""

from itertools import pairwise

import numpy as np
import pytest
from analysis.made_up import STUDY, MadeUp, level
from analysis.synthetic import drawn
from analysis.test_print import SKEWS, laid_out, legend_labels

from fedrepro.analysis.exhibits import figures_of
from fedrepro.analysis.figures.rendering import render
from fedrepro.files import write_json, write_text

ACCURACY = [0.1, 0.2, 0.3, 0.4]


def measuring(experiment, over="sum", column="bytes_sent"):
    metric = {"column": column, "over": over, "better": "lower"}
    return experiment.study("fedcor/cifar10-dir", "comparison", name="s", rounds=3, metric=metric)


def caption_of(experiment):
    results = experiment.collect()
    exhibit = figures_of(results.manifest)["s_measure"]
    return render(results, [exhibit], "", [])[exhibit.name].entry["caption"]


@pytest.mark.parametrize(("over", "expected"), [("sum", [2, 6, 12]), ("last", [2, 4, 6])])
def test_the_column_is_drawn_beside_the_accuracy(experiment, over, expected):
    measuring(experiment, over).run("random", 1, ACCURACY, bytes_sent=[np.nan, 1, 2, 3])
    experiment.run("random", 2, ACCURACY, bytes_sent=[np.nan, 3, 6, 9])
    found = experiment.studies()
    [line] = drawn("s_measure", found).axes[0].lines
    assert line.get_xdata().tolist() == [1, 2, 3]
    assert line.get_ydata().tolist() == expected
    [line] = drawn("s_curves", found).axes[0].lines
    assert line.get_ydata().tolist() == [10, 20, 30, 40]
    exhibits = figures_of(experiment.collect().manifest).values()
    assert [shown.name for shown in exhibits if shown.placement == "lead"] == [
        "s_measure",
        "s_curves",
    ]


@pytest.mark.parametrize(("column", "total"), [("bytes_sent", 13), ("accuracy", 0.9)])
def test_a_sum_ends_at_the_total_of_the_tables(experiment, column, total):
    measuring(experiment, column=column).run("random", 1, ACCURACY, bytes_sent=[7, 1, 2, 3])
    [study] = experiment.studies()
    [line] = drawn("s_measure", [study]).axes[0].lines
    assert line.get_ydata()[-1] == pytest.approx(total)
    assert study.variants[0].outcomes(study.metric).tolist() == pytest.approx([total])


def test_an_unfinished_run_is_summed_from_its_warm_up_on(experiment):
    unfinished = measuring(experiment).run("random")
    rows = "phase,round,accuracy,bytes_sent\nwarmup,1,0.1,10\ntrain,1,0.2,1\ntrain,2,0.3,2\n"
    write_text(unfinished.rounds_so_far, rows)
    write_json(unfinished.progress, {"round": 2, "rounds": 3})
    [line] = drawn("s_measure", experiment.studies()).axes[0].lines
    assert line.get_ydata().tolist() == [11, 13]


def test_runs_without_the_column_are_named_and_not_drawn(experiment):
    measuring(experiment).run("random", 1, ACCURACY, bytes_sent=[0, 4, 4, 4])
    experiment.run("random", 2, ACCURACY)
    experiment.run("afl", 1, ACCURACY)
    figure = drawn("s_measure", experiment.studies())
    assert [line.get_ydata().tolist() for line in figure.axes[0].lines] == [[0, 4, 8, 12]]
    assert legend_labels(figure) == ["random"]
    assert "no bytes_sent in any round: random at seed 2; afl." in caption_of(experiment)


def test_a_column_that_no_run_has_is_stated(experiment):
    measuring(experiment).run("random", 1, ACCURACY)
    [axes] = drawn("s_measure", experiment.studies()).axes
    assert axes.texts[0].get_text().split() == ["No", "run", "has", "recorded", "bytes_sent."]
    assert caption_of(experiment).startswith("No run has recorded bytes_sent")


def test_each_problem_has_a_panel(plan):
    def outcome(run):
        return {"accuracy": level(run, 50), "loss": run.sweep["concentration"]}

    methods = [{"method": "random", "sweep": {"concentration": [0.1, 0.3]}}]
    metric = {"column": "loss", "over": "mean", "better": "lower"}
    planned = plan(STUDY | SKEWS | {"methods": methods, "metric": metric, "seeds": [1]})
    figure = MadeUp(planned, outcome).figure("s_measure")
    assert {axes.get_title(): axes.lines[0].get_ydata()[-1] for axes in figure.axes} == {
        "concentration=0.1": 0.1,
        "concentration=0.3": 0.3,
    }


@pytest.mark.parametrize("size", [1e9, 1e-4])
def test_ticks_tell_the_size_of_huge_and_tiny_values(experiment, size):
    measuring(experiment, "last").manifest.studies[0].baseline = ["random"]
    for seed in (1, 2, 3):
        experiment.run("random", seed, ACCURACY, bytes_sent=2 * size)
        for rate in (1, 2):
            options = {"label": f"lr={rate}", "sweep": {"lr": rate}, "changes": {"lr": rate}}
            experiment.run("afl", seed, ACCURACY, bytes_sent=(rate + seed / 9) * size, **options)
    found = experiment.studies()
    forest = laid_out(drawn("s_comparison", found)).axes[0]
    assert forest.lines[2].get_xdata()[0] == pytest.approx((1 + 2 / 9 - 2) * size)
    sweep = laid_out(drawn("s_sweep-lr", found)).axes[-1]
    assert sweep.get_xlabel() == "Last bytes_sent"
    for axes in (forest, sweep):
        ticks = axes.get_xticklabels()
        assert any(tick.get_text().endswith(("G", "M", "e−4", "e−5")) for tick in ticks)
        for left, right in pairwise(ticks):
            assert left.get_window_extent().x1 < right.get_window_extent().x0
