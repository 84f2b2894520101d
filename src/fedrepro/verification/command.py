"""Checks a sample of a folder's runs, and says how each came out."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from fedrepro.engine import hardware
from fedrepro.engine.backends import KERNELS
from fedrepro.errors import InputError
from fedrepro.plugins import loading
from fedrepro.store.copies import stores_in
from fedrepro.verification.check import Check, device_for
from fedrepro.verification.data import DataFinder
from fedrepro.verification.given import Given, read_given
from fedrepro.verification.inputs import Supplier
from fedrepro.verification.own_cache import OwnCache
from fedrepro.verification.sample import Extent, Unchecked, sample
from fedrepro.verification.stored import StoredRun, stored_runs
from fedrepro.verification.verdicts import Verdict
from fedrepro.verification.workers import Room, verdicts_on


def verify(
    folder: Path, config: Path | None, data_dir: Path | None, extent: Extent, room: Room
) -> Counter[str]:
    """Print each verdict in its turn, and return how many there were of each."""
    tally: Counter[str] = Counter()
    stores = stores_in(folder, "verify")
    if data_dir and not data_dir.is_dir():
        raise InputError(f"--data-dir: {data_dir} is not a folder.")
    file = read_given(config) if config else None
    data_dirs = [path for path in (data_dir, file.data_dir if file else None) if path]
    runs = {store: list(stored_runs(store)) for store in stores}
    with TemporaryDirectory() as scratch:
        finder = DataFinder(data_dirs, Path(scratch))
        supplier: Supplier = OwnCache(finder, folder)
        if file:
            supplier = Given(file, finder, list(chain(*runs.values())))
        samples = {store: list(sample(runs[store], supplier, extent)) for store in stores}
        checks = [chosen for chosen in chain(*samples.values()) if isinstance(chosen, Check)]
        loading.forget()  # or the workers would start with users' folders on their path
        with verdicts_on(checks, room) as verdicts:
            for store in stores:
                print(store, flush=True)
                tally.update(announce(chosen, verdicts) for chosen in samples[store])
    return tally


def announce(chosen: Check | Unchecked, verdicts: Iterator[Verdict]) -> str:
    """Print how a run came out, and return the word for that."""
    verdict = next(verdicts) if isinstance(chosen, Check) else Verdict("not checked", chosen.reason)
    print(f"  {chosen.run.title}: {verdict.word}: {verdict.reason}.", flush=True)
    if verdict.word != "not checked":
        print(f"    {machines(chosen.run)}", flush=True)
    return verdict.word


def machines(run: StoredRun) -> str:
    there = run.record.provenance
    device = hardware.chosen_device(device_for(run))
    torch_there, torch_here = there.libraries.get("torch"), hardware.builds(device)["torch"]
    return (
        f"There: {there.hardware}, torch {torch_there}, kernels {there.kernels or 'unknown'}. "
        f"Here: {hardware.describe(device)}, torch {torch_here}, kernels {KERNELS}."
    )
