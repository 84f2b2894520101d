import re
import shutil
import subprocess
from html import escape

import numpy as np
import pandas as pd
import pytest
from analysis.synthetic import AWKWARD, table_named
from markdown_it import MarkdownIt
from project import ROOT

from fedrepro.analysis import papers
from fedrepro.analysis.names import slugs
from fedrepro.analysis.stored_results import load_results
from fedrepro.analysis.tables import write_tables
from fedrepro.analysis.tables.study import accuracy_table, target_table
from fedrepro.analysis.terminal import summary
from fedrepro.analysis.text import for_latex


def read(folder, name):
    path = folder / "tables" / f"{name}.csv"
    return pd.read_csv(path, index_col=0, dtype=str, keep_default_na=False)


def table(experiment, name):
    write_tables(experiment.collect())
    return read(experiment.folder, name)


def test_published_values_stand_beside_ours(experiment):
    experiment.study("cbafed/svhn", "table-1").finals("cbafed", [80, 82, 84], label="mine")
    cells = table(experiment, "cbafed-table-1")
    assert cells.loc["CBAFed"].to_dict() == {
        "SVHN: ours": "82.0 ± 2.0",
        "SVHN: last tenth": "82.0 ± 2.0",
        "SVHN: published": "88.07",
    }
    assert cells.loc["RSCFed"].tolist() == ["not run", "–", "76.74"]


def test_ablation_rows_are_known_by_their_changes(experiment):
    experiment.study("cbafed/cifar100-ablation", "table-4")
    experiment.finals("cbafed", [25], label="anything", changes=papers.ABLATION[1].changes)
    assert table(experiment, "cbafed-table-4").loc["With thresholds"].tolist() == [
        "25.0",
        "25.0",
        "29.41",
    ]


def test_censored_runs_are_counted_and_averaged_at_the_budget(experiment):
    experiment.study("fedcor/cifar10-dir", "comparison", name="s", target=0.6)
    experiment.run("afl", 1, [0.1, 0.1, 0.6, 0.6, 0.6])
    experiment.run("afl", 2, [0.1] * 5)
    experiment.run("afl", 3)
    cells = table(experiment, "s_target").loc["afl"]
    assert cells[["Reached", "Rounds", "Runs"]].tolist() == ["1 of 2", "3 ± 1", "2 of 3; 1 pending"]


def test_validation_accuracy_shows_in_the_table_and_the_summary(experiment):
    experiment.study("fedcor/cifar10-dir", "comparison", name="s", target=0.6)
    experiment.finals("fedcor", [70], validation_accuracy=0.654)
    assert table(experiment, "s_accuracy").loc["fedcor", "Validation (%)"] == "65.4"
    assert "65.4" in summary(experiment.collect())


def test_a_renamed_study_takes_its_tables_along_and_spares_other_files(experiment):
    experiment.study("cbafed/svhn", "table-1", name="old").finals("own", [50])
    table(experiment, "old_accuracy")
    (experiment.folder / "tables/old_notes.md").touch()
    experiment.manifest.studies[0].name = "new"
    table(experiment, "new_accuracy")
    assert [path.name for path in experiment.folder.glob("tables/old*")] == ["old_notes.md"]


def test_file_names_are_plain_and_distinct():
    names = ["Été", "ete", "../a b", "日本", "中国"]
    assert slugs(names) == ["ete", "ete-2", "a-b", "unnamed", "unnamed-5"]


def test_unfinished_runs_show_as_such(built):
    runs = read(built, "ete-1_accuracy")["Runs"]
    assert runs["afl"] == "0 of 1; 1 diverged at round 2"
    assert runs["powd"] == "0 of 2; 1 failed, 1 pending"


def test_every_table_and_the_summary_carry_the_caveats(built):
    tables = [path for path in built.glob("tables/*") if path.suffix != ".json"]
    texts = {path.name: path.read_text("utf-8") for path in tables} | {
        "summary": summary(load_results(built))
    }
    assert {name for name, text in texts.items() if "not comparable" not in text} == set()
    reduced = {name.split(".")[0] for name, text in texts.items() if "not resnet18" in text}
    assert reduced >= {"cifar100_accuracy", "cbafed-table-1", "claims", "summary"}


def test_labels_stay_text_in_spreadsheets_and_markdown(built):
    assert "'=1+1" in read(built, "ete-1_accuracy").index
    markdown = (built / "tables/ete-1_accuracy.md").read_text("utf-8")
    page = MarkdownIt().enable("table").render(markdown)
    for label in AWKWARD:
        assert f">{escape(label, quote=False)}</td>" in page


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_with_booktabs_and_graphicx_and_fits_two_columns(built, tmp_path):
    floats = [path.read_text("utf-8") for path in sorted(built.glob("*/*.tex"))]
    alphabet = " ".join(for_latex(chr(code)) for code in range(0x400))
    body = "\\clearpage\n".join([*floats, rf"\raggedright {alphabet}"])
    preamble = (ROOT / "examples/skin/paper.tex").read_text().partition(r"\graphicspath")[0]
    source = f"{preamble}\\begin{{document}}\\sloppy\n{body}\n\\end{{document}}"
    (tmp_path / "figures").symlink_to(built / "figures")
    (tmp_path / "all.tex").write_text(source, "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.findall("(?:Float too large|Overfull).*", done.stdout)


def test_a_warm_ups_epochs_are_not_counted_as_rounds_to_target(experiment):
    experiment.study("cbafed/cifar10", "table-1", target=0.6)
    experiment.run("fedavg-lower", warmup=[0.1, 0.5, 0.7])
    experiment.run("cbafed", 1, [0.5, 0.55, 0.58, 0.7], warmup=[0.1, 0.7, 0.5])
    table = target_table(experiment.studies()[0])
    assert [row[table.header.index("Rounds")] for row in table.rows] == ["–", "3"]
    assert set(table.rows[0][1:-1]) == {"–"}


def test_isics_published_split_gives_the_share_of_lesions_that_were_trained_on(experiment):
    experiment.study("cbafed/isic2018", "table-1")
    experiment.run("cbafed", 1, [0.5, 0.6], details={"shared_lesions": 0.39})
    studies = experiment.studies()
    for table in (table_named("cbafed-table-1", studies), accuracy_table(studies[0])):
        assert "39 % of the test images show a lesion from training" in table.notes


def test_a_method_outside_its_scenario_has_a_dagger_for_people_but_not_for_programs(experiment):
    experiment.study("cbafed/svhn", "table-1", "s").finals("sage", [70])
    experiment.runs[0].adapted = True
    experiment.finals("cbafed", [60])
    rows = table(experiment, "s_accuracy")
    assert list(rows.index) == ["sage", "cbafed"]
    assert rows["Note"].tolist() == ["Made for another scenario of labels.", ""]
    latex = (experiment.folder / "tables/s_accuracy.tex").read_text()
    assert r"sage \dag{} &" in latex
    assert "cbafed &" in latex


def test_a_note_stands_only_by_the_rows_that_it_concerns(experiment):
    for data, reductions in [("svhn", []), ("cifar10", ["rounds: 4, not 501"]), ("cifar100", [])]:
        experiment.study(f"cbafed/{data}", "table-1", reductions=reductions)
        experiment.finals("fed-consist-fixed", [60])
        experiment.finals("fed-consist", [50])
    experiment.manifest.studies[2].note = "=Seen twice."
    notes = table(experiment, "claims")["Note"].tolist()
    assert notes == ["", "Not the paper's settings (rounds: 4, not 501).", "'=Seen twice."]
    assert (experiment.folder / "tables/claims.md").read_text("utf-8").count("Seen twice") == 1
    assert "Note" not in read(experiment.folder, "svhn_accuracy")


@pytest.mark.parametrize(("rounds", "mean"), [(0, 0), (6, 6), (10, 10), (11, 10.5), (50, 48)])
def test_the_last_tenth_stands_beside_the_last_round(experiment, rounds, mean):
    experiment.study("cbafed/svhn", "table-1", "s").run("cbafed", 1, np.arange(rounds + 1) / 100)
    cells = table(experiment, "s_accuracy").loc["cbafed", ["Last round (%)", "Last tenth (%)"]]
    assert cells.astype(float).tolist() == [rounds, mean]
