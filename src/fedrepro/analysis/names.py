"""Makes the names of settings in text, and of studies and sweeps in the names of files."""

import re
import unicodedata
from typing import Any

from fedrepro.store.manifest import Manifest, StudyEntry, VariantEntry

LONGEST_SLUG = 60


def slug(name: str) -> str:
    """Return a part of a file's name, of lower-case letters, digits and hyphens alone."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    hyphenated = re.sub("[^a-z0-9]+", "-", letters.lower())
    return hyphenated[:LONGEST_SLUG].strip("-") or "unnamed"


def slugs(names: list[str]) -> list[str]:
    """Return a distinct slug for each name."""
    taken: list[str] = []
    for candidate in map(slug, names):
        while candidate in taken:
            candidate += f"-{len(taken) + 1}"
        taken.append(candidate)
    return taken


def study_slugs(manifest: Manifest) -> dict[str, str]:
    """Return the slug of each study, by the study's name."""
    names = [study.name for study in manifest.studies]
    return dict(zip(names, slugs(names), strict=True))


def settings_text(settings: dict[str, Any]) -> str:
    """Return settings as text, such as `lr=0.1, rounds=20`."""
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def is_swept(setting: str, variant: VariantEntry) -> bool:
    """Return whether a setting is swept, or is a part of one that is, as `optimiser.mu` may be."""
    return any(setting == name or setting.startswith(f"{name}.") for name in variant.sweep)


def sweep_identity(variant: VariantEntry) -> str:
    """Return a text that all the values of one sweep share, and no other sweep does."""
    fixed = {name: value for name, value in variant.changes.items() if not is_swept(name, variant)}
    return repr((variant.method, list(variant.sweep), sorted(fixed.items())))


def sweeps_among(variants: list[VariantEntry]) -> list[list[VariantEntry]]:
    """Group those of the variants that are values of a sweep, by their sweep."""
    sweeps: dict[str, list[VariantEntry]] = {}
    for variant in variants:
        if variant.sweep:
            sweeps.setdefault(sweep_identity(variant), []).append(variant)
    return list(sweeps.values())


def sweeps_of(study: StudyEntry) -> dict[str, list[VariantEntry]]:
    """Return the variants of each of a study's sweeps, by the sweep's slug."""
    sweeps = sweeps_among(study.variants)
    names = [" ".join(variants[0].sweep) for variants in sweeps]
    return dict(zip(slugs(names), sweeps, strict=True))
