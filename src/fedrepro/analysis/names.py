"""What the files of studies and sweeps are called."""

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
