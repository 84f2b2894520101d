"""What opens a report that has `overview_of`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from analysis.made_up import MadeUp, level
from analysis.synthetic import drawn, table_named
from scipy import stats

from fedrepro.analysis.claims import judge_claims
from fedrepro.analysis.claims.overview import findings
from fedrepro.analysis.exhibits import figures_of, tables_of
from fedrepro.analysis.figures import write_figures
from fedrepro.analysis.report import write_report
from fedrepro.analysis.stored_results import load_results
from fedrepro.analysis.tables import write_tables
from fedrepro.config.studies import load_config
from fedrepro.errors import InputError
from fedrepro.plan.cost import duration
from fedrepro.plan.planner import make_plan
from fedrepro.store.manifest import Outstanding

RACES = {
    "2spc": {"fedcor": [20, 21, 22], "powd": [40, 43, 42], "afl": [60] * 3, "random": [80] * 3},
    "dir": {"fedcor": [30, 31, 32], "powd": [29, 33, 30], "afl": [90] * 3, "random": [70] * 3},
}
CBAFED, LOWER = [80, 82, 83], [70, 71, 73]


@pytest.fixture
def both_papers(experiment):
    for partition, race in RACES.items():
        preset = f"fedcor/fashion-mnist-{partition}"
        experiment.study(preset, "comparison", name=partition, rounds=100, target=0.64)
        for method, rounds in race.items():
            for seed, at in enumerate(rounds, 1):
                experiment.run(method, seed, (np.arange(101) >= at) * 0.7)
    experiment.manifest.has_overview = True
    experiment.study("cbafed/cifar10", "table-1", reductions=["rounds: 4"], warmup_epochs=9)
    experiment.finals("cbafed", CBAFED)
    experiment.finals("fedavg-lower", LOWER)
    return experiment


def test_each_claim_stands_under_each_of_its_verdicts(both_papers):
    found = {
        heading: {each.statement[-22:]: each.settings for each in listed}
        for heading, listed in findings(judge_claims(both_papers.studies())).items()
    }
    assert found["Holds"]["an Pow-d, AFL and Rand"] == "Fashion-MNIST 2SPC"
    assert found["Does not hold"] == {"y as much as published": "Fashion-MNIST Dir"}
    assert found["Undecided"]["an Pow-d, AFL and Rand"] == "Fashion-MNIST Dir"
    assert found["Undecided"]["teadily than all three"] == "Fashion-MNIST 2SPC, Dir"
    assert (
        found["Undecided"]["ds and the lower bound"] == "reduced, with the paper's model: CIFAR-10"
    )


@pytest.mark.parametrize(
    ("study", "changes", "words"),
    [
        ({"precision": "bfloat16"}, None, "in bfloat16"),
        ({}, {"precision": "bfloat16"}, "with fedirm in bfloat16"),
    ],
)
def test_bfloat16_is_named_in_captions_and_verdicts(experiment, study, changes, words):
    experiment.study("cbafed/cifar10", "table-1", warmup_epochs=9, **study)
    experiment.finals("cbafed", CBAFED)
    experiment.finals("fedavg-lower", LOWER)
    experiment.finals("fedirm", LOWER, changes=changes)
    [finding] = findings(judge_claims(experiment.studies()))["Undecided"]
    assert finding.settings == f"CIFAR-10 {words}"
    write_tables(experiment.collect())
    tables = experiment.folder / "tables"
    assert pd.read_csv(tables / "claims.csv")["Setting"][0] == f"CIFAR-10 {words} (cifar10)"
    for name in ("cbafed-table-1", "cifar10_accuracy"):
        assert f"Trained {words}." in (tables / f"{name}.tex").read_text()


def test_the_figure_has_our_effects_and_the_published_ones(both_papers):
    speed, gain = drawn("effects", both_papers.studies()).axes
    _, _, first, _, steady, published, _, second, *_ = (line.get_xdata() for line in speed.lines)
    assert steady == pytest.approx([100 * (152 / 90 - 1)])  # nine rounds later, at each seed
    assert [*first, *second] == pytest.approx([100 * (125 / 63 - 1), 100 * (92 / 93 - 1)])
    assert list(published) == [34, 99]
    _, interval, mean, _, _, published = gain.lines
    expected = stats.ttest_rel(CBAFED, LOWER).confidence_interval()
    assert interval.get_xdata() == pytest.approx(expected)
    assert published.get_xdata() == pytest.approx([67.08 - 54.66])
    assert mean.get_markerfacecolor() == "white"  # as it is reduced


def test_the_leaderboard_says_where_a_mean_counts_censored_runs(experiment):
    experiment.study("fedcor/cifar10-2spc", "comparison", name="s", rounds=100, target=0.64)
    experiment.manifest.has_overview = True
    for method, rounds in {"fedcor": [20, 30, 999], "powd": [50, 60, 70]}.items():
        for seed, at in enumerate(rounds, 1):
            experiment.run(method, seed, (np.arange(101) >= at) * 0.7)
    table = table_named("leaderboard-selectors", experiment.studies())
    cells = pd.DataFrame(table.rows, columns=table.header)["s, to 64 %"]
    assert cells.tolist() == ["50 ± 44 (2 of 3 reached)", "60 ± 10"]


def test_selectors_are_ranked_with_their_costs(both_papers):
    table = table_named("leaderboard-selectors", both_papers.studies())
    rows = pd.DataFrame(table.rows, columns=table.header).set_index("Method")
    assert rows["Mean rank"].to_dict() == {
        "fedcor": "1.5",
        "powd": "1.5",
        "afl": "3.5",
        "random": "3.5",
    }
    assert rows.loc["fedcor", "2spc, to 64 %"] == "21 ± 1"
    assert rows.loc["fedcor", "Client trainings to target"] == "130"  # 5 × (21 + 31) / 2
    assert table.bold == {(0, 3), (1, 5)}


def test_a_study_with_fewer_methods_or_with_no_run_hides_none(both_papers):
    both_papers.study("fedcor/cifar10-dir", "comparison", name="few", rounds=100, target=0.5)
    both_papers.run("random", 1, (np.arange(101) >= 5) * 0.7)
    both_papers.study("fedcor/cifar10-2spc", "comparison", name="none", rounds=100, target=0.5)
    both_papers.run("fedcor", 1)
    table = table_named("leaderboard-selectors", both_papers.studies())
    rows = pd.DataFrame(table.rows, columns=table.header)
    assert rows[["Method", "Mean rank", "few, to 50 %", "none, to 50 %"]].to_numpy().tolist() == [
        ["fedcor", "1.5", "–", "1 pending"],
        ["powd", "1.5", "–", "–"],
        ["afl", "3.5", "–", "–"],
        ["random", "3.5", "5", "–"],
    ]
    assert re.search(
        r"dir: Fashion-MNIST, [^.]*3 seeds\. few: CIFAR-10, [^.]*1 seed\.", table.notes
    )


def test_few_label_methods_have_their_gain_over_the_lower_bound_and_their_steps(plan):
    finals = {"fedavg-upper": [90] * 3, "fedavg-lower": [80, 81, 82], "sage": [70, 72, 71]}

    def outcome(run):
        steps = {"local_steps": 0 if run.role == "lower bound" else 200, "server_steps": 150}
        return {"accuracy": level(run, finals[run.method][run.seed - 1]), **steps}

    planned = plan(
        {"name": "s", "extends": "few-labels/server", "seeds": [1, 2, 3], "methods": list(finals)}
    )
    planned.manifest.has_overview = True
    made = MadeUp(planned, outcome)
    table = made.table("leaderboard-few-labels")
    low, high = stats.ttest_rel(finals["sage"], finals["fedavg-lower"]).confidence_interval()
    gain = f"-10.0 [{low:.1f}, {high:.1f}], worse".replace("-", "−")
    assert table.header == ["Method", "s", "s: gain", "s: steps"]
    assert table.rows[1:] == [
        ["FedAvg lower bound", "81.0 ± 1.0", "–", "150"],
        ["SAGE", "71.0 ± 1.0 †", gain, "350"],
    ]
    assert table.bold == {(1, 1)}
    assert table.notes.endswith("† Made for another scenario of labels.")
    assert made.differences().loc["SAGE", "Steps per round"] == 350
    assert "The baseline took 150 steps per round." in made.table("s_comparison").legend


def test_the_page_opens_with_it_and_no_link_is_lost(both_papers):
    manifest, folder = both_papers.manifest, both_papers.folder
    manifest.has_overview = True
    manifest.outstanding = [
        {"source": "a.yaml", "title": "<a>", "paper": "cbafed", "dataset": "SVHN", "cost": "9 days"}
    ]
    manifest = both_papers.collect().manifest
    for write in (write_tables, write_figures, write_report):
        write(load_results(folder))
    page = (folder / "report.html").read_text("utf-8")
    sections = re.findall('<section id="([^"]+)"', page)
    assert sections[:4] == ["overview", "leaderboards", "checks", "claims"]
    assert re.search(r"&lt;a&gt; <small>a.yaml:\s+CBAFed on SVHN, 9 days\.", page)
    assert set(re.findall('href="#([^"]+)"', page)) <= set(re.findall(' id="([^"]+)"', page))
    assert {path.stem for path in folder.glob("tables/*.md")} <= tables_of(manifest).keys()
    assert (folder / "figures/effects.png").exists()
    assert figures_of(manifest)["effects"].runs == manifest.runs


def test_what_is_not_run_counts_each_job_once_and_none_of_the_files_own(tmp_path, monkeypatch):
    def plan(name, seeds, *lines):
        study = f"studies: [{{extends: fedcor/cifar10-dir, methods: [random], seeds: {seeds}}}]"
        Path(name).write_text("\n".join([study, *lines]))
        return make_plan(load_config(Path(name).absolute()))

    monkeypatch.chdir(tmp_path)
    plan("same.yaml", [1])
    more = plan("more.yaml", [1, 2, 3], "title: More")
    plan("again.yaml", [3])
    mine = plan("mine.yaml", [1], "overview_of: [same.yaml, more.yaml, again.yaml]")
    cost = duration(sum(job.cost.seconds for job in more.targets[1:]))
    assert mine.manifest.outstanding == [
        Outstanding(source="more.yaml", title="More", paper="fedcor", dataset="CIFAR-10", cost=cost)
    ]
    assert plan("mine.yaml", [1], "overview_of: mine.yaml").manifest.has_overview
    with pytest.raises(InputError, match=r"overview_of.*lost\.yaml"):
        plan("mine.yaml", [1], "overview_of: lost.yaml")
