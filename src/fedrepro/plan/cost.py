"""Estimates of time, memory and disk, for plans and for Slurm's requests."""

from math import ceil, prod
from typing import NamedTuple

from fedrepro.config.effects import client_count
from fedrepro.config.studies import Study
from fedrepro.data import catalog
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.summary import Summary
from fedrepro.engine.affine import allows_stacking
from fedrepro.engine.algorithm import (
    Method,
    Optimiser,
    Selector,
    Shapes,
    allows_trimming,
)
from fedrepro.engine.backends.replay_rules import is_replayed, lane_count
from fedrepro.engine.training import Training
from fedrepro.engine.work import Federation, Work
from fedrepro.jobs.job import Cost
from fedrepro.plan.speeds import Speed, Speeds, profile_of

USUAL_CLASSES = 10
USUAL_LABELLED_SHARE = 0.1
LARGEST_CLIENT = 3
"""This guesses how many times the average client's images the largest has."""
PAIR_BYTES = 48
"""For each pair of clients, in the matrices by which a selector compares them."""
LANE_MB = {"float32": 2000, "bfloat16": 500}
"""What a lane's predictions leave in its cache, as measured with ResNet-18."""
LANE_MODELS = 4
"""A lane holds a model, its twin, its momentum and its gradients."""


class Algorithm(NamedTuple):
    method: Method
    selector: Selector
    optimiser: Optimiser


def seconds_of(work: Work, speed: Speed, slowness: float = 1) -> float:
    images = work.trained * speed.train + work.predicted * speed.predict
    return work.turns * speed.turn + images + work.python_seconds * slowness


def scattered_labels(split: PartitionSettings, images: float) -> float:
    """Guess how many of the training images keep their label, where `labels` decides that."""
    if not split.labels:
        return 0
    if split.labels.per_class:
        return min(split.labels.per_class * USUAL_CLASSES, images)
    return (split.labels.share or USUAL_LABELLED_SHARE) * images


def labelled_clients(split: PartitionSettings, method: Method) -> int:
    if method.sees_all_labels or not split.has_few_labels:
        return split.clients
    wanted = split.labelled_clients or 0
    return min(len(wanted) if isinstance(wanted, tuple) else wanted, split.clients)


def federation_of(
    split: PartitionSettings, training: Training, images: int, method: Method
) -> Federation:
    size = images * (1 - split.validation) * (1 - split.holdout) / split.clients
    most_labelled = size if split.labelled_images == "all" else split.labelled_images
    return Federation(
        training,
        split.clients,
        client_images=size,
        labelled_clients=labelled_clients(split, method),
        labelled_client_images=min(size, most_labelled),
        scattered_labels=scattered_labels(split, images),
        scored_images=images * (split.holdout or 1),
    )


def step_work(
    split: PartitionSettings, training: Training, train: int, test: int, method: Method
) -> Work:
    """Return the work of a round, or of an epoch of the warm-up, with its share of the tests."""
    tested = Work(predicted=test / training.evaluate_every)
    return method.round_work(federation_of(split, training, train, method)) + tested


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
        is_fast = allows_stacking(optimiser) and not method.overrides("round")
    else:
        is_fast = allows_trimming(method, optimiser)
    return training.model_copy(update={"fast_paths": training.fast_paths and is_fast})


def activation_megabytes(training: Training, images: float) -> float:
    return images * training.image_size**2 * profile_of(training).pixel_bytes / 1e6


def largest_batch(federation: Federation, images: int) -> int:
    """A huge `batch_size` stands for all that a client has."""
    largest_client = min(LARGEST_CLIENT * federation.client_images, images)
    most = max(largest_client, federation.scattered_labels)
    return min(federation.training.batch_size, ceil(most))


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
    copies = 2 if selector.runs_trials else 1
    own = method.kept_models(trained) + optimiser.kept_models(trained)
    return momentum + copies * own + selector.kept_models(clients)


def state_megabytes(
    training: Training, clients: int, algorithm: Algorithm, model_mb: float
) -> float:
    state = model_mb * kept_models(training, clients, algorithm)
    if algorithm.selector.compares_all_pairs:
        state += PAIR_BYTES * clients**2 / 1e6
    return state


def memory_megabytes(
    federation: Federation,
    clients: int,
    algorithm: Algorithm,
    train: int,
    images_mb: float,
    model_mb: float,
) -> int:
    """Estimate all that a process holds while it trains on `train` images."""
    training = federation.training
    state = state_megabytes(training, clients, algorithm, model_mb)
    copies = 4 * min(training.clients_per_round or clients, 100)
    step_images = algorithm.method.images_per_step(largest_batch(federation, train))
    activations = activation_megabytes(training, step_images)
    data = images_mb + min(2 * images_mb, 800)
    return round(900 + data + model_mb * copies + state + activations)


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
    federation = federation_of(study, training, train, method)
    work += selector.selection_work(federation, method.round_work(federation))

    def seconds(speed: Speed) -> float:
        return speed.start + seconds_of(work, speed, speeds.slowness)

    clients, megabytes = client_count(study, data), profile_of(training).megabytes
    megabytes = 4 * sum(map(prod, shapes.values())) / 1e6 if shapes else megabytes
    state = state_megabytes(training, clients, algorithm, megabytes)
    images = data_megabytes(train + test, stored_side(study))
    on_gpu = speeds.on_gpu(as_timed(training, algorithm, "cuda"))
    return Cost(
        seconds(speeds.on_cpu(as_timed(training, algorithm, "cpu"))),
        memory_megabytes(federation, clients, algorithm, train, images, megabytes),
        megabytes + 0.1 + 4 * test * USUAL_CLASSES / 1e6,
        suits_gpu=training.model != "mlp" and rounds > 0,
        rounds=rounds,
        gpu_seconds=seconds(on_gpu) if on_gpu else None,
        state_mb=round(state),
        checkpoint_mb=megabytes + state,
        replay_mb=round(replay_megabytes(training, algorithm, megabytes)),
    )


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
