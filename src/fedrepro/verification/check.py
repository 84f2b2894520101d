"""Checks a sample of a folder's runs, and says how each came out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory

from fedrepro.data.partition import PartitionSettings
from fedrepro.data.prepared import Prepared
from fedrepro.engine import hardware
from fedrepro.engine.algorithm import Method
from fedrepro.engine.loop import Recipe
from fedrepro.engine.state import RunState
from fedrepro.errors import InputError
from fedrepro.jobs.gpus import wanted_device
from fedrepro.plan.cost import duration, seconds_of, step_work
from fedrepro.plan.speeds import guessed
from fedrepro.store.cache import CACHE
from fedrepro.store.copies import stores_in
from fedrepro.store.folder import cache_beside
from fedrepro.store.integrity import Record
from fedrepro.verification import inputs
from fedrepro.verification.afresh import Stage, Twins, rows_of
from fedrepro.verification.inputs import DataFinder, NotChecked
from fedrepro.verification.stored import StoredRun, by_method, by_variant, stored_runs
from fedrepro.verification.verdicts import Verdict, judge

ROUNDS, SECONDS = 20, 10
"""By default it trains so many rounds, or fewer if they would take longer than this."""


@dataclass
class Checker:
    finder: DataFinder
    rounds: int | None
    warmup_seconds: float
    warmups: dict[str, RunState] = field(default_factory=dict)

    def sample(self, store: Path, count: int) -> Iterator[tuple[StoredRun, Verdict]]:
        """For each method, the first runs that can be checked. If none can, the first."""
        stored = list(stored_runs(store))
        seeds, caches = by_variant(stored), [CACHE, store, cache_beside(store)]
        for runs in by_method(stored):
            checked, unchecked = 0, dict[str, StoredRun]()
            for run in runs:
                try:
                    check_device(run)
                    data = self.finder.of(run, caches)
                    yield run, self.check(run, data, seeds[run.variant])
                except NotChecked as reason:
                    unchecked.setdefault(str(reason), run)
                    continue
                if (checked := checked + 1) == count:
                    break
            yield from ((run, Verdict("not checked", why)) for why, run in unchecked.items())

    def check(self, run: StoredRun, data: Prepared, seeds: list[StoredRun]) -> Verdict:
        record = run.result.record
        recipe = inputs.recipe(record)
        rounds = self.rounds_to_train(recipe, data, record["partition"]["partition"])
        device = hardware.set_up(device_for(run), recipe.training)
        stages = self.stages(Stage(recipe, data, inputs.partition(run, data), device), record)
        state = stages[-1].trained(rounds)
        ours, there, here = rows_of(state), record["diverged_round"], state.diverged_round
        if here != there and (here or len(ours) > len(run.result.rows)):
            rounds_of = (f"in round {each}" if each else "not" for each in (there, here))
            return Verdict("different", "it diverged {} there, and {} here".format(*rounds_of))
        stored = [each.result.rows for each in seeds]
        verdict = judge(ours, run.result.rows, stored, Twins(stages, rounds))
        return replace(verdict, reason=f"{verdict.reason}. Both then diverge") if here else verdict

    def stages(self, run: Stage, record: Record) -> list[Stage]:
        """Its warm-up if it has one, which runs share, and its rounds if it has any."""
        if not (warmup := run.warmup):
            return [run]
        if not run.recipe.training.rounds:
            return [warmup]
        recipe, data = warmup.recipe, (run.data.checksum, record["partition"])
        name = repr((recipe.seed, recipe.training, recipe.method.settings, data))
        if name not in self.warmups:
            self.warmups[name] = warmup.trained(inf)
        return [warmup, replace(run, start=self.warmups[name])]

    def rounds_to_train(self, recipe: Recipe, data: Prepared, split: dict[str, object]) -> int:
        def seconds(method: Method) -> float:
            """By the guess, so that every machine checks the same rounds."""
            sizes = len(data.train_labels), len(data.test_labels)
            work = step_work(PartitionSettings.model_validate(split), training, *sizes, method)
            return seconds_of(work, guessed(training))

        training, warmup = recipe.training, recipe.method.warmup()
        before = training.warmup_epochs * seconds(warmup) if warmup else 0
        if training.rounds and before > self.warmup_seconds:
            raise NotChecked(f"its warm-up would take roughly {duration(before)}")
        step = seconds(warmup if warmup and not training.rounds else recipe.method)
        return self.rounds or max(1, min(ROUNDS, int(SECONDS / step)))


def was_on_a_gpu(run: StoredRun) -> bool:
    """A run that ends with its warm-up records the CPU as its device, wherever that was trained."""
    machines = run.result.record["provenance"]["hardware"].split("; ")
    return not all(map(hardware.is_a_processor, machines))


def device_for(run: StoredRun) -> str:
    return wanted_device("auto" if was_on_a_gpu(run) else "cpu")


def check_device(run: StoredRun) -> None:
    is_bfloat16 = run.result.record["provenance"]["precision"] == "bfloat16"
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
    there = run.result.record["provenance"]
    device = hardware.chosen_device(device_for(run))
    return (
        f"There: {there['hardware']}, torch {there['libraries'].get('torch')}. "
        f"Here: {hardware.describe(device)}, torch {hardware.builds(device)['torch']}."
    )
