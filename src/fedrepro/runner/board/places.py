"""Where each run lies under `tensorboard/`, which is also its name in TensorBoard."""

import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

from fedrepro.jobs.job import digest
from fedrepro.store.manifest import Manifest

RESERVED = '/\\:*?"<>|~'
"""Some file system refuses each of these, but for the last, which sets off a digest."""
LONGEST_NAME_BYTES = 200


def places_by_key(manifest: Manifest) -> dict[str, list[Path]]:
    """Return STUDY/LABEL/seed-N for each study and label that lists a run."""
    places = defaultdict(list)
    studies = folder_names([study.name for study in manifest.studies])
    for study in manifest.studies:
        labels = folder_names([variant.label for variant in study.variants])
        for run in study.runs:
            places[run.key].append(Path(studies[study.name], labels[run.label], f"seed-{run.seed}"))
    return dict(places)


def folder_names(names: list[str]) -> dict[str, str]:
    """Keep each name if it can be a folder's. Any other ends in a digest, and so stays distinct."""
    spellings = Counter(map(folded, names))
    folders = {}
    for name in names:
        folder = made_safe(name)
        if folder != name or spellings[folded(name)] > 1:
            folder += f"~{digest(name)[:8]}"
        folders[name] = folder
    return folders


def made_safe(name: str) -> str:
    letters = ["_" if letter in RESERVED or not letter.isprintable() else letter for letter in name]
    start = "".join(letters).encode()[:LONGEST_NAME_BYTES]
    return start.decode(errors="ignore").strip(". ") or "_"


def folded(name: str) -> str:
    """macOS tells apart neither cases nor two ways to write an accent."""
    return unicodedata.normalize("NFD", name).casefold()
