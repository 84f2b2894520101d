"""What opens a report that has `overview_of`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fedrepro.analysis.claims import judge
from fedrepro.analysis.claims.findings import findings
from fedrepro.analysis.figures import write_figures
from fedrepro.analysis.figures.effects import effects
from fedrepro.analysis.needs import figure_needs, table_needs
from fedrepro.analysis.report import write_report
from fedrepro.analysis.tables import write_tables
from fedrepro.analysis.tables.leaderboards import leaderboards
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
    experiment.study("cbafed/cifar10", "table-1", reductions=["rounds: 4"], warmup_epochs=9)
    experiment.finals("cbafed", CBAFED)
    experiment.finals("fedavg-lower", LOWER)
    return experiment


def test_each_claim_stands_under_each_of_its_verdicts(both_papers):
    found = {
        heading: {each.statement[-22:]: each.settings for each in listed}
        for heading, listed in findings(judge(both_papers.studies())).items()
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
    [finding] = findings(judge(experiment.studies()))["Undecided"]
    assert finding.settings == f"CIFAR-10 {words}"
    write_tables(experiment.folder)
    tables = experiment.folder / "tables"
    assert pd.read_csv(tables / "claims.csv")["Setting"][0] == f"CIFAR-10 {words} (cifar10)"
    for name in ("cbafed-table-1", "cifar10_accuracy"):
        assert f"Trained {words}." in (tables / f"{name}.tex").read_text()


def test_the_figure_has_our_effects_and_the_published_ones(both_papers):
    speed, gain = effects(both_papers.studies()).figure.axes
    _, _, first, published, _, second, _ = (line.get_xdata() for line in speed.lines)
    assert [*first, *second] == pytest.approx([100 * (125 / 63 - 1), 100 * (92 / 93 - 1)])
    assert list(published) == [34, 99]
    _, interval, mean, published = gain.lines
    expected = stats.ttest_rel(CBAFED, LOWER).confidence_interval()
    assert interval.get_xdata() == pytest.approx(expected)
    assert published.get_xdata() == pytest.approx([67.08 - 54.66])
    assert mean.get_markerfacecolor() == "white"  # as it is reduced


def test_selectors_are_ranked_with_their_costs(both_papers):
    [table] = leaderboards(both_papers.studies())
    rows = pd.DataFrame(table.rows, columns=table.header).set_index("Method")
    assert rows["Mean rank"].to_dict() == {
        "fedcor": "1.5",
        "powd": "1.5",
        "afl": "3.5",
        "random": "3.5",
    }
    assert rows.loc["fedcor", "2spc, to 64 %"] == "21 ± 1"
    assert rows.loc["fedcor", "Client trainings to target"] == "130"  # 5 × (21 + 31) / 2
    assert table.bold == {(0, 2), (1, 3)}


def test_a_study_with_fewer_methods_hides_none_and_one_with_no_run_is_left_out(both_papers):
    both_papers.study("fedcor/cifar10-dir", "comparison", name="few", rounds=100, target=0.5)
    both_papers.run("random", 1, (np.arange(101) >= 5) * 0.7)
    both_papers.study("fedcor/cifar10-2spc", "comparison", name="none", rounds=100, target=0.5)
    both_papers.run("fedcor", 1)
    [table] = leaderboards(both_papers.studies())
    assert table.header[4:6] == ["few, to 50 %", "Accuracy over rounds 1–100 (%)"]
    assert [(row[0], row[1], row[4]) for row in table.rows] == [
        ("fedcor", "1.5", "–"),
        ("powd", "1.5", "–"),
        ("afl", "3.5", "–"),
        ("random", "3.5", "5"),
    ]
    assert re.search(
        r"dir: Fashion-MNIST, [^.]*3 seeds\. few: CIFAR-10, [^.]*1 seed\.", table.notes
    )


def test_few_label_methods_are_ranked_without_the_upper_bound(experiment):
    experiment.study("cbafed/fashion-mnist", "x", "server")
    experiment.manifest.studies[0].experiment = "few-labels/scenarios"
    for method, finals in {"fedavg-upper": [90, 90], "sage": [70, 72], "cbafed": [80, 80]}.items():
        experiment.finals(method, finals)
    experiment.run("fixmatch", 1, [0.5, 0.99])
    experiment.run("fixmatch", 2, [0.5], diverged=1)
    experiment.manifest.runs[2].adapted = True
    [table] = leaderboards(experiment.studies())
    assert [row[:3] for row in table.rows] == [
        ["cbafed", "1.0", "80.0 ± 0.0"],
        ["sage", "2.0", "71.0 ± 1.4 †"],
        ["fixmatch", "3.0", "99.0 (1 diverged at round 1)"],
        ["fedavg-upper", "–", "90.0 ± 0.0"],
    ]
    assert table.notes.endswith("† Made for another scenario of labels.")


def test_the_page_opens_with_it_and_no_link_is_lost(both_papers):
    manifest, folder = both_papers.manifest, both_papers.folder
    manifest.has_overview = True
    manifest.outstanding = [
        Outstanding(source="a.yaml", title="<a>", paper="cbafed", dataset="SVHN", cost="9 days")
    ]
    both_papers.collect()
    for write in (write_tables, write_figures, write_report):
        write(folder)
    page = (folder / "report.html").read_text("utf-8")
    sections = re.findall('<section id="([^"]+)"', page)
    assert sections[:4] == ["overview", "leaderboards", "checks", "claims"]
    assert re.search(r"&lt;a&gt; <small>a.yaml:\s+CBAFed on SVHN, 9 days\.", page)
    assert set(re.findall('href="#([^"]+)"', page)) <= set(re.findall(' id="([^"]+)"', page))
    assert {path.stem for path in folder.glob("tables/*.md")} <= table_needs(manifest).keys()
    assert (folder / "figures/effects.png").exists()
    assert figure_needs(manifest)["effects"] == manifest.runs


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
