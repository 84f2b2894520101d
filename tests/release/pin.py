"""Pins the numbers of each reference run that is new. `tools/generate` runs this.

A run that is pinned already is left alone. If a correction has changed its key, `--corrected` pins
it again.
"""

import json
import sys
import tempfile
from contextlib import chdir, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import yaml
from built_ins import is_for_few_labels, unlisted_methods

import fedrepro
from fedrepro.config.registry import METHODS, OPTIMISERS
from fedrepro.config.studies import load_config
from fedrepro.plan.planner import make_plan

WRITTEN_STUDIES = Path(__file__).resolve().with_name("references.yaml")
PINNED = WRITTEN_STUDIES.with_suffix(".json")
STACKED = "stacked-mlp"  # pinned in float32, as the published FedCor runs use it
CHANGED_KEY = (
    "A pinned run has a new key, so users would train such runs again. If a correction in "
    "plan/corrections.py is the cause, run tools/generate --corrected. If not, undo the change."
)


def pinned_runs():
    """Return each pinned run's key and numbers, by its study and label."""
    return json.loads(PINNED.read_text())


def default_studies(written):
    """Yield a study for each built-in that the written ones lack, modelled on one of those.

    Once such a study is pinned it stays, even if a written one comes to list its built-in.
    """
    by_name = {study["name"]: study for study in written}
    pinned_studies = {name.partition(": ")[0] for name in pinned_runs()}

    unlisted = unlisted_methods(written)
    for method in METHODS:
        name = f"method-{method}"
        if method in unlisted or name in pinned_studies:
            model = by_name["semi" if is_for_few_labels(method) else "selectors"]
            yield model | {"name": name, "methods": [method], "method_settings": {}}

    model = by_name["optimisers"]
    listed = ["fedavg", *model["methods"][0]["sweep"]["optimiser"]]
    for optimiser in OPTIMISERS:
        if optimiser not in listed:
            entry = {"method": "random", "optimiser": optimiser}
            yield model | {"name": f"optimiser-{optimiser}", "methods": [entry]}


@cache
def configuration_text():
    written = yaml.safe_load(WRITTEN_STUDIES.read_text())["studies"]
    studies = [*written, *default_studies(written)]
    return yaml.safe_dump({"studies": studies}, sort_keys=False)


def write_configuration():
    """Write all the reference studies to a file in the current folder, and return its path."""
    path = Path("references.yaml").absolute()
    path.write_text(configuration_text())
    return path


def fused_sgd(weights, gradients, *rest, grad_scale, found_inf, fused=torch._fused_sgd_, **options):
    """Apply `grad_scale` and `found_inf` here, as torch's kernel takes them in float32 alone."""
    if grad_scale is not None:
        gradients = [gradient / grad_scale for gradient in gradients]
    if not found_inf:
        fused(weights, gradients, *rest, **options)


@contextmanager
def in_float64():
    """In float32, rounding alone would hide a small change to a method."""
    torch.set_default_dtype(torch.float64)
    try:
        with (
            patch.object(torch, "set_default_dtype"),  # or `train` would go back to float32
            patch.object(torch.Tensor, "float", torch.Tensor.double),
            patch.object(torch, "_fused_sgd_", fused_sgd),
        ):
            yield
    finally:
        torch.set_default_dtype(torch.float32)


def as_pinned():
    """The studies share settings that some have no use for, and those are in the pinned keys."""
    return patch("fedrepro.plan.planner.check_effects")


def studies():
    with as_pinned():
        return make_plan(load_config(write_configuration())).manifest.studies


def keys_in(studies):
    """Return each run's key, by its study and label."""
    keys = {}
    for study in studies:
        keys |= {f"{study.name}: {run.label}": run.key for run in study.runs}
    return keys


def shadow(values):
    """Four fixed random projections, which any change to the values moves."""
    directions = np.random.default_rng(0).uniform(-1, 1, (4, values.size))
    return (directions @ np.nan_to_num(values.ravel().astype(float))).tolist()


def numbers(name):
    """Train a reference run in the current folder."""
    study, label = name.split(": ")
    with as_pinned(), in_float64() if study != STACKED else nullcontext():
        run = fedrepro.train(write_configuration(), study, label, 1)
        weights = torch.cat([each.flatten() for each in run.model().state_dict().values()])
    arrays = {key: each for key, each in run.details.items() if key != "classes"}
    counts = ["client_trainings", "loss_reports", "pseudo_share", "tail_images"]
    accuracies = ["accuracy", "balanced_accuracy", "validation_accuracy"]
    return {
        "loss": run.rounds["loss"].fillna(-1).tolist(),
        "accuracy": shadow(run.rounds[accuracies].to_numpy()),
        "counts": shadow(run.rounds[counts].to_numpy()),
        "weights": shadow(weights.numpy()),
        **{key: shadow(each) for key, each in arrays.items()},
    }


def main(is_corrected):
    pinned = pinned_runs()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        keys = keys_in(studies())
        changed = [name for name in pinned if name in keys and pinned[name]["key"] != keys[name]]
        if changed and not is_corrected:
            sys.exit("\n  ".join([CHANGED_KEY, *changed]))
        for name, key in keys.items():
            if name in changed or name not in pinned:
                pinned[name] = {"key": key, "numbers": numbers(name)}
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in pinned.items()]
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(is_corrected="--corrected" in sys.argv)
