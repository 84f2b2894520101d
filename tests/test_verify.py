"""`fedrepro verify` passes what differs by rounding, and fails what differs by more."""

import re
import shutil
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from analysis.synthetic import contents
from project import ROOT, SELECTION, SEMI, Project

from fedrepro import InputError
from fedrepro.api.training import make
from fedrepro.cli import parser
from fedrepro.config.studies import load_config
from fedrepro.data.spec import DataSpec
from fedrepro.engine.training import Training
from fedrepro.plan.destination import open_destination
from fedrepro.plan.planner import make_plan
from fedrepro.steps.present import present
from fedrepro.store.upgrade import upgraded_study
from fedrepro.verification.verdicts import judge

OTHER_KERNELS = {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE"}
MINE = """
from fedrepro import Selector

class First(Selector):
    def select(self, server, count):
        return range(count)
"""


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("theirs"))
    (project.folder / "mine.py").write_text(MINE)
    shutil.copytree(ROOT / "src/fedrepro/data/sample", project.folder / "files")
    unofficial = {"format": "fashion-mnist", "path": "files", "max_train": 300, "max_test": 50}
    project.configure(
        SELECTION | {"methods": ["powd", "fedcor", "mine.py:First"], "seeds": [1, 2], "lr": 0.05},
        SELECTION | {"name": "own", "methods": ["afl"], "dataset": unofficial, "evaluate_every": 3},
        SEMI | {"methods": ["cbafed", "fedavg-residual"]},
    )
    with chdir(project.folder):
        plan = make_plan(load_config(Path("study.yaml").absolute()))
        for job in plan.unfinished():
            make(job)
        open_destination(plan)
        present("collect", project.results)
    return project


def verdicts(output):
    return dict(re.findall(r"^  \w+: (.+, seed \d+): ([a-z ]+):", output, re.M))


def verify(capsys, *words):
    arguments = parser().parse_args(["verify", *map(str, words)])
    arguments.action(arguments)
    return capsys.readouterr().out


def test_one_run_of_each_method_is_identical_and_nothing_is_stored(theirs, capsys, monkeypatch):
    monkeypatch.chdir(theirs.folder)
    before = contents(theirs.folder / "results")
    output = verify(capsys, "results/study")
    methods = "Pow-d", "FedCor", "First", "AFL", "CBAFed", "FedAvg+"
    assert verdicts(output) == {f"{method}, seed 1": "identical" for method in methods}
    assert re.search("There: .*, torch .* Here: .*, torch", output)
    assert contents(theirs.folder / "results") == before

    output = verify(capsys, "results/cache", "--runs", 2, "--rounds", 1)
    assert output.endswith("\n9 identical\n")
    assert "AFL, seed 1: identical: to six decimals, up to round 3." in output


def test_what_is_not_at_hand_or_takes_long_is_listed(theirs, capsys, tmp_path, monkeypatch):
    shutil.copytree(theirs.results, tmp_path / "sent")
    (tmp_path / "mine.py").write_text("raise SystemExit('a folder named this file')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fedrepro.verification.check.seconds_of", lambda *_: 100)
    output = verify(capsys, "sent")
    assert "First, seed 1: not checked: its code, mine.py:First, is not at hand" in output
    assert re.search("AFL, seed 1: not checked: its data, unofficial .* is not at hand", output)
    assert "CBAFed, seed 1: not checked: its warm-up would take roughly 5 minutes" in output
    assert output.endswith("3 identical, 3 not checked\n")
    assert verdicts(verify(capsys, "sent", "--warmup-minutes", 5))["CBAFed, seed 1"] == "identical"
    with pytest.raises(InputError, match="is no results folder or cache"):
        verify(capsys, "sent/details")


@pytest.mark.workflow
def test_other_kernels_pass_and_a_learning_rate_that_is_5_per_cent_off_fails(theirs, tmp_path):
    project = Project(tmp_path)
    project.copy_code()
    project.environment = OTHER_KERNELS
    assert "different" not in project.fedrepro("verify", theirs.results)
    project.edit("src/fedrepro/engine/training.py", "* 0.5**halvings", "* 0.5**halvings * 1.05")
    found = verdicts(project.fedrepro("verify", theirs.results, fails=True))
    assert found["Pow-d, seed 1"] == found["FedCor, seed 1"] == "different"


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


def rows(losses, accuracy=0.5, phase="train", **last):
    plain = {"phase": phase, "accuracy": "0.5", "client_trainings": "2", "loss_reports": "0"}
    made = [plain | {"round": str(n), "loss": str(loss)} for n, loss in enumerate(losses)]
    return [*made[:-1], made[-1] | {"accuracy": str(accuracy)} | last]


def twins(*made):
    return SimpleNamespace(early=lambda _: made, late=lambda: made)


STORED = rows([2, 1, 0.5])
# Their standard deviation is 0.01, so two seeds may be 9.925 × √2 × 0.01 = 14.0 points apart.
SEEDS = [rows([2, 1, 0.5], accuracy) for accuracy in (0.49, 0.5, 0.51)]


@pytest.mark.parametrize(
    ("ours", "twin", "word", "reason"),
    [
        (rows([2, 1.0000004]), None, "identical", "up to round 1"),
        (rows([2, 1.00009]), None, "equal to rounding", "they part in round 1"),
        (rows([2.001, 1]), None, "different", "0.05 % off in round 0"),
        (rows([2, 0.99]), 0.987, "equal to rounding", "the loss is 1 % off"),
        (rows([2, 0.99]), 0.989, "different", "1 % off in round 1, where rounding explains 0.5 %"),
        (rows([2, 1], 0.53), None, "different", "the loss is the same, but not the accuracy"),
        (rows([2, 1], loss_reports="4"), None, "different", "loss_reports is 4 in round 1"),
        (rows([2, 1, 0.4], 0.63), None, "equal to rounding", "Two seeds may be 14.0 apart"),
        (rows([2, 1, 0.4], 0.65), None, "different", "accuracy 15.00 points"),
    ],
)
def test_early_rounds_are_judged_by_a_twin_and_late_ones_by_the_seeds(ours, twin, word, reason):
    verdict = judge(ours, STORED, SEEDS, twins(*[rows([2, twin])] * bool(twin)))
    assert verdict.word == word
    assert reason in verdict.reason


@pytest.mark.parametrize(
    ("loss", "twin", "is_different"), [(0.46, 0.46, False), (0.4, 0.42, False), (0.4, 0.41, True)]
)
def test_without_seeds_late_rounds_are_judged_by_a_twin_too(loss, twin, is_different):
    verdict = judge(rows([2, 1, loss]), STORED, [STORED], twins(rows([2, 1, twin])))
    assert (verdict.word == "different") == is_different


def test_a_fault_that_begins_late_is_found_at_one_seed(theirs, capsys, monkeypatch):
    rate = Training.rate
    monkeypatch.setattr(Training, "rate", lambda *given: rate(*given) * (1 + 30 * (given[2] > 1)))
    with pytest.raises(SystemExit):
        verify(capsys, theirs.results)
    assert verdicts(capsys.readouterr().out)["Pow-d, seed 1"] == "different"


def test_the_first_round_after_a_warmup_is_early_only_if_the_warmup_was_identical():
    def word(warmup_end):
        ours = rows([3, 2.5, warmup_end], phase="warmup") + rows([2, 0.9])
        stored = rows([3, 2.5, 2], phase="warmup") + rows([2, 1])
        return judge(ours, stored, [], twins(ours)).word

    assert (word(2), word(2.01)) == ("different", "equal to rounding")
