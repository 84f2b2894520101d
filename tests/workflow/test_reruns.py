"""What trains again after each kind of change. Every test starts from a moved copy of one run."""

import gzip
import os
import shutil
import subprocess
from contextlib import chdir

import numpy as np
import pytest
from in_process import InProcess, train_all
from project import ROOT, SELECTION, Project, trainings

STUDY = SELECTION | {"dataset": {"format": "fashion-mnist", "path": "data", "max_train": 400}}
EVERYTHING = ["FedCor", "GP warm-up", "Pow-d"]
POWD = "src/fedrepro/selection/powd.py"


def end_to_end(test):
    return pytest.mark.workflow(pytest.mark.xdist_group("reruns")(test))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("trained"))
    shutil.copytree(ROOT / "src/fedrepro/data/sample", project.folder / "data")
    project.configure(STUDY)
    with chdir(project.folder):
        train_all()
    return project


@pytest.fixture(scope="module")
def reported(trained, tmp_path_factory):
    """The same with a checkout of its own, after Snakemake has made its report."""
    project = Project(shutil.copytree(trained.folder, tmp_path_factory.mktemp("reported") / "a"))
    project.copy_code()
    assert project.trains() == []
    return project


@pytest.fixture
def project(trained, tmp_path, capsys, monkeypatch, undrawn):
    moved = InProcess(shutil.copytree(trained.folder, tmp_path / "a moved folder, é"), capsys)
    monkeypatch.chdir(moved.folder)
    moved.says("report", "study.yaml")
    return moved


@pytest.fixture
def checkout(reported, tmp_path):
    return Project(shutil.copytree(reported.folder, tmp_path / "a moved folder, é"))


def test_labels_names_and_targets_train_nothing(project):
    label = "a_b & <i>50%</i>; $(touch x) '=1+1"
    methods = [{"method": "powd", "label": label}, "fedcor"]
    project.configure(STUDY | {"name": "renamed", "target": 0.01, "methods": methods})
    assert project.trained() == []
    runs = project.table("runs")
    assert runs["label"].tolist() == [label, "FedCor"]
    assert runs["reached_target"].all()


def test_one_more_seed_or_method_trains_only_the_new_runs(project):
    more = STUDY | {"name": "more", "seeds": [1, 2], "methods": ["powd"]}
    project.configure(STUDY | {"methods": ["powd", "fedcor", "random"]}, more)
    assert trainings(project.work()) == [("Pow-d", "2"), ("Rand", "1")]


def test_beta_trains_from_the_cached_warmup(project):
    project.configure(STUDY | {"methods": ["powd", {"method": "fedcor", "anneal": 0.5}]})
    assert "would run: anneal changed from 0.95 to 0.5" in project.plan()
    assert project.trained() == ["FedCor, anneal=0.5"]


def test_more_rounds_use_the_cached_warmup_and_clean_deletes_only_the_other_length(project):
    project.configure(STUDY | {"rounds": 6})
    assert project.trained() == ["FedCor", "Pow-d"]
    assert project.table("rounds")["round"].max() == 6
    project.configure(STUDY)
    assert project.trained() == []
    assert "2 unused" in project.says("clean")
    assert len(project.outcomes()) == 4
    project.says("clean", "--yes")
    assert set(project.outcomes()) == set(project.table("runs")["key"])
    assert {path.stem for path in project.results.glob("runs/*")} == set(project.outcomes())
    assert len(list(project.cache.glob("gp-warmup/*/record.json"))) == 1


def test_a_partition_setting_trains_all_that_depends_on_it(project):
    project.configure(STUDY | {"shards_per_client": 1})
    assert project.trained() == EVERYTHING


def test_a_data_files_content_trains_all_that_depends_on_it(project):
    path = project.folder / "data" / "train-labels-idx1-ubyte.gz"
    content = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8).copy()
    content[8:] = (content[8:] + 1) % 10
    path.write_bytes(gzip.compress(content.tobytes()))
    assert "the data's content changed" in project.plan()
    assert project.trained() == EVERYTHING


def test_the_logic_of_one_selector_trains_only_its_runs(project):
    project.copy_code()
    project.edit(POWD, "2 * count", "3 * count")
    plan = project.fedrepro("plan", "study.yaml")
    assert "Pow-d (seed 1): would run: fedrepro/selection/powd.py changed" in plan
    assert "FedCor (seed 1): cached" in plan
    assert "Jobs to run: 1 run\n" in plan


@end_to_end
def test_nothing_runs_after_touching_checking_out_comments_and_losses(checkout):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *words], cwd=checkout.folder, check=True)

    before = checkout.outcomes()
    for kind in ("data", "partition", "gp-warmup"):
        shutil.rmtree(checkout.cache / kind)
    checkout.edit("workflow/rules/train.smk", '"exec ', '"true; exec ')
    first, _ = checkout.folder.glob(".snakemake/fedrepro/study/selector_run.*.done")
    first.unlink()  # as when a member of its group fails
    plain = checkout.python("snakemake", "--cores", "2", "--configfile", "study.yaml")
    assert "Nothing to be done" in plain

    git("init", "-q", "-b", "main")
    git("add", POWD)
    git("commit", "-qm", "first")
    git("checkout", "-qb", "away")
    checkout.edit(POWD, "2 * count", "3 * count")
    git("commit", "-qam", "second")
    git("checkout", "-q", "main")
    checkout.edit(POWD, "Draw candidates by size", "Draw some candidates")
    checkout.edit(POWD, "        drawn =", "        # d in the paper\n\n        drawn   =")
    for path in checkout.folder.rglob("*"):
        if "results" not in path.parts:
            os.utime(path)
    shutil.rmtree(checkout.folder / ".snakemake")
    assert "Nothing to be done" in checkout.run()
    assert checkout.outcomes() == before


@end_to_end
def test_other_settings_redraw_and_so_do_going_back_and_plotting_code(checkout):
    names = ["rounds.csv", "runs.csv", "tables/selection_accuracy.csv"]
    names.append("figures/selection_curves.png")
    before = [(checkout.results / name).read_bytes() for name in names]
    label = "a_b & <i>50%</i>; $(touch x) '=1+1"
    checkout.configure(STUDY | {"name": "renamed", "methods": [{"method": "powd", "label": label}]})
    assert checkout.trains() == []
    assert checkout.table("runs")["label"].tolist() == [label]
    assert (checkout.results / "figures" / "renamed_curves.pdf").exists()
    assert not (checkout.results / "figures" / "selection_curves.pdf").exists()

    checkout.configure(STUDY)
    (checkout.results / "figures" / "mine.txt").write_text("kept")
    assert checkout.trains() == []
    assert [(checkout.results / name).read_bytes() for name in names] == before
    assert (checkout.results / "figures" / "mine.txt").read_text() == "kept"

    with (checkout.folder / "src/fedrepro/analysis/figures/__init__.py").open("a") as file:
        file.write("\n# edited\n")
    planned = checkout.run("-n")
    assert "\nfigures " in planned
    assert "\nselector_run " not in planned


@end_to_end
def test_a_queued_job_follows_its_frozen_settings_and_refuses_edited_code(checkout):
    runs = checkout.table("runs").set_index("method")["key"]
    before, folder = checkout.outcomes(), checkout.cache / "run" / runs["powd"]
    for name in ("record.json", "weights.safetensors"):
        (folder / name).unlink()
    checkout.configure(STUDY | {"lr": 0.5}, name="renamed")
    [marker] = checkout.folder.glob(f".snakemake/fedrepro/study/*.{folder.name}.done")
    marker.unlink()
    as_on_a_node = ["snakemake", marker.relative_to(checkout.folder), "--mode", "remote", "-c1"]
    as_on_a_node += ["--configfile", "study.yaml"]

    checkout.edit(POWD, "2 * count", "3 * count")
    assert "powd.py changed after this job" in checkout.python(*as_on_a_node, fails=True)
    assert not (folder / "record.json").exists()

    checkout.edit(POWD, "3 * count", "2 * count")
    checkout.python(*as_on_a_node)
    assert checkout.outcomes() == before


@end_to_end
def test_a_refused_partition_trains_nothing_and_leaves_the_results_as_they_were(checkout):
    before = {path.name: path.read_bytes() for path in checkout.results.glob("[!.]*.*")}
    checkout.configure(STUDY | {"seeds": [2]}, STUDY | {"name": "bad", "clients": 300})
    output = checkout.run(fails=True)
    assert "It can with `clients: " in output.splitlines()[-2]
    assert "Traceback" not in output
    assert trainings(output) == []
    assert {path.name: path.read_bytes() for path in checkout.results.glob("[!.]*.*")} == before
