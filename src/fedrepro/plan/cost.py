"""Rough estimates of time, memory and disk, for plans and for Slurm's requests."""

from typing import NamedTuple

from fedrepro.config.studies import Study
from fedrepro.data import catalog
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.summary import Summary
from fedrepro.engine.training import Training
from fedrepro.jobs.job import Cost

START_SECONDS = 4
FORWARD = 0.3  # the cost of predicting an image, where training on it costs 1
BFLOAT16_GAIN = 1.7


class Profile(NamedTuple):
    images_a_second: float
    side: int
    megabytes: float
    growth: float = 2  # time goes as this power of the side


# Training speeds on one core of an AMD EPYC. Other models are taken to be like ViT-Tiny.
PROFILES = {
    "mlp": Profile(250_000, 28, 0.2),
    "cnn": Profile(3000, 32, 0.5),
    "small-cnn": Profile(8000, 32, 0.15),
    "resnet18": Profile(450, 32, 45, 1.9),
    "vit-tiny": Profile(12, 224, 22),
}
# What an unlabelled image costs in a round, and what a round costs, beside plain FedAvg's.
UNLABELLED_WORK = 1 + FORWARD
ROUND_WORK = {"rscfed": 1.5, "fedcor": 1.2, "fedcor-2023": 1.2, "powd": 1.1}


def stored_side(study: Study) -> int:
    return study.image_size + study.crop_margin if catalog.decoded(study.dataset) else 32


def data_megabytes(images: int, side: int) -> float:
    return images * 3 * side**2 / 1e6


def profile_of(training: Training) -> Profile:
    return PROFILES.get(training.model, PROFILES["vit-tiny"])


def step_seconds(
    split: PartitionSettings, training: Training, train: int, test: int, method: str
) -> float:
    """Those of a round of a method, by its name, or of an epoch of the supervised `warmup`."""
    wanted = split.labelled_clients
    count = len(wanted) if isinstance(wanted, tuple) else wanted
    labelled = 1 if count is None or method == "fedavg-upper" else min(count / split.clients, 1)
    if method == "warmup":
        trained = train * labelled
    else:
        epochs = labelled * training.local_epochs
        epochs += (1 - labelled) * training.unlabelled_epochs * UNLABELLED_WORK
        cohort = (training.clients_per_round or split.clients) / split.clients
        trained = train * (1 - split.holdout) * cohort * epochs * ROUND_WORK.get(method, 1)
    profile = profile_of(training)
    speed = profile.images_a_second / (training.image_size / profile.side) ** profile.growth
    speed *= BFLOAT16_GAIN if training.precision == "bfloat16" else 1
    return float((trained + FORWARD * test / training.evaluate_every) / speed)


def training_cost(study: Study, training: Training, data: Summary, method: str) -> Cost:
    train, test, profile = data.train, data.test, profile_of(training)
    rounds = training.warmup_epochs if method == "warmup" else training.rounds
    seconds = rounds * step_seconds(study, training, train, test, method)
    copies = 5 * min(training.clients_per_round or study.clients, 100)
    activations = training.batch_size * (training.image_size / 224) ** 2 * 60
    images = data_megabytes(train + test, stored_side(study))
    memory = 900 + images + min(2 * images, 800) + profile.megabytes * copies + activations
    suits_gpu = training.model != "mlp" and rounds > 0
    return Cost(START_SECONDS + seconds, round(memory), profile.megabytes + 0.1, suits_gpu)


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
