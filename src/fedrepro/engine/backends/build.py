"""Builds a run's first model, and picks the path that trains it."""

from functools import partial

import torch
from torch import nn

from fedrepro.engine.algorithm import Method, Optimiser, Selector
from fedrepro.engine.backends import stacked
from fedrepro.engine.backends.general import Backend
from fedrepro.engine.backends.replayed import ReplayingBackend
from fedrepro.engine.backends.rules import STACKED_MODEL, allows_trimming, is_replayed, lane_count
from fedrepro.engine.backends.shortcuts import Shortcut, take_shortcut, tiled
from fedrepro.engine.backends.trimmed import trimmed
from fedrepro.engine.draws import seed_globals
from fedrepro.engine.dropout import draw_dropout
from fedrepro.engine.images import Images
from fedrepro.engine.matmul import fastest_library
from fedrepro.engine.rehearsal import Blueprint, Builder, Fit, laid_out, rehearse
from fedrepro.engine.training import Training
from fedrepro.engine.users_code import is_built_in
from fedrepro.engine.working_copies import FreshCopies, WorkingCopies
from fedrepro.streams import stream


def build_backend(
    builder: Builder,
    images: Images,
    classes: int,
    seed: int,
    method: Method,
    selector: Selector,
    optimiser: Optimiser,
) -> Backend:
    """Return the fastest backend that suits a run, with the run's first model in it."""
    training = images.training
    device = images.pixels.device
    components = [method, selector, optimiser]
    blueprint = Blueprint(builder, images.shape, classes, training.model)
    fit = rehearse(blueprint) if training.has_foreign_model else Fit()
    images.layout = fit.layout

    def build() -> nn.Module:
        weights_seed = int(stream(seed, "weights").integers(2**63))
        seed_globals(weights_seed, device)
        model = laid_out(blueprint.build().to(device), fit.layout)
        if training.model == STACKED_MODEL:
            draw_dropout(model)
        for shortcut in shortcuts_for(training, method, optimiser, device):
            example = torch.zeros(1, *images.shape, device=device)
            take_shortcut(shortcut, model, example)
        return model

    copies: WorkingCopies
    has_users_code = training.has_users_model or not all(map(is_built_in, components))
    if has_users_code or fit.has_side_effects:
        copies = FreshCopies(build, training, device, classes, fit.is_copyable)
    else:
        copies = WorkingCopies(build, training, device, classes)
    if may_tune_for_cpu(training, method, optimiser, device):
        copies.library = fastest_library
    if stacked.applies(training, optimiser, device):
        return stacked.StackedMlp(copies)
    if device.type == "cuda" and is_replayed(training, components):
        return ReplayingBackend(copies, images, lane_count(training, method))
    return Backend(copies)


def may_tune_for_cpu(
    training: Training, method: Method, optimiser: Optimiser, device: torch.device
) -> bool:
    """Return whether a run may swap in the layers and the library that are fastest on this CPU.

    Users' code rules that out, as it may look inside the model or at torch's switches.
    """
    is_ours = is_built_in(method) and is_built_in(optimiser) and not training.has_users_model
    return training.fast_paths and is_ours and device.type == "cpu"


def shortcuts_for(
    training: Training, method: Method, optimiser: Optimiser, device: torch.device
) -> list[Shortcut]:
    """Return the shortcuts that a run's model takes, in the order in which to apply them."""
    shortcuts: list[Shortcut] = []
    # Adam would not merely rescale the idle taps.
    is_trimmable = training.model == "resnet18" and training.client_optimiser == "sgd"
    if training.fast_paths and is_trimmable and allows_trimming(method, optimiser):
        shortcuts.append(trimmed)
    if may_tune_for_cpu(training, method, optimiser, device) and not training.has_foreign_model:
        shortcuts.append(partial(tiled, is_bfloat16=training.precision == "bfloat16"))
    return shortcuts
