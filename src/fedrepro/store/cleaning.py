"""Finds what `fedrepro clean` may delete: the stored jobs and files that nothing uses."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from fedrepro.data.memo import memo_files
from fedrepro.errors import Damaged
from fedrepro.store.cache import (
    CACHE,
    MEMO,
    NOTEBOOK_CODE,
    NOTEBOOK_DATA,
    NOTEBOOKS,
    RESULT_FILES,
    RESULTS,
    REUSED,
    Artifact,
    artifacts_in,
)
from fedrepro.store.folder import ENDED, UNFINISHED, ResultsFolder
from fedrepro.store.integrity import Stored
from fedrepro.store.manifest import RUN_IT_AGAIN, Manifest, has_sealed_runs, is_results_folder
from fedrepro.store.record import KEY
from fedrepro.store.upgrade.jobs import lacks_its_pin


@dataclass(frozen=True)
class UnusedPath:
    """An unused path may be deleted. It is a job's folder, a notebook's copy, or a sealed run."""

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


def unused_paths() -> list[UnusedPath]:
    """Return all that no results folder, pinned run or running job needs."""
    folders = sorted(results_folders())
    cached = artifacts_under(CACHE / kind for kind in RESULT_FILES)
    reused = artifacts_under(CACHE.glob(f"{REUSED}/*"))
    stored = [artifact.folder for artifact in cached + reused]
    for folder in map(ResultsFolder, folders):
        stored += [*folder.files(ENDED), *folder.files(UNFINISHED), *folder.format_1.set_aside]

    keys = used_keys(folders, cached)
    kept = [artifact for artifact in cached + reused if artifact.key in keys]
    paths = [path for path in stored if path.stem not in keys]
    paths += unused_notebook_files(kept)
    return [UnusedPath(path) for path in paths]


def results_folders() -> Iterator[Path]:
    """Yield each results folder under results/, however deep, even if it has lost its manifest."""
    seen = {CACHE.resolve()}
    for parent, children, _ in os.walk(RESULTS, followlinks=True):
        path = Path(parent)
        if path.resolve() in seen:
            children.clear()
        elif is_results_folder(path) or has_sealed_runs(path):
            yield path
        seen.add(path.resolve())


def artifacts_under(folders: Iterable[Path]) -> list[Artifact]:
    artifacts = []
    for folder in folders:
        artifacts += artifacts_in(folder)
    return artifacts


def used_keys(folders: list[Path], cached: list[Artifact]) -> set[str]:
    """Return the keys of the jobs that are listed, pinned or running, and of their inputs."""
    keys = set()
    for folder in folders:
        keys.update(Manifest.read(folder).keys)
    for run in artifacts_in(CACHE / "run"):
        if run.pin.exists() or lacks_its_pin(run.folder):
            keys.add(run.key)
    keys |= {artifact.key for artifact in cached if artifact.busy}
    in_use = [artifact for artifact in cached if artifact.key in keys]
    for artifact in in_use:
        keys |= input_keys(artifact)
    return keys


def input_keys(artifact: Artifact) -> set[str]:
    """Return the keys of a job's inputs. A finished job needs no other job's checkpoint."""
    if artifact.job.exists() and not artifact.frozen_job:
        raise Damaged(artifact.job, RUN_IT_AGAIN)
    needs = dict(artifact.needs)
    if artifact.record.exists():
        needs.pop("state", None)
    return {Path(folder).name for folder in needs.values()}


def unused_notebook_files(kept: list[Artifact]) -> list[Path]:
    """Return the copies of a notebook's code and data that no kept job or results folder needs."""
    configs = [path for path in NOTEBOOKS.glob("*.yaml") if (RESULTS / path.stem).exists()]
    jobs = [artifact.job for artifact in kept if artifact.job.exists()]
    mentions = b"".join(path.read_bytes() for path in configs + jobs)
    copies = [*NOTEBOOK_CODE.glob("*"), *NOTEBOOK_DATA.glob("*")]
    return [path for path in sorted(copies) if path.name.encode() not in mentions]


def unused_memos(to_delete: Collection[UnusedPath]) -> list[Path]:
    """Return the notes on data that no job will read once `to_delete` is deleted."""
    used = set()
    for artifact in artifacts_in(CACHE / "data"):
        job = artifact.frozen_job
        if job and job.dataset and UnusedPath(artifact.folder) not in to_delete:
            memo, _ = memo_files(data_path(job.dataset), MEMO)
            used.add(memo)
    ours = [path for path in MEMO.glob("*") if KEY.fullmatch(path.stem.removeprefix("problems-"))]
    return [path for path in sorted(ours) if path not in used]


def data_path(dataset: Stored) -> Path:
    """Return where the user's data lies, by the settings that a frozen job has under `dataset`."""
    for name in ("images", "arrays", "path"):
        if dataset.get(name):
            return Path(dataset[name])
    return Path()
