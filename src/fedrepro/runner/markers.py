"""Markers are the empty files by which Snakemake knows that a job is done.

A job's marker is RULE.WILDCARDS.KEY.done, as in workflow/rules/. Only the key identifies the job.
The other wildcards are there for people to read.
"""

import time
from collections.abc import Collection, Iterator
from pathlib import Path

from fedrepro.analysis.names import slug
from fedrepro.jobs.job import Job
from fedrepro.plan.planner import Plan
from fedrepro.store.record import KEY

MARKERS = Path(".snakemake/fedrepro")
ALL_DATA_STORED = "stored"
"""The job of the rule `ready` with this id waits for nothing."""
SECOND_RULES = {"data": "download", "run": "train"}
"""Forcing one of these rules also forces the jobs of that kind."""


def markers_folder(configuration_name: str) -> Path:
    return MARKERS / slug(configuration_name)


def marker_in(folder: Path, stem: str) -> Path:
    return folder / f"{stem}.done"


def jobs_with_prefixes(plan: Plan) -> Iterator[tuple[Job, str]]:
    """Yield each job with the RULE.WILDCARDS of its marker, once for each run that uses it."""
    for study in plan.manifest.studies:
        has_all_labels = study.settings["labelled_clients"] is None and not study.settings["labels"]
        run_rule = "selector_run" if has_all_labels else "semi_supervised_run"
        study_name = slug(study.name)
        for entry in study.runs:
            run = plan.jobs[f"run/{entry.key}"]
            method = slug(entry.label)
            prefixes_by_kind = {
                "run": f"{run_rule}.{study_name}.{method}.{entry.seed}",
                "data": f"prepare.{slug(study.data_of(entry).data_title)}",
                "weights": f"download_weights.{slug(run.settings['training']['model'])}",
                "partition": f"partition.{study_name}-seed-{entry.seed}",
                "gp-warmup": f"gp_warmup.{study_name}-{method}-seed-{entry.seed}",
                "warmup": f"supervised_warmup.{study_name}-{method}-seed-{entry.seed}",
            }
            for job in (run, *plan.inputs_of(run)):
                yield job, prefixes_by_kind[job.kind]


class Markers:
    """These are the markers of one plan. A job that runs share is named after the first of them."""

    def __init__(self, plan: Plan) -> None:
        self.folder = markers_folder(plan.manifest.name)
        self.prefixes: dict[str, str] = {}
        for job, prefix in jobs_with_prefixes(plan):
            self.prefixes.setdefault(job.key, prefix)

    def named(self, stem: str) -> Path:
        return marker_in(self.folder, stem)

    def of(self, job: Job) -> Path:
        return self.named(f"{self.prefixes[job.key]}.{job.key}")

    def of_all(self, jobs: list[Job]) -> list[Path]:
        return [self.of(job) for job in jobs]

    def download_of(self, data: Job) -> Path:
        """Return the marker of the download that comes before preparing this data set."""
        return self.named(self.of(data).stem.replace("prepare", "download", 1))

    def ready(self, ready_id: str) -> Path:
        return self.named(f"ready.{ready_id}")

    def rules_of(self, job: Job) -> list[str]:
        """Return the rules by whose names a user can force this job."""
        rules = [self.prefixes[job.key].partition(".")[0]]
        if job.kind in SECOND_RULES:
            rules.append(SECOND_RULES[job.kind])
        return rules

    def states(self, plan: Plan, unfinished: Collection[str]) -> dict[Path, bool]:
        """Say whether each marker should exist. A job that nothing needs now counts as done."""
        states = {self.ready(ALL_DATA_STORED): True, self.named("train"): not unfinished}
        for job in plan.with_inputs(plan.targets):
            is_done = job.name not in unfinished
            states[self.of(job)] = is_done
            if job.kind == "data":
                states[self.download_of(job)] = is_done or job.artifact.source_files.exists()
        return states

    def make(self, markers: list[Path]) -> list[Path]:
        """See that these markers exist, and return those that are new."""
        self.folder.mkdir(parents=True, exist_ok=True)
        new = []
        for marker in markers:
            if not marker.exists():
                marker.touch()
                new.append(marker)
            elif marker.stat().st_mtime > time.time():
                marker.touch()  # Snakemake refuses an input that is dated ahead of the clock
        return new

    def remove(self, markers: list[Path]) -> None:
        for marker in markers:
            marker.unlink(missing_ok=True)

    def remove_unused(self) -> None:
        """Remove the markers and logs of jobs that are no longer planned, and any broken link."""
        for path in self.folder.iterdir():
            key = path.stem.rpartition(".")[2]
            is_unplanned = KEY.fullmatch(key) and key not in self.prefixes
            if is_unplanned or not path.exists():
                path.unlink()
