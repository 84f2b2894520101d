"""An upgrade trains nothing, unless it corrects a result."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from project import trainings

import fedrepro
from fedrepro.engine import training
from fedrepro.plan.corrections import CORRECTIONS

FIRST_RELEASE_METHODS = {
    *("random", "afl", "powd", "fedcor", "fedcor-2023", "gaussian-check", "central"),
    *("fedavg-upper", "fedavg-lower", "fedavg-residual", "fed-consist", "fed-consist-fixed"),
    *("fedirm", "rscfed", "pseudo-label", "cbafed"),
}


@pytest.mark.workflow
def test_a_released_cache_and_folder_open_whole_and_train_nothing(old):
    before = pd.read_csv(old.results / "runs.csv"), (old.results / "rounds.csv").read_bytes()
    assert old.trains() == []
    after = old.table("runs")
    pd.testing.assert_frame_equal(after[before[0].columns], before[0])
    assert after["source"].isna().all()
    assert (old.results / "rounds.csv").read_bytes() == before[1]
    assert fedrepro.load_run("results/study", "selection", "powd", 1).model()[1].in_features == 16
    assert old.trained("notebook") == []


def test_a_released_run_gets_results_by_class_from_its_weights(old):
    assert old.trained() == []
    classes = old.table("tables/selection_by-class").groupby("Method")["Recall (%)"].mean()
    recorded = old.table("runs").query("study == 'selection'").set_index("label")
    assert dict(classes) == pytest.approx(dict(100 * recorded["final_balanced_accuracy"]), abs=1e-3)


def test_released_runs_that_were_wrong_still_open_and_plan_names_their_corrections(old):
    assert len(fedrepro.load_run("results/pretrained", "selection", "random", 1).rounds) == 2
    assert "would run: corrected: pretrained weights are loaded whole" in old.plan("pretrained")
    assert old.trained("pretrained") == ["Rand"]


def test_every_methods_released_checkpoint_goes_on_as_an_unbroken_run_does(old, monkeypatch):
    # Its semi-supervised runs are of the MLP. Without that correction, they stand for any model's.
    monkeypatch.delitem(CORRECTIONS, "the MLP draws the same dropout masks on every path")
    monkeypatch.setattr("fedrepro.engine.backends.build.draw_dropout", lambda model: None)
    output = old.work("unfinished")
    assert output.count("resumed after round 2") == 14
    assert output.count("resumed after epoch 2") == 1
    resumed = fedrepro.load_results("results/unfinished").rounds
    assert FIRST_RELEASE_METHODS - set(resumed["method"]) == {"fedavg-lower"}  # FedAvg+'s code
    shutil.rmtree("results")
    assert "resumed" not in old.work("unfinished")
    unbroken = fedrepro.load_results("results/unfinished").rounds
    assert resumed["loss"].tolist() == pytest.approx(unbroken["loss"].tolist(), abs=1e-4)
    assert resumed["loss_reports"].equals(unbroken["loss_reports"])


def test_an_mlp_that_the_first_release_trained_on_a_gpu_is_corrected(old):
    shutil.rmtree(old.results)
    old.edit(old.powd / "record.json", '"device": "cpu"', '"device": "cuda"')
    [reason] = re.findall("would run: corrected: (.*)", old.plan())
    assert reason in CORRECTIONS


def test_a_released_run_of_own_code_opens_and_trains_again_once(old):
    run = fedrepro.load_run("results/own", "selection", "First", 1)
    assert run.details["selections"].tolist() == [4, 4, 0, 0, 0, 0]
    assert isinstance(run.model(), torch.nn.Module)
    assert "would run: the release that trained it did not record" in old.plan("own")
    assert old.trained("own") == ["First"]
    assert old.trained("own") == []


@pytest.mark.workflow
def test_a_release_that_moves_a_file_rewords_one_and_adds_a_setting_trains_nothing(old):
    old.copy_code()
    package = old.folder / "src/fedrepro"
    (package / "selection/powd.py").rename(package / "engine/power.py")
    old.edit("src/fedrepro/config/registry.py", "selection.powd", "engine.power")
    old.edit("src/fedrepro/plan/ids.json", '"fedrepro.selection.powd":', '"fedrepro.engine.power":')
    old.edit("src/fedrepro/engine/loop.py", "even before training", "from the start")
    added = "    new: Annotated[int, Added(as_before=0)] = 0\n"
    imports = "from typing import Annotated\nfrom fedrepro.settings import Added\nfrom pydantic"
    for file, line in ("engine/training", "    rounds: int"), ("engine/power", "    candidates:"):
        old.edit(f"src/fedrepro/{file}.py", line, added.replace("new", file[7:]) + line)
        old.edit(f"src/fedrepro/{file}.py", "from pydantic", imports)
    old.edit("src/fedrepro/engine/training.py", 'ROUNDS = {"', 'ROUNDS = {"training", "')
    old.python("fedrepro.plugins.fingerprint")
    assert "2 of 2 runs cached" in old.fedrepro("plan", "study.yaml")

    old.change("unfinished", methods=["powd"])
    output = old.fedrepro("run", "unfinished.yaml", "--only", "selection", "--until", "train")
    assert "Pow-d, seed 2: resumed after round 2" in output
    old.change(methods=[{"method": "powd", "power": 1}, {"method": "fedcor", "training": 1}])
    plan = old.fedrepro("plan", "study.yaml")
    assert "power changed from None to 1" in plan
    assert "0 of 2 runs cached" in plan


def test_each_training_setting_is_in_one_group_that_methods_can_use():
    groups = ["ALWAYS", "ROUNDS", "LABELLED", "UNLABELLED", "WARMUP"]
    listed = [name for group in groups for name in getattr(training, group)]
    assert sorted(listed) == sorted(training.Training.model_fields)


@pytest.mark.parametrize("cached", [True, False])
def test_a_correction_trains_the_runs_concerned_and_plan_names_it(old, monkeypatch, cached):
    def concerns(job):
        return job.kind == "gp-warmup"

    monkeypatch.setitem(CORRECTIONS, "the first fit had one step too few", concerns)
    if not cached:
        shutil.rmtree(old.cache)
    plan = old.plan()
    assert "FedCor (seed 1): would run: corrected: the first fit had one step too few\n" in plan
    assert "Pow-d (seed 1): cached" in plan
    assert old.trained() == ["FedCor", "GP warm-up"]
    assert old.trained() == []


@pytest.mark.workflow
def test_an_edit_to_the_package_trains_its_runs_until_it_is_undone(old):
    old.copy_code()
    before = (old.results / "rounds.csv").read_bytes()
    old.edit(
        "src/fedrepro/selection/powd.py", "[:count]", '[int(open("skip.txt").read()) :][:count]'
    )
    Path("skip.txt").write_text("1")
    assert trainings(old.run("--until", "collect")) == [("Pow-d", "1")]
    assert (old.results / "rounds.csv").read_bytes() != before
    Path("skip.txt").write_text("2")
    assert "Pow-d (seed 1): would run: skip.txt changed" in old.fedrepro("plan", "study.yaml")
    old.edit(
        "src/fedrepro/selection/powd.py", '[int(open("skip.txt").read()) :][:count]', "[:count]"
    )
    assert trainings(old.run("--until", "collect")) == []
    assert (old.results / "rounds.csv").read_bytes() == before
    assert len(fedrepro.load_results(old.results).ended) == 2


def test_released_weights_are_not_loaded_into_an_edited_built_in_model(old):
    old.copy_code()
    old.edit("src/fedrepro/models/mlp.py", "ReLU", "Tanh")
    Path("opens.py").write_text(
        "import fedrepro; fedrepro.load_run('results/study', 'selection', 'powd', 1).model()"
    )
    assert "mlp.py has changed since this run" in old.python("opens", fails=True)
