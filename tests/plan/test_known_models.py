"""The models that planning knows without building them."""

import runpy

from project import ROOT, Project

from fedrepro.config.studies import load_config
from fedrepro.paths import config_file
from fedrepro.plan.known_models import LISTED
from fedrepro.plan.models import PlannedModel
from fedrepro.plan.planner import make_plan

HICS = {"extends": "fedcor/fashion-mnist-2spc", "methods": ["hics"], "seeds": [1]}


def test_the_list_is_what_building_and_rehearsing_the_models_gives(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "tools/known_models.py"), run_name="__main__")
    assert capsys.readouterr().out == LISTED.read_text()


def test_the_papers_are_planned_without_building_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(PlannedModel, "blueprint")
    runs = make_plan(load_config(config_file("paper"))).runs
    models = {run.settings["training"]["model"] for run in runs}
    assert {"resnet18", "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k"} <= models


def test_a_listed_model_that_a_user_has_edited_is_built_and_can_be_refused(tmp_path):
    project = Project(tmp_path)
    project.copy_code()
    project.configure(HICS)
    project.edit("src/fedrepro/models/mlp.py", "classes)", "classes + 1)")
    refusal = project.fedrepro("plan", "study.yaml", fails=True)
    assert "must give one logit for each of the 10 classes" in refusal
