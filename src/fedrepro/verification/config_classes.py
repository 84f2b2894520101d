"""Finds a stored run's own classes among those that `--config` names."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, product
from pathlib import Path

from fedrepro.errors import InputError
from fedrepro.jobs.job import digest
from fedrepro.jobs.reads import present_digest
from fedrepro.plan.keys import code_of
from fedrepro.plugins.fingerprint import Fingerprinter
from fedrepro.plugins.loading import Reference
from fedrepro.privacy import HIDDEN_PATH
from fedrepro.verification.inputs import NotChecked, built_in_references
from fedrepro.verification.stored import StoredRun

Classes = dict[str, Reference]
"""Each role that a user's code had in a run is mapped to a class."""


class ClassFinder:
    """The finder takes the very code that trained a run, or else the only code of that name.

    In this way altered code is checked too, and any change shows in its numbers.
    """

    def __init__(self, file_name: str, references: list[Reference], runs: list[StoredRun]) -> None:
        self.file_name = file_name
        self.references = references
        self.fingerprint = cache(Fingerprinter())
        self.recognised: set[Reference] = set()
        """A class is recognised if its code is exactly what some stored run was trained with."""
        one_run_per_method = {run.method: run for run in runs if run.own_parts}
        for run in one_run_per_method.values():
            for classes in self.exact_matches(run):
                self.recognised.update(classes.values())

    def classes_of(self, run: StoredRun) -> Classes:
        """Return the classes with which to train a run again, or else raise NotChecked."""
        matches = self.exact_matches(run)
        if matches:
            return best_by_files_read(run, matches)
        classes = {role: self.only_namesake(name) for role, name in run.own_parts.items()}
        if self.recognised.issuperset(classes.values()):
            raise NotChecked(
                f"{its_code(run)} is in {self.file_name} only in the version of another run"
            )
        return classes

    def namesakes(self, stored_name: str) -> list[Reference]:
        """Return the classes that have the `Name` of a stored `file.py:Name`, in whatever file."""
        _, _, class_name = stored_name.rpartition(":")
        ending = f":{class_name}"
        return [reference for reference in self.references if reference.target.endswith(ending)]

    def only_namesake(self, name: str) -> Reference:
        """Return the one class that may stand in for a stored one, whose very code is not here.

        A class that is no other run's is preferred, and after that one whose file has the name too.
        """
        candidates = self.namesakes(name)
        if not candidates:
            raise NotChecked(f"its code, {name}, is not named in {self.file_name}")
        unrecognised = [candidate for candidate in candidates if candidate not in self.recognised]
        candidates = unrecognised or candidates
        with_same_file_name = [candidate for candidate in candidates if candidate.target == name]
        candidates = with_same_file_name or candidates
        if len(candidates) > 1:
            files = " or ".join(str(candidate.source) for candidate in candidates)
            raise NotChecked(f"its code, {name}, may be in {files}. List only one of them")
        [reference] = candidates
        if not Path(reference.source).is_file():
            raise NotChecked(f"its code, {name}, is not at hand: there is no {reference.source}")
        return reference

    def exact_matches(self, run: StoredRun) -> list[Classes]:
        """Return each choice of classes whose code is just what the run was trained with."""
        candidates_by_role = [self.namesakes(name) for name in run.own_parts.values()]
        matches = []
        for references in product(*candidates_by_role):
            classes = dict(zip(run.own_parts, references, strict=True))
            if self.is_code_of(run, classes):
                matches.append(classes)
        return matches

    def is_code_of(self, run: StoredRun, classes: Classes) -> bool:
        """Return whether these classes give the digest of code that the run recorded."""
        references = built_in_references(run) | classes
        class_sources = [reference.source for reference in references.values()]
        sources = ("fedrepro.steps.train", *class_sources)
        try:
            digests = self.fingerprint(sources)
        except InputError:  # A file is missing, or is not Python.
            return False
        code = code_of(sources, under_stored_names(digests, run, classes))
        # A record does not say which of its corrections are its own, and which are its inputs'.
        for corrections in subsets(run.record.corrections):
            corrected_code = code | dict.fromkeys(corrections, "corrected")
            if digest(corrected_code) == run.record.provenance.code:
                return True
        return False


def under_stored_names(digests: dict[str, str], run: StoredRun, classes: Classes) -> dict[str, str]:
    """Return the files' digests, with each class's file under the name that it had in the run."""
    stored_names = {}
    for role, reference in classes.items():
        stored_file, _, _ = run.parts[role].rpartition(":")
        stored_names[Path(reference.source).name] = stored_file
    return {stored_names.get(name, name): file_digest for name, file_digest in digests.items()}


def best_by_files_read(run: StoredRun, matches: list[Classes]) -> Classes:
    """Choose among copies of a run's code, each of which may read other files beside it."""
    if len(matches) > 1 and HIDDEN_PATH in run.record.reads:
        raise NotChecked(f"{its_code(run)} lies in several folders. List only one of them")
    return max(matches, key=lambda classes: count_files_as_read(run, classes))


def count_files_as_read(run: StoredRun, classes: Classes) -> int:
    """Count the files beside these classes that have the name and content of one the run read."""
    count = 0
    for reference in classes.values():
        folder = Path(reference.source).parent
        for name, stored_content in run.record.reads.items():
            file = folder / Path(name).name
            if present_digest(str(file)) == stored_content:
                count += 1
    return count


def its_code(run: StoredRun) -> str:
    """Name a run's own code, as the subject of a reason."""
    return f"its code, {', '.join(run.own_parts.values())},"


def subsets(names: list[str]) -> Iterator[tuple[str, ...]]:
    for size in range(len(names) + 1):
        yield from combinations(names, size)
