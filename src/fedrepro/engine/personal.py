"""Scores each client with the model that it would use. The run is left as it was."""

import inspect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fedrepro.engine.checkpoint import as_restored
from fedrepro.engine.draws import globals_as_found
from fedrepro.engine.hook_results import problem_with_weights
from fedrepro.engine.images import EvaluationSet
from fedrepro.engine.loop import Run
from fedrepro.engine.rounds import RoundPlayer
from fedrepro.engine.scoring import Floats, class_recalls
from fedrepro.engine.users_code import error_in
from fedrepro.engine.weights import Weights


@dataclass
class ClientScores:
    """Each array of scores has a row for each client, and goes by the name that it is stored as."""

    recalls: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    logits: dict[str, Floats] = field(default_factory=dict)


def score_clients(run: Run) -> ClientScores:
    """Score the clients of a finished run."""
    if run.has_diverged:
        return ClientScores()
    if run.method.has_personal_models:
        return score_personal_models(run, range(run.server.clients))
    if not run.validation:
        return ClientScores()
    recalls = recalls_on(run.validation, run, run.state.weights)
    return ClientScores({"validation_client_recalls": np.tile(recalls, (run.server.clients, 1))})


def try_personal_models(run: Run) -> None:
    """Let a fault in the hook `personal` show now, and not after the last round."""
    if run.has_diverged or not run.method.has_personal_models:
        return
    selections = run.state.history.selections
    most_trained = int(selections.argmax())
    least_trained = int(selections.argmin())  # a fault is often in a client that never trained
    score_personal_models(run, {most_trained, least_trained})


def score_personal_models(run: Run, ids: Iterable[int]) -> ClientScores:
    test_recalls = []
    validation_recalls = []
    test_logits = []
    with globals_as_found(run.device):
        run.seed_globals()
        for weights in personal_models(run, ids):
            logits = run.backend.evaluate(weights, run.test.chunks()).cpu().numpy()
            test_recalls.append(class_recalls(logits, run.test.labels))
            if run.validation:
                validation_recalls.append(recalls_on(run.validation, run, weights))
            if run.data.sites is not None:  # a site is scored on its own test images
                test_logits.append(logits)
    scores = ClientScores({"client_recalls": np.array(test_recalls)})
    if validation_recalls:
        scores.recalls["validation_client_recalls"] = np.array(validation_recalls)
    if test_logits:
        scores.logits["personal_logits"] = np.array(test_logits)
    return scores


def recalls_on(images: EvaluationSet, run: Run, weights: Weights) -> NDArray[np.float64]:
    logits = run.backend.evaluate(weights, images.chunks())
    return class_recalls(logits.cpu().numpy(), images.labels)


def personal_models(run: Run, ids: Iterable[int]) -> Iterator[Weights]:
    """Yield each client's weights. The hook works on copies, so it may train or change state."""
    method = as_restored(run.method)
    optimiser = as_restored(run.optimiser)
    for id in ids:
        player = RoundPlayer(method, optimiser, run.dispatcher.for_trial(optimiser))
        yield personal_weights(player, id)


def personal_weights(player: RoundPlayer, id: int) -> Weights:
    """Call the hook `personal` for one client, and return its checked answer."""
    method = player.method
    server = player.server
    hook = type(method).personal  # the instance may keep its state under the same name
    try:
        inspect.signature(hook).bind(method, server, id)
    except TypeError:
        problem = "has a `personal` that does not take (self, server, id)"
        raise error_in(method, f"{problem}. If it is not meant as that hook, rename it") from None
    with player.calling(method):
        weights = hook(method, server, id)
    fault = problem_with_weights(weights, server.weights)
    if fault:
        rule = "must return weights like server.weights from `personal`"
        raise error_in(method, f"{rule}, but for client {id} {fault}")
    return {name: weights[name].detach().to(like) for name, like in server.weights.items()}
