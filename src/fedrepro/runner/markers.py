"""The empty files by which Snakemake knows that a job is done. They are named for people."""

import time
from collections.abc import Collection, Iterator
from pathlib import Path

from fedrepro.analysis.names import slug
from fedrepro.jobs.job import Job
from fedrepro.plan.planner import Plan
from fedrepro.store.record import KEY

MARKERS = Path(".snakemake/fedrepro")
STORED = "stored"
"""Names the job of the rule `ready` that waits for nothing."""


def folder_of(name: str) -> Path:
    return MARKERS / slug(name)


def named_jobs(plan: Plan) -> Iterator[tuple[Job, str]]:
    """Each job with its rule and wildcards, as workflow/rules/ has them, once for each use."""
    for study in plan.manifest.studies:
        for entry in study.runs:
            run, seed = plan.jobs[f"run/{entry.key}"], entry.seed
            name, method = slug(study.name), slug(entry.label)
            supervised = study.settings["labelled_clients"] is None and not study.settings["labels"]
            rule = "selector_run" if supervised else "semi_supervised_run"
            yield run, f"{rule}.{name}.{method}.{seed}"
            stems = {
                "data": f"prepare.{slug(study.data_of(entry).data_title)}",
                "weights": f"download_weights.{slug(run.settings['training']['model'])}",
                "partition": f"partition.{name}-seed-{seed}",
                "gp-warmup": f"gp_warmup.{name}-{method}-seed-{seed}",
                "warmup": f"supervised_warmup.{name}-{method}-seed-{seed}",
            }
            yield from ((each, stems[each.kind]) for each in plan.inputs_of(run))


class Markers:
    def __init__(self, plan: Plan) -> None:
        self.folder = folder_of(plan.manifest.name)
        self.stems: dict[str, str] = {}
        for job, stem in named_jobs(plan):
            self.stems.setdefault(job.key, stem)

    def named(self, stem: str) -> Path:
        return self.folder / f"{stem}.done"

    def of(self, job: Job) -> Path:
        return self.named(f"{self.stems[job.key]}.{job.key}")

    def rule_of(self, job: Job) -> str:
        return self.stems[job.key].partition(".")[0]

    def download_of(self, data: Job) -> Path:
        return self.named(self.of(data).stem.replace("prepare", "download", 1))

    def states(self, plan: Plan, todo: Collection[str]) -> dict[Path, bool]:
        """Whether each marker should exist. A job that nothing needs any more counts as done."""
        states = {self.named(f"ready.{STORED}"): True, self.named("train"): not todo}
        for job in plan.with_inputs(plan.targets):
            states[self.of(job)] = is_done = job.name not in todo
            if job.kind == "data":
                states[self.download_of(job)] = is_done or job.artifact.source_files.exists()
        return states

    def set(self, wanted: dict[Path, bool]) -> list[Path]:
        """Make or remove each marker. Returns those that were made."""
        self.folder.mkdir(parents=True, exist_ok=True)
        made = [path for path, exists in wanted.items() if exists and not path.exists()]
        for path, exists in wanted.items():
            if not exists:
                path.unlink(missing_ok=True)
            elif not path.exists() or path.stat().st_mtime > time.time():
                path.touch()  # Snakemake refuses an input that is dated ahead of the clock
        return made

    def remove_unused(self) -> None:
        """Those of jobs that are no longer planned, with their logs."""
        for path in self.folder.iterdir():
            key = path.stem.rpartition(".")[2]
            if not path.exists() or (KEY.fullmatch(key) and key not in self.stems):
                path.unlink()
