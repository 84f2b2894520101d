"""Raising `rounds` trains the new ones alone, and gives the bits of an unbroken run."""

import shutil
from pathlib import Path

import pytest
import yaml
from built_ins import add_methods, component, unlisted_methods

import fedrepro
from fedrepro.api.training import make
from fedrepro.config.registry import METHODS
from fedrepro.config.studies import load_config
from fedrepro.config.variants import has_rounds
from fedrepro.jobs.job import Job
from fedrepro.plan.planner import make_plan
from fedrepro.plan.status import describe

WITH_ROUNDS = [name for name in METHODS if has_rounds(component(name))]
EXTENDABLE = [name for name in WITH_ROUNDS if vars(type(component(name))).get("extendable")]


def set_rounds(rounds, **settings):
    content = yaml.safe_load(Path("unfinished.yaml").read_text())
    selection, semi, _, central = content["studies"]
    add_methods(unlisted_methods([selection, semi, central]), selection, semi)
    changes = {"rounds": rounds, "evaluate_every": 2, "momentum": 0.5, "validation": 0.1}
    studies = [study | changes for study in (selection, semi, central)]
    assert {name for study in studies for name in study.get("methods", ["central"])} == set(METHODS)
    Path("every.yaml").write_text(yaml.safe_dump({"studies": studies, **settings}))


def test_every_method_goes_on_from_three_rounds_to_the_bits_of_five(old):
    def stored():
        keys = fedrepro.load_results("results/every").ended
        names = ("weights.safetensors", "rounds.csv", "details.npz")
        return {
            key: [(old.cache / "run" / key / name).read_bytes() for name in names] for key in keys
        }

    set_rounds(3)
    old.work("every")
    for kind in ("warmup", "gp-warmup"):
        shutil.rmtree(old.cache / kind)
    set_rounds(5)
    assert old.plan("every").count("would go on from round 3") == len(EXTENDABLE) >= 21
    output = old.work("every")
    assert output.count("continued after round 3") == len(EXTENDABLE) - 1  # FedAvg's run is Rand's
    assert output.count("finished") == len(WITH_ROUNDS) - 1
    continued = stored()
    shutil.rmtree("results")
    old.work("every")
    assert stored() == continued


def test_a_released_runs_checkpoint_is_gone_on_from_but_it_kept_no_last_state(old):
    old.change(rounds=6, seeds=[1, 2], methods=["powd"])
    plan = old.plan()
    assert "4 to 6; from round 1, as the shorter run's last state was not kept" in plan
    assert "Pow-d (seed 2): would go on from round 2" in plan
    assert "Pow-d, seed 2: continued after round 2" in old.work()


def test_a_state_over_the_limit_is_not_kept(old):
    old.change(file={"last_state_mb": 0.001}, methods=["random"])
    assert "It will not keep its last state" in old.plan()
    assert "its last state of 0 MB is not kept" in old.work()
    old.change(rounds=6)
    assert "last state was not kept (see `last_state_mb`)" in old.plan()


@pytest.mark.parametrize(
    ("rounds", "hours", "stated", "is_kept"),
    [(3, 1.1, None, True), (3, 0.9, None, False), (3, 1.1, 0.002, False), (500, 1.1, None, False)],
)
def test_a_large_state_is_kept_by_a_long_run_that_is_shorter_than_its_preset(
    old, rounds, hours, stated, is_kept, monkeypatch
):
    monkeypatch.setattr("fedrepro.jobs.job.SMALL_STATE_MB", 0.001)
    monkeypatch.setattr("fedrepro.jobs.trainer.Trainer.seconds", lambda _: 3600 * hours)
    file = {"last_state_mb": stated, "checkpoint_seconds": None}
    old.change(file=file, methods=["random"], rounds=rounds)
    old.work()
    old.change(rounds=rounds + 1)
    assert (f"would go on from round {rounds}" in old.plan()) == is_kept


def test_plan_says_which_runs_of_resnet_18_keep_their_last_state(plan):
    study = {"extends": "cbafed/fashion-mnist", "seeds": [1], "methods": ["cbafed"]}
    small = study | {"name": "small", "model": "small-cnn"}
    lines = describe(plan(study, study | {"name": "short", "rounds": 51}, small)).splitlines()
    full, short, small = (line for line in lines if line.startswith("  CBAFed"))
    assert "It will not keep its last state" in full
    assert "It keeps its last state only if it takes over an hour" in short
    assert small.endswith("would run: new")


LAST = """
from fedrepro.selection.uniform import Uniform

class First(Uniform):
    def select(self, server, count):
        return [4, 5] if server.round == server.training.rounds else [0, 1]
"""


def test_a_users_class_goes_on_only_if_it_says_itself_that_it_can(old):
    Path("mine.py").write_text(LAST)
    old.work("own")
    old.change("own", rounds=6)
    assert "from round 1, as its code does not say that it is `extendable`" in old.plan("own")
    assert "continued" not in old.work("own")
    Path("mine.py").write_text(
        LAST.replace("server.training.rounds", "3") + "    extendable = True"
    )
    old.work("own")
    old.change("own", rounds=8)
    assert "continued after round 6" in old.work("own")


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"methods": ["random"], "lr": 1e20}, "the shorter run diverged"),
        (
            {"methods": ["fedcor"], "method_settings": {"fedcor": {"warmup_rounds": 4}}},
            "it goes on from its warm-up",
        ),
    ],
)
def test_plan_says_why_a_run_cannot_go_on(old, settings, why):
    old.change(**settings)
    old.work()
    old.change(rounds=6, **settings)
    assert why in old.plan()
    assert "continued" not in old.work()


def test_clean_keeps_the_state_that_a_listed_run_will_go_on_from(old):
    old.change(methods=["random"])
    old.work()
    old.change(rounds=6)
    old.says("report", "study.yaml")
    old.says("clean", "--yes")
    assert "continued after round 4" in old.work()
    assert "Rand, seed 1" in old.says("clean")


def train_two_rounds_and_list_six(project):
    project.change(methods=["random"], rounds=2)
    project.work()
    project.change(rounds=6)
    project.says("report", "study.yaml")
    assert "would go on from round 2" in project.plan()


def test_clean_keeps_a_state_that_is_newer_than_the_listed_runs_job(old):
    old.change(methods=["random"], rounds=6)
    old.says("report", "study.yaml")
    train_two_rounds_and_list_six(old)
    old.says("clean", "--yes")
    assert "continued after round 2" in old.work()


def test_a_forced_job_in_a_queue_still_starts_anew_once_a_report_has_found_it_a_state(old):
    old.change(methods=["random"], rounds=6)
    [queued] = make_plan(load_config(Path("study.yaml"))).forced(lambda _: True, "forcing").runs
    queued.freeze()
    train_two_rounds_and_list_six(old)
    assert "state" in queued.artifact.needs
    make(Job.read(queued.artifact))
    assert queued.done
    assert "continued" not in old.capsys.readouterr().out
