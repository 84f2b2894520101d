"""Pins the numbers of each reference run whose key is new, and never those of any other.

Usage: tools/python test tests/release/pin.py
"""

import json
import tempfile
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

import fedrepro
from fedrepro.config.studies import load_config
from fedrepro.plan.planner import make_plan

CONFIG = Path(__file__).resolve().with_name("references.yaml")
PINNED = CONFIG.with_suffix(".json")
STACKED = "stacked-mlp"  # pinned in float32, as the published FedCor runs use it


def fused_sgd(weights, gradients, *rest, grad_scale, found_inf, fused=torch._fused_sgd_, **options):
    """torch's kernel takes these two in float32 alone."""
    gradients = gradients if grad_scale is None else [each / grad_scale for each in gradients]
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
        return make_plan(load_config(CONFIG)).manifest.studies


def planned():
    """Each reference run's key, by its study and label."""
    return {f"{study.name}: {run.label}": run.key for study in studies() for run in study.runs}


def shadow(values):
    """Four fixed random projections, which any change to the values moves."""
    directions = np.random.default_rng(0).uniform(-1, 1, (4, values.size))
    return (directions @ np.nan_to_num(values.ravel().astype(float))).tolist()


def numbers(name):
    """Train a reference run in the current folder."""
    study, label = name.split(": ")
    with as_pinned(), in_float64() if study != STACKED else nullcontext():
        run = fedrepro.train(CONFIG, study, label, 1)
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


if __name__ == "__main__":
    pinned = json.loads(PINNED.read_text()) if PINNED.exists() else {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, key in planned().items():
            if pinned.get(name, {}).get("key") != key:
                pinned[name] = {"key": key, "numbers": numbers(name)}
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in pinned.items()]
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
