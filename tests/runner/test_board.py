"""With `tensorboard: true`, TensorBoard shows what rounds.csv has."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from boards import PythonLoader, as_tabled, as_written, await_curves, eventually, rust_loader
from in_process import InProcess
from project import HELD, HELD_SELECTOR, SELECTION, SEMI, UNDRAWN, Project

import fedrepro
from fedrepro.api.training import make
from fedrepro.config.studies import load_config
from fedrepro.files import write_text
from fedrepro.plan.planner import make_plan
from fedrepro.runner.board import live_board, update_board
from fedrepro.runner.board.folders import folder_names

RANDOM = SELECTION | {"methods": ["random"]}
COUNTING = """
from fedrepro import Selector

class Counting(Selector):
    extendable = True

    def select(self, server, count):
        server.count("bytes sent", 10 * server.round)
        return [0, 1]
"""
OWN = SELECTION | {"methods": [{"method": "own.py:Counting", "label": "Own"}]}


@pytest.fixture
def project(tmp_path, monkeypatch, capsys, undrawn):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(COUNTING)
    Path("held.py").write_text(HELD_SELECTOR)
    return InProcess(tmp_path, capsys)


def planned():
    return make_plan(load_config(Path("study.yaml").absolute()))


def train(plan):
    with live_board(plan):
        for job in plan.unfinished():
            plan.finder.supply(job)
            make(job)


def tabled(project):
    """Return the curves of the report's rounds.csv. The board is left as it is."""
    project.says("report", "study.yaml", "--config", "tensorboard=false")
    return as_tabled(project.table("rounds"))


def steps(curves, tag):
    """Return the steps of each run that has this curve."""
    found = [points for (_, name), points in curves.items() if name == tag]
    return [list(dict(points)) for points in found]


def test_train_and_report_write_the_curves_too(project):
    project.configure(OWN, tensorboard=True)
    run = fedrepro.train("study.yaml", "selection", "Own", 1)
    assert run.record["reads"] == {}
    written = as_written(project.results)
    assert steps(written, "train_loss") == [[1, 2, 3, 4]]
    shutil.rmtree(project.results / "tensorboard")
    project.says("report", "study.yaml")
    assert as_written(project.results) == written == tabled(project)


def test_cached_runs_appear_under_each_study_with_epochs_apart_from_rounds(project):
    studies = [SELECTION, RANDOM | {"name": "one"}, RANDOM | {"name": "other"}, SEMI]
    project.configure(*studies)
    train(planned())
    assert not project.results.exists()

    project.configure(*studies, tensorboard=True)
    assert planned().unfinished() == []
    update_board(planned())
    curves = as_written(project.results)
    assert curves == tabled(project)
    assert curves["one/Rand/seed-1", "loss"] == curves["other/Rand/seed-1", "loss"]
    assert steps(curves, "warmup/accuracy") == [[0, 1, 2, 3]]

    shutil.rmtree(project.cache)
    shutil.rmtree(project.results / "tensorboard")
    update_board(planned())
    assert as_written(project.results) == curves


def test_an_open_board_follows_more_rounds_an_edit_a_rerun_and_a_new_label(project):
    study = OWN | {"rounds": 3, "evaluate_every": 2}
    board = project.results / "tensorboard"
    board.mkdir(parents=True)
    python = PythonLoader(board)

    def check(plan):
        train(plan)
        expected = tabled(project)
        assert python.curves() == as_written(project.results) == expected
        await_curves(rust, expected)
        with rust_loader(board) as later:
            await_curves(later, expected)
            assert later.tags() == {tag for _, tag in expected}
        return expected

    with rust_loader(board) as rust:
        project.configure(study, tensorboard=True)
        assert check(planned())["selection/Own/seed-1", "bytes sent"][3] == (3, 30)

        project.configure(study | {"rounds": 6}, tensorboard=True)
        assert steps(check(planned()), "accuracy") == [[0, 2, 4, 6]]

        project.configure(study, tensorboard=True)
        project.edit("own.py", "bytes sent", "seconds")
        project.edit("own.py", "[0, 1]", "[2, 3]")
        assert steps(check(planned()), "bytes sent") == []

        check(planned().forced(lambda job: job.kind == "run", "again"))

        project.edit("study.yaml", "label: Own", "label: New")
        assert {run for run, _ in check(planned())} == {"selection/New/seed-1"}


def test_a_run_shows_as_it_trains_and_once_after_a_kill(project):
    project.configure(HELD, tensorboard=True, checkpoint_seconds=0)
    plan = planned()
    *data, run = plan.unfinished()
    for job in data:
        make(job)
    run.freeze()
    python = PythonLoader(project.results / "tensorboard")

    def train_until(held_round):
        hold = Path(f"hold-{held_round}")
        hold.touch()
        with project.start("fedrepro.steps.train", run.artifact.folder) as process:
            try:
                eventually(lambda: steps(python.curves(), "loss") == [list(range(held_round))])
            finally:
                process.kill()
        hold.unlink()

    with live_board(plan):
        train_until(3)
        early = run.artifact.checkpoint.read_bytes()
        train_until(7)
        run.artifact.checkpoint.write_bytes(early)
        train_until(4)
    train(planned())
    assert "resumed after round 3" in project.capsys.readouterr().out
    assert python.curves() == as_written(project.results) == tabled(project)


def test_a_warm_up_shows_under_each_run_that_waits_for_it(project):
    project.configure(SEMI, SEMI | {"name": "longer", "rounds": 3}, tensorboard=True)
    plan = planned()
    [warmup] = (job for job in plan.unfinished() if job.kind == "warmup")
    warmup.freeze()
    with live_board(plan):
        warmup.artifact.rounds_so_far.write_text("phase,round,loss\nwarmup,0,2.5\nwarmup,1,1.5\n")
    assert list(as_written(project.results).values()) == 2 * [[(0, 2.5), (1, 1.5)]]


def test_a_forced_run_shows_the_rounds_of_its_replacement(project):
    project.configure(RANDOM, tensorboard=True)
    plan = planned().forced(lambda job: job.kind == "run", "again")
    with live_board(plan):
        rounds = plan.runs[0].artifact.replacement.rounds_so_far
        write_text(rounds, "phase,round,loss\ntrain,0,2.5\n")
    assert list(as_written(project.results).values()) == [[(0, 2.5)]]


def test_watching_adds_nothing_to_what_a_plug_in_has_read(project):
    project.configure(HELD, tensorboard=True, checkpoint_seconds=0)
    is_unseen = 'server.round == 3 and not os.access("results/study/tensorboard/selection", 0)'
    project.edit("held.py", 'os.access(f"hold-{server.round}", os.F_OK)', is_unseen)
    train(planned())
    assert planned().runs[0].artifact.files_read == {}


def test_only_our_own_files_are_deleted_and_a_cut_one_is_written_again(project):
    project.configure(RANDOM | {"methods": ["random", "powd"]}, tensorboard=True)
    train(planned())
    study = project.results / "tensorboard" / "selection"
    shutil.copytree(study / "Pow-d", study / "kept")
    (study / "Pow-d" / "seed-1" / "notes.txt").touch()
    [events] = study.glob("Rand/seed-1/events.*")
    events.write_bytes(events.read_bytes()[:-30])

    project.configure(RANDOM, tensorboard=True)
    update_board(planned())
    assert [path.name for path in study.glob("Pow-d/*/*")] == ["notes.txt"]
    assert list(study.glob("kept/seed-1/events.*"))
    shutil.rmtree(study / "kept")
    assert as_written(project.results) == tabled(project)


def test_it_is_not_published_and_clean_leaves_it(project):
    project.configure(RANDOM, tensorboard=True)
    train(planned())
    expected = tabled(project)
    project.says("publish", "results/study")
    assert not list(Path("results/published").rglob("*tfevents*"))
    assert project.says("clean", "--yes").startswith("0 unused")
    assert as_written(project.results) == expected


def test_a_fault_is_told_once_and_costs_no_run(project):
    project.configure(RANDOM | {"seeds": [1, 2]}, tensorboard=True)
    (project.results / "tensorboard").mkdir(parents=True)
    (project.results / "tensorboard" / "selection").touch()
    train(planned())
    assert project.capsys.readouterr().err.count("tensorboard is not up to date") == 1
    assert planned().unfinished() == []


def test_any_label_gets_a_folder_of_its_own():
    plain = ["FedCor, anneal=0.5", "β = 0.9 (ours)"]
    awkward = ["a/b", "a_b", "a\\b", "..", ".", "a\nb", "Rand", "RAND", "é" * 300, "é" * 301]
    folders = folder_names(plain + awkward)
    assert [folders[name] for name in plain] == plain
    assert folders["a/b"].startswith("a_b~")
    assert len({folder.lower() for folder in folders.values()}) == len(folders)
    for folder in folders.values():
        assert Path(folder).name == folder.lstrip(".") != ""
        assert len(folder.encode()) < 255


def test_writing_imports_neither_torch_nor_tensorflow(project):
    Path("tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    Path("torch.py").write_text("raise SystemExit('torch was imported')")
    code = "import fedrepro.runner.board.events as e; e.append(e.Path('x'), [e.Event()])"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.workflow
def test_run_refuses_without_the_library_and_writes_even_with_nothing_to_do(tmp_path):
    project = Project(tmp_path / "project")
    project.configure(RANDOM, tensorboard=True)
    (tmp_path / "tensorboard.py").write_text("raise ModuleNotFoundError('No module')")
    project.prefix = ["sh", "-c", f'PYTHONPATH="$PYTHONPATH:{tmp_path}" exec "$@"', "sh"]
    assert "-m pip install --upgrade tensorboard" in project.run(fails=True)
    assert not list(project.cache.glob("run/*"))

    project.prefix = []
    project.run(*UNDRAWN)
    curves = as_written(project.results)
    assert steps(curves, "accuracy") == [[0, 1, 2, 3, 4]]

    shutil.rmtree(project.results / "tensorboard")
    project.run("-n", *UNDRAWN)
    assert not (project.results / "tensorboard").exists()
    here = Project(tmp_path / "here")
    output = here.fedrepro("run", project.folder / "study.yaml", "-d", project.folder, *UNDRAWN)
    assert "Nothing to be done" in output
    assert as_written(project.results) == curves
