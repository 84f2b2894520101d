"""Every setting that a user states changes what some run computes, or is refused."""

import pickle
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import tiny
from built_ins import is_for_few_labels
from project import SELECTION, SEMI

import fedrepro
from fedrepro.config.effects import check_effects
from fedrepro.config.registry import METHODS
from fedrepro.config.studies import load_study
from fedrepro.config.suitability import check_suited
from fedrepro.config.variants import variants_of
from fedrepro.data.partition import PartitionSettings, make_partition
from fedrepro.data.summary import Summary
from fedrepro.engine.loop import Recipe, Run
from fedrepro.engine.training import Training
from fedrepro.errors import InputError

DATA = tiny.data(labels=np.repeat([0, 1, 2], [40, 26, 6]))
SUMMARY = Summary("", 72, 24, "")
ELSEWHERE = {"threads", "fast_paths", "deterministic", "pretrained"}  # rounding, or needs timm
SMALL = {"model": "mlp", "image_size": 8, "crop_margin": 0, "flip": False, "mean": 0.4, "std": 0.3}
SMALL |= {"batch_size": 12, "lr": 0.2, "local_epochs": 1, "rounds": 3, "clients": 6}
SMALL |= {"min_client_size": 2, "weight_decay": 0}
SELECTING = SMALL | {"clients_per_round": 3, "rounds": 8, "partition": "dirichlet-classes"}
LEARNING = SMALL | {"clients": 3, "warmup_epochs": 3, "local_epochs": 3, "unlabelled_lr": 0.1}
LEARNING |= {"unlabelled_epochs": 2}
FITS = {"warmup_rounds": 3, "refit_every": 2, "warmup_steps": 5, "refit_steps": 5}
BASES = {
    "afl": {"left_out": 0.2},
    "fedcor": FITS,
    "fedcor-2023": FITS,
    "hics": {"temperature": 0.5},
    "gaussian-check": {"cohorts": 10},
    "fedavg-residual": {"connect_every": 2},
    "fed-consist": {"threshold": 0.3},
    "fed-consist-fixed": {"threshold": 0.3},
    "pseudo-label": {"threshold": 0.9},
    "fixmatch": {"threshold": 0.3},
    "sage": {"threshold": 0.3},
    "fedirm": {"ramp_rounds": 2},
    "rscfed": {"subsets": 4, "subset_size": 2, "distance_scale": 10},
    "cbafed": {
        "connect_every": 2,
        "base_threshold": 0.9,
        "max_threshold": 0.99,
        "fixed_threshold": 0.999,
        "tail_cutoff": 0.2,
    },
}
OTHER_VALUES = {
    "model": ["small-cnn"],
    "rounds": [1, 2],
    "clients_per_round": [1, 2],
    "lr_halved_after": [[1], [2]],
    "clip_norm": [0.01, 0.1],
    "momentum": [0.3, 0.6],
    "weight_decay": [0.1, 0.3],
    "image_size": [6, 10],
    "crop_margin": [1, 2],
    "evaluate_every": [2, 3],
    "precision": ["bfloat16"],
    "partition": ["iid", "shards"],
    "clients": [4, 5],
    "min_client_size": [24, 30],
    "labelled_clients": [2],
    "labelled_images": [3],
    "steps_per_round": [4, 40],
    "labels": [{"at": "server", "per_class": 2}],
    "margin_by": ["reflection"],
    "labelled_by": ["global"],
    "holdout": [0.3, 0.4],
    "validation": [0.2, 0.3],
    "warmup_round_epochs": [1, 2],
    "candidates": [4, 5],
    "warmup_history": [0],
    "history": [0],
    "max_age": [1, 2],
    "labelling": ["per-batch", "per-epoch"],
    "left_out": [0.6],
    "sharpness": [0, 1000],
    "anneal": [0.01, 0.1],
    "subset_size": [3],
    "threshold": [0.999999, 0],
    "fixed_threshold": [0.3],
    "min_confidence": [0.9, 1],
    "max_entropy": [0.001, 0.01],
    "tail_cutoff": [0, 0.01],
    "client_optimiser": ["adam"],
    "concentrations": [[1], [0.1, 1]],
    "decay": [0, 1],
    "clip": [0.01],
    "cutoff": [0, 1],
    "temperature": [0.01, 100],
    "entropy_weight": [0, 1e4],
    "preference": [0, 1000],
}
SWAPS = {"equal": "by-size", "each-round": "once", "stale": "fresh", "size": "similarity"}
SWAPS |= {second: first for first, second in SWAPS.items()}


def other_values(name, value, rng):
    if name in OTHER_VALUES:
        return OTHER_VALUES[name]
    if isinstance(value, bool | str):
        return [SWAPS.get(value, not value)]
    return [value + 1 if isinstance(value, int) else value * rng.uniform(0.1, 0.5)]


def variant_of(method, context, stated):
    """The base and the context count as the preset's. Only `stated` is the user's."""
    part = tiny.component(method)
    semi = is_for_few_labels(method)
    preset, base = ("cbafed/fashion-mnist", LEARNING) if semi else (SELECTION["extends"], SELECTING)
    if method == "central":
        preset, base = "fedcor/fashion-mnist-central", SMALL | {"clients": 1}
    own = {name: value for name, value in context.items() if name in dict(part.settings)}
    typed = base | {name: value for name, value in context.items() if name not in own}
    typed |= {"extends": preset, "methods": [{"method": method, **stated}]}
    study = load_study(typed | {"method_settings": {method: BASES.get(method, {}) | own}}, Path())
    [variant] = variants_of(study, Path())
    study._stated = {"methods": typed["methods"]}
    check_effects(study, [variant], lambda spec: SUMMARY)
    return variant


def outcome(variant):
    check_suited(variant, SUMMARY)
    own, selector = variant.method, variant.selector
    partition, state = make_partition(DATA, variant.study, seed=1), None
    for method in filter(None, [own.warmup(), own]):
        training = method.adapt(variant.training)
        recipe = Recipe(1, training, tiny.builder(training.model), method, selector)
        (run := Run(recipe, DATA, partition, tiny.CPU)).begin(state)
        state = tiny.finish(run).snapshot()
    return pickle.dumps(
        [run.state.history.rows, {k: np.asarray(v).tolist() for k, v in run.details().items()}]
    )


CONTEXTS = [
    *((method, {}) for method in METHODS),
    ("afl", {"by_value": 0}),
    ("fedcor", {"refit_every": "never"}),
    ("fedavg-residual", {"local_connection": False}),
    ("cbafed", {"local_connection": False, "balanced_thresholds": False}),
    ("cbafed", {"server_connection": False, "tail_classes": False}),
    ("cbafed", {"local_connection": False, "server_connection": False}),
]


@pytest.mark.parametrize(("method", "context"), CONTEXTS, ids=str)
def test_a_stated_setting_changes_the_result_or_is_refused(method, context):
    rng, plain = np.random.default_rng(0), variant_of(method, context, {})
    shared = {*Training.model_fields, *PartitionSettings.model_fields} - ELSEWHERE
    values = plain.study.model_dump(include=set() if context else shared) | dict(
        plain.components[0].settings
    )
    before, ignored, accepted = outcome(plain), [], 0
    assert outcome(variant_of(method, context, {})) == before
    for name in sorted(values.keys() - context.keys()):
        with suppress(InputError):
            tried = other_values(name, values[name], rng)
            if all(outcome(variant_of(method, context, {name: each})) == before for each in tried):
                ignored.append(name)
            accepted += 1
    assert ignored == [], "If it needs other values to show an effect, add them to OTHER_VALUES."
    assert context or accepted >= 15


def test_a_studys_setting_need_affect_only_one_of_its_methods(plan):
    study = SEMI | {"averaging": "equal"}
    with pytest.raises(InputError, match="averaging has no effect, as a semi-supervised method"):
        plan(study)
    assert len(plan(study | {"methods": ["cbafed", "fedavg-upper"]}).targets) == 2


def training(planned):
    return planned.targets[0].settings["training"]


def test_other_data_gets_its_own_mean_and_std(plan):
    study = {"extends": "fedcor/fashion-mnist-2spc", "seeds": [1]}
    assert training(plan(study))["mean"] is not None
    found = training(plan(study | {"dataset": "cifar10"}))
    assert (found["mean"], found["std"]) == (None, None)


def test_a_preset_stays_pretrained_when_its_own_model_is_stated(plan):
    study = {"extends": "cbafed/svhn-vit", "seeds": [1], "methods": ["cbafed"], "image_size": 32}
    assert training(plan(study | {"model": "ViT-Tiny"}))["pretrained"]
    assert not training(plan(study | {"model": "small-cnn"}))["pretrained"]


def test_testing_less_often_makes_a_study_reduced_and_is_the_same_for_fedcor(plan):
    planned = plan(SELECTION | {"evaluate_every": 3})
    assert "evaluate_every: 3, not 1" in planned.manifest.studies[0].reductions
    for method in ("powd", "fedcor"):
        rounds = fedrepro.train("study.yaml", "selection", method, 1).rounds
        assert rounds.dropna(subset="accuracy")["round"].tolist() == [0, 3, 4]


@pytest.mark.parametrize("typed", ["2.000", "010", "yes", "true", "1:30", "0x10", "2,000"])
def test_a_number_that_is_not_plain_is_refused(plan, typed):
    with pytest.raises(InputError, match="rounds: "):
        plan(f"studies:\n- extends: fedcor/fashion-mnist-2spc\n  rounds: {typed}\n")


@pytest.mark.parametrize("name", ["1.10", "010", "NO", "1e3", "2026-02-03"])
def test_a_name_stays_as_typed(plan, name):
    planned = plan(
        f"name: {name}\nstudies:\n- {{extends: cbafed/svhn, name: {name}, seeds: [1], "
        f"labelled_clients: [{name}], methods: [{{method: cbafed, label: {name}}}]}}"
    )
    [study] = planned.manifest.studies
    assert (planned.config.folder.name, study.name, study.runs[0].label) == (name, name, name)
    assert planned.config.studies[0].labelled_clients == (name,)
