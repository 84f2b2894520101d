import shutil

import pandas as pd
import pytest
from analysis.synthetic import contents
from in_process import command

from fedrepro.analysis.collect import collect
from fedrepro.analysis.publish import publish
from fedrepro.analysis.stored_results import load_results
from fedrepro.analysis.tables import write_tables
from fedrepro.errors import InputError

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture
def selection(experiment):
    experiment.study("fedcor/cifar10-dir", "comparison", rounds=4, target=0.6)
    experiment.run("central", 1, [0.1, 1 / 3, 0.7])
    experiment.run("afl")
    experiment.collect()
    return experiment


def test_a_published_copy_rebuilds_its_tables_and_names_no_log(selection, tmp_path):
    write_tables(load_results(selection.folder))
    target = publish(selection.folder)
    assert target == tmp_path / "published" / "mine"
    assert contents(target / "tables") == contents(selection.folder / "tables")
    original = load_results(selection.folder)
    pd.testing.assert_frame_equal(load_results(target).rounds, original.rounds)
    before = contents(target)
    assert not [path for path, content in before.items() if b"log.txt" in content]

    shutil.rmtree(target / "tables")
    collect(target)
    write_tables(load_results(target))
    assert contents(target) == before


def test_report_rewrites_the_overview_of_a_published_folder_but_no_page_of_the_users(selection):
    target = publish(selection.folder)
    page = target.parent / "README.md"
    fresh = page.read_text()
    page.write_text(fresh.replace("Distinct", "Stale"))
    command("report", target)
    assert page.read_text() == fresh
    page.write_text("my notes")
    command("report", target)
    assert page.read_text() == "my notes"


def test_a_published_folder_is_not_published_again(selection):
    target = publish(selection.folder)
    before = contents(target.parent)
    with pytest.raises(InputError, match="published already"):
        publish(target / ".." / target.name)
    assert contents(target.parent) == before


def test_publishing_never_drops_a_published_run(selection):
    target = publish(selection.folder)
    before = contents(target)
    del selection.manifest.studies[0].runs[0]
    selection.collect()
    with pytest.raises(InputError, match=r"holds 1 run that .* lacks"):
        publish(selection.folder)
    assert contents(target) == before


def test_pieces_from_two_machines_join_in_one_published_folder(selection, tmp_path):
    target = publish(selection.folder)
    shutil.rmtree(selection.cache)
    shutil.rmtree(selection.folder)
    selection.run("afl", 1, [0.1, 0.2])
    shutil.copytree(target, selection.folder)
    collect(selection.folder)
    assert load_results(publish(selection.folder)).runs["final_accuracy"].tolist() == [0.7, 0.2]


def test_one_page_says_where_each_folder_came_from(experiment, tmp_path):
    for name, data, residual in [("a", "svhn", [60, 61, 62]), ("b (1)_", "cifar10", [40, 41, 42])]:
        experiment.folder, experiment.manifest.studies = tmp_path / name, []
        experiment.study(f"cbafed/{data}", "table-1")
        experiment.finals("fedavg-lower", [50, 50, 50])
        experiment.finals("fedavg-residual", residual)
        experiment.run("rscfed")
        experiment.collect()
        publish(experiment.folder)
    page = (tmp_path / "published" / "README.md").read_text()
    assert "### b (1)\\_\n\n[Report](b%20%281%29_/report.html)" in page
    for fact in ["6 finished; 1 pending", "`fedrepro verify .`", "1234567", "Some CPU"]:
        assert page.count(fact) == 2


@pytest.mark.parametrize(
    ("config", "ships"),
    [
        ("demo", True),
        ("config/published/does-fedcor-hold-on-cifar10.yaml", True),
        ("m.yaml", False),
    ],
)
def test_the_pages_name_a_file_to_run_only_if_their_reader_has_it(selection, config, ships):
    selection.manifest.command = f"fedrepro run {config}"
    selection.collect()
    target = publish(selection.folder)
    for page in (target / "report.html", target.parent / "README.md"):
        text = page.read_text()
        assert (f"fedrepro run {config}" in text) == ("fedrepro run" in text) == ships
        assert "fedrepro report ." in text
        assert "fedrepro verify ." in text
