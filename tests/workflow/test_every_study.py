"""Every method, and every study of `paper`, cut down, through to the report.

The runs are made in this process, to spare each its start.
"""

import shutil
from pathlib import Path

import pytest
import yaml
from built_ins import add_methods, unlisted_methods
from in_process import command, train_all
from made_up_files import WRITERS, write_all
from project import ROOT, Project

from fedrepro.analysis.exhibits import figures_of, tables_of
from fedrepro.config.registry import METHODS
from fedrepro.data.download.official import OFFICIAL
from fedrepro.store.manifest import Manifest

PAPER = yaml.safe_load((ROOT / "config" / "paper.yaml").read_text())["studies"]
FIGURES = {
    *("toy-case", "curves", "target", "last-round", "selections", "embeddings", "gaussian"),
    *("warmup", "pseudo-labels", "classes", "models-sent", "partition", "sweep-anneal"),
}
QUICK_GP = {"warmup_rounds": 2, "warmup_steps": 10}
FEW_IMAGES = {"max_train": 30, "max_test": 10}
UNJUDGED = ["fedcor-fashion-mnist-anneal", "fedcor-cifar10-anneal"]


def figure_kinds(project):
    return {path.stem.rpartition("_")[2] for path in project.results.glob("figures/*.pdf")}


def assert_every_exhibit_was_made(project):
    manifest = Manifest.read(project.results)
    for needs, files in (tables_of, "tables/*.csv"), (figures_of, "figures/*.pdf"):
        assert needs(manifest).keys() == {path.stem for path in project.results.glob(files)}


@pytest.mark.workflow
def test_every_method_and_kind_of_figure_comes_out_of_the_smoke_configuration(
    tmp_path, monkeypatch
):
    project, smoke = Project(tmp_path), Path(__file__).with_name("smoke.yaml")
    monkeypatch.chdir(tmp_path)
    studies = yaml.safe_load(smoke.read_text())["studies"]
    add_methods(unlisted_methods(studies), *studies)
    (tmp_path / "study.yaml").write_text(yaml.safe_dump({"studies": studies}, sort_keys=False))
    train_all()
    project.run()
    runs = project.table("runs")
    assert set(runs["method"]) == set(METHODS)
    assert set(runs["status"]) == {"finished"}
    assert figure_kinds(project) >= FIGURES | {
        "entropies",
        "sweep-refit-every",
        "sweep-base-threshold",
    }
    assert_every_exhibit_was_made(project)
    phases = project.table("rounds").groupby("method")["phase"].agg(set)
    assert phases["fedavg-lower"] == {"warmup"}
    assert phases["cbafed"] == {"warmup", "train"}
    assert phases["fedcor"] == phases["fedavg-upper"] == {"train"}


def cut_down(study):
    """Keep the study's methods and its data set. Each model is kept in at least one study."""
    cut = for_fedcor if study["extends"].startswith("fedcor") else for_cbafed
    return study | {"device": "cpu"} | cut(study)


def for_fedcor(study):
    brief = {"seeds": [1, 2], "rounds": 3, "local_epochs": 1}
    experiment = study["extends"].rpartition("-")[2]
    if experiment == "central":
        return brief
    if experiment == "gaussian":
        return brief | {"method_settings": {"gaussian-check": {"cohorts": 20}}}
    refits = {} if experiment == "refits" else {"refit_every": 2}
    return brief | {"method_settings": {"fedcor": QUICK_GP | refits}}


def for_cbafed(study):
    preset = study["extends"]
    name = next(each for each in ("cifar100", *WRITERS) if each in preset)
    sizes = {"max_train": 100, "max_test": 100} if name == "cifar100" else FEW_IMAGES
    brief = {"seeds": [1], "clients": 5, "min_client_size": 2, "warmup_epochs": 2}
    brief["dataset"] = study.get("dataset", {"name": name}) | sizes
    if "vit" in preset or name == "isic2018":
        brief["image_size"] = 48
    if preset.endswith(("cifar100", "ablation", "strategies", "sensitivity", "two-labelled")):
        brief["model"] = "small-cnn"
    if preset.endswith("two-labelled"):
        brief["warmup_round_epochs"] = 2
    return brief if preset.endswith("warmup") else brief | {"rounds": 1, "local_epochs": 1}


@pytest.fixture
def made_up(tmp_path, monkeypatch):
    """A folder whose `data` passes for official, as only that gets the papers' own tables."""
    for name, official in write_all(tmp_path / "data").items():
        monkeypatch.setitem(OFFICIAL, name, official)
    monkeypatch.chdir(tmp_path)
    yield (project := Project(tmp_path))
    shutil.rmtree(project.cache)  # its weights take a gigabyte or more


@pytest.mark.workflow
def test_the_whole_of_paper_is_rehearsed_through_to_every_table_and_figure(made_up):
    settings = {"studies": list(map(cut_down, PAPER)), "data_dir": "data", "last_state_mb": 0}
    Path("study.yaml").write_text(yaml.safe_dump(settings))
    train_all()
    command("report", "study.yaml")

    runs = made_up.table("runs")
    assert runs["study"].nunique() == len(PAPER)
    assert set(runs["status"]) == {"finished"}
    assert figure_kinds(made_up) >= FIGURES
    assert_every_exhibit_was_made(made_up)
    tables = {path.stem for path in made_up.results.glob("tables/*.tex")}
    assert tables >= {"fedcor-rounds-to-target", *(f"cbafed-table-{n}" for n in range(1, 5))}
    claims = " ".join(made_up.table("tables/claims")["Setting"])
    assert [study for study in runs["study"].unique() if f"({study})" not in claims] == UNJUDGED
