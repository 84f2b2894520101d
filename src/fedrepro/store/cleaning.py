"""Finds the stored jobs that nothing uses."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from fedrepro.data.memo import memo_files
from fedrepro.errors import Damaged
from fedrepro.store.cache import (
    CACHE,
    MEMO,
    NEEDED,
    NOTEBOOK_CODE,
    NOTEBOOK_DATA,
    NOTEBOOKS,
    RESULTS,
    REUSED,
    Artifact,
    artifacts_in,
)
from fedrepro.store.folder import ENDED, UNFINISHED, ResultsFolder
from fedrepro.store.manifest import Manifest, has_sealed_runs, is_results_folder
from fedrepro.store.record import KEY
from fedrepro.store.upgrade.jobs import lacks_its_pin


@dataclass(frozen=True)
class Unused:
    """A job's folder, or a sealed file in a results folder."""

    path: Path

    @property
    def key(self) -> str:
        return self.path.stem

    @property
    def title(self) -> str:
        return Artifact(self.path).title

    @property
    def megabytes(self) -> float:
        paths = [self.path] if self.path.is_file() else self.path.rglob("*")
        return sum(path.lstat().st_size for path in paths) / 1e6

    def delete(self) -> None:
        if self.path.is_file():
            ResultsFolder(self.path.parents[1]).remove(self.path)
        else:
            Artifact(self.path).delete()


def results_folders() -> Iterator[Path]:
    """Yield all under results/, however deep. One that has lost its manifest counts too."""
    seen = {CACHE.resolve()}
    for parent, children, _ in os.walk(RESULTS, followlinks=True):
        path = Path(parent)
        if path.resolve() in seen:
            children.clear()
        elif is_results_folder(path) or has_sealed_runs(path):
            yield path
        seen.add(path.resolve())


def used_keys(folders: list[Path], cached: list[Artifact]) -> set[str]:
    """What a used job starts from is used too."""
    keys = {run.key for folder in folders for run in Manifest.read(folder).runs}
    for run in artifacts_in(CACHE / "run"):
        if run.pin.exists() or lacks_its_pin(run.folder):
            keys.add(run.key)
    keys |= {artifact.key for artifact in cached if artifact.busy}
    for artifact in [each for each in cached if each.key in keys]:
        if artifact.job.exists() and not artifact.frozen_job:
            raise Damaged(artifact.job, "Running its configuration writes it again.")
        for role, name in artifact.needs.items():
            if role != "state" or not artifact.record.exists():
                keys.add(Path(name).name)
    return keys


def unused() -> list[Unused]:
    folders = sorted(results_folders())
    cached = [each for kind in NEEDED for each in artifacts_in(CACHE / kind)]
    reused = [each for kind in CACHE.glob(f"{REUSED}/*") for each in artifacts_in(kind)]
    paths = [artifact.folder for artifact in cached + reused]
    for folder in map(ResultsFolder, folders):
        paths += [*folder.files(ENDED), *folder.files(UNFINISHED), *folder.format_1.set_aside]
    keys = used_keys(folders, cached)
    kept = [artifact for artifact in cached + reused if artifact.key in keys]
    doomed = [path for path in paths if path.stem not in keys]
    return list(map(Unused, doomed + unused_notebook_files(kept)))


def unused_notebook_files(kept: list[Artifact]) -> list[Path]:
    """Return the copies of a notebook's code and data that no kept job or results folder needs."""
    dicts = [path for path in NOTEBOOKS.glob("*.yaml") if (RESULTS / path.stem).exists()]
    jobs = [artifact.job for artifact in kept if artifact.job.exists()]
    mentions = b"".join(path.read_bytes() for path in dicts + jobs)
    copies = [*NOTEBOOK_CODE.glob("*"), *NOTEBOOK_DATA.glob("*")]
    return [path for path in sorted(copies) if path.name.encode() not in mentions]


def unused_memos(doomed: Collection[Unused]) -> list[Path]:
    """Return what was noted of data that no remaining job reads."""
    used = set()
    for artifact in artifacts_in(CACHE / "data"):
        job = artifact.frozen_job
        if job and job.dataset and Unused(artifact.folder) not in doomed:
            source = next(filter(None, map(job.dataset.get, ("images", "arrays", "path"))), None)
            used.add(memo_files(Path(source or ""), MEMO)[0])
    ours = (each for each in MEMO.glob("*") if KEY.fullmatch(each.stem.removeprefix("problems-")))
    return [path for path in sorted(ours) if path not in used]
