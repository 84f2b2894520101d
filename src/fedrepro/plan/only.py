"""Picks the runs that the setting `only` singles out."""

from collections import defaultdict
from typing import NamedTuple

from fedrepro.errors import InputError, suggestion
from fedrepro.store.manifest import RunEntry, StudyEntry

KINDS = ("seed", "method", "study")
"""If a name is of several kinds, the last kind wins, so a bare `fedcor` means the paper."""

NamesByKind = dict[str, set[str]]


class Meaning(NamedTuple):
    """A meaning is what one word of `only` stands for, such as the seed 3."""

    kind: str
    name: str


def chosen_runs(studies: list[StudyEntry], only: str | list[str]) -> list[RunEntry]:
    """Return the runs whose study, method and seed are each among those that `only` names."""
    named_runs = []
    for study in studies:
        named_runs += [(run, names_of(study, run)) for run in study.runs]
    meanings = meanings_of_words([names for _, names in named_runs])
    wanted = wanted_names(only, meanings)
    runs = [run for run, names in named_runs if has_one_of_each_kind(names, wanted)]
    if not runs:
        demands = [f"the {kind} {' or '.join(sorted(names))}" for kind, names in wanted.items()]
        raise InputError(f"only: no run has {' and '.join(demands)}.")
    return runs


def names_of(study: StudyEntry, run: RunEntry) -> NamesByKind:
    """Return all the names by which a user can ask for this run."""
    short_experiment = study.experiment.split("/")[1]
    methods = {run.method.lower(), run.label.lower()}
    for role in ("selector", "optimiser"):
        if role in run.changes:
            methods.add(str(run.changes[role]).lower())
    return {
        "study": {study.name.lower(), study.paper, study.experiment, short_experiment},
        "method": methods,
        "seed": {str(run.seed)},
    }


def meanings_of_words(names_of_runs: list[NamesByKind]) -> dict[str, Meaning]:
    """Return every word that `only` accepts. A name may stand bare, or as in `seed=3`."""
    meanings = {}
    for kind in KINDS:
        known: set[str] = set()
        for names in names_of_runs:
            known |= names[kind]
        for name in known:
            meanings[name] = Meaning(kind, name)
            meanings[f"{kind}={name}"] = Meaning(kind, name)
    return meanings


def wanted_names(only: str | list[str], meanings: dict[str, Meaning]) -> NamesByKind:
    """Return the names that the user asked for, and refuse a word that means nothing."""
    wanted = defaultdict(set)
    for word in words_in(only, meanings):
        if word not in meanings:
            has_kind = "=" in word
            alike = [known for known in meanings if ("=" in known) == has_kind]
            raise InputError(
                f"only: no paper, experiment, study, method or seed is '{word}'. "
                f"{suggestion(word, alike)}"
            )
        kind, name = meanings[word]
        wanted[kind].add(name)
    return wanted


def words_in(only: str | list[str], meanings: dict[str, Meaning]) -> list[str]:
    """Split `only` at its commas, but keep whole a label that has a comma of its own."""
    entries = [only] if isinstance(only, str) else only
    words = []
    for typed in entries:
        entry = typed.lower().strip()
        if entry in meanings:
            words.append(entry)
        else:
            words += [word.strip() for word in entry.split(",")]
    return words


def has_one_of_each_kind(names: NamesByKind, wanted: NamesByKind) -> bool:
    return all(names[kind] & wanted[kind] for kind in wanted)
