"""Made-up caches and manifests, with curves that look like training and take none."""

import gzip
import hashlib
import json
import zipfile
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd

from fedrepro.analysis.collect import collect
from fedrepro.analysis.exhibits import figures_of, tables_of
from fedrepro.analysis.figures.canvas import STYLE
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.making import make_exhibit, shown_by
from fedrepro.analysis.stored_results import load_results
from fedrepro.analysis.study_results import results_by_study
from fedrepro.analysis.tables import make_tables
from fedrepro.data.spec import FORMATS
from fedrepro.files import write_arrays, write_text
from fedrepro.fonts import fonts_for
from fedrepro.store.cache import run_artifact
from fedrepro.store.integrity import checksum_of
from fedrepro.store.record import TrainingRecord

AWKWARD = ["a_b & <i>50%</i>", "=1+1", "$x$ | \\y", "NA", "[Été] *β* 日", "_under", "'quoted"]
PROVENANCE = {
    "version": "0.1.0",
    "commit": "1234567",
    "code": "007",
    "data_checksum": "1e10",
    "libraries": {"torch": "2.14.1", "numpy": "2.4.6"},
    "hardware": "Some CPU",
    "device": "cpu",
    "precision": "float32",
    "threads": 1,
    "kernels": None,
    "rounding": None,
}


class Experiment:
    """A results folder and its cache, filled a study and a run at a time.

    Its manifest is as the second release wrote it, so that a test can state the few facts that it
    is about. `made_up.py` makes folders from a plan.
    """

    def __init__(self, root: Path, note: str = ""):
        self.folder, self.cache = root / "mine", root / "cache"
        command = "fedrepro run mine"
        self.manifest = SimpleNamespace(
            format=1, name="mine", note=note, command=command, studies=[]
        )

    def study(self, preset, experiment, name=None, reductions=(), data=None, **settings):
        dataset = max((name for name in FORMATS if name in preset), key=len)
        self.manifest.studies.append(
            SimpleNamespace(
                name=name or preset.split("/")[1],
                preset=preset,
                experiment=f"{preset.split('/')[0]}/{experiment}",
                paper_dataset=dataset,
                dataset=data or FORMATS[dataset],
                reductions=list(reductions),
                settings={"model": "mlp", "rounds": 4, "clients": 10, "target": None, **settings},
                runs=[],
            )
        )
        return self

    @property
    def runs(self):
        return [run for study in self.manifest.studies for run in study.runs]

    def run(self, method, seed=1, accuracy=None, *, label=None, changes=None, sweep=None, **stored):
        """Add a run to the last study. It is pending unless it has an accuracy or a warm-up."""
        study = self.manifest.studies[-1]
        changes, sweep = changes or {}, sweep or {}
        key = hashlib.sha256(repr((study.preset, method, seed, changes)).encode()).hexdigest()[:16]
        study.runs.append(
            SimpleNamespace(
                key=key,
                method=method,
                label=label or method,
                seed=seed,
                changes=changes,
                sweep=sweep,
            )
        )
        artifact = run_artifact(self.cache, key)
        if accuracy is not None or "warmup" in stored:
            store(artifact, accuracy, **stored)
        return artifact

    def write_manifest(self):
        write_text(self.folder / "manifest.json", json.dumps(self.manifest, default=vars))

    def finals(self, method, accuracies, **options):
        """A run at seeds 1, 2, … that ends at each accuracy, given in per cent."""
        for seed, accuracy in enumerate(accuracies, 1):
            self.run(method, seed, [0.5, accuracy / 100], **options)

    def collect(self):
        self.write_manifest()
        collect(self.folder)
        return load_results(self.folder)

    def studies(self):
        return results_by_study(self.collect())


def table_named(name, found):
    """One table of some studies' folder, or None."""
    exhibits = tables_of(found[0].variants[0].results.manifest)
    return next((table for _, table in make_tables([exhibits[name]], found)), None)


def drawn(name, found):
    """One figure of some studies' folder, as it is drawn for its file."""
    manifest = found[0].variants[0].results.manifest
    exhibit = figures_of(manifest)[name]
    with matplotlib.rc_context(STYLE), fonts_for(""):
        return make_exhibit(exhibit, shown_by(exhibit, found), Palette(manifest.studies)).figure


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def holding(folder, text):
    """Return the files that have this text, be it in the open or compressed."""

    def unpacked(path):
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                return b"".join(map(archive.read, archive.namelist()))
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()

    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return [path for path in files if text.encode() in unpacked(path)]


def store(artifact, accuracy, warmup=None, diverged=None, details=None, tested=None, **columns):
    phases = []
    if warmup is not None:
        phases.append(pd.DataFrame({"phase": "warmup", "accuracy": warmup}))
    if accuracy is not None:
        costs = {"client_trainings": 5, "loss_reports": 0}
        train = pd.DataFrame({"phase": "train", "accuracy": accuracy, **costs | columns})
        train.loc[0, list(costs)] = 0
        phases.append(train)
    write_text(artifact.rounds, pd.concat(phases).to_csv(index_label="round"))
    counts = np.array([[3, 0], [2, 1], [0, 3], [1, 2]])
    always = {
        "class_counts": counts,
        "labelled": np.ones(4, bool),
        "classes": np.array(["cat", "dog"]),
        "selections": np.arange(4),
    }
    np.savez(artifact.details, **always | (details or {}))
    if tested:
        write_arrays(artifact.logits, tested)
        artifact.weights.touch()
    record = TrainingRecord(
        kind="run",
        key=artifact.key,
        signature=artifact.key,
        settings={},
        seconds=2.5,
        diverged_round=diverged,
        partition={},
        input={"shape": [1, 28, 28], "mean": [0], "std": [1]},
        provenance=PROVENANCE,
        rounds_checksum=checksum_of(artifact.rounds.read_bytes()),
    )
    artifact.write_record(record)


def curve(rng, rounds, top, pace=0.2, noise=0.02, start=0.1):
    rise = 1 - np.exp(-np.arange(rounds + 1) / (pace * rounds))
    return (start + (top - start) * rise + rng.normal(0, noise, rounds + 1)).clip(0, 1).round(4)


def clients(rng, count, classes, labelled=None):
    shares = rng.dirichlet(np.full(classes, 0.1 if labelled is None else 0.8), count)
    return {
        "class_counts": (shares * 480).astype(int),
        "labelled": np.arange(count) < (labelled or count),
        "classes": np.array([f"Class {c}" for c in range(classes)]),
        "selections": rng.poisson(rng.gamma(3, 8, count)),
    }


def on_test_images(rng, classes, skill=2, images=60):
    labels = rng.integers(classes, size=images)
    logits = rng.normal(size=(images, classes)) + skill * np.eye(classes)[labels]
    return {"logits": logits.astype(np.float32), "labels": labels}


def selection_run(experiment, rng, method, seed, top, pace, count=12, classes=3, **options):
    rounds = experiment.manifest.studies[-1].settings["rounds"]
    details = clients(rng, count, classes)
    if method == "fedcor":
        centres = rng.normal(size=(15, classes))[:, details["class_counts"].argmax(axis=1)]
        details["embeddings"] = centres + rng.normal(size=(15, count))
    if method == "gaussian-check":
        details["loss_change_component"] = rng.normal(size=1000)
    accuracy = curve(rng, rounds, top, pace)
    reports = {"fedcor": 17, "powd": 10, "afl": 5}.get(method, 0)
    measured = {"balanced_accuracy": accuracy, "loss_reports": reports, "details": details}
    measured |= {"validation_accuracy": accuracy - 0.01, "tested": on_test_images(rng, classes)}
    return experiment.run(method, seed, accuracy, **measured, **options)


def labelling_run(experiment, rng, method, seed, top, classes=3, **options):
    rounds = experiment.manifest.studies[-1].settings["rounds"]
    details = clients(rng, 10, classes, labelled=10 if method == "fedavg-upper" else 1)
    if method in ("fedavg-lower", "fedavg-residual"):
        warmup = curve(rng, 5 * rounds, top, 0.05, 0.01)
        return experiment.run(method, seed, warmup=warmup, details=details, **options)
    columns = {"client_trainings": 15 if method == "rscfed" else 10}
    if method in ("cbafed", "pseudo-label", "fed-consist", "fed-consist-fixed"):
        counts = np.stack([curve(rng, rounds - 1, rng.random()) for _ in range(classes)], 1) * 4000
        details["pseudo_counts"] = counts.astype(int)
        details["pseudo_correct"] = (counts * rng.uniform(0.6, 1, classes)).astype(int)
        details["thresholds"] = 0.8 + counts / counts.sum(axis=1, keepdims=True) / 2
        epochs = options.get("changes", {}).get("unlabelled_epochs", 1)
        details["first_round_precision"] = curve(rng, epochs, top, start=0.8)[1:]
        columns["pseudo_share"] = curve(rng, rounds, top, start=0.5)
        columns["pseudo_precision"] = curve(rng, rounds, top, start=0.9)
    columns["tested"] = on_test_images(rng, classes)
    accuracy = curve(rng, rounds, top, noise=0.004, start=0.75)
    warmup = curve(rng, 5 * rounds, 0.75, 0.05, 0.01)
    return experiment.run(
        method, seed, accuracy, warmup=warmup, details=details, **columns, **options
    )
