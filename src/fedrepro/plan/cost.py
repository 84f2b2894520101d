"""Estimates of time, memory and disk, for plans and for Slurm's requests."""

from dataclasses import astuple, dataclass
from typing import Any

from fedrepro.config.studies import Study
from fedrepro.data import catalog
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.summary import Summary
from fedrepro.engine.algorithm import Method, Selector
from fedrepro.engine.training import Training
from fedrepro.jobs.job import Cost
from fedrepro.plan.speeds import Speed, Speeds, profile_of

KEPT_SHARE = 0.6
"""Of the images that get a fixed pseudo label, a guess at how many are trained on."""
EVERY_IMAGE = {"FedConsist": 1.25, "FedIrm": 1.25, "RscFed": 1.2}
"""The methods that train on every unlabelled image, and what their steps cost beside plain ones."""
ADAM_STEP_SECONDS = 7e-5
"""Of fitting FedCor's Gaussian process."""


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


def round_work(split: PartitionSettings, training: Training, images: int, method: Method) -> Work:
    """The clients' work in a round, or in an epoch of the supervised warm-up."""
    wanted = None if method.sees_all_labels else split.labelled_clients
    count = len(wanted) if isinstance(wanted, tuple) else wanted or split.clients
    labelled = min(count / split.clients, 1)
    size = images * (1 - split.validation) * (1 - split.holdout) / split.clients
    if method.phase == "warmup":
        return count * Work(1, size)
    step = next((EVERY_IMAGE[name] for name in ancestry(method) if name in EVERY_IMAGE), KEPT_SHARE)
    turn = Work(turns=1) + labelled * training.local_epochs * Work(trained=size)
    turn += (1 - labelled) * training.unlabelled_epochs * Work(0, step * size, size)
    settings: Any = method.settings
    if "RscFed" in ancestry(method):
        return int(settings.subsets * settings.subset_size) * turn
    return (training.clients_per_round or split.clients) * turn


def selection_work(study: Study, training: Training, images: int, selector: Selector) -> Work:
    """Over a whole run. A selector that we do not know is taken to ask each cohort for losses."""
    settings: Any = selector.settings
    cohort = (training.clients_per_round or study.clients) / study.clients
    losses = Work(predicted=images * (study.holdout or 1))
    if "FedCor" in ancestry(selector):
        early = min(settings.warmup_rounds, training.rounds)
        warmup: Work = losses + Work(python_seconds=settings.warmup_steps * ADAM_STEP_SECONDS)
        refit = 2 * losses + round_work(study, training, images, Method.create({}))
        refit += Work(python_seconds=settings.refit_steps * ADAM_STEP_SECONDS)
        every = float("inf") if settings.refit_every == "never" else settings.refit_every
        return int(early) * warmup + float((training.rounds - early) / every) * refit
    if "GaussianCheck" in ancestry(selector):
        return int(settings.cohorts) * (losses + Work(turns=1))
    asked = {"Uniform": 0, "PowD": 2}.get(ancestry(selector)[0], 1)
    return training.rounds * asked * cohort * losses


def step_work(
    split: PartitionSettings, training: Training, train: int, test: int, method: Method
) -> Work:
    tested = Work(predicted=test / training.evaluate_every)
    return round_work(split, training, train, method) + tested


def stored_side(study: Study) -> int:
    return study.image_size + study.crop_margin if catalog.decoded(study.dataset) else 32


def data_megabytes(images: int, side: int) -> float:
    return images * 3 * side**2 / 1e6


def as_timed(training: Training, method: type[Method]) -> Training:
    """Users' methods get no fast path, and nor does one that leads the MLP's clients itself."""
    is_built_in = method.__module__.startswith("fedrepro.")
    is_fast = method.round is Method.round if training.model == "mlp" else is_built_in
    return training.model_copy(update={"fast_paths": training.fast_paths and is_fast})


def training_cost(
    study: Study,
    training: Training,
    data: Summary,
    method: Method,
    selector: Selector,
    speeds: Speeds,
) -> Cost:
    train, test, profile = data.train, data.test, profile_of(training)
    rounds = training.warmup_epochs if method.phase == "warmup" else training.rounds
    work = Work(predicted=test) + rounds * step_work(study, training, train, test, method)
    work += selection_work(study, training, train, selector)

    def seconds(speed: Speed) -> float:
        return speed.start + work.seconds(speed, speeds.slowness)

    copies = 5 * min(training.clients_per_round or study.clients, 100)
    activations = training.batch_size * (training.image_size / 224) ** 2 * 60
    images = data_megabytes(train + test, stored_side(study))
    memory = 900 + images + min(2 * images, 800) + profile.megabytes * copies + activations
    on_gpu = speeds.on_gpu(timed := as_timed(training, type(method)))
    return Cost(
        seconds(speeds.on_cpu(timed)),
        round(memory),
        profile.megabytes + 0.1,
        suits_gpu=training.model != "mlp" and rounds > 0,
        rounds=rounds,
        gpu_seconds=seconds(on_gpu) if on_gpu else None,
    )


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
