"""Chooses which of a folder's runs to check, and how far. It trains nothing."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import zip_longest

from fedrepro.data.partition import Partition, PartitionSettings
from fedrepro.data.prepared import Prepared
from fedrepro.engine.algorithm import Method
from fedrepro.engine.loop import Recipe
from fedrepro.jobs.job import digest
from fedrepro.plan import cost
from fedrepro.plan.speeds import guessed_speed, profile_of
from fedrepro.verification.check import Check
from fedrepro.verification.inputs import NotChecked, RunInputs, Supplier, inputs_of
from fedrepro.verification.machines import device_for
from fedrepro.verification.stored import StoredRun

DEFAULT_ROUNDS = 20
DEFAULT_SECONDS = 10
"""By default a check trains so many rounds after any warm-up, or fewer if they take longer."""


@dataclass(frozen=True)
class Extent:
    """The extent is how much the user has asked to have checked."""

    runs_per_method: int
    rounds: int | None
    warmup_seconds: float
    """A run is not checked if its warm-up is estimated to take longer."""


@dataclass(frozen=True)
class Unchecked:
    """This is the first run of a method that cannot be checked here for some reason."""

    run: StoredRun
    reason: str


Sample = list[Check | Unchecked]


def sample_of(runs: list[StoredRun], supplier: Supplier, extent: Extent) -> Sample:
    """Return each method's first runs that can be checked, and say why others cannot."""
    runs_by_method = defaultdict(list)
    for run in in_sampling_order(runs):
        runs_by_method[run.method].append(run)
    sample: Sample = []
    for method_runs in runs_by_method.values():
        sample += sample_of_method(method_runs, supplier, extent)
    return sample


def in_sampling_order(runs: list[StoredRun]) -> list[StoredRun]:
    """Put one seed of every variant before the second seed of any, and diverged runs last."""
    runs_by_variant = defaultdict(list)
    for run in runs:
        runs_by_variant[run.variant].append(run)
    interleaved = []
    for nth_seeds in zip_longest(*runs_by_variant.values()):
        interleaved += [run for run in nth_seeds if run is not None]
    return sorted(interleaved, key=lambda run: run.diverged)


def sample_of_method(runs: list[StoredRun], supplier: Supplier, extent: Extent) -> Sample:
    """Go through one method's runs until enough of them can be checked."""
    checks = []
    unchecked_by_reason: dict[str, Unchecked] = {}
    for run in runs:
        try:
            checks.append(check_of(run, supplier, extent))
        except NotChecked as error:
            reason = str(error)
            unchecked_by_reason.setdefault(reason, Unchecked(run, reason))
            continue
        if len(checks) == extent.runs_per_method:
            break
    return [*checks, *unchecked_by_reason.values()]


def check_of(run: StoredRun, supplier: Supplier, extent: Extent) -> Check:
    """Plan the check of one run, or else raise NotChecked."""
    there = run.record.provenance
    if there.precision == "bfloat16" and there.was_on_a_gpu and device_for(run) == "cpu":
        raise NotChecked("it was trained in bfloat16 on a GPU, and a CPU rounds that otherwise")
    inputs = inputs_of(run, supplier)
    data = Prepared.load(inputs.data_folder)
    split = run.partition_settings
    with inputs.loaded_recipe() as recipe:
        rounds = rounds_to_train(recipe, data, split, extent)
        partition = inputs.partition(data)
        warmup_digest = digest_of_warmup(inputs, recipe, partition)
        memory_mb = estimated_memory_mb(recipe, data, split, clients=len(partition.labelled))
    return Check(inputs, rounds, warmup_digest, recipe.training.threads, memory_mb)


def rounds_to_train(
    recipe: Recipe, data: Prepared, split: PartitionSettings, extent: Extent
) -> int:
    """Return how many rounds a check trains, or raise NotChecked if the warm-up is too long.

    A warm-up shows nothing of the method, so by default the check goes past it.
    """
    training = recipe.training

    def seconds_per_round(method: Method) -> float:
        """Guess the time, and never measure it, so that every machine checks the same rounds."""
        train_images = len(data.train_labels)
        test_images = len(data.test_labels)
        work = cost.step_work(split, training, train_images, test_images, method)
        return cost.seconds_of(work, guessed_speed(training))

    warmup = recipe.method.warmup()
    if warmup and not training.rounds:  # The warm-up is all of the run, so its epochs are checked.
        round_seconds = seconds_per_round(warmup)
    else:
        round_seconds = seconds_per_round(recipe.method)

    selector_rounds = 0 if extent.rounds else selector_warmup_rounds(recipe)
    warmup_seconds = selector_rounds * round_seconds
    if warmup and training.rounds:
        warmup_seconds += training.warmup_epochs * seconds_per_round(warmup)
    if warmup_seconds > extent.warmup_seconds:
        raise NotChecked(f"its warm-up would take roughly {cost.duration(warmup_seconds)}")

    if extent.rounds:
        return extent.rounds
    affordable_rounds = max(int(DEFAULT_SECONDS / round_seconds), 1)
    return selector_rounds + min(DEFAULT_ROUNDS, affordable_rounds)


def selector_warmup_rounds(recipe: Recipe) -> int:
    """Return the first rounds of a run that are its selector's warm-up, as FedCor's are."""
    shared_start = recipe.selector.shared_start()
    if not shared_start:
        return 0
    shared_rounds, _ = shared_start
    return min(shared_rounds, recipe.training.rounds)


def digest_of_warmup(inputs: RunInputs, recipe: Recipe, partition: Partition) -> str | None:
    """Digest all that decides the supervised warm-up, if the run has rounds that follow one."""
    warmup = recipe.method.warmup()
    if not (warmup and recipe.training.rounds):
        return None
    provenance = inputs.run.record.provenance
    partition_bytes = [
        None if array is None else array.tobytes() for array in vars(partition).values()
    ]
    deciding = [
        recipe.seed,
        warmup.adapt(recipe.training),
        type(warmup),
        warmup.settings,
        inputs.job.references["model"],
        provenance.data_checksum,
        provenance.pretrained_checksum,
        partition_bytes,
        device_for(inputs.run),
    ]
    return digest(repr(deciding))


def estimated_memory_mb(
    recipe: Recipe, data: Prepared, split: PartitionSettings, clients: int
) -> int:
    train_images = len(data.train_labels)
    federation = cost.federation_of(split, recipe.training, train_images, recipe.method)
    algorithm = cost.Algorithm(recipe.method, recipe.selector, recipe.optimiser)
    images_mb = (data.train_images.nbytes + data.test_images.nbytes) / 1e6
    model_mb = profile_of(recipe.training).megabytes
    return cost.memory_megabytes(federation, clients, algorithm, train_images, images_mb, model_mb)
