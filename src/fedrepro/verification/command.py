"""Checks a sample of a folder's runs, and says how each came out."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from fedrepro.engine import hardware
from fedrepro.engine.backends import KERNELS
from fedrepro.errors import InputError
from fedrepro.store.copies import stores_in
from fedrepro.verification.check import Check, device_for
from fedrepro.verification.inputs import DataFinder
from fedrepro.verification.sample import Extent, Unchecked, sample
from fedrepro.verification.stored import StoredRun
from fedrepro.verification.verdicts import Verdict
from fedrepro.verification.workers import Room, verdicts_on


def verify(folder: Path, data_dir: Path | None, extent: Extent, room: Room) -> Counter[str]:
    """Print each verdict in its turn, and return how many there were of each."""
    tally: Counter[str] = Counter()
    stores = stores_in(folder, "verify")
    if data_dir and not data_dir.is_dir():
        raise InputError(f"--data-dir: {data_dir} is not a folder.")
    with TemporaryDirectory() as scratch:
        finder = DataFinder(data_dir, Path(scratch))
        samples = {store: list(sample(store, finder, extent)) for store in stores}
        checks = [each for chosen in samples.values() for each in chosen if isinstance(each, Check)]
        with verdicts_on(checks, room) as verdicts:
            for store, chosen in samples.items():
                print(store, flush=True)
                tally.update(announce(each, verdicts) for each in chosen)
    return tally


def announce(chosen: Check | Unchecked, verdicts: Iterator[Verdict]) -> str:
    """Print how a run came out, and return the word for that."""
    run = chosen.run
    if isinstance(chosen, Unchecked):
        print(f"  {run.title}: not checked: {chosen.reason}.", flush=True)
        return "not checked"
    verdict = next(verdicts)
    print(f"  {run.title}: {verdict.word}: {verdict.reason}.", flush=True)
    print(f"    {machines(run)}", flush=True)
    return verdict.word


def machines(run: StoredRun) -> str:
    there = run.record.provenance
    device = hardware.chosen_device(device_for(run))
    torch_there, torch_here = there.libraries.get("torch"), hardware.builds(device)["torch"]
    return (
        f"There: {there.hardware}, torch {torch_there}, kernels {there.kernels or 'unknown'}. "
        f"Here: {hardware.describe(device)}, torch {torch_here}, kernels {KERNELS}."
    )
