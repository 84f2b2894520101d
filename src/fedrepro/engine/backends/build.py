"""Builds a run's first model, and picks the path that trains it."""

import torch
from torch import nn

from fedrepro.engine.algorithm import Method, Optimiser, Selector, is_built_in
from fedrepro.engine.backends import stacked, trimmed
from fedrepro.engine.backends.general import Backend
from fedrepro.engine.backends.replay_rules import is_replayed, lane_count
from fedrepro.engine.backends.replayed import Replayed
from fedrepro.engine.draws import seed_globals
from fedrepro.engine.dropout import draw_dropout
from fedrepro.engine.images import Images
from fedrepro.engine.rehearsal import Blueprint, Builder, Fit, laid_out, rehearse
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
    training, device = images.training, images.pixels.device
    components = [method, selector, optimiser]
    blueprint = Blueprint(builder, images.shape, classes, training.model)
    fit = rehearse(blueprint) if training.has_foreign_model else Fit()
    images.layout = fit.layout

    def build() -> nn.Module:
        seed_globals(int(stream(seed, "weights").integers(2**63)), device)
        model = laid_out(blueprint.build().to(device), fit.layout)
        if training.model == "mlp":
            draw_dropout(model)
        if trimmed.applies(training, method, optimiser):
            trimmed.trim(model, torch.zeros(1, *images.shape, device=device))
        return model

    copies: WorkingCopies
    has_users_code = training.has_users_model or not all(map(is_built_in, components))
    if has_users_code or fit.leaves_marks:
        copies = FreshCopies(build, training, device, classes, fit.is_copyable)
    else:
        copies = WorkingCopies(build, training, device, classes)
    if stacked.applies(training, optimiser, device):
        return stacked.StackedMlp(copies)
    if device.type == "cuda" and is_replayed(training, components):
        return Replayed(copies, images, lane_count(training, method))
    return Backend(copies)
