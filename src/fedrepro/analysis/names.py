"""What the files of studies, sweeps and groups of studies are called."""

import re
import unicodedata

from fedrepro.store.manifest import StudyEntry


def slug(name: str) -> str:
    """A part of a file name, of lower-case letters, digits and hyphens alone."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub("[^a-z0-9]+", "-", letters.lower())[:60].strip("-") or "unnamed"


def slugs(names: list[str]) -> list[str]:
    """Distinct ones."""
    taken: list[str] = []
    for each in map(slug, names):
        while each in taken:
            each += f"-{len(taken) + 1}"
        taken.append(each)
    return taken


def sweeps_of(study: StudyEntry) -> dict[str, list[str]]:
    """The labels of swept variants, in groups that differ in their swept settings alone."""
    groups: dict[str, list[str]] = {}
    swept = {run.label: run for run in study.runs if run.sweep}
    for label, run in swept.items():
        fixed = sorted(item for item in run.changes.items() if item[0] not in run.sweep)
        groups.setdefault(repr((run.method, list(run.sweep), fixed)), []).append(label)
    names = slugs([" ".join(swept[labels[0]].sweep) for labels in groups.values()])
    return dict(zip(names, groups.values(), strict=True))


def comparable(studies: list[StudyEntry]) -> dict[str, list[int]]:
    """For each table across studies, the positions of those that all share two or more methods."""
    methods = [set(study.entrants) for study in studies]
    groups: list[list[int]] = []
    for position, own in enumerate(methods):
        fitting = (g for g in groups if len(own.intersection(*(methods[i] for i in g))) > 1)
        if group := next(fitting, None):
            group.append(position)
        else:
            groups.append([position])
    several = enumerate((group for group in groups if len(group) > 1), 1)
    return {"across-studies" + f"-{count}" * (count > 1): group for count, group in several}
