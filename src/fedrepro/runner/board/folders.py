"""Names each run's folder under `tensorboard/`. TensorBoard shows the run by that name."""

import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

from fedrepro.jobs.job import digest
from fedrepro.store.manifest import Manifest

RESERVED = '/\\:*?"<>|~'
"""Each of these characters is refused by some file system, except `~`, which starts a digest."""
LONGEST_NAME_BYTES = 200


def folders_by_key(manifest: Manifest) -> dict[str, list[Path]]:
    """Return STUDY/LABEL/seed-N for each study and label that lists a run."""
    folders = defaultdict(list)
    study_folders = folder_names([study.name for study in manifest.studies])
    for study in manifest.studies:
        label_folders = folder_names([variant.label for variant in study.variants])
        for run in study.runs:
            folder = Path(study_folders[study.name], label_folders[run.label], f"seed-{run.seed}")
            folders[run.key].append(folder)
    return dict(folders)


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
    """Return a name as any file system would take it."""
    safe = "".join(map(safe_character, name))
    shortened = safe.encode()[:LONGEST_NAME_BYTES].decode(errors="ignore")
    return shortened.strip(". ") or "_"


def safe_character(character: str) -> str:
    if character in RESERVED or not character.isprintable():
        return "_"
    return character


def folded(name: str) -> str:
    """Return a name as macOS compares it, ignoring case and how an accent is written."""
    return unicodedata.normalize("NFD", name).casefold()
