"""Every study of `paper`, cut down, through the workflow."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import yaml
from project import ROOT, SMALL, Project

from fedrepro.analysis.exhibits import figures_of, tables_of
from fedrepro.api.training import make
from fedrepro.config.registry import METHODS
from fedrepro.config.studies import load_config
from fedrepro.plan.planner import make_plan
from fedrepro.store.manifest import Manifest

SHARED = ROOT.parent / "shared" / "data"
PAPER = yaml.safe_load((ROOT / "config" / "paper.yaml").read_text())["studies"]
FIGURES = {
    *("toy-case", "curves", "target", "last-round", "selections", "embeddings", "gaussian"),
    *("warmup", "pseudo-labels", "classes", "models-sent", "partition", "sweep-anneal"),
}
QUICK_GP = {"warmup_rounds": 2, "refit_every": 2, "warmup_steps": 10}


def figure_kinds(project):
    return {path.stem.rpartition("_")[2] for path in project.results.glob("figures/*.pdf")}


@pytest.mark.workflow
def test_every_method_and_kind_of_figure_comes_out_of_the_smoke_configuration(
    tmp_path, monkeypatch
):
    """The runs are made in this process, to spare each its start. The workflow does the rest."""
    project, smoke = Project(tmp_path), Path(__file__).with_name("smoke.yaml")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.yaml").write_text(smoke.read_text())
    for job in make_plan(load_config(tmp_path / "study.yaml")).unfinished():
        make(job)
    project.run()
    runs = project.table("runs")
    assert set(runs["method"]) == set(METHODS)
    assert set(runs["status"]) == {"finished"}
    assert figure_kinds(project) >= FIGURES | {
        "entropies",
        "sweep-refit-every",
        "sweep-base-threshold",
    }
    manifest = Manifest.read(project.results)
    for needs, files in (tables_of, "tables/*.csv"), (figures_of, "figures/*.pdf"):
        assert needs(manifest).keys() == {path.stem for path in project.results.glob(files)}
    phases = project.table("rounds").groupby("method")["phase"].agg(set)
    assert phases["fedavg-lower"] == {"warmup"}
    assert phases["cbafed"] == {"warmup", "train"}
    assert phases["fedcor"] == phases["fedavg-upper"] == {"train"}


def cut_down(preset, data):
    study = {"extends": preset, "seeds": [1], "device": "cpu"}
    if preset.startswith("fedcor"):
        name = "cifar10" if "cifar10" in preset else "fashion-mnist"
        return study | {
            "dataset": {"name": name, "max_train": 2000, "max_test": 100},
            "rounds": 3,
            "local_epochs": 1,
            "method_settings": {"fedcor": QUICK_GP, "gaussian-check": {"cohorts": 20}},
        }
    few, fewest = {"max_train": 200, "max_test": 100}, {"max_train": 60, "max_test": 14}
    datasets = {
        "svhn-vit": {"format": "svhn", "path": str(data / "svhn")} | fewest,
        "svhn": {"format": "svhn", "path": str(data / "svhn")} | few,
        "cifar100": {"format": "cifar100", "path": str(data / "cifar-100-binary-part")} | few,
        "cifar10": {"name": "cifar10"} | few,
        "isic2018": {"format": "isic2018", "path": str(data / "isic2018-part")} | fewest,
        "fashion-mnist": SMALL | few,
    }
    return study | {
        "dataset": next(each for name, each in datasets.items() if name in preset),
        "pretrained": False,
        "min_client_size": 2,
        "warmup_epochs": 2,
        "warmup_round_epochs": 2,
        "local_epochs": 1,
        "rounds": 1,
    }


@pytest.mark.slow
@pytest.mark.skipif(not SHARED.exists(), reason="needs the real data in ../shared/data")
@pytest.mark.skipif(
    not Path("/usr/share/datasets/fashion-mnist").exists(), reason="needs dataset-fashion-mnist"
)
def test_every_study_of_the_paper_runs_with_its_real_model(tmp_path):
    data, rng = tmp_path / "data", np.random.default_rng(0)
    subprocess.run([sys.executable, SHARED / "unpack", data], check=True)
    (data / "svhn").mkdir()
    for side in ("train", "test"):
        images = rng.integers(256, size=(32, 32, 3, 300), dtype=np.uint8)
        arrays = {"X": images, "y": np.arange(300)[:, None] % 10 + 1}
        scipy.io.savemat(data / "svhn" / f"{side}_32x32.mat", arrays)
    project = Project(tmp_path)
    project.configure(*(cut_down(study["extends"], data) for study in PAPER), data_dir="data")
    project.run()
    runs = project.table("runs")
    assert runs["study"].nunique() == len(PAPER)
    assert set(runs["status"]) == {"finished"}
    assert figure_kinds(project) >= FIGURES
    assert all((project.results / "tables" / f"cbafed-table-{n}.tex").exists() for n in range(1, 5))
