"""`fedrepro verify` passes what differs by rounding, and fails what differs by more."""

import os
import re
import shutil
import signal
import time
from contextlib import chdir, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
import yaml
from analysis.synthetic import contents
from hypothesis import given
from hypothesis import strategies as st
from in_process import command, train_all
from mutants import mutate
from project import ROOT, SELECTION, SEMI, SMALL, Project, as_in_a_terminal

import fedrepro
from fedrepro import InputError
from fedrepro.config.studies import load_config
from fedrepro.data.prepared import Prepared
from fedrepro.data.spec import DataSpec
from fedrepro.engine.backends import KERNELS
from fedrepro.engine.history import History
from fedrepro.engine.state import RunState
from fedrepro.engine.training import Training
from fedrepro.plan.destination import prepare_destination
from fedrepro.plan.planner import make_plan
from fedrepro.steps.present import present
from fedrepro.store.upgrade.manifests import upgraded_study
from fedrepro.verification.cache_supplier import CacheSupplier
from fedrepro.verification.courses import Course
from fedrepro.verification.data import DataFinder
from fedrepro.verification.inputs import inputs_of
from fedrepro.verification.judging import CheckOutcome, judge
from fedrepro.verification.personal import judge_personal_models
from fedrepro.verification.retraining import NUDGES, Retraining, RetrainingTask, course_of
from fedrepro.verification.stored import stored_runs
from fedrepro.verification.workers import Capacity

pytestmark = pytest.mark.xdist_group("verify")
OTHER_KERNELS = {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE"}
LONGER = {"seeds": [1, 2], "lr": 0.05, "rounds": 22}
MINE = """
from fedrepro import Selector

class First(Selector):
    def select(self, server, count):
        return range(count)
"""
PERSONAL = """
from fedrepro import Method

class Personal(Method):
    def personal(self, server, id):
        return {name: 1 * tensor for name, tensor in server.weights.items()}
"""


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("theirs"))
    (project.folder / "mine.py").write_text(MINE)
    shutil.copytree(ROOT / "src/fedrepro/data/sample", project.folder / "files")
    unofficial = {"format": "fashion-mnist", "path": "files", "max_train": 300, "max_test": 50}
    project.configure(
        SELECTION | {"methods": ["powd", "fedcor", "mine.py:First"]} | LONGER,
        SELECTION | {"name": "own", "methods": ["afl"], "dataset": unofficial, "evaluate_every": 3},
        SEMI | {"methods": ["cbafed", "fedavg-residual"], "dataset": SMALL | {"split_seed": 3}},
    )
    with chdir(project.folder):
        train_all()
        prepare_destination(make_plan(load_config(Path("study.yaml").absolute())))
        present(project.results, ["collect"])
    return project


def verdicts(output):
    return dict(re.findall(r"^  \w+: (.+, seed \d+): ([a-z ]+):", output, re.M))


def verify(capsys, *words, cores=1):
    """On one core it trains in this process, where a test's patches hold."""
    command("verify", *words, "--cores", cores)
    return capsys.readouterr().out


def test_one_run_of_each_method_is_identical_and_nothing_is_stored(theirs, capsys, monkeypatch):
    monkeypatch.chdir(theirs.folder)
    before = contents(theirs.folder / "results")
    output = verify(capsys, "results/study")
    methods = "Pow-d", "FedCor", "First", "AFL", "CBAFed", "FedAvg+"
    assert verdicts(output) == {f"{method}, seed 1": "identical" for method in methods}
    assert re.search("There: .*, torch .* Here: .*, torch", output)
    assert verify(capsys, "results/study", cores=3) == output
    assert contents(theirs.folder / "results") == before

    output = verify(capsys, "results/cache", "--runs", 2, "--rounds", 1)
    assert output.endswith("\n9 identical\n")
    assert "AFL, seed 1: identical: to six decimals, up to round 3." in output


def test_what_is_not_at_hand_or_takes_long_is_listed(theirs, capsys, tmp_path, monkeypatch):
    shutil.copytree(theirs.results, tmp_path / "sent")
    (tmp_path / "mine.py").write_text("raise SystemExit('a folder named this file')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fedrepro.plan.cost.seconds_of", lambda *_: 100)
    output = verify(capsys, "sent")
    assert "First, seed 1: not checked: its code, mine.py:First, is not at hand" in output
    assert re.search("AFL, seed 1: not checked: its data, unofficial .* is not at hand", output)
    assert "CBAFed, seed 1: not checked: its warm-up would take roughly 5 minutes" in output
    assert "FedCor, seed 1: not checked: its warm-up would take roughly 3 minutes" in output
    assert output.endswith("2 identical, 4 not checked\n")
    # Its data has a `split_seed`, which no caption shows.
    assert verdicts(verify(capsys, "sent", "--warmup-minutes", 5))["CBAFed, seed 1"] == "identical"
    with pytest.raises(InputError, match="is no results folder or cache"):
        verify(capsys, "sent/runs")


def test_it_fails_if_it_checks_nothing(theirs, capsys, tmp_path, monkeypatch):
    sent = shutil.copytree(theirs.results, tmp_path / "sent")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fedrepro.data.catalog.SAMPLE_FOLDER", None)
    with pytest.raises(SystemExit, match="6 not checked, so nothing was verified"):
        verify(capsys, sent)
    shutil.rmtree(sent / "runs")
    (sent / "inventory.txt").unlink()
    with pytest.raises(SystemExit, match="No run has finished, so nothing was verified"):
        verify(capsys, sent)


def workers_of(command):
    """Wait until it has two."""
    while command.poll() is None:
        with suppress(psutil.NoSuchProcess):  # another child, which has just ended
            children = psutil.Process(command.pid).children()
            workers = [child for child in children if "--multiprocessing-fork" in child.cmdline()]
            if len(workers) == 2:
                return workers
        time.sleep(0.05)
    raise AssertionError(command.communicate()[0])


@pytest.mark.parametrize("ending", ["ctrl-c", "kill", "a worker's death"])
def test_no_worker_outlives_the_command(theirs, ending):
    words = "fedrepro", "verify", "results/study", "--runs", 2, "--cores", 2
    command = theirs.start(*words, preexec_fn=as_in_a_terminal)
    workers = workers_of(command)
    assert command.stdout.readline() == "results/study\n"
    if ending == "ctrl-c":
        os.killpg(command.pid, signal.SIGINT)
    else:
        (command if ending == "kill" else workers[0]).kill()
    output = command.communicate()[0]  # which waits for all that can write to it
    assert command.returncode == {"ctrl-c": 130, "kill": -9, "a worker's death": 1}[ending]
    assert "Traceback" not in output
    assert ("Try fewer --cores" in output) == (ending == "a worker's death")


@pytest.mark.parametrize(
    ("cores", "memory_mb", "threads", "workers"),
    [(8, 64_000, 1, 8), (8, 64_000, 3, 2), (8, 8_000, 1, 3)],
)
def test_the_workers_fit_the_cores_and_the_memory(cores, memory_mb, threads, workers):
    light = SimpleNamespace(threads=1, memory_mb=1000)
    heavy = SimpleNamespace(threads=threads, memory_mb=2000)
    assert Capacity(cores, memory_mb).workers_for([light, heavy]) == workers


def test_a_twin_that_was_left_in_a_shared_warmup_goes_on_as_if_unbroken(
    theirs, monkeypatch, tmp_path
):
    monkeypatch.chdir(theirs.folder)
    [run] = [run for run in stored_runs(theirs.results) if "CBAFed" in run.title]
    inputs = inputs_of(run, CacheSupplier(DataFinder([], tmp_path), theirs.results))
    data = Prepared.load(inputs.data_folder)
    with inputs.loaded_recipe() as recipe:
        task = RetrainingTask(recipe, data, inputs.partition(data), torch.device("cpu"))
    *_, unbroken = Retraining(task, 1, {}).states(NUDGES[0])

    shared = Retraining(task, 1, {})
    next(state for state in shared.states(NUDGES[0]) if state.round == 1)
    first, *_, last = shared.states(NUDGES[0])
    assert (first.phase, first.round) == ("warmup", 1)
    assert course_of(last) == course_of(unbroken) != shared.course()


@pytest.fixture
def mutant(tmp_path):
    """A checkout, and the verdicts that it gives on a folder after some edits."""
    project = Project(tmp_path)
    project.copy_code()

    def verdicts_after(folder, *names, environment=()):
        for name in names:
            mutate(project.folder, name)
        project.environment = dict(environment)
        return verdicts(project.fedrepro("verify", folder, fails=bool(names)))

    return verdicts_after


@pytest.mark.parametrize(
    ("edits", "different"),
    [
        (["a uniform draw", "lowest losses", "no thresholds"], {"FedCor", "Pow-d", "CBAFed"}),
        (["no annealing"], {"FedCor"}),
        (["a wrong learning rate"], {"FedCor", "Pow-d", "CBAFed", "FedAvg+"}),
    ],
)
def test_with_the_same_kernels_each_mutant_is_different(theirs, mutant, edits, different):
    found = mutant(theirs.results, *edits)
    for method in ("FedCor", "Pow-d", "CBAFed", "FedAvg+"):
        assert found[f"{method}, seed 1"] == ("different" if method in different else "identical")


def test_with_other_kernels_honest_runs_pass_and_a_uniform_draw_does_not(theirs, mutant):
    honest = set(mutant(theirs.results, environment=OTHER_KERNELS).values())
    assert honest <= {"identical", "equal to rounding", "not checked"}
    found = mutant(theirs.results, "a uniform draw", "lowest losses", environment=OTHER_KERNELS)
    assert found["FedCor, seed 1"] == found["Pow-d, seed 1"] == "different"


def test_rounding_explains_nothing_with_the_same_kernels_but_does_with_later_ones(
    theirs, capsys, monkeypatch
):
    monkeypatch.chdir(theirs.folder)
    rate = Training.rate
    monkeypatch.setattr(Training, "rate", lambda *values: rate(*values) * (1 + 1e-4))
    with pytest.raises(SystemExit):
        verify(capsys, "results/study", "--rounds", 4)
    assert verdicts(capsys.readouterr().out)["Pow-d, seed 1"] == "different"
    monkeypatch.setattr("fedrepro.jobs.provenance.KERNELS", 1000)
    found = verdicts(verify(capsys, "results/study", "--rounds", 4))
    assert found["Pow-d, seed 1"] == "equal to rounding"


def test_a_run_whose_warmup_had_other_kernels_is_not_held_to_its_bits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path)
    project.configure(SELECTION | {"methods": ["fedcor"]})
    with monkeypatch.context() as earlier:
        earlier.setattr("fedrepro.jobs.provenance.KERNELS", 1000)
        train_all()
    project.configure(SELECTION | {"methods": ["powd", {"method": "fedcor", "anneal": 0.5}]})
    runs = {name: fedrepro.train("study.yaml", "selection", name, 1) for name in ("powd", "fedcor")}
    assert runs["powd"].record["provenance"]["kernels"] == KERNELS
    assert runs["fedcor"].record["provenance"]["rounding"] is None


@pytest.mark.parametrize("kernels", [KERNELS, 1000])
def test_personal_models_are_checked_at_the_last_round(
    tmp_path, monkeypatch, capsys, undrawn, kernels
):
    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path)
    Path("mine.py").write_text(PERSONAL)
    project.configure(SELECTION | {"methods": ["mine.py:Personal"], "rounds": 2, "lr": 0.1})
    train_all()
    command("report", "study.yaml")
    monkeypatch.setattr("fedrepro.jobs.provenance.KERNELS", kernels)
    words = "results/study", "--config", "study.yaml"
    assert "round 2. Its personal models have the same recalls" in verify(capsys, *words)

    project.edit("mine.py", "1 * tensor", "0 * tensor")
    output = verify(capsys, *words, "--rounds", 1)
    assert "round 1. Its personal models were not checked, which takes --rounds 2" in output
    with pytest.raises(SystemExit):
        verify(capsys, *words)
    assert "different: its personal models' recalls are" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("ours", "twins", "word"),
    [
        ([0.5, 0.9], [], "identical"),
        ([0.5, 0.87], [], "equal to rounding"),
        ([0.5, 0.8], [], "different"),
        ([0.5, 0.8], [[0.5, 0.79]], "different"),
        ([0.5, 0.8], [[0.5, 0.79], [0.5, 0.77]], "equal to rounding"),
        ([0.9, 0.5], [], "different"),
        (None, [], "different"),
    ],
)
def test_personal_models_are_judged_by_what_rounding_has_done_to_a_twins(ours, twins, word):
    def recalls(of_first_class):
        return of_first_class and np.array([[recall, np.nan] for recall in of_first_class])

    compared = CheckOutcome("identical", ""), recalls(ours), recalls([0.5, 0.9])
    assert judge_personal_models(*compared, False, map(recalls, twins)).word == word
    strict = judge_personal_models(*compared, True, map(recalls, twins))
    assert strict.word == ("identical" if word == "identical" else "different")


@pytest.mark.parametrize(
    "typed",
    [
        "cifar10",
        "{name: isic2018, split_by: image}",
        "{name: isic2018, max_train: 1200, max_test: 7}",
    ],
)
def test_built_in_data_is_known_again_from_the_manifest_of_any_release(typed, plan):
    spec = DataSpec.model_validate(yaml.safe_load(typed))
    [study] = plan({"extends": "cbafed/cifar10", "dataset": yaml.safe_load(typed)}).manifest.studies
    released = upgraded_study(study.model_dump(exclude={"problems", "built_in"}), {})
    for built_in in (study.built_in, released["built_in"]):
        assert DataSpec.model_validate(built_in).model_dump() == spec.model_dump()


def course(*losses, diverged=None, **last):
    plain = {"phase": "train", "accuracy": "0.5", "client_trainings": "2", "loss_reports": "0"}
    plain["auc"] = "0.5"
    rows = [plain | {"round": str(n), "loss": str(loss)} for n, loss in enumerate(losses)]
    return Course([*rows[:-1], rows[-1] | last], diverged)


STORED = course(2, 1, 0.5)


@pytest.mark.parametrize(
    ("ours", "twin", "word", "reason"),
    [
        (course(2, 1.0000004), None, "identical", "up to round 1"),
        (course(2, 1.00009), None, "equal to rounding", "in round 1, loss is 1.00009 here and 1"),
        (course(2.001, 1), None, "different", "in round 0, loss is 0.05 % off"),
        (course(2, 0.99), course(2, 0.987), "equal to rounding", "each gap up to round 1"),
        (course(2, 0.99), course(2, 0.989), "different", "1 % off, where rounding explains 0.51 %"),
        (course(2, 1, accuracy="0.53"), None, "different", "accuracy is 3 % off"),
        (course(2, 1, loss_reports="4"), None, "different", "round 1, loss_reports is 400 % off"),
        (course(2, 1, 0.5, loss=""), None, "different", "in round 2, loss"),
        (course(2, 1, auc="0.9"), None, "different", "in round 1, auc is 40 % off"),
        (course(2, 900), course(2, 500), "different", "where rounding explains 400 %"),
        (course(2, 1, 0.4), course(2, 1, diverged=2), "different", "round 2, loss is 25 % off"),
        # A small gap early on is no licence for a jump later, unless a twin jumps too.
        (course(2, 0.999, 0.4), course(2, 1, 0.401), "different", "round 2, loss is 25 % off"),
        (course(2, 0.999, 0.4), course(2, 1, 0.43), "equal to rounding", "in round 1"),
        (course(2, 0.9, 0.5), course(2, 0.9, 0.3), "different", "round 1, loss is 11 % off"),
        (course(2, 1, diverged=2), course(2, 1, diverged=2), "different", "in round 2 here"),
        (course(2, 1, diverged=2), STORED, "equal to rounding", "it goes on there"),
    ],
)
def test_each_round_is_judged_by_what_rounding_has_done_to_a_twin(ours, twin, word, reason):
    verdict = judge(ours, STORED, False, [[twin]] if twin else [])
    assert verdict.word == word
    assert reason in verdict.reason
    strict = judge(ours, STORED, True, [[twin]] if twin else [])
    assert strict.word == ("identical" if word == "identical" else "different")


@pytest.mark.parametrize(
    ("there", "word"),
    [("0.010005", "equal to rounding"), ("0.0101", "different"), ("", "identical")],
)
def test_a_gap_in_the_training_loss_is_relative_and_an_older_run_need_not_have_it(there, word):
    ours = course(2, 1, train_loss="0.01")
    assert judge(ours, course(2, 1, train_loss=there), False, []).word == word
    assert judge(ours, course(2, 1), True, []).word == "identical"
    ours.rows[0]["train_loss"] = "0.5"  # as in a run that an older version began
    assert judge(ours, course(2, 1, train_loss=there), False, []).word == word


def growing(whole, asked):
    """Yield a twin row by row, and note in `asked` how many rows it has come to."""
    asked.append(0)
    for count in range(1, len(whole.rows) + 1):
        asked[-1] = count
        yield Course(whole.rows[:count])
    yield whole  # which may then diverge


@pytest.mark.parametrize(
    ("ours", "twins", "word", "rows"),
    [
        # Its gap of 10 % in round 1 explains both 1 % there and 25 % in round 2.
        (course(2, 0.99, 0.4), [course(2, 0.9, 0.4), STORED], "equal to rounding", [2]),
        (course(2, 0.99, 0.4), [course(2, 0.98, 0.3), STORED], "equal to rounding", [3]),
        (
            course(2, 0.9, 0.5),
            [course(2, 0.9, 0.1), course(2, 1, 0.5)],
            "equal to rounding",
            [2, 2],
        ),
        (course(2, 0.9, 0.5), [course(2, 0.9, 0.1), course(2, 0.9, 0.9)], "different", [2, 2]),
    ],
)
def test_a_twin_is_trained_only_while_it_has_something_to_explain(ours, twins, word, rows):
    asked = []
    assert judge(ours, STORED, False, [growing(twin, asked) for twin in twins]).word == word
    assert asked == rows


LOSSES = st.lists(st.sampled_from([1, 1.001, 1.004, 1.1, 1.6]), min_size=2, max_size=4)
COURSES = LOSSES.map(lambda row: course(*row, diverged=len(row) if len(row) < 4 else None))


@given(ours=COURSES, stored=COURSES, twins=st.lists(COURSES, max_size=4))
def test_neither_the_twins_order_nor_stopping_them_early_changes_a_verdict(ours, stored, twins):
    cut_short = [growing(twin, []) for twin in reversed(twins)]
    whole = [[twin] for twin in twins]
    assert judge(ours, stored, False, cut_short) == judge(ours, stored, False, whole)


def test_a_count_that_a_twin_has_not_yet_made_is_nought_and_so_explains_nothing():
    history = History(classes=2, selections=[])
    history.close_round("train", 0, {"loss": 2})
    [row] = course_of(RunState("train", {}, history), columns=["mine", "local_steps"]).rows
    assert (row["mine"], row["local_steps"]) == ("0", "")


def test_a_run_that_diverged_there_is_identical_only_before_that():
    stored = course(2, 1, diverged=2)
    assert judge(course(2, 1), stored, True, []).word == "identical"
    assert judge(course(2, 1, diverged=2), stored, True, []).reason.endswith("Both then diverge")
    assert judge(STORED, stored, True, []).word == "different"
