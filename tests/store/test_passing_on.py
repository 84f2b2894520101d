"""An unfinished run is published with its checkpoint, so that another machine can carry on."""

import shutil
import signal
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from analysis.synthetic import contents, holding
from in_process import train_all
from PIL import Image
from project import SEMI

import fedrepro
from fedrepro.engine.loop import Run
from fedrepro.files import locked

IS_BUILT_IN = """
from pathlib import Path
from fedrepro.config.studies import load_config
from fedrepro.plan.planner import make_plan

print(make_plan(load_config(Path("study.yaml").absolute())).manifest.runs[0].is_built_in)
"""


def stop_after(rounds, monkeypatch, *reused, **options):
    """Train, and press Ctrl-C in the first job that gets so far."""

    def advance(run, really=Run.advance):
        if run.state.round == rounds:
            raise KeyboardInterrupt
        really(run)

    with monkeypatch.context() as patched, suppress(KeyboardInterrupt):
        patched.setattr(Run, "advance", advance)
        train_all("study", *reused, **options)


def publish(project, *options):
    project.says("report", "study.yaml", *options)
    project.says("publish", "results/study")


def published_checkpoints():
    sealed = Path("results/published/study").glob("unfinished/*.zip")
    return [path for path in sealed if "checkpoint.pt" in zipfile.ZipFile(path).namelist()]


def lose_all_but_what_is_published(project):
    shutil.rmtree(project.cache)
    shutil.rmtree(project.results)


@pytest.fixture
def project(old):
    shutil.rmtree("results")
    old.change(methods=["fedcor"], rounds=8)
    return old


def test_a_run_passes_through_three_machines_and_ends_with_an_unbroken_runs_bits(
    project, monkeypatch
):
    project.work()
    unbroken = project.outcomes()
    shutil.rmtree("results")
    stop_after(3, monkeypatch)
    publish(project)
    assert fedrepro.load_results("results/published/study").unfinished["round"].max() == 3
    first_cache = project.cache.rename("first cache")
    shutil.rmtree(project.results)

    plan = project.plan("study", "--reuse", "results/published")
    assert "would go on from round 3 in results/published/study" in plan
    stop_after(6, monkeypatch, "results/published")
    publish(project)
    lose_all_but_what_is_published(project)

    first_cache.rename(project.cache)  # which has its own checkpoint, of round 3
    publish(project)
    assert fedrepro.load_results("results/published/study").runs["round"].tolist() == [6]
    output = project.work("study", "results/published")
    assert "continued after round 6" in output
    assert project.outcomes() == unbroken
    project.says("publish", "results/study")
    assert list(Path("results/published/study").glob("unfinished/*")) == []


def test_a_checkpoint_outlives_the_cache_and_a_stay_where_nothing_trains(project, monkeypatch):
    stop_after(3, monkeypatch)
    publish(project)
    lose_all_but_what_is_published(project)
    project.says("report", "study.yaml", "--reuse", "results/published")
    shutil.rmtree("results/published")
    assert "continued after round 3" in project.work()


def test_a_warm_up_is_carried_on_too(project, monkeypatch):
    project.configure(SEMI | {"model": "mlp", "warmup_epochs": 6}, checkpoint_seconds=0)
    stop_after(4, monkeypatch)
    publish(project)
    lose_all_but_what_is_published(project)
    assert "continued after epoch 4" in project.work("study", "results/published")


def test_an_older_checkpoint_that_is_reused_does_not_replace_the_folders(project, monkeypatch):
    project.configure(
        SEMI | {"model": "mlp", "warmup_epochs": 4, "rounds": 8}, checkpoint_seconds=0
    )
    stop_after(3, monkeypatch)
    publish(project)
    stop_after(6, monkeypatch)
    project.says("report", "study.yaml")
    shutil.rmtree(project.cache)
    project.says("report", "study.yaml", "--reuse", "results/published")
    assert "continued after round 6" in project.work()


def test_it_is_the_checkpoints_round_that_counts_and_not_the_runs(project, monkeypatch):
    monkeypatch.setattr("fedrepro.jobs.trainer.PROGRESS_SECONDS", 0)
    stop_after(2, monkeypatch)
    project.change(file={"checkpoint_seconds": 3600}, rounds=8, methods=["fedcor"])
    stop_after(7, monkeypatch)
    publish(project)
    lose_all_but_what_is_published(project)
    assert "would go on from round 2" in project.plan("study", "--reuse", "results/published")
    project.change(file={"checkpoint_seconds": 0}, rounds=8, methods=["fedcor"])
    stop_after(5, monkeypatch, "results/published")
    publish(project)
    lose_all_but_what_is_published(project)
    assert "continued after round 5" in project.work("study", "results/published")


def test_a_copy_that_lacks_a_published_checkpoint_does_not_replace_it(project, monkeypatch):
    stop_after(3, monkeypatch)
    publish(project)
    project.change(seeds=[2], methods=["powd"])
    project.work()
    with pytest.raises(fedrepro.InputError, match="holds 1 run that the new copy lacks"):
        project.says("publish", "results/study")
    assert len(published_checkpoints()) == 1


def test_a_run_whose_data_comes_through_an_edited_reader_is_not_built_in(project):
    project.copy_code()
    with Path("src/fedrepro/data/readers/idx.py").open("a") as reader:
        reader.write("MINE = 'scans.npz'")
    Path("planned.py").write_text(IS_BUILT_IN)
    assert project.python("planned").split() == ["False"]


@pytest.mark.parametrize("own", ["images", "code", "a large state"])
def test_no_other_checkpoint_is_published(project, own, monkeypatch):
    for number in range(20):
        Path(folder := f"scans/{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.full((4, 4), number, np.uint8)).save(f"{folder}/{number}.png")
    settings = {
        "images": {"dataset": {"images": "scans"}, "clients": 2, "holdout": 0},
        "code": {"methods": ["mine.py:First"]},
        "a large state": {"image_size": 100},
    }
    project.change(**{"methods": ["random"]} | settings[own])
    stop_after(3, monkeypatch)
    [checkpoint] = project.cache.glob("run/*/checkpoint.pt")
    assert (checkpoint.stat().st_size > 2e6) == (own == "a large state")
    publish(project)
    assert fedrepro.load_results("results/published/study").runs["round"].tolist() == [3]
    assert published_checkpoints() == []


@pytest.mark.workflow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_folder_is_published_whole_or_not_at_all(today, number):
    published = Path("results/published")
    today.says("publish", "results/study")
    (published / "study/notes.md").write_text("mine")
    before = contents(published)
    today.change(seeds=[1, 2])
    today.work()
    process = today.start("fedrepro", "publish", "results/study")
    while len(list(published.glob(".draft/*/study/runs/*.zip"))) < 3:
        assert process.poll() is None
    process.send_signal(number)
    process.communicate()
    after = contents(published)
    assert {name: after[name] for name in after if name.parts[0] != ".draft"} == before
    assert number == signal.SIGKILL or after == before
    today.says("publish", "results/study")
    assert sorted(path.name for path in published.iterdir()) == ["README.md", "study"]
    assert len(fedrepro.load_results(published / "study").ended) == 4
    assert (published / "study/notes.md").read_text() == "mine"


def test_a_run_that_returns_to_the_folder_it_was_reused_from_is_published_as_it_was(project):
    train_all()
    publish(project)
    [sealed] = Path("results/published/study/runs").iterdir()
    before = sealed.read_bytes()
    lose_all_but_what_is_published(project)
    publish(project, "--reuse", "results/published")
    assert sealed.read_bytes() == before


def test_a_results_folder_on_another_disk_is_published_with_the_projects_cache(project, tmp_path):
    project.says("report", "study.yaml")
    (tmp_path / "scratch").mkdir()
    project.results.symlink_to(project.results.rename(tmp_path / "scratch/study"))
    train_all()
    project.says("publish", "results/study")
    assert fedrepro.load_results("results/published/study").runs["status"].tolist() == ["finished"]
    assert [path.name for path in (tmp_path / "scratch").iterdir()] == ["study"]


def test_a_shortcut_to_a_results_folder_publishes_that_folder(project):
    project.work()
    Path("latest").symlink_to("results/study")
    project.says("publish", "latest")
    assert len(fedrepro.load_results("results/published/study").ended) == 1


def assert_goes_on_from_what_is_published(project, rounds):
    assert f"stopped at round {rounds} of 8" in project.plan()
    publish(project)
    assert fedrepro.load_results("results/published/study").unfinished["round"].max() == rounds
    lose_all_but_what_is_published(project)
    assert f"continued after round {rounds}" in project.work("study", "results/published")


def test_a_stopped_forcing_leaves_the_earlier_try_its_own_progress(project, monkeypatch):
    stop_after(3, monkeypatch)
    stop_after(6, monkeypatch, forced_kinds=["run"])
    [folder] = project.cache.glob("run/*")
    with locked(folder / "lock"):
        assert "running at round 6 of 8" in project.plan()
    assert_goes_on_from_what_is_published(project, 3)


def test_a_first_try_that_was_forced_is_published_with_its_checkpoint(project, monkeypatch):
    stop_after(5, monkeypatch, forced_kinds=["gp-warmup"])
    assert_goes_on_from_what_is_published(project, 5)


def test_a_published_checkpoint_does_not_name_the_owner_of_a_reused_cache(project, monkeypatch):
    stop_after(3, monkeypatch)
    owner = Path("gpfs/alice.smith")
    owner.mkdir(parents=True)
    theirs = Path("results").rename(owner / "results").absolute()
    stop_after(6, monkeypatch, theirs)
    publish(project)
    assert published_checkpoints()
    assert holding("results/published", "alice") == []
