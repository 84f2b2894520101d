"""From a user's images to results by site, and to labels for new images."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from analysis.synthetic import contents, holding
from PIL import Image
from project import ROOT, Project
from sklearn.metrics import roc_auc_score

import fedrepro
from fedrepro.analysis.exhibits import figures_of, tables_of
from fedrepro.cli import build_parser
from fedrepro.config.studies import load_config
from fedrepro.errors import InputError
from fedrepro.files import read_json, write_json
from fedrepro.plan.planner import make_plan
from fedrepro.store.cache import Artifact

STUDY = {
    "name": "s",
    "extends": "fedcor/cifar10-2spc",
    "dataset": {"images": "scans", "table": "t.csv"},
    "image_size": 8,
    "model": "mlp",
    "clients_per_round": None,
    "holdout": 0,
    "rounds": 3,
    "lr": 0.05,
    "target": None,
    "seeds": [1],
    "device": "cpu",
    "methods": ["random"],
}
KINDS = {
    "colour": lambda pixels: pixels.astype(np.uint8),
    "grey": lambda pixels: pixels[..., 0].astype(np.uint8),
    "16-bit": lambda pixels: (12 * pixels[..., 0] + 500).astype(np.uint16),
}
OWN_MODEL = """from torch import nn
def build(shape, classes):
    return nn.Sequential(nn.Conv2d(shape[0], 2, 3), nn.Flatten(), nn.Linear(72, classes))
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


def command(*words):
    arguments = build_parser().parse_args(words)
    arguments.action(arguments)


def trained(project, kind="colour", **settings):
    """On three classes that overlap, in images that are not square. Those in new/ are its test."""
    rng, rows = np.random.default_rng(0), []
    for number in range(90):
        name, label = f"{'new' if number < 30 else 'old'}/jane-doe-{number}.png", number % 3
        pixels = (rng.normal(100 + 20 * label, 15) + rng.normal(0, 30, (13, 17, 3))).clip(0, 255)
        Path("scans", name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(KINDS[kind](pixels)).save(Path("scans", name))
        rows.append(
            [name, "=ab"[label] + "1", "NS"[number % 2], "test" if number < 30 else "train"]
        )
    pd.DataFrame(rows, columns=["file", "label", "site", "split"]).to_csv("t.csv", index=False)
    Path("own.py").write_text(OWN_MODEL)
    project.configure(STUDY | settings)
    return fedrepro.train("study.yaml", "s", "random", 1)


@pytest.fixture
def run(project, monkeypatch):
    monkeypatch.setattr("fedrepro.analysis.figures.writing.figures_of", lambda manifest: {})
    made = trained(project)
    command("report", "study.yaml")
    return made


@pytest.mark.parametrize(
    ("kind", "model"),
    [*((kind, "mlp") for kind in KINDS), ("colour", "own.py:build"), ("grey", "resnet18")],
)
def test_on_its_test_images_a_run_gives_its_recorded_results(project, kind, model):
    run = trained(project, kind, model=model)
    shutil.rmtree(project.cache / "data")
    rows = run.predict("scans/new")
    true = pd.read_csv("t.csv", index_col="file").loc["new/" + rows["file"], "label"].to_numpy()
    chances, last = rows[["=1", "a1", "b1"]].to_numpy(), run.rounds.iloc[-1]
    loss = -np.log(chances[pd.get_dummies(true).to_numpy()]).mean()
    assert np.mean(rows["label"] == true) == pytest.approx(last["accuracy"])
    assert loss == pytest.approx(last["loss"], rel=1e-4)
    assert roc_auc_score(true, chances, multi_class="ovr") == pytest.approx(last["auc"], abs=1e-4)


def test_an_unreadable_image_is_named_and_the_others_are_labelled(run, capsys, monkeypatch):
    expected = run.predict("scans/new")
    Path("scans/new/cut.png").write_bytes(Path("scans/new/jane-doe-0.png").read_bytes()[:90])
    Image.fromarray(np.full((8, 8), 4000, np.uint16)).save("scans/new/deep.png")
    monkeypatch.setattr("fedrepro.jobs.classifier.CHUNK_PIXELS", 2 * 8 * 8)
    command("predict", "results/study", "scans/new")
    said, rows = capsys.readouterr(), pd.read_csv("predictions.csv")
    assert "cut.png is not labelled" in said.err and "deep.png is not labelled" in said.err
    assert "labels 30 images, and has no label for 2 more" in said.out
    assert list(rows.columns) == ["file", "label", "confidence", "'=1", "a1", "b1"]
    assert rows.loc[rows["label"].isna(), "file"].tolist() == ["cut.png", "deep.png"]
    np.testing.assert_allclose(rows.dropna().iloc[:, 2:], expected.iloc[:, 2:], atol=1e-5)


def test_predictions_replace_only_predictions(run):
    for _ in range(2):
        run.write_predictions("scans/new", "out.csv")
    Path("bad").mkdir()
    Path("bad/empty.png").touch()
    before = contents(Path())
    for images, out, words in [
        ("scans/new", "t.csv", "holds no predictions"),
        ("scans/new", "bad", "holds no predictions"),
        ("bad", "out.csv", "No image in bad could be read"),
        ("absent", "out.csv", "not a folder"),
        ("results/study/tables", "out.csv", "no image"),
    ]:
        with pytest.raises(InputError, match=words):
            run.write_predictions(images, out)
    assert contents(Path()) == before


def test_several_runs_that_fit_are_told_apart(project):
    trained(project, seeds=[1, 2])
    command("report", "study.yaml")
    with pytest.raises(InputError, match=r"2 runs fit. Choose the seed \(1, 2\)"):
        command("predict", "results/study", "scans/new")


def test_a_tuned_methods_name_stands_for_its_chosen_value(project, run):
    swept = {"method": "random", "label": "Ours", "sweep": {"lr": [1e-6, 0.05, 1e-7]}}
    project.configure(STUDY | {"methods": [swept], "validation": 0.3, "metric": "auc"})
    aucs = {
        lr: fedrepro.train("study.yaml", "s", f"Ours, lr={lr}", 1).rounds["validation_auc"].iloc[-1]
        for lr in swept["sweep"]["lr"]
    }
    command("report", "study.yaml")
    chosen = fedrepro.load_run("results/study", method="Ours")
    assert chosen.record["settings"]["training"]["lr"] == max(aucs, key=aucs.get) == 0.05


@pytest.mark.workflow
def test_a_scale_that_was_not_stored_is_never_guessed(project):
    expected = trained(project, "16-bit").predict("scans/new")
    [facts], [record] = map(project.cache.glob, ("data/*/dataset.json", "run/*/record.json"))
    write_json(facts, read_json(facts) | {"rendering": {}})
    run = Artifact(record.parent)
    run.write_record(run.read_training_record().model_copy(update={"decoding": None}))
    run = fedrepro.train("study.yaml", "s", "random", 1)
    with pytest.raises(InputError, match="does not say how its images were read"):
        run.predict("scans/new")
    shutil.rmtree(facts.parent)
    project.fedrepro("fetch", "study.yaml")
    assert run.predict("scans/new").equals(expected)


def images_by_site(project):
    rows = project.table("tables/s_by-site")
    return dict(zip(rows["Site"], rows["Images"], strict=True))


def test_editing_a_test_images_site_gives_new_results_with_no_training(project, run):
    assert images_by_site(project) == {"N": 15, "S": 15}
    project.edit("t.csv", "jane-doe-0.png,=1,N", "jane-doe-0.png,=1,East")
    assert not make_plan(load_config(Path("study.yaml").absolute())).unfinished()
    command("report", "study.yaml")
    assert images_by_site(project) == {"East": 1, "N": 14, "S": 15}


def test_results_by_site_go_with_a_published_copy_and_no_image_or_name_does(project, run):
    [sheet] = project.folder.glob("results/**/contact-sheet.png")
    assert sheet.parent.parent == project.cache / "data"
    command("publish", "results/study")
    for folder in (project.results, Path("results/published")):
        assert holding(folder, "jane-doe") == list(folder.rglob("*jane-doe*")) == []
    shutil.rmtree(project.cache)
    shutil.rmtree(project.results)
    command("report", "study.yaml", "--reuse", "results/published")
    assert images_by_site(project) == {"N": 15, "S": 15}


def test_the_example_plans_what_its_paper_inputs(plan):
    for file in (*(ROOT / "examples/skin").iterdir(), ROOT / "examples/proximal.py"):
        shutil.copy(file, ".")
    (images := Path("isic/ISIC2018_Task3_Training_Input")).mkdir(parents=True)
    rows = ["lesion_id,image_id,dx,dx_type"]
    for n, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (80, 8, 8, 3), np.uint8)):
        Image.fromarray(pixels).save(images / f"ISIC_{n}.jpg")
        rows.append(f"HAM_{n},ISIC_{n},{'nv' if n % 3 else 'mel'},{'histo' if n % 2 else 'other'}")
    Path("isic/HAM10000_metadata.csv").write_text("\n".join(rows))
    manifest = plan(Path("skin.yaml").read_text()).manifest
    made = {"tables": tables_of(manifest), "figures": figures_of(manifest)}
    inputs = re.findall(r"input\{results/skin/(\w+)/(.+)\}", Path("paper.tex").read_text())
    assert [name in made[kind] for kind, name in inputs] == [True] * 3


@pytest.mark.parametrize(
    "change", [lambda v: v * 16, lambda v: v + 20_000, lambda v: v // 16, lambda v: v // 64 + 1000]
)
def test_16_bit_images_far_from_the_trained_range_get_no_label(project, capsys, change):
    run = trained(project, "16-bit")
    path = Path("scans/new/jane-doe-7.png")
    Image.fromarray(change(np.asarray(Image.open(path)))).save(path)
    labels = run.predict("scans/new").set_index("file")["label"]
    assert labels.index[labels.isna()].tolist() == [path.name]
    assert f"{path} is not labelled: its values" in capsys.readouterr().err


@pytest.mark.filterwarnings("error::PIL.Image.DecompressionBombWarning")
def test_an_image_of_169_million_pixels_is_named_and_skipped(project, capsys):
    run = trained(project)
    Image.new("1", (13_000, 13_000)).save("scans/new/huge.png")
    assert run.predict("scans/new")["label"].isna().sum() == 1
    assert "huge.png is not labelled: it has over 89,478,485 pixels" in capsys.readouterr().err
