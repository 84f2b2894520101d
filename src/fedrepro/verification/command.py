"""Checks a sample of a folder's runs, and says how each came out."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from fedrepro.errors import InputError
from fedrepro.plugins import loading
from fedrepro.store.copies import stores_in
from fedrepro.verification import machines
from fedrepro.verification.cache_supplier import CacheSupplier
from fedrepro.verification.check import Check
from fedrepro.verification.config_supplier import ConfigSupplier, read_config
from fedrepro.verification.data import DataFinder
from fedrepro.verification.inputs import Supplier
from fedrepro.verification.judging import CheckOutcome
from fedrepro.verification.sample import Extent, Sample, Unchecked, sample_of
from fedrepro.verification.stored import StoredRun, stored_runs
from fedrepro.verification.workers import Capacity, carrying_out


def verify(
    folder: Path, config: Path | None, data_dir: Path | None, extent: Extent, capacity: Capacity
) -> Counter[str]:
    """Print each outcome in its turn, and return how many there were of each kind."""
    stores = stores_in(folder, "verify")
    if data_dir and not data_dir.is_dir():
        raise InputError(f"--data-dir: {data_dir} is not a folder.")
    data_dirs = [data_dir] if data_dir else []
    contents = read_config(config) if config else None
    if contents and contents.data_dir:
        data_dirs.append(contents.data_dir)
    runs_by_store = {store: stored_runs(store) for store in stores}

    with TemporaryDirectory() as scratch:
        finder = DataFinder(data_dirs, Path(scratch))
        supplier: Supplier
        if contents:
            all_runs = list(chain.from_iterable(runs_by_store.values()))
            supplier = ConfigSupplier(contents, finder, all_runs)
        else:
            supplier = CacheSupplier(finder, folder)
        samples = {
            store: sample_of(runs, supplier, extent) for store, runs in runs_by_store.items()
        }
        loading.forget()  # Otherwise the workers would start with users' folders on their path.
        with carrying_out(checks_in(samples.values()), capacity) as outcomes:
            return report(samples, outcomes)


def checks_in(samples: Iterable[Sample]) -> list[Check]:
    return [item for item in chain.from_iterable(samples) if isinstance(item, Check)]


def report(samples: dict[Path, Sample], outcomes: Iterator[CheckOutcome]) -> Counter[str]:
    """Print and count the outcomes of each store's runs. `outcomes` has those of the checks."""
    tally: Counter[str] = Counter()
    for store, sample in samples.items():
        print(store, flush=True)
        for item in sample:
            if isinstance(item, Unchecked):
                outcome = CheckOutcome("not checked", item.reason)
            else:
                outcome = next(outcomes)
            print_outcome(item.run, outcome)
            tally[outcome.word] += 1
    return tally


def print_outcome(run: StoredRun, outcome: CheckOutcome) -> None:
    print(f"  {run.title}: {outcome.word}: {outcome.reason}.", flush=True)
    if outcome.word != "not checked":
        print(f"    {machines.describe_both(run)}", flush=True)
