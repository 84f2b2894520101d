"""The models that planning knows without building them."""

import re
import runpy

from project import ROOT, STALE, Project

from fedrepro.plan.known_models import LISTED

HICS = {"extends": "fedcor/fashion-mnist-2spc", "methods": ["hics"], "seeds": [1]}


def test_the_list_is_what_building_and_rehearsing_the_models_gives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    listing = runpy.run_path(str(ROOT / "tools/known_models.py"))["listing"]()
    assert listing == LISTED.read_text(), STALE


def test_the_papers_are_planned_without_importing_torch(tmp_path):
    project = Project(tmp_path)
    project.environment = {"PYTHONPROFILEIMPORTTIME": "1"}
    imported = re.findall(r"\| +([\w.]+)$", project.fedrepro("plan", "paper"), re.M)
    assert "fedrepro.semisupervised.base" in imported
    assert "torch" not in imported


def test_a_listed_model_that_a_user_has_edited_is_built_and_can_be_refused(tmp_path):
    project = Project(tmp_path)
    project.copy_code()
    project.configure(HICS)
    project.edit("src/fedrepro/models/mlp.py", "classes)", "classes + 1)")
    refusal = project.fedrepro("plan", "study.yaml", fails=True)
    assert "must give one logit for each of the 10 classes" in refusal
