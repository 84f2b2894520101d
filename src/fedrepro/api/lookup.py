"""Finds the one run that a user means by a study, a method and a seed. Any may be left out."""

from pathlib import Path
from typing import NamedTuple

from fedrepro.analysis.comparison import chosen_variants
from fedrepro.analysis.stored_results import load_results
from fedrepro.analysis.study_results import results_by_study
from fedrepro.errors import InputError, few_of, suggestion
from fedrepro.privacy import without_paths
from fedrepro.store.manifest import Manifest, RunEntry, StudyEntry


class RunInStudy(NamedTuple):
    """A run is paired here with the name of the study that lists it."""

    study: str
    run: RunEntry


class SweepInStudy(NamedTuple):
    """A tuned sweep is paired here with the name of the study that lists it."""

    study: str
    name: str
    labels: list[str]


def find_run(
    manifest: Manifest, study: str | None, method: str | None, seed: int | None
) -> RunEntry:
    """Return the only run that fits. `method` is a label, or a method's name."""
    names = [entry.name for entry in manifest.studies]
    if study is not None and study not in names:
        raise InputError(f"There is no study '{study}'. {suggestion(str(study), names)}")

    listed = []
    for entry in studies_named(manifest, study):
        listed += [RunInStudy(entry.name, run) for run in entry.runs if seed in (None, run.seed)]
    if not listed:
        owner = f"Study {study!r}" if study else manifest.name
        raise InputError(f"{owner} has no seed {seed}.")

    fitting = listed if method is None else runs_of(method, listed)
    keys = {run.key for _, run in fitting}
    if len(keys) > 1:
        raise InputError(f"{len(fitting)} runs fit. Choose {what_to_choose(fitting)}.")
    return fitting[0].run


def studies_named(manifest: Manifest, name: str | None) -> list[StudyEntry]:
    """Return the study of this name, or all studies if there is no name."""
    return [study for study in manifest.studies if name in (None, study.name)]


def runs_of(method: str, listed: list[RunInStudy]) -> list[RunInStudy]:
    """Return the runs that have `method` as their label, or else as their method's name."""
    spellings = (method, without_paths(method))  # a manifest has no paths of the user's
    by_label = [candidate for candidate in listed if candidate.run.label in spellings]
    by_name = [candidate for candidate in listed if candidate.run.method in spellings]
    if not (by_label or by_name):
        labels = dict.fromkeys(run.label for _, run in listed)
        raise InputError(f"'{method}' names no run. Use one of these labels: {'; '.join(labels)}")
    return by_label or by_name


def what_to_choose(fitting: list[RunInStudy]) -> str:
    """Say which of the study, the method and the seed these runs differ in, and their values."""
    values = {
        "study": [repr(study) for study, _ in fitting],
        "method": [repr(run.label) for _, run in fitting],
        "seed": [str(run.seed) for _, run in fitting],
    }
    choices = []
    for argument in values:
        distinct = dict.fromkeys(values[argument])
        if len(distinct) > 1:
            choices.append(f"the {argument} ({few_of(distinct, 20)})")
    return ", and ".join(choices)


def tuned_label(folder: Path, study: str | None, method: str | None) -> str | None:
    """Return the label of the value that was chosen, if `method` names a tuned sweep."""
    sweeps = []
    for entry in studies_named(Manifest.read(folder), study):
        if any(run.label == method for run in entry.runs):
            return None
        sweeps += sweeps_named(entry, method)
    if not sweeps:
        return None
    if len(sweeps) > 1:
        choices = few_of(f"'{sweep.name}' in {sweep.study}" for sweep in sweeps)
        raise InputError(f"Several studies or problems tune '{method}'. Choose one: {choices}.")

    [sweep] = sweeps
    by_name = {results.name: results for results in results_by_study(load_results(folder))}
    for variant in chosen_variants(by_name[sweep.study]):
        if variant.label in sweep.labels:
            return variant.label
    raise InputError(f"'{method}' has no chosen value, as its grid is unfinished.")


def sweeps_named(study: StudyEntry, method: str | None) -> list[SweepInStudy]:
    """Return the tuned sweeps whose name is `method`, or else whose variants' title is."""
    if method in study.tuned:
        return [SweepInStudy(study.name, method, study.tuned[method])]
    titles = {variant.label: variant.title for variant in study.variants}
    sweeps = [SweepInStudy(study.name, name, labels) for name, labels in study.tuned.items()]
    return [sweep for sweep in sweeps if titles[sweep.labels[0]] == method]
