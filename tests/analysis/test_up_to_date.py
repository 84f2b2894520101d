"""`fedrepro report` leaves alone what it would only repeat, and never leaves an output stale."""

import shutil
from pathlib import Path

import matplotlib
import pytest
from analysis.synthetic import contents
from in_process import InProcess, command
from project import SELECTION, Project

from fedrepro.files import stamp_of, write_json, write_text
from fedrepro.steps.present import present

CURVES = "figures/svhn_curves.png"
OUTPUTS = [
    *("report.html", ".summary.txt", "runs.csv", "rounds.csv", "unfinished-rounds.csv"),
    *("tables/claims.csv", "tables/index.json", CURVES, "figures/svhn_curves.pdf"),
]


def advance(run, accuracies):
    rows = [f"train,{round},{accuracy}\n" for round, accuracy in enumerate(accuracies)]
    write_text(run.rounds_so_far, "".join(["phase,round,accuracy\n", *rows]))
    write_json(run.progress, {"round": len(rows) - 1, "rounds": 4, "saved_round": 0})


@pytest.fixture
def made(experiment):
    """A reported folder, with a finished run and a pending one."""
    experiment.study("cbafed/svhn", "table-1").finals("cbafed", [70])
    experiment.pending = experiment.run("cbafed", 2)
    advance(experiment.pending, [0.1, 0.2])
    experiment.write_manifest()
    command("report", experiment.folder)
    return experiment


def outputs(folder):
    return {name: content for name, content in contents(folder).items() if name.stem != ".made"}


def stamps(folder):
    return {name: stamp_of(folder / name) for name in OUTPUTS}


def from_scratch(folder):
    """Return what a folder with only the stored runs gives."""
    fresh = folder.with_name("fresh")
    shutil.copytree(folder, fresh, ignore=shutil.ignore_patterns(".*", "tables", "figures"))
    present(fresh)
    return outputs(fresh)


def test_a_second_report_reads_no_results_and_prints_the_same(made, capsys, monkeypatch):
    before = stamps(made.folder)
    monkeypatch.delattr("fedrepro.steps.present.load_results")
    capsys.readouterr()
    command("report", made.folder)
    assert "70.0" in capsys.readouterr().out
    assert stamps(made.folder) == before


def progress(made):
    advance(made.pending, [0.1, 0.2, 0.3])


def finish(made):
    made.manifest.studies[0].runs.pop()
    made.run("cbafed", 2, [0.5, 0.8])


def fail(made):
    write_text(made.pending.failure, "Out of memory")


def train_again(made):
    made.run("cbafed", 1, [0.5, 0.6, 0.9])
    made.manifest.studies[0].runs.pop()


def relabel(made):
    for run in made.runs:
        run.label = "Mine"
    made.write_manifest()


def retitle(made):
    made.manifest.title = "Another title"
    made.write_manifest()


@pytest.mark.parametrize("change", [progress, finish, fail, train_again, relabel, retitle])
def test_a_change_to_the_runs_or_the_manifest_reaches_every_output(made, change):
    before = outputs(made.folder)
    change(made)
    command("report", made.folder)
    after = outputs(made.folder)
    assert after[Path("report.html")] != before[Path("report.html")]
    assert after == from_scratch(made.folder)


def test_an_edited_or_deleted_output_comes_back(made):
    good = outputs(made.folder)
    for name in OUTPUTS:
        for harm in (Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])):
            harm(made.folder / name)
            command("report", made.folder)
            assert outputs(made.folder) == good, name


def test_an_upgraded_library_makes_the_page_again(made, tmp_path, monkeypatch):
    metadata = tmp_path / "site/some-1.dist-info/METADATA"
    monkeypatch.syspath_prepend(metadata.parents[1])
    for version in (1, 2):
        before = stamps(made.folder)
        write_text(metadata, f"Name: some\nVersion: {version}\n")
        command("report", made.folder)
        assert stamps(made.folder)["report.html"] != before["report.html"]


def test_a_new_font_reaches_the_page_even_if_it_is_stopped_after_the_figures(made, monkeypatch):
    made.runs[0].label = made.runs[1].label = "𝒜𝒞"  # STIX has these, and DejaVu Sans does not
    made.write_manifest()
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", list)
    command("report", made.folder)
    before = outputs(made.folder)
    stix = str(Path(matplotlib.get_data_path(), "fonts/ttf/STIXGeneralItalic.ttf"))
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: [stix])
    with monkeypatch.context() as stopping, pytest.raises(AttributeError):
        stopping.delattr("fedrepro.analysis.report.write_report")
        command("report", made.folder)
    command("report", made.folder)
    after = outputs(made.folder)
    assert after[Path(CURVES)] != before[Path(CURVES)]
    assert after == from_scratch(made.folder)


def test_edited_code_and_matplotlibs_settings_reach_the_outputs(made, tmp_path):
    project = Project(tmp_path / "project")
    project.copy_code()
    project.fedrepro("report", made.folder)
    project.edit("src/fedrepro/store/cache.py", 'File("log.txt")', 'File("diary.txt")')
    project.fedrepro("report", made.folder)
    assert "diary.txt" in (made.folder / "report.html").read_text("utf-8")
    before = (made.folder / CURVES).read_bytes()
    write_text(project.folder / "matplotlibrc", "axes.labelpad: 20\n")
    project.fedrepro("report", made.folder)
    assert (made.folder / CURVES).read_bytes() != before


PLUGIN = """
from fedrepro import Selector

class First(Selector):
    label = "Earliest"

    def select(self, server, count):
        return list(range(count))
"""


def test_an_edit_to_the_configuration_or_a_plugin_reaches_the_page(
    tmp_path, monkeypatch, capsys, undrawn
):
    def page():
        project.says("report", "study.yaml")
        return (project.results / "report.html").read_text("utf-8")

    monkeypatch.chdir(tmp_path)
    project = InProcess(tmp_path, capsys)
    write_text(tmp_path / "own.py", PLUGIN)
    study = SELECTION | {"methods": ["own.py:First"]}
    project.configure(study)
    project.work()
    assert "pending" not in page()
    project.configure(study, title="Is the first best?")
    assert "Is the first best?" in page()
    project.edit("own.py", "range(count)", "range(1, count + 1)")
    assert "pending" in page()
