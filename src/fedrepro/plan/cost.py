"""Estimates of time, memory and disk, for plans and for Slurm's requests."""

from dataclasses import astuple, dataclass
from math import prod
from typing import Any, NamedTuple

from fedrepro.config.effects import client_count
from fedrepro.config.studies import Study
from fedrepro.data import catalog
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.summary import Summary
from fedrepro.engine.algorithm import (
    Method,
    Optimiser,
    Selector,
    Shapes,
    allows_trimming,
    is_built_in,
)
from fedrepro.engine.backends.replay_rules import is_replayed, lane_count
from fedrepro.engine.training import Training
from fedrepro.jobs.job import Cost
from fedrepro.plan.speeds import Speed, Speeds, profile_of

KEPT_SHARE = 0.6
"""Of the images that get a fixed pseudo label, a guess at how many are trained on."""
EVERY_IMAGE = {"FedConsist": 1.25, "FedIrm": 1.25, "RscFed": 1.2}
"""The methods that train on every unlabelled image, and what their steps cost beside plain ones."""
STRONG_VIEW = 0.5
"""What it costs beside training on an image, with a small model."""
USUAL_CLASSES = 10
PAIR_BYTES = 48
"""For each pair of clients, in the matrices by which a selector compares them."""
LANE_MB = {"float32": 2000, "bfloat16": 500}
"""What a lane's predictions leave in its cache, as measured with ResNet-18."""
LANE_MODELS = 4
"""A lane holds a model, its twin, its momentum and its gradients."""
ADAM_STEP_SECONDS = 7e-5
"""Of fitting FedCor's Gaussian process."""


class Algorithm(NamedTuple):
    method: Method
    selector: Selector
    optimiser: Optimiser


@dataclass(frozen=True)
class Work:
    turns: float = 0
    trained: float = 0
    predicted: float = 0
    """These two count images."""
    python_seconds: float = 0

    def __add__(self, other: "Work") -> "Work":
        return Work(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def __rmul__(self, times: float) -> "Work":
        return Work(*(times * each for each in astuple(self)))

    def seconds(self, speed: Speed, slowness: float = 1) -> float:
        images = self.trained * speed.train + self.predicted * speed.predict
        return self.turns * speed.turn + images + self.python_seconds * slowness


def ancestry(component: object) -> list[str]:
    return [kind.__name__ for kind in type(component).__mro__]


def labelled_share(split: PartitionSettings, images: float) -> float:
    """Of the training images, where `labels` decides it."""
    if not (labels := split.labels):
        return 0
    return labels.share or min((labels.per_class or 0) * USUAL_CLASSES / images, 1) or 0.1


def unlabelled_work(method: Method, size: float) -> Work:
    """An epoch on a client that lacks labels."""
    settings: Any = method.settings
    if "Consistency" in ancestry(method):
        pool, has_labels = settings.unlabelled_ratio * size, method.scenario == "every-client"
        return Work(0, (2 + STRONG_VIEW) * pool + has_labels * size, pool)
    step = next((EVERY_IMAGE[name] for name in ancestry(method) if name in EVERY_IMAGE), KEPT_SHARE)
    return Work(0, step * size, size)


def round_work(split: PartitionSettings, training: Training, images: int, method: Method) -> Work:
    """The work in a round, or in an epoch of the supervised warm-up."""
    wanted = None if method.sees_all_labels else split.labelled_clients
    count = len(wanted) if isinstance(wanted, tuple) else wanted or split.clients
    labelled = 0 if split.labels and not method.sees_all_labels else min(count / split.clients, 1)
    size = images * (1 - split.validation) * (1 - split.holdout) / split.clients
    few, cohort = (
        labelled_share(split, images) * images,
        training.clients_per_round or split.clients,
    )
    labelled_size = size if split.labelled_images == "all" else min(size, split.labelled_images)
    if method.phase == "warmup":
        return Work(1, few) if few else count * Work(1, labelled_size)
    if method.ignores_unlabelled:
        return cohort * Work(1, training.local_epochs * few / split.clients)
    turn = Work(turns=1) + labelled * training.local_epochs * Work(trained=labelled_size)
    turn += (1 - labelled) * training.unlabelled_epochs * unlabelled_work(method, size)
    settings: Any = method.settings
    if "RscFed" in ancestry(method):
        return int(settings.subsets * settings.subset_size) * turn
    return cohort * turn + Work(trained=training.local_epochs * few * (split.scenario == "server"))


def selection_work(study: Study, training: Training, images: int, algorithm: Algorithm) -> Work:
    """Over a whole run. A selector that we do not know is taken to ask each cohort for losses."""
    method, selector, _ = algorithm
    settings: Any = selector.settings
    cohort = (training.clients_per_round or study.clients) / study.clients
    losses = Work(predicted=images * (study.holdout or 1))
    if "FedCor" in ancestry(selector):
        early = min(settings.warmup_rounds, training.rounds)
        warmup: Work = losses + Work(python_seconds=settings.warmup_steps * ADAM_STEP_SECONDS)
        refit = losses + int(settings.probes) * (
            losses + round_work(study, training, images, method)
        )
        refit += Work(python_seconds=settings.refit_steps * ADAM_STEP_SECONDS)
        every = float("inf") if settings.refit_every == "never" else settings.refit_every
        return int(early) * warmup + float((training.rounds - early) / every) * refit
    if "GaussianCheck" in ancestry(selector):
        return int(settings.cohorts) * (losses + Work(turns=1))
    if "DivFl" in ancestry(selector) and settings.gradients == "fresh":
        return training.rounds / cohort * round_work(study, training, images, method)
    if "PowD" in ancestry(selector):
        return (
            training.rounds
            * float((settings.candidates or 0) / study.clients or 2 * cohort)
            * losses
        )
    asks = not is_built_in(selector) or "Afl" in ancestry(selector)
    return training.rounds * asks * cohort * losses


def step_work(
    split: PartitionSettings, training: Training, train: int, test: int, method: Method
) -> Work:
    tested = Work(predicted=test / training.evaluate_every)
    return round_work(split, training, train, method) + tested


def training_side(study: Study) -> int:
    return study.image_size + study.crop_margin * (study.margin_by == "resizing")


def stored_side(study: Study) -> int:
    return training_side(study) if catalog.decoded(study.dataset) else 32


def data_megabytes(images: int, side: int) -> float:
    return images * 3 * side**2 / 1e6


def as_timed(training: Training, algorithm: Algorithm, device: str) -> Training:
    """Return the settings without the fast path, where the algorithm is likely to rule that out."""
    method, _, optimiser = algorithm
    if device == "cuda":
        is_fast = is_replayed(training, algorithm) and not method.trains_on_strong_views
    elif training.model == "mlp":
        is_fast = not (method.overrides("round") or optimiser.overrides("correction"))
    else:
        is_fast = allows_trimming(method, optimiser)
    return training.model_copy(update={"fast_paths": training.fast_paths and is_fast})


def activation_megabytes(training: Training, images: float) -> float:
    return images * (training.image_size / 224) ** 2 * 60


def replay_megabytes(training: Training, algorithm: Algorithm, model_mb: float) -> float:
    """Each lane has its models, its graphs' memory, and a cache for what is not replayed."""
    if not is_replayed(training, algorithm):
        return 0
    step = activation_megabytes(training, training.batch_size)
    lane = LANE_MB[training.precision] + LANE_MODELS * model_mb + 2 * step
    return lane_count(training, algorithm.method) * lane


def kept_models(training: Training, clients: int, algorithm: Algorithm) -> float:
    """What survives a round and grows with the clients. A trial works on a copy of some of it."""
    method, selector, optimiser = algorithm
    turns = (training.clients_per_round or clients) * training.rounds
    trained = min(clients, turns)
    momentum = 0 if training.reset_momentum else training.moments * trained
    copies = 2 if {"FedCor", "DivFl"} & set(ancestry(selector)) else 1
    own = method.kept_models(trained) + optimiser.kept_models(trained)
    return momentum + copies * own + selector.kept_models(clients)


def training_cost(
    study: Study,
    training: Training,
    data: Summary,
    algorithm: Algorithm,
    shapes: Shapes | None,
    speeds: Speeds,
) -> Cost:
    train, test, (method, selector, _) = data.train, data.test, algorithm
    rounds = training.warmup_epochs if method.phase == "warmup" else training.rounds
    work = Work(predicted=test) + rounds * step_work(study, training, train, test, method)
    work += selection_work(study, training, train, algorithm)

    def seconds(speed: Speed) -> float:
        return speed.start + work.seconds(speed, speeds.slowness)

    clients, megabytes = client_count(study, data), profile_of(training).megabytes
    megabytes = 4 * sum(map(prod, shapes.values())) / 1e6 if shapes else megabytes
    state = megabytes * kept_models(training, clients, algorithm)
    if {"Clustered", "DivFl", "Hics"} & set(ancestry(selector)):
        state += PAIR_BYTES * clients**2 / 1e6
    copies = 4 * min(training.clients_per_round or clients, 100)
    batches = 1 + 2 * getattr(method.settings, "unlabelled_ratio", 0)
    activations = activation_megabytes(training, batches * training.batch_size)
    images = data_megabytes(train + test, stored_side(study))
    memory = 900 + images + min(2 * images, 800) + megabytes * copies + state + activations
    on_gpu = speeds.on_gpu(as_timed(training, algorithm, "cuda"))
    return Cost(
        seconds(speeds.on_cpu(as_timed(training, algorithm, "cpu"))),
        round(memory),
        megabytes + 0.1 + 4 * test * USUAL_CLASSES / 1e6,
        suits_gpu=training.model != "mlp" and rounds > 0,
        rounds=rounds,
        gpu_seconds=seconds(on_gpu) if on_gpu else None,
        state_mb=round(state),
        replay_mb=round(replay_megabytes(training, algorithm, megabytes)),
    )


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
