"""Chooses which of a folder's runs to check, and how far. It trains nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

from fedrepro.data.partition import Partition, PartitionSettings
from fedrepro.data.prepared import Prepared
from fedrepro.engine.algorithm import Method
from fedrepro.engine.loop import Recipe
from fedrepro.jobs.job import digest
from fedrepro.plan import cost
from fedrepro.plan.speeds import guessed, profile_of
from fedrepro.verification.check import Check, device_for, was_on_a_gpu
from fedrepro.verification.inputs import Inputs, NotChecked, Supplier, inputs_of
from fedrepro.verification.stored import StoredRun, by_method

ROUNDS, SECONDS = 20, 10
"""By default it trains so many rounds after any warm-up, or fewer if they would take longer."""


@dataclass(frozen=True)
class Extent:
    """How much the user has asked to have checked."""

    runs: int
    rounds: int | None
    warmup_seconds: float


@dataclass(frozen=True)
class Unchecked:
    run: StoredRun
    reason: str


def sample(
    stored: list[StoredRun], supplier: Supplier, extent: Extent
) -> Iterator[Check | Unchecked]:
    """Yield each method's first runs that can be checked, and say why others cannot."""
    for runs in by_method(stored):
        chosen = 0
        unchecked: dict[str, StoredRun] = {}
        for run in runs:
            try:
                check_device(run)
                yield check_of(inputs_of(run, supplier), extent)
            except NotChecked as reason:
                unchecked.setdefault(str(reason), run)
                continue
            chosen += 1
            if chosen == extent.runs:
                break
        yield from (Unchecked(run, reason) for reason, run in unchecked.items())


def check_device(run: StoredRun) -> None:
    is_bfloat16 = run.record.provenance.precision == "bfloat16"
    if is_bfloat16 and was_on_a_gpu(run) and device_for(run) == "cpu":
        raise NotChecked("it was trained in bfloat16 on a GPU, and a CPU rounds that otherwise")


def check_of(inputs: Inputs, extent: Extent) -> Check:
    data = Prepared.load(inputs.data_folder)
    split = PartitionSettings.model_validate(inputs.run.record.partition["partition"])
    with inputs.loaded() as recipe:
        rounds = rounds_to_train(recipe, data, split, extent)
        partition = inputs.partition(data)
        warmup = name_of_warmup(inputs, recipe, partition)
        memory_mb = memory_of(recipe, data, split, clients=len(partition.labelled))
    return Check(inputs, rounds, warmup, recipe.training.threads, memory_mb)


def rounds_to_train(
    recipe: Recipe, data: Prepared, split: PartitionSettings, extent: Extent
) -> int:
    """A warm-up shows nothing of the method, so by default the check goes past it."""

    def seconds(method: Method) -> float:
        """This is the guess, so that every machine checks the same rounds."""
        sizes = len(data.train_labels), len(data.test_labels)
        work = cost.step_work(split, training, *sizes, method)
        return cost.seconds_of(work, guessed(training))

    training, warmup = recipe.training, recipe.method.warmup()
    step = seconds(warmup if warmup and not training.rounds else recipe.method)
    shared = recipe.selector.shared_start()
    shared_rounds = min(shared[0], training.rounds) if shared and not extent.rounds else 0
    before = shared_rounds * step
    if warmup and training.rounds:
        before += training.warmup_epochs * seconds(warmup)
    if before > extent.warmup_seconds:
        raise NotChecked(f"its warm-up would take roughly {cost.duration(before)}")
    return extent.rounds or shared_rounds + max(1, min(ROUNDS, int(SECONDS / step)))


def name_of_warmup(inputs: Inputs, recipe: Recipe, partition: Partition) -> str | None:
    """Digest all that decides the supervised warm-up, if the run has rounds that follow one."""
    warmup = recipe.method.warmup()
    if not (warmup and recipe.training.rounds):
        return None
    provenance = inputs.run.record.provenance
    checksums = provenance.data_checksum, provenance.pretrained_checksum
    dealt = [None if each is None else each.tobytes() for each in vars(partition).values()]
    settings = recipe.seed, warmup.adapt(recipe.training), type(warmup), warmup.settings
    model = inputs.job.references["model"]
    return digest(repr((settings, model, checksums, dealt, device_for(inputs.run))))


def memory_of(recipe: Recipe, data: Prepared, split: PartitionSettings, clients: int) -> int:
    """Estimate the megabytes that its training takes."""
    train = len(data.train_labels)
    federation = cost.federation_of(split, recipe.training, train, recipe.method)
    algorithm = cost.Algorithm(recipe.method, recipe.selector, recipe.optimiser)
    images_mb = (data.train_images.nbytes + data.test_images.nbytes) / 1e6
    model_mb = profile_of(recipe.training).megabytes
    return cost.memory_megabytes(federation, clients, algorithm, train, images_mb, model_mb)
