"""Finds a stored run's own classes among those that `--config` names."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, product
from pathlib import Path

from fedrepro.errors import InputError
from fedrepro.jobs.job import digest
from fedrepro.jobs.reads import content
from fedrepro.plan.keys import code_of
from fedrepro.plugins.fingerprint import Fingerprinter
from fedrepro.plugins.loading import Reference
from fedrepro.verification.inputs import NotChecked, built_in_references
from fedrepro.verification.stored import StoredRun

Cast = dict[str, Reference]
"""A class for each role that a user's code had in a run."""


class GivenCode:
    """Takes the very code that a run was trained with, or else the only code that bears its name.

    Code that was altered is so checked too, and shows itself by its numbers.
    """

    def __init__(self, file_name: str, references: list[Reference], runs: list[StoredRun]) -> None:
        self.file_name = file_name
        self.references = references
        self.fingerprint = cache(Fingerprinter())
        self.recognised: set[Reference] = set()
        """The classes that are just as some stored run had them."""
        for run in {run.method: run for run in runs if run.own_parts}.values():
            for cast in self.unaltered(run):
                self.recognised.update(cast.values())

    def of(self, run: StoredRun) -> Cast:
        unaltered = list(self.unaltered(run))
        if unaltered:
            return by_what_it_read(run, unaltered)
        cast = {role: self.by_name(name) for role, name in run.own_parts.items()}
        if self.recognised.issuperset(cast.values()):
            names = ", ".join(run.own_parts.values())
            raise NotChecked(
                f"its code, {names}, is in {self.file_name} only in the version of another run"
            )
        return cast

    def namesakes(self, name: str) -> list[Reference]:
        ending = ":" + name.rpartition(":")[2]
        return [reference for reference in self.references if reference.target.endswith(ending)]

    def by_name(self, name: str) -> Reference:
        named = self.namesakes(name)
        if not named:
            raise NotChecked(f"its code, {name}, is not named in {self.file_name}")
        fitting = [reference for reference in named if reference not in self.recognised] or named
        fitting = [reference for reference in fitting if reference.target == name] or fitting
        if len(fitting) > 1:
            files = " or ".join(str(reference.source) for reference in fitting)
            raise NotChecked(f"its code, {name}, may be in {files}. List only one of them")
        if not Path(fitting[0].source).is_file():
            raise NotChecked(f"its code, {name}, is not at hand: there is no {fitting[0].source}")
        return fitting[0]

    def unaltered(self, run: StoredRun) -> Iterator[Cast]:
        for references in product(*map(self.namesakes, run.own_parts.values())):
            cast = dict(zip(run.own_parts, references, strict=True))
            if self.is_code_of(run, cast):
                yield cast

    def is_code_of(self, run: StoredRun, cast: Cast) -> bool:
        """Whether it gives the part of the run's signature that stands for code."""
        references = (built_in_references(run) | cast).values()
        sources = ("fedrepro.steps.train", *(reference.source for reference in references))
        try:
            files = self.fingerprint(sources)
        except InputError:  # a file is missing, or is not Python
            return False
        stored_names = {
            Path(reference.source).name: run.parts[role].rpartition(":")[0]
            for role, reference in cast.items()
        }
        code = code_of(sources, {stored_names.get(name, name): files[name] for name in files})
        # A record does not say which of its corrections are its own, and which are its inputs'.
        return any(
            digest(code | dict.fromkeys(corrections, "corrected")) == run.record.provenance.code
            for corrections in subsets(run.record.corrections)
        )


def by_what_it_read(run: StoredRun, casts: list[Cast]) -> Cast:
    """The same code may lie in two folders, and read other files beside it in each."""
    reads = run.record.reads
    if len(casts) > 1 and "elsewhere" in reads:
        names = ", ".join(run.own_parts.values())
        raise NotChecked(f"its code, {names}, lies in several folders. List only one of them")

    def files_alike(cast: Cast) -> int:
        folders = [Path(reference.source).parent for reference in cast.values()]
        pairs = product(folders, reads)
        return sum(content(str(folder / Path(name).name)) == reads[name] for folder, name in pairs)

    return max(casts, key=files_alike)


def subsets(names: list[str]) -> Iterator[tuple[str, ...]]:
    for size in range(len(names) + 1):
        yield from combinations(names, size)
