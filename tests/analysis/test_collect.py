import csv
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from analysis.synthetic import AWKWARD, contents

from fedrepro.analysis.collect import collect, write_long_tables
from fedrepro.analysis.stored_results import load_results
from fedrepro.files import write_json, write_text


@pytest.fixture
def selection(experiment):
    return experiment.study("fedcor/cifar10-dir", "comparison", rounds=4, target=0.6)


def only_run(experiment):
    (run,) = experiment.collect().runs.to_dict("records")
    return run


def costs(run):
    return [run[f"{cost}_to_target"] for cost in ("rounds", "client_trainings", "loss_reports")]


def test_cost_runs_to_the_first_round_at_the_target(selection):
    trainings, reports = [0, 5, 10, 5, 5], [0, 100, 200, 0, 0]
    selection.run(
        "fedcor", 1, [0.1, 0.2, 0.6, 0.8, 0.5], client_trainings=trainings, loss_reports=reports
    )
    run = only_run(selection)
    assert run["reached_target"]
    assert costs(run) == [2, 15, 300]
    assert (run["final_accuracy"], run["best_accuracy"], run["best_round"]) == (0.5, 0.8, 3)
    assert run["mean_accuracy"] == pytest.approx((0.2 + 0.6 + 0.8 + 0.5) / 4, abs=1e-6)


def test_a_run_that_never_gets_there_counts_at_the_budget(selection):
    selection.run("random", 1, [0.1, 0.2, 0.3, 0.4, 0.59])
    run = only_run(selection)
    assert not run["reached_target"]
    assert costs(run) == [4, 20, 0]


def test_a_diverged_run_is_charged_the_whole_budget_and_has_no_accuracy(selection):
    selection.run("powd", 1, [0.1, 0.2], loss_reports=10, diverged=2)
    run = only_run(selection)
    assert (run["status"], run["diverged_round"]) == ("diverged", 2)
    assert costs(run) == [4, 20, 40]
    assert np.isnan(run["final_accuracy"])


def test_early_accuracy_covers_rounds_1_to_100(experiment):
    selection = experiment.study("fedcor/cifar10-dir", "comparison", rounds=200)
    selection.run("random", 1, np.arange(201) / 200)
    assert only_run(selection)["mean_accuracy_first_100"] == 50.5 / 200


def test_metrics_are_those_of_the_last_phase(experiment):
    experiment.study("cbafed/svhn", "table-1")
    experiment.run("cbafed", 1, [0.7, 0.8, 0.75], warmup=[0.1, 0.9, 0.7], client_trainings=10)
    experiment.run("fedavg-lower", 1, warmup=[0.1, 0.9, 0.7])
    runs = experiment.collect().runs
    assert runs["final_accuracy"].tolist() == [0.75, 0.7]
    assert runs["best_accuracy"].tolist() == [0.8, 0.9]
    assert runs["start_accuracy"].tolist() == [0.7, 0.1]
    assert runs["models_sent_per_round"].dropna().tolist() == [10]


def test_unfinished_runs_show_their_round_and_log(selection):
    failed, running = selection.run("afl"), selection.run("powd")
    write_text(failed.failure, "Out of memory")
    write_json(running.progress, {"round": 3, "rounds": 4})
    runs = selection.collect().runs
    assert runs["status"].tolist() == ["failed", "pending"]
    assert runs["round"].tolist() == [pd.NA, 3]
    assert runs["log"].tolist() == [
        f"results/cache/run/{each.folder.name}/log.txt" for each in (failed, running)
    ]


def test_without_a_cache_the_folder_stays_as_it_is(selection):
    selection.run("fedcor", 1, [1 / 7, 1 / 3, 2 / 3], loss=[2 / 3, np.inf, 1e9 / 7])
    selection.run("random", 1, [0.1], diverged=1)
    write_text(selection.run("afl").failure, "Out of memory")
    selection.collect()
    before = contents(selection.folder)
    shutil.rmtree(selection.cache)
    collect(selection.folder)
    assert contents(selection.folder) == before


def test_stored_runs_follow_a_new_label_and_target_by_their_key(selection):
    artifact = selection.run("fedcor", 1, [0.1, 0.6, 0.7])
    selection.study("fedcor/cifar10-dir", "comparison", name="twin").run("fedcor")
    selection.collect()
    shutil.rmtree(artifact.folder)
    first = selection.manifest.studies[0]
    first.runs[0].label, first.settings["target"] = "renamed", 0.7
    results = selection.collect()
    assert results.rounds["label"].tolist() == ["renamed"] * 3 + ["fedcor"] * 3
    assert results.runs["rounds_to_target"].tolist() == [2, pd.NA]
    key = artifact.folder.name
    assert results.details(key)["classes"].tolist() == ["cat", "dog"]
    assert results.ended[key].record.seconds == 2.5


def test_a_run_that_leaves_the_manifest_leaves_the_tables_and_stays_sealed(selection):
    selection.run("fedcor", 1, [0.1, 0.6])
    kept = selection.run("afl", 1, [0.1, 0.6]).folder.name
    selection.collect()
    del selection.manifest.studies[0].runs[0]
    assert set(selection.collect().rounds["key"]) == {kept}
    assert len(list(selection.folder.glob("runs/*.zip"))) == 2


def test_text_comes_back_as_typed_and_is_no_formula_in_the_files(selection):
    labels = [*AWKWARD, "007", "-1", "@home", "two\nlines"]
    for index, label in enumerate(labels):
        selection.run(f"method{index}", 1, [0.5], label=label)
    write_long_tables(results := selection.collect())
    assert results.runs["label"].tolist() == results.rounds["label"].tolist() == labels
    assert set(results.runs["data_checksum"]) == {"1e10"}
    for name in ("runs.csv", "rounds.csv"):
        with (selection.folder / name).open(encoding="utf-8") as file:
            assert not [row for row in csv.DictReader(file) if row["label"][0] in "=+-@"]


def test_in_a_folder_not_yet_collected_every_run_is_pending(selection):
    selection.run("fedcor", 1, [0.1, 0.6])
    selection.write_manifest()
    assert load_results(selection.folder).runs["status"].tolist() == ["pending"]


def test_all_but_the_figures_need_no_heavy_library(built, tmp_path):
    folder = shutil.copytree(built, tmp_path / "copy")
    script = """
import sys
from pathlib import Path
from fedrepro import load_results
from fedrepro.analysis import collect
from fedrepro.analysis import report
from fedrepro.analysis import terminal
from fedrepro.analysis import tables
folder = Path(sys.argv[1])
collect.collect(folder)
results = load_results(folder)
tables.write_tables(results), terminal.summary(results), report.write_report(results)
print(sorted({"torch", "matplotlib", "scipy.stats", "sklearn"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script, folder], text=True) == "[]\n"
