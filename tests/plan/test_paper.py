"""The shipped configurations against the papers."""

import csv
from pathlib import Path

import pytest
from project import ROOT

from fedrepro.config.effects import check_effects
from fedrepro.config.presets import presets
from fedrepro.config.studies import load_config
from fedrepro.config.variants import variants_of
from fedrepro.data import catalog
from fedrepro.paths import config_file
from fedrepro.plan.planner import make_plan

with (ROOT / "src/fedrepro/analysis/published.csv").open() as file:
    PUBLISHED = list(csv.DictReader(file))

OFF = {"local_connection": False, "server_connection": False}
CBAFED = {
    **dict.fromkeys(["balanced_thresholds", "tail_classes", *OFF], True),
    **{"base_threshold": 0.84, "tail_cutoff": 0.03, "local_alpha": 0.8, "server_alpha": 0.5},
}
TABLE_4 = {
    "fixed labels": OFF | {"tail_classes": False, "balanced_thresholds": False},
    "+ thresholds": OFF | {"tail_classes": False},
    "+ tail": OFF,
    "+ connection": {},
}
SWEPT = {"tau": ("base_threshold", 1), "tau_h": ("max_threshold", 1), "beta": ("tail_cutoff", 10)}
MODELS = {"vit-tiny": "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k"}


@pytest.fixture(scope="module")
def paper():
    return make_plan(load_config(config_file("paper")))


def expected(row):
    """The method, its settings and its training settings, as the papers' descriptions give them."""
    name, dataset, vit = row["row"], row["dataset"], row["model"] == "vit-tiny"
    training = {"model": MODELS.get(row["model"], row["model"]), "pretrained": vit}
    if row["paper"] == "fedcor":
        return name, {}, training
    length = 101 if vit else 1001 if dataset == "cifar100" else 501
    rates = (0.003, 0.002) if vit else (0.002, 0.001) if dataset == "isic2018" else (0.03, 0.02)
    training |= {"lr": rates[0], "momentum": 0.9, "batch_size": 12 if dataset == "isic2018" else 64}
    if name == "fedavg-upper":
        return name, {}, training | {"rounds": length, "local_epochs": 1}
    training["warmup_epochs"] = 46 * 11 if row["study_labelled_clients"] == "2" else length
    if name.startswith("fedavg"):
        return name, {}, training
    training |= {"rounds": length, "local_epochs": 11, "unlabelled_lr": rates[1]}
    settings = CBAFED | {"max_threshold": 0.9 if dataset in ("svhn", "isic2018") else 0.95}
    if "=" in name:
        symbol, value = name.split("=")
        setting, divisor = SWEPT[symbol]
        return "cbafed", settings | {setting: round(float(value) / divisor, 9)}, training
    if name in (*TABLE_4, "cbafed"):
        return "cbafed", settings | TABLE_4.get(name, {}), training
    return name, {}, training


def test_every_published_row_has_a_planned_run(paper):
    def matches(row, study, run):
        method, settings, training = expected(row)
        job = paper.jobs[f"run/{run.key}"]
        labelled = paper.jobs[job.input_signatures["partition"]].settings["partition"][
            "labelled_clients"
        ]
        return (
            run.method == method
            and paper.jobs[job.input_signatures["data"]].settings["dataset"]["name"]
            == row["dataset"]
            and str(labelled or "") == row["study_labelled_clients"]
            and settings.items() <= job.settings["method"].items()
            and training.items() <= job.settings["training"].items()
        )

    runs = [(study, run) for study in paper.manifest.studies for run in study.runs if run.seed == 1]
    assert len(PUBLISHED) == 85
    assert [row for row in PUBLISHED if not any(matches(row, *each) for each in runs)] == []


def test_the_paper_scale_has_every_preset_unreduced_with_its_seeds(paper):
    studies = {study.preset: study for study in paper.manifest.studies}
    ours = {"cbafed/fashion-mnist-flexmatch", "cbafed/fashion-mnist-very-few"}  # in no paper
    assert studies.keys() | ours == {n for n in presets() if n.startswith(("fedcor", "cbafed"))}
    assert not any(study.reductions for study in studies.values())
    seeds = {"fedcor/fashion-mnist-dir": 20, "fedcor/cifar10-1spc": 5, "cbafed/isic2018": 3}
    assert {name: len(studies[name].settings["seeds"]) for name in seeds} == seeds


@pytest.mark.parametrize(
    "path",
    [path for path in ROOT.glob("config/**/*.yaml") if "studies:" in path.read_text()],
    ids=lambda path: path.stem,
)
def test_every_shipped_configuration_states_only_what_has_an_effect(path: Path):
    for study in load_config(path).studies:
        variants = variants_of(study, path.parent)
        check_effects(study, variants, lambda spec: catalog.summary(spec, None))
        assert variants


def test_only_the_paper_splits_isic_by_image(paper, plan):
    def split(planned):
        data = (job for job in planned.jobs.values() if job.kind == "data")
        return [
            s["split_by"] for job in data if (s := job.settings["dataset"])["name"] == "isic2018"
        ]

    mine = plan({"extends": "cbafed/isic2018", "seeds": [1]})
    assert (split(paper), split(mine)) == (["image"], ["lesion"])
    assert mine.manifest.studies[0].reductions == [
        "data: ISIC 2018, split by lesion, not ISIC 2018"
    ]
