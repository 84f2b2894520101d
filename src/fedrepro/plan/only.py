"""The runs that `only` singles out."""

from fedrepro.errors import InputError, suggestion
from fedrepro.store.manifest import RunEntry, StudyEntry


def tags_of(study: StudyEntry, run: RunEntry) -> dict[str, set[str]]:
    experiment = {study.experiment, study.experiment.split("/")[1]}
    joined = (str(run.changes[k]).lower() for k in ("selector", "optimiser") if k in run.changes)
    return {
        "study": {study.name.lower(), study.paper, *experiment},
        "method": {run.method.lower(), run.label.lower(), *joined},
        "seed": {str(run.seed)},
    }


def chosen_runs(studies: list[StudyEntry], only: str | list[str]) -> list[RunEntry]:
    """Those with one of the named studies, one of the named methods and one of the named seeds."""
    tagged = [(run, tags_of(study, run)) for study in studies for run in study.runs]
    # A bare `fedcor` is the paper, so studies come last and win.
    meanings = {
        word: (kind, name)
        for kind in ("seed", "method", "study")
        for name in set().union(*(tags[kind] for _, tags in tagged))
        for word in (name, f"{kind}={name}")
    }
    wanted: dict[str, set[str]] = {}
    for typed in map(str.lower, [only] if isinstance(only, str) else only):
        for word in map(str.strip, [typed] if typed.strip() in meanings else typed.split(",")):
            if word not in meanings:
                hint = suggestion(
                    word, (each for each in meanings if ("=" in each) == ("=" in word))
                )
                raise InputError(
                    f"only: no paper, experiment, study, method or seed is '{word}'. {hint}"
                )
            kind, name = meanings[word]
            wanted.setdefault(kind, set()).add(name)
    runs = [run for run, tags in tagged if all(wanted[kind] & tags[kind] for kind in wanted)]
    if not runs:
        parts = (f"the {kind} {' or '.join(sorted(names))}" for kind, names in wanted.items())
        raise InputError(f"only: no run has {' and '.join(parts)}.")
    return runs
