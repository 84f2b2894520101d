"""Nothing that is made from a user's data or code gives more away than they did."""

import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from analysis.synthetic import holding
from in_process import command, train_all
from PIL import Image
from plugins.test_own_code import CONTRACT
from project import ROOT, SELECTION, SEMI, Project

import fedrepro
from fedrepro.privacy import without_paths
from fedrepro.store.copies import source_of

OWN = SEMI | {"dataset": {"images": "scans"}, "image_size": 8, "clients": 2, "min_client_size": 2}


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = Project(tmp_path / "project")
    monkeypatch.chdir(made.folder)
    for number, pixels in enumerate(
        np.random.default_rng(0).integers(0, 256, (20, 8, 8), np.uint8)
    ):
        (folder := Path("scans", "ab"[number % 2])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"jane-doe-{number}.png")
    made.configure(OWN)
    before = os.umask(0o022)
    yield made
    os.umask(before)


def open_to(project):
    """The permissions that the group and others have on anything that a job stores."""
    paths = [path for pattern in ("*/*/", "*/*/*") for path in project.cache.glob(pattern)]
    assert {"train_images.npy", "weights.safetensors", "checkpoint.pt"} <= {p.name for p in paths}
    return np.bitwise_or.reduce([stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths])


@pytest.mark.parametrize(
    ("path", "mode", "left"),
    [
        ("scans", 0o755, 0o055),
        ("scans", 0o700, 0),
        ("scans", 0o750, 0o050),
        ("scans/a/jane-doe-0.png", 0o600, 0),
    ],
)
def test_copies_and_weights_are_no_more_open_than_the_images(project, path, mode, left):
    Path(path).chmod(mode)
    fedrepro.train("study.yaml", "semi", "cbafed", 1)
    assert open_to(project) == left


@pytest.mark.workflow
def test_what_was_stored_openly_is_closed_by_the_next_run(project):
    fedrepro.train("study.yaml", "semi", "cbafed", 1)
    Path("scans").chmod(0o700)
    project.run("--until", "train")
    assert open_to(project) == 0


def test_no_image_is_named_in_what_is_stored_and_clean_leaves_nothing_of_the_data(project, capsys):
    fedrepro.train("study.yaml", "semi", "cbafed", 1)
    command("plan", "study.yaml")
    command("report", "study.yaml")
    for shown in (capsys.readouterr().out, (project.results / "report.html").read_text()):
        assert all(fact in shown for fact in ("16 for training, 4 for test", "a (10), b (10)"))
    assert holding("results", "jane-doe") == []

    [memo] = (project.cache / "file-digests").iterdir()
    assert stat.S_IMODE(memo.stat().st_mode) == 0o600
    memo.with_stem("0" * 16).write_text('{"a/jane-doe-0.png": []}')  # as the first release kept it
    command("clean", "--yes")
    assert list(memo.parent.iterdir()) == [memo]
    shutil.rmtree(project.results)
    next(project.cache.glob("run/*/pinned")).unlink()
    command("clean", "--yes")
    assert [path for path in project.cache.rglob("*") if path.is_file()] == []


def test_no_folders_name_is_published_unless_it_is_given_as_a_title(project, undrawn):
    for name in ("Jane_Doe_MRN4711", "John_Roe_MRN4712"):
        shutil.copytree("scans", name)
    Path("John_Roe_MRN4712/a/jane-doe-0.png").rename("John_Roe_MRN4712/a/MRN4713.png")
    study = OWN | {"dataset": {"images": "Jane_Doe_MRN4711"}, "rounds": 1}
    others = [
        {"images": "John_Roe_MRN4712", "ignore": "MRN4713.png"},
        {"images": "scans", "title": "Ward 5", "test_share": 0.3},
    ]
    project.configure(
        study | {"methods": ["cbafed", {"method": "cbafed", "sweep": {"dataset": others}}]}
    )
    train_all()
    command("report", "study.yaml")
    command("publish", project.results)
    assert holding("results/published", "MRN471") == holding(project.results, "MRN471") == []
    assert project.table("runs")["label"].tolist() == [
        "CBAFed",
        "CBAFed, dataset=own images (2)",
        "CBAFed, dataset=Ward 5 test_share=0.3",
    ]


def test_no_image_that_own_code_opened_is_named_in_a_published_record(project, undrawn):
    opening = 'open("scans/a/jane-doe-0.png").close()\n'
    Path("mine.py").write_text(opening + CONTRACT)
    own = {"dataset": {"images": "scans"}, "clients": 2, "clients_per_round": 1, "image_size": 8}
    project.configure(SELECTION | own | {"methods": ["mine.py:HighestLoss"]})
    train_all()
    command("report", "study.yaml")
    command("publish", project.results)
    assert holding(project.results, "jane-doe") != []
    assert holding("results/published", "jane-doe") == []


def publish_from_a_subfolder(project, first_line):
    """Train and publish a configuration that lies in stmarys/, as its plug-in does."""
    project.configure(SELECTION | {"methods": ["mine.py:HighestLoss"]})
    Path("stmarys").mkdir()
    Path("study.yaml").rename("stmarys/study.yaml")
    Path("stmarys/mine.py").write_text(f"{first_line}\n{CONTRACT}")
    train_all("stmarys/study")
    command("report", "stmarys/study.yaml")
    command("publish", project.results, "--with-code")
    shutil.rmtree(project.cache)
    shutil.rmtree(project.results)


@pytest.mark.parametrize(
    ("first_line", "is_named", "is_reused"),
    [
        ("", False, True),
        ("open('../notes.txt').close()", False, False),
        ("open('notes.txt').close()", True, True),
    ],
)
def test_a_folder_of_the_project_is_published_only_if_reuse_needs_it(
    project, undrawn, first_line, is_named, is_reused
):
    Path("notes.txt").touch()
    Path("../notes.txt").touch()
    publish_from_a_subfolder(project, first_line)
    assert bool(holding("results/published", "stmarys")) == is_named
    command("report", "stmarys/study.yaml", "--reuse", "results/published")
    assert bool(fedrepro.load_results(project.results).ended) == is_reused


def test_a_title_changes_no_key(project, plan):
    dataset = {"images": str(project.folder / "scans")}
    untitled, titled = (plan(OWN | {"dataset": dataset | more}) for more in ({}, {"title": "A"}))
    assert titled.manifest.studies[0].dataset == "A"
    assert titled.jobs.keys() == untitled.jobs.keys()


def test_no_path_of_the_machine_is_in_a_report_or_a_published_folder(project, tmp_path):
    (home := tmp_path / "jane doe").mkdir()
    setting = "    settings = Mine()\n\n    def select"
    code = CONTRACT.replace("    def select", setting).replace(
        "class HighestLoss",
        "from fedrepro import Settings\n"
        'class Mine(Settings):\n    file: str = ""\nclass HighestLoss',
    )
    (home / "mine.py").write_text(code)
    shutil.copy(ROOT / "examples/lenet.py", home)
    method = f"{home}/mine.py:HighestLoss"
    entry = {"method": method, "file": f"{home}/notes.txt"}
    project.configure(
        SELECTION | {"methods": [entry], "model": f"{home}/lenet.py:lenet", "seeds": [1, 2]}
    )
    fedrepro.train("study.yaml", "selection", method, 1)
    command("report", str(project.folder / "study.yaml"))
    command("publish", str(project.results))
    for private in ("jane doe", str(tmp_path)):
        assert holding("results/published", private) == []
        assert {path.parent.name for path in holding(project.results, private)} <= {"runs"}
    assert len(fedrepro.load_run("results/published/study", "selection", method, 1).rounds) == 5


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("/home/jane/my code/mine.py:Mine", "mine.py:Mine"),
        ("model: ~jane/net.py:net, not timm/resnet18", "model: net.py:net, not timm/resnet18"),
        ("Mine, table=../../jane/t.csv, k=2", "Mine, table=t.csv, k=2"),
        ("Mine, folder=/home/jane/, k=a/b", "Mine, folder=~, k=a/b"),
        ("/data/Doe, Jane/m.py:M", "m.py:M"),
        ("ours (./../../jane/x)", "ours (x)"),
        ("code/mine.py:Mine", "code/mine.py:Mine"),
        ("FedAvg / FedProx, 1/2", "FedAvg / FedProx, 1/2"),
    ],
)
def test_only_paths_that_leave_the_project_are_cut(typed, shown):
    assert without_paths(typed) == shown


def test_a_colleagues_folder_is_named_without_them():
    assert source_of(Path("/home/jane/results/cache")) == "results/cache"
