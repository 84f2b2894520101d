"""What settings, and the files of studies and sweeps, are called."""

import re
import unicodedata
from typing import Any

from fedrepro.store.manifest import StudyEntry, VariantEntry


def slug(name: str) -> str:
    """A part of a file name, of lower-case letters, digits and hyphens alone."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub("[^a-z0-9]+", "-", letters.lower())[:60].strip("-") or "unnamed"


def slugs(names: list[str]) -> list[str]:
    """Return a distinct slug for each name."""
    taken: list[str] = []
    for candidate in map(slug, names):
        while candidate in taken:
            candidate += f"-{len(taken) + 1}"
        taken.append(candidate)
    return taken


def settings_text(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def sweep_identity(variant: VariantEntry) -> str:
    """Return what is the same for all the values of one sweep."""
    swept = tuple(f"{name}." for name in variant.sweep)  # `optimiser.mu` goes with `optimiser`
    fixed = sorted(item for item in variant.changes.items() if not f"{item[0]}.".startswith(swept))
    return repr((variant.method, list(variant.sweep), fixed))


def sweeps_of(study: StudyEntry) -> dict[str, list[VariantEntry]]:
    """Return the variants of each sweep, by its name in files."""
    groups: dict[str, list[VariantEntry]] = {}
    for variant in study.variants:
        if variant.sweep:
            groups.setdefault(sweep_identity(variant), []).append(variant)
    names = slugs([" ".join(variants[0].sweep) for variants in groups.values()])
    return dict(zip(names, groups.values(), strict=True))
