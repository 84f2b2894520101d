"""What trains again after each kind of change. Every test starts from a moved copy of one run."""

import gzip
import os
import shutil
import subprocess

import numpy as np
import pytest
from project import ROOT, SELECTION, UNDRAWN, Project, trainings

from fedrepro import InputError, load_results

pytestmark = [pytest.mark.workflow, pytest.mark.xdist_group("reruns")]
STUDY = SELECTION | {"dataset": {"format": "fashion-mnist", "path": "data", "max_train": 400}}
EVERYTHING = [("FedCor", "1"), ("GP warm-up", "1"), ("Pow-d", "1")]
POWD = "src/fedrepro/selection/powd.py"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("original"))
    project.copy_code()
    shutil.copytree(ROOT / "src/fedrepro/data/sample", project.folder / "data")
    project.configure(STUDY)
    assert project.trains() == EVERYTHING
    return project


@pytest.fixture
def project(original, tmp_path):
    return Project(shutil.copytree(original.folder, tmp_path / "a moved folder, é"))


def test_nothing_runs_at_all_the_second_time_even_under_plain_snakemake(project):
    output = project.python("snakemake", "--cores", "2", "--configfile", "study.yaml")
    assert "Nothing to be done" in output


def test_touching_checking_out_comments_and_losing_snakemakes_folder_train_nothing(project):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *words], cwd=project.folder, check=True)

    git("init", "-q", "-b", "main")
    git("add", POWD)
    git("commit", "-qm", "first")
    git("checkout", "-qb", "away")
    project.edit(POWD, "2 * count", "3 * count")
    git("commit", "-qam", "second")
    git("checkout", "-q", "main")
    project.edit(POWD, "Draw candidates by size", "Draw some candidates")
    project.edit(POWD, "        drawn =", "        # d in the paper\n\n        drawn   =")
    for path in project.folder.rglob("*"):
        if "results" not in path.parts:
            os.utime(path)
    shutil.rmtree(project.folder / ".snakemake")
    assert "Nothing to be done" in project.run()


def test_lost_inputs_lost_markers_and_an_edited_rule_train_no_finished_run(project):
    before = project.outcomes()
    for kind in ("data", "partition", "gp-warmup"):
        shutil.rmtree(project.cache / kind)
    project.edit("workflow/rules/train.smk", '"exec ', '"true; exec ')
    first, _ = project.folder.glob(".snakemake/fedrepro/study/selector_run.*.done")
    first.unlink()  # as when a member of its group fails
    assert "Nothing to be done" in project.run()
    assert project.outcomes() == before


def test_labels_names_and_targets_only_redraw(project):
    label = "a_b & <i>50%</i>; $(touch x) '=1+1"
    methods = [{"method": "powd", "label": label}, "fedcor"]
    project.configure(STUDY | {"name": "renamed", "target": 0.01, "methods": methods})
    assert project.trains() == []
    runs = project.table("runs")
    assert runs["label"].tolist() == [label, "FedCor"]
    assert runs["reached_target"].all()
    assert (project.results / "figures" / "renamed_curves.pdf").exists()
    assert not (project.results / "figures" / "selection_curves.pdf").exists()


def test_plotting_code_only_redraws(project):
    with (project.folder / "src/fedrepro/analysis/figures/__init__.py").open("a") as file:
        file.write("\nprint('drawn by the edited code')\n")
    (project.results / "figures" / "mine.txt").write_text("kept")
    output = project.run()
    assert "drawn by the edited code" in output
    assert (project.results / "figures" / "mine.txt").read_text() == "kept"
    assert trainings(output) == []


def test_one_more_seed_or_method_trains_only_the_new_runs(project):
    more = STUDY | {"name": "more", "seeds": [1, 2], "methods": ["powd"]}
    project.configure(STUDY | {"methods": ["powd", "fedcor", "random"]}, more)
    assert project.trains(*UNDRAWN) == [("Pow-d", "2"), ("Rand", "1")]


def test_beta_trains_from_the_cached_warmup(project):
    project.configure(STUDY | {"methods": ["powd", {"method": "fedcor", "anneal": 0.5}]})
    assert "would run: anneal changed from 0.95 to 0.5" in project.fedrepro("plan", "study.yaml")
    assert project.trains(*UNDRAWN) == [("FedCor, anneal=0.5", "1")]


def test_more_rounds_use_the_cached_warmup_and_going_back_shows_the_earlier_results(project):
    names = [
        "rounds.csv",
        "runs.csv",
        "tables/selection_accuracy.csv",
        "figures/selection_curves.png",
    ]
    before = [(project.results / name).read_bytes() for name in names]
    project.configure(STUDY | {"rounds": 6})
    assert project.trains() == [("FedCor", "1"), ("Pow-d", "1")]
    assert project.table("rounds")["round"].max() == 6
    project.configure(STUDY)
    assert project.trains() == []
    assert [(project.results / name).read_bytes() for name in names] == before

    assert "2 unused" in project.fedrepro("clean")
    assert len(project.outcomes()) == 4
    project.fedrepro("clean", "--yes")
    assert set(project.outcomes()) == set(project.table("runs")["key"])
    assert len(list(project.cache.glob("gp-warmup/*/record.json"))) == 1


def test_the_logic_of_one_selector_trains_only_its_runs(project):
    project.edit(POWD, "2 * count", "3 * count")
    plan = project.fedrepro("plan", "study.yaml")
    assert "Pow-d (seed 1): would run: fedrepro/selection/powd.py changed" in plan
    assert "FedCor (seed 1): cached" in plan
    assert project.trains(*UNDRAWN) == [("Pow-d", "1")]


def test_a_partition_setting_trains_all_that_depends_on_it(project):
    project.configure(STUDY | {"shards_per_client": 1})
    assert project.trains(*UNDRAWN) == EVERYTHING
    with pytest.raises(InputError, match="brings them up to date"):  # old rows, new manifest
        load_results(project.results)


def test_a_data_files_content_trains_all_that_depends_on_it(project):
    path = project.folder / "data" / "train-labels-idx1-ubyte.gz"
    content = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8).copy()
    content[8:] = (content[8:] + 1) % 10
    path.write_bytes(gzip.compress(content.tobytes()))
    assert "the data's content changed" in project.fedrepro("plan", "study.yaml")
    assert project.trains(*UNDRAWN) == EVERYTHING


def test_a_queued_job_follows_its_frozen_settings_and_refuses_edited_code(project):
    runs = project.table("runs").set_index("method")["key"]
    before, folder = project.outcomes(), project.cache / "run" / runs["powd"]
    for name in ("record.json", "weights.safetensors"):
        (folder / name).unlink()
    project.configure(STUDY | {"lr": 0.5}, name="renamed")
    [marker] = project.folder.glob(f".snakemake/fedrepro/study/*.{folder.name}.done")
    marker.unlink()
    as_on_a_node = ["snakemake", marker.relative_to(project.folder), "--mode", "remote", "-c1"]
    as_on_a_node += ["--configfile", "study.yaml"]

    project.edit(POWD, "2 * count", "3 * count")
    assert "powd.py changed after this job" in project.python(*as_on_a_node, fails=True)
    assert not (folder / "record.json").exists()

    project.edit(POWD, "3 * count", "2 * count")
    project.python(*as_on_a_node)
    assert project.outcomes() == before


def test_a_refused_partition_trains_nothing_and_leaves_the_results_as_they_were(project):
    before = {path.name: path.read_bytes() for path in project.results.glob("[!.]*.*")}
    project.configure(STUDY | {"seeds": [2]}, STUDY | {"name": "bad", "clients": 300})
    output = project.run(fails=True)
    assert "Lower `clients`" in output.splitlines()[-2]
    assert "Traceback" not in output
    assert trainings(output) == []
    assert {path.name: path.read_bytes() for path in project.results.glob("[!.]*.*")} == before
