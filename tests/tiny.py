"""Runs that fit in memory and take milliseconds, and plain PyTorch to compare them with."""

from collections import Counter
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from built_ins import component, is_for_few_labels
from built_ins import optimiser as optimiser

from fedrepro.config.registry import METHODS, model_reference
from fedrepro.data.partition import SERVER, Partition
from fedrepro.data.prepared import Prepared
from fedrepro.engine import checkpoint
from fedrepro.engine.algorithm import Method, Optimiser, Selector
from fedrepro.engine.dropout import DrawnDropout, draw_dropout
from fedrepro.engine.loop import Recipe, Run
from fedrepro.engine.training import Training
from fedrepro.jobs.recipe import builder_of
from fedrepro.selection.uniform import Uniform

CPU = torch.device("cpu")
PLAIN = {"model": "mlp", "image_size": 8, "batch_size": 8, "lr": 0.05}
SEMI = {
    "model": "small-cnn",
    "sizes": (24, 12, 16, 20),
    "labelled": [0],
    "crop_margin": 1,
    "flip": True,
    "lr": 0.03,
    "momentum": 0.9,
    "weight_decay": 0.01,
    "clip_norm": 5,
    "warmup_epochs": 3,
}


def data(count=72, classes=3, side=8, channels=1, labels=None, **fields):
    """Noisy images with a bright stripe whose height tells the class."""
    rng = np.random.default_rng(0)
    labels = np.arange(count) % classes if labels is None else np.asarray(labels)

    def draw(labels):
        stripes = np.arange(side) * classes // side == labels[:, None]
        noise = rng.integers(130, size=(len(labels), channels, side, side))
        return (noise + 120 * stripes[:, None, :, None]).astype(np.uint8)

    test_labels = np.arange(8 * classes) % classes
    defaults = {
        "train_images": draw(labels),
        "test_images": draw(test_labels),
        "train_labels": labels,
        "test_labels": test_labels,
        "classes": [f"class {label}" for label in range(classes)],
        "mean": [0.4] * channels,
        "std": [0.25] * channels,
        "sites": None,
        "site_names": [],
        "groups": None,
        "checksum": "none",
    }
    return Prepared(**defaults | fields)


def partition(sizes, labelled=None, held_out=0):
    """Clients hold consecutive images, and keep their last `held_out` for measuring loss."""
    clients = np.arange(len(sizes))
    return Partition(
        np.repeat(clients, sizes),
        np.concatenate([np.arange(size) >= size - held_out for size in sizes]),
        np.isin(clients, clients if labelled is None else labelled),
    )


def in_scenario(dealt, scenario):
    """The server takes client 0's images, or all but the last client see a third of theirs."""
    nobody, positions = np.zeros_like(dealt.labelled), np.arange(len(dealt.owners))
    if scenario == "server":
        owners = np.where(dealt.owners == 0, SERVER, dealt.owners - 1)
        return Partition(owners, dealt.held_out & (owners >= 0), nobody[1:])
    if scenario == "every-client":
        visible = (positions // 3 % 3 == 0) & (dealt.owners < dealt.owners.max())
        return replace(dealt, labelled=nobody, visible=visible)
    return dealt


def builder(name):
    reference, timm_name = model_reference(name, Path())
    return builder_of(reference, f"timm/{timm_name}" if timm_name else name)


def run(
    chosen=None,
    *,
    sizes=(12, 20, 9, 16),
    labelled=None,
    held_out=0,
    prepared=None,
    seed=1,
    device=CPU,
    build=None,
    selector=None,
    optimiser=None,
    scenario="labelled-clients",
    **training,
):
    """A run of a selector or a method that has not begun."""
    method = chosen if isinstance(chosen, Method) else Method()
    selector = chosen if isinstance(chosen, Selector) else selector or Uniform()
    method.scenario = scenario
    settings = method.adapt(Training(**PLAIN | training))
    recipe = Recipe(
        seed, settings, build or builder(settings.model), method, selector, optimiser or Optimiser()
    )
    dealt = in_scenario(partition(sizes, labelled, held_out), scenario)
    return Run(recipe, prepared or data(sum(sizes)), dealt, device)


def begun(chosen=None, **options):
    """A run at round 0, after its supervised warm-up if it has one."""
    started = run(chosen, **options)
    warmup = started.method.warmup()
    alone = options | {"selector": None, "optimiser": None}
    started.begin(warmup and finished(warmup, **alone).snapshot())
    return started


def finish(started):
    while not started.done:
        started.advance()
    return started


def finished(chosen=None, **options):
    return finish(begun(chosen, **options))


def stored(started, folder):
    """A run's state after a trip to the disk."""
    path = Path(folder, "checkpoint.pt")
    checkpoint.save(path, started.snapshot())
    return checkpoint.load(path, started.device)


def column(started, name):
    return [row.get(name) for row in started.state.history.rows if row["phase"] == "train"]


def turn(started, id, round=1):
    """A client's views and batches in some round, without disturbing the run."""
    history = deepcopy(started.state.history)
    state = replace(started.state, round=round, turns=Counter(), history=history)
    dispatcher = replace(started.dispatcher, state=state)
    [discarded] = dispatcher.begin_turns([id], discard=True)
    return started.backend.client(discarded)


def spy(monkeypatch, owner, name):
    """Record the (arguments, result) of each call."""
    calls, real = [], getattr(owner, name)

    def recording(*arguments, **named):
        result = real(*arguments, **named)
        calls.append(((*arguments, *named.values()), result))
        return result

    monkeypatch.setattr(owner, name, recording)
    return calls


def identical(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def assert_close(first, second, atol=2e-5):
    torch.testing.assert_close(dict(first), dict(second), atol=atol, rtol=1e-4)


def blend(models, importance):
    shares = np.divide(importance, np.sum(importance))
    mean = {}
    for name, like in models[0].items():
        total = sum(each[name].double() * share for each, share in zip(models, shares, strict=True))
        mean[name] = (total if like.is_floating_point() else total.round()).to(like.dtype)
    return mean


class Naive:
    """A stock model under `torch.optim.SGD`, starting from a run's global model."""

    def __init__(self, started, lr):
        training = self.training = started.server.training
        self.model = builder(training.model)(started.test.images.shape, started.server.classes)
        self.load(started.server.weights)
        if training.model == "mlp":
            draw_dropout(self.model)
        self.optimiser = torch.optim.SGD(
            self.model.parameters(), lr, training.momentum, weight_decay=training.weight_decay
        )

    def load(self, weights):
        self.model.load_state_dict(weights)
        return self

    def weights(self):
        return deepcopy(self.model.state_dict())

    @torch.no_grad()
    def predict(self, images):
        return self.model.eval()(images).softmax(1)

    def step(self, loss):
        self.optimiser.zero_grad()
        loss.backward()
        if self.training.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.training.clip_norm)
        self.optimiser.step()

    def epochs(self, client):
        for epoch in client.epochs:
            images = client.view(epoch)[:]
            for layer in self.model.modules():
                if isinstance(layer, DrawnDropout):
                    layer.begin(client.rng, epoch)
            for batch in client.batches(epoch):
                self.step(F.cross_entropy(self.model.train()(images[batch]), client.labels[batch]))
        return self.weights()


class Case(NamedTuple):
    """A case is a built-in method with its settings, and the options to run it with."""

    method: str
    settings: dict
    options: dict


def usual_case(name, **settings):
    """Return a case on the clients that suit the method: all with labels, or only one."""
    if is_for_few_labels(name):
        return Case(name, settings, SEMI | {"local_epochs": 2})
    options = {"sizes": (10, 12, 9, 11, 14, 8), "held_out": 2, "clients_per_round": 2}
    return Case(name, settings, options)


SHORT_FITS = {"warmup_rounds": 2, "refit_every": 2, "warmup_steps": 5, "refit_steps": 5}
# A method is listed here only if, at its defaults, a few rounds would not use all its state.
SETTINGS = {
    "fedcor": SHORT_FITS,
    "fedcor-2023": SHORT_FITS,
    "gaussian-check": {"cohorts": 10},
    "fedavg-residual": {"connect_every": 2},
    "fed-consist": {"threshold": 0.55},
    "fed-consist-fixed": {"threshold": 0.55},
    "fedirm": {"ramp_rounds": 2},
    "rscfed": {"subsets": 2, "subset_size": 3},
    "pseudo-label": {"threshold": 0.55, "labelling": "per-epoch"},
    "cbafed": {"base_threshold": 0.4, "tail_cutoff": 0.1, "connect_every": 1},
    "flexmatch": {"threshold": 0.5},
    "fixmatch": {"threshold": 0.45},
    "sage": {"threshold": 0.45},
}
CASES = {name: usual_case(name, **SETTINGS.get(name, {})) for name in METHODS}
CASES["central"] = Case("central", {}, {"sizes": (30,), "momentum": 0.9})
CASES["fedavg-lower, carried on"] = usual_case("fedavg-lower", steps_per_round=9)


def case(name, **changes):
    """Return a fresh component of one of CASES, and the options to run it with."""
    method, settings, options = CASES[name]
    return component(method, **settings), options | changes
