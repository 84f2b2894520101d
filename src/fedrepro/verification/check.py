"""Checks a sample of a folder's runs, and says how each came out."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from fedrepro.data.partition import PartitionSettings
from fedrepro.data.prepared import Prepared
from fedrepro.engine import hardware
from fedrepro.engine.algorithm import Method
from fedrepro.engine.backends import KERNELS
from fedrepro.engine.loop import Recipe
from fedrepro.errors import InputError
from fedrepro.jobs.gpus import wanted_device
from fedrepro.jobs.provenance import our_libraries, rounding
from fedrepro.plan.cost import duration, seconds_of, step_work
from fedrepro.plan.speeds import guessed
from fedrepro.store.cache import CACHE, cache_beside
from fedrepro.store.copies import stores_in
from fedrepro.store.record import TrainingRecord
from fedrepro.verification import inputs
from fedrepro.verification.afresh import Retraining, Stage, Warmups
from fedrepro.verification.inputs import DataFinder, NotChecked
from fedrepro.verification.stored import StoredRun, by_method, stored_runs
from fedrepro.verification.verdicts import Course, Verdict, judge

ROUNDS, SECONDS = 20, 10
"""By default it trains so many rounds after any warm-up, or fewer if they would take longer."""


@dataclass
class Checker:
    finder: DataFinder
    rounds: int | None
    warmup_seconds: float
    warmups: Warmups = field(default_factory=Warmups)

    def sample(self, store: Path, count: int) -> Iterator[tuple[StoredRun, Verdict]]:
        """Check each method's first runs that can be checked, and say why others cannot."""
        caches = [CACHE, store, cache_beside(store)]
        for runs in by_method(list(stored_runs(store))):
            checked = 0
            unchecked: dict[str, StoredRun] = {}
            for run in runs:
                try:
                    check_device(run)
                    yield run, self.check(run, self.finder.of(run, caches))
                except NotChecked as reason:
                    unchecked.setdefault(str(reason), run)
                    continue
                checked += 1
                if checked == count:
                    break
            yield from ((run, Verdict("not checked", why)) for why, run in unchecked.items())

    def check(self, run: StoredRun, data: Prepared) -> Verdict:
        record = run.record
        recipe = inputs.recipe(record)
        rounds = self.rounds_to_train(recipe, data, record.partition["partition"])
        device = hardware.set_up(device_for(run), recipe.training)
        stage = Stage(recipe, data, inputs.partition(run, data), device)
        afresh = Retraining(stage, rounds, self.warmups)
        stored = Course(run.ended.rows(), record.diverged_round)
        return judge(afresh.course(), stored, rounds_alike(record, device), afresh.twins())

    def rounds_to_train(self, recipe: Recipe, data: Prepared, split: dict[str, object]) -> int:
        """A warm-up shows nothing of the method, so by default the check goes past it."""

        def seconds(method: Method) -> float:
            """This is the guess, so that every machine checks the same rounds."""
            sizes = len(data.train_labels), len(data.test_labels)
            work = step_work(PartitionSettings.model_validate(split), training, *sizes, method)
            return seconds_of(work, guessed(training))

        training, warmup = recipe.training, recipe.method.warmup()
        step = seconds(warmup if warmup and not training.rounds else recipe.method)
        shared = recipe.selector.shared_start()
        shared_rounds = min(shared[0], training.rounds) if shared and not self.rounds else 0
        before = shared_rounds * step
        if warmup and training.rounds:
            before += training.warmup_epochs * seconds(warmup)
        if before > self.warmup_seconds:
            raise NotChecked(f"its warm-up would take roughly {duration(before)}")
        return self.rounds or shared_rounds + max(1, min(ROUNDS, int(SECONDS / step)))


def rounds_alike(record: TrainingRecord, device: torch.device) -> bool:
    """Whether this machine has the run's processor, libraries and kernels, and so its bits."""
    there = record.provenance
    may_vary = device.type == "cuda" and not record.settings["training"].get("deterministic", True)
    of_own_code = there.libraries.keys() - our_libraries(device).keys()
    has_their_versions = all(installed(name) == there.libraries[name] for name in of_own_code)
    return there.rounding == rounding(device) and has_their_versions and not may_vary


def installed(package: str) -> str | None:
    with suppress(PackageNotFoundError):
        return version(package)
    return None


def was_on_a_gpu(run: StoredRun) -> bool:
    """A run that ends with its warm-up records the CPU as its device, wherever that was trained."""
    machines = run.record.provenance.hardware.split("; ")
    return not all(map(hardware.is_a_processor, machines))


def device_for(run: StoredRun) -> str:
    return wanted_device("auto" if was_on_a_gpu(run) else "cpu")


def check_device(run: StoredRun) -> None:
    is_bfloat16 = run.record.provenance.precision == "bfloat16"
    if is_bfloat16 and was_on_a_gpu(run) and device_for(run) == "cpu":
        raise NotChecked("it was trained in bfloat16 on a GPU, and a CPU rounds that otherwise")


def verify(
    folder: Path, runs: int, rounds: int | None, warmup_minutes: float, data_dir: Path | None
) -> Counter[str]:
    """Prints each verdict as it comes, and returns how many there were of each."""
    tally: Counter[str] = Counter()
    stores = stores_in(folder, "verify")
    if data_dir and not data_dir.is_dir():
        raise InputError(f"--data-dir: {data_dir} is not a folder.")
    with TemporaryDirectory() as scratch:
        checker = Checker(DataFinder(data_dir, Path(scratch)), rounds, 60 * warmup_minutes)
        for store in stores:
            print(store, flush=True)
            for run, verdict in checker.sample(store, runs):
                tally[verdict.word] += 1
                print(f"  {run.title}: {verdict.word}: {verdict.reason}.", flush=True)
                if verdict.word != "not checked":
                    print(f"    {machines(run)}", flush=True)
    return tally


def machines(run: StoredRun) -> str:
    there = run.record.provenance
    device = hardware.chosen_device(device_for(run))
    torch_there, torch_here = there.libraries.get("torch"), hardware.builds(device)["torch"]
    return (
        f"There: {there.hardware}, torch {torch_there}, kernels {there.kernels or 'unknown'}. "
        f"Here: {hardware.describe(device)}, torch {torch_here}, kernels {KERNELS}."
    )
