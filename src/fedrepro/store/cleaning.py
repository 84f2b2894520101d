"""Finds the stored jobs that nothing uses."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from fedrepro.data.memo import memo_files
from fedrepro.errors import Damaged
from fedrepro.store.cache import (
    CACHE,
    KEY,
    MEMO,
    NEEDED,
    RESULTS,
    REUSED,
    Artifact,
    artifacts_in,
    optional,
)
from fedrepro.store.integrity import is_whole
from fedrepro.store.manifest import Manifest, is_results_folder


def results_folders() -> Iterator[Path]:
    """All under results/, however deep."""
    seen = {CACHE.resolve()}
    for parent, children, _ in os.walk(RESULTS, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            children.clear()
        elif is_results_folder(Path(parent)):
            yield Path(parent)
        seen.add(real)


def is_pinned(artifact: Artifact) -> bool:
    """Runs with no signature are older than pins. Of those, `fedrepro.train`'s have no log."""
    older = (record := optional(artifact.record)) and "signature" not in record
    return artifact.pin.exists() or bool(older and not artifact.log.exists())


def unused() -> list[Artifact]:
    """What a used job starts from is used too."""
    folders = sorted(results_folders())
    cached = [each for kind in NEEDED for each in artifacts_in(CACHE / kind)]
    copies = [each for kind in CACHE.glob(f"{REUSED}/*") for each in artifacts_in(kind)]
    copies += [each for folder in folders for each in artifacts_in(folder / "unlisted")]

    keys = {run.key for folder in folders for run in Manifest.read(folder).runs}
    keys |= {each.folder.name for each in artifacts_in(CACHE / "run") if is_pinned(each)}
    keys |= {each.folder.name for each in cached if each.busy}
    for artifact in [each for each in cached if each.folder.name in keys]:
        if artifact.job.exists() and not is_whole(artifact.job):
            raise Damaged(artifact.job, "Running its configuration writes it again.")
        for role, name in artifact.read_needs().items():
            if role != "state" or not artifact.record.exists():
                keys.add(Path(name).name)
    return [each for each in cached + copies if each.folder.name not in keys]


def unused_memos(doomed: Collection[Artifact]) -> list[Path]:
    """What was noted of data that no remaining job reads."""
    kept = (optional(each.job) for each in artifacts_in(CACHE / "data") if each not in doomed)
    specs = [job.get("local", {}).get("dataset", {}) for job in kept]
    sources = filter(None, (spec.get("images") or spec.get("path") for spec in specs))
    used = {memo_files(Path(source), MEMO)[0] for source in sources}
    ours = (each for each in MEMO.glob("*") if KEY.fullmatch(each.stem.removeprefix("problems-")))
    return [path for path in sorted(ours) if path not in used]


def megabytes(artifact: Artifact) -> float:
    return sum(path.lstat().st_size for path in artifact.folder.rglob("*")) / 1e6
