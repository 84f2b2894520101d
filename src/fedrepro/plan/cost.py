"""Estimates each job's time, memory and disk, for plans and for Slurm's requests."""

from math import ceil, prod
from typing import NamedTuple

from fedrepro.config.clients import client_count
from fedrepro.config.sections import Study
from fedrepro.data import catalog
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.spec import DataSpec
from fedrepro.data.summary import Summary
from fedrepro.engine.algorithm import Method, Optimiser, Selector, Shapes
from fedrepro.engine.backends.rules import expects_fast_path, is_replayed, lane_count
from fedrepro.engine.training import Training
from fedrepro.engine.work import Federation, Work
from fedrepro.jobs.job import Cost
from fedrepro.plan.speeds import Speed, Speeds, profile_of

FLOAT_BYTES = 4
PROCESS_MB = 900
"""A process holds this much before it has any data or model."""
SMALL_FILES_MB = 0.1
"""A run's files take this much disk, beside its weights and its logits."""
USUAL_CLASSES = 10
USUAL_LABELLED_SHARE = 0.1
LARGEST_CLIENT = 3
"""The largest client is taken to have this many times the images of the average one."""
PAIR_BYTES = 48
"""A selector that compares all pairs of clients keeps this much for each pair."""
LANE_MB = {"float32": 2000, "bfloat16": 500}
"""A lane's predictions leave this much in its cache, as measured with ResNet-18."""
LANE_MODELS = 4
"""A lane holds a model, its twin, its momentum and its gradients."""


class Algorithm(NamedTuple):
    """An algorithm is the three components that a job trains with."""

    method: Method
    selector: Selector
    optimiser: Optimiser


# The cost of a whole job.


def preparation_cost(study: Study, data: Summary, speeds: Speeds) -> Cost:
    """Estimate what preparing the study's data set takes."""
    images = data.train + data.validation + data.test
    seconds = (1 + images / prepared_per_second(study.dataset)) * speeds.slowness
    return Cost(seconds, memory_mb=1500, disk_mb=data_megabytes(study, images))


def training_cost(
    study: Study,
    training: Training,
    data: Summary,
    algorithm: Algorithm,
    shapes: Shapes | None,
    speeds: Speeds,
) -> Cost:
    """Estimate what a run or a warm-up takes."""
    method = algorithm.method
    federation = federation_of(study, training, data.train, method)
    rounds = training.warmup_epochs if method.phase == "warmup" else training.rounds
    first_test = Work(predicted=data.test)
    work = first_test + rounds * step_work(study, training, data.train, data.test, method)
    work += algorithm.selector.selection_work(federation, method.round_work(federation))

    def seconds_at(speed: Speed) -> float:
        return speed.start + seconds_of(work, speed, speeds.slowness)

    cpu_speed = speeds.on_cpu(as_timed(training, algorithm, "cpu"))
    gpu_speed = speeds.on_gpu(as_timed(training, algorithm, "cuda"))
    gpu_seconds = seconds_at(gpu_speed) if gpu_speed else None

    clients = client_count(study, data)
    model_mb = model_megabytes(training, shapes)
    state_mb = state_megabytes(training, clients, algorithm, model_mb)
    images_mb = data_megabytes(study, data.train + data.test)
    logits_mb = FLOAT_BYTES * data.test * USUAL_CLASSES / 1e6
    return Cost(
        seconds=seconds_at(cpu_speed),
        memory_mb=memory_megabytes(federation, clients, algorithm, data.train, images_mb, model_mb),
        disk_mb=model_mb + SMALL_FILES_MB + logits_mb,
        suits_gpu=profile_of(training).suits_gpu and rounds > 0,
        rounds=rounds,
        gpu_seconds=gpu_seconds,
        state_mb=round(state_mb),
        checkpoint_mb=model_mb + state_mb,
        replay_mb=round(replay_megabytes(training, algorithm, model_mb)),
    )


# The clients and their images.


def federation_of(
    split: PartitionSettings, training: Training, images: int, method: Method
) -> Federation:
    """Guess the clients' sizes and labels from the settings, without dealing any images."""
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


def scattered_labels(split: PartitionSettings, images: float) -> float:
    """Guess how many of the training images keep their label, where `labels` decides that."""
    if not split.labels:
        return 0
    if split.labels.per_class:
        return min(split.labels.per_class * USUAL_CLASSES, images)
    return (split.labels.share or USUAL_LABELLED_SHARE) * images


def labelled_clients(split: PartitionSettings, method: Method) -> int:
    """Return how many clients have labels that the method may read."""
    if method.sees_all_labels or not split.has_few_labels:
        return split.clients
    if isinstance(split.labelled_clients, tuple):
        return min(len(split.labelled_clients), split.clients)
    return min(split.labelled_clients or 0, split.clients)


def training_side(study: Study) -> int:
    """Return the side of a training image before it is cropped."""
    if study.margin_by == "resizing":
        return study.image_size + study.crop_margin
    return study.image_size


def data_megabytes(study: Study, images: int) -> float:
    """Estimate the size of so many prepared images. Those that need no decoding are small."""
    side = training_side(study) if catalog.resizes_images(study.dataset) else 32
    return images * 3 * side**2 / 1e6


# Time.


def prepared_per_second(spec: DataSpec) -> int:
    """Guess how many images of this data set are prepared in a second."""
    if spec.arrays:
        return 10_000
    return 100 if catalog.resizes_images(spec) else 30_000


def step_work(
    split: PartitionSettings, training: Training, train: int, test: int, method: Method
) -> Work:
    """Return the work of a round, or of an epoch of the warm-up, with its share of the tests."""
    federation = federation_of(split, training, train, method)
    testing = Work(predicted=test / training.evaluate_every)
    return method.round_work(federation) + testing


def seconds_of(work: Work, speed: Speed, slowness: float = 1) -> float:
    image_seconds = work.trained * speed.train + work.predicted * speed.predict
    return work.turns * speed.turn + image_seconds + work.python_seconds * slowness


def as_timed(training: Training, algorithm: Algorithm, device: str) -> Training:
    """Return the settings without the fast path, where the algorithm is likely to rule that out."""
    is_fast = expects_fast_path(training, *algorithm, device)
    return training.model_copy(update={"fast_paths": is_fast})


def duration(seconds: float) -> str:
    """Word a time in the largest unit of which it has two or more, as in `3 hours`."""
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"


# Memory.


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
    data_mb = images_mb + min(2 * images_mb, 800)
    cohort_models = 4 * min(training.clients_per_round or clients, 100)
    state_mb = state_megabytes(training, clients, algorithm, model_mb)
    step_images = algorithm.method.images_per_step(largest_batch(federation, train))
    activations_mb = activation_megabytes(training, step_images)
    return round(PROCESS_MB + data_mb + model_mb * cohort_models + state_mb + activations_mb)


def model_megabytes(training: Training, shapes: Shapes | None) -> float:
    """Return the model's size by its shapes if they are known, and else by its profile."""
    if not shapes:
        return profile_of(training).megabytes
    parameters = sum(prod(shape) for shape in shapes.values())
    return FLOAT_BYTES * parameters / 1e6


def state_megabytes(
    training: Training, clients: int, algorithm: Algorithm, model_mb: float
) -> float:
    """Estimate the memory that survives a round and grows with the clients."""
    state_mb = model_mb * kept_models(training, clients, algorithm)
    if algorithm.selector.compares_all_pairs:
        state_mb += PAIR_BYTES * clients**2 / 1e6
    return state_mb


def kept_models(training: Training, clients: int, algorithm: Algorithm) -> float:
    """Count what a run keeps for its clients, in multiples of the model's size."""
    method, selector, optimiser = algorithm
    turns = (training.clients_per_round or clients) * training.rounds
    trained_clients = min(clients, turns)
    momentum = 0 if training.reset_momentum else training.moments * trained_clients
    for_training = method.kept_models(trained_clients) + optimiser.kept_models(trained_clients)
    if selector.runs_trials:  # a trial works on a copy
        for_training *= 2
    return momentum + for_training + selector.kept_models(clients)


def largest_batch(federation: Federation, images: int) -> int:
    """Guess the largest batch of a run. A huge `batch_size` stands for all that a client has."""
    largest_client = min(LARGEST_CLIENT * federation.client_images, images)
    most_images = max(largest_client, federation.scattered_labels)
    return min(federation.training.batch_size, ceil(most_images))


def activation_megabytes(training: Training, images: float) -> float:
    return images * training.image_size**2 * profile_of(training).pixel_bytes / 1e6


def replay_megabytes(training: Training, algorithm: Algorithm, model_mb: float) -> float:
    """Estimate what replaying takes of a GPU's memory.

    Each lane has its models, its graphs' memory, and a cache for what is not replayed.
    """
    if not is_replayed(training, algorithm):
        return 0
    step_mb = activation_megabytes(training, training.batch_size)
    lane_mb = LANE_MB[training.precision] + LANE_MODELS * model_mb + 2 * step_mb
    return lane_count(training, algorithm.method) * lane_mb
