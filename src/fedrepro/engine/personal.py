"""Scores each client with the model that it would use. The run is left as it was."""

import inspect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from fedrepro.engine.algorithm import Method, error_in
from fedrepro.engine.checkpoint import as_restored
from fedrepro.engine.draws import globals_as_found
from fedrepro.engine.guard import guarded, misfit_in
from fedrepro.engine.history import History
from fedrepro.engine.images import EvaluationSet
from fedrepro.engine.loop import Run
from fedrepro.engine.metrics import Scores, class_recalls
from fedrepro.engine.server import Server
from fedrepro.engine.weights import Weights


@dataclass
class ClientScores:
    """Arrays with a row for each client, by the names under which they are stored."""

    recalls: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    logits: dict[str, Scores] = field(default_factory=dict)


def score_clients(run: Run) -> ClientScores:
    """Score the clients of a finished run."""
    if run.state.diverged_round is not None:
        return ClientScores()
    if run.method.has_personal_models:
        return score_personal_models(run, range(run.server.clients))
    if not run.validation:
        return ClientScores()
    recalls = recalls_on(run.validation, run, run.state.weights)
    return ClientScores({"validation_client_recalls": np.tile(recalls, (run.server.clients, 1))})


def try_personal_models(run: Run) -> None:
    """Let a fault show now, and not after the last round. Often it is in an untrained client."""
    if run.method.has_personal_models and run.state.diverged_round is None:
        selections = run.state.history.selections
        score_personal_models(run, {int(selections.argmax()), int(selections.argmin())})


def score_personal_models(run: Run, ids: Iterable[int]) -> ClientScores:
    on_test, on_validation, kept_logits = [], [], []
    with globals_as_found(run.device):
        run.seed_globals()
        for weights in personal_models(run, ids):
            logits = run.backend.evaluate(weights, run.test.chunks()).cpu().numpy()
            on_test.append(class_recalls(logits, run.test.labels))
            if run.validation:
                on_validation.append(recalls_on(run.validation, run, weights))
            if run.data.sites is not None:  # a site is scored on its own test images
                kept_logits.append(logits)
    scores = ClientScores({"client_recalls": np.array(on_test)})
    if on_validation:
        scores.recalls["validation_client_recalls"] = np.array(on_validation)
    if kept_logits:
        scores.logits["personal_logits"] = np.array(kept_logits)
    return scores


def recalls_on(images: EvaluationSet, run: Run, weights: Weights) -> NDArray[np.float64]:
    logits = run.backend.evaluate(weights, images.chunks())
    return class_recalls(logits.cpu().numpy(), images.labels)


def personal_models(run: Run, ids: Iterable[int]) -> Iterator[Weights]:
    """Yield each client's weights. The hook works on copies, so it may train or change state."""
    method = as_restored(run.method)
    round = replace(run.round, method=method, optimiser=as_restored(run.optimiser))
    for id in ids:
        uncounted = History(run.server.classes, run.server.sizes)
        yield personal_weights(method, run.server.for_trial(round, uncounted), id)


def personal_weights(method: Method, server: Server, id: int) -> Weights:
    hook = type(method).personal  # the instance may keep its state under the same name
    try:
        inspect.signature(hook).bind(method, server, id)
    except TypeError:
        problem = "has a `personal` that does not take (self, server, id)"
        raise error_in(method, f"{problem}. If it is not meant as that hook, rename it") from None
    with guarded(method, server):
        weights = hook(method, server, id)
    if misfit := misfit_in(weights, server.weights):
        problem = "must return weights like server.weights from `personal`"
        raise error_in(method, f"{problem}, but for client {id} {misfit}")
    return {name: weights[name].detach().to(like) for name, like in server.weights.items()}
