"""Defines the input functions of workflow/rules/. Most return the markers of earlier jobs."""

from collections.abc import Callable, Collection
from pathlib import Path

from snakemake.io import ancient, report

from fedrepro.analysis.ledger import outputs_of
from fedrepro.jobs.job import Job
from fedrepro.runner.agenda import Agenda
from fedrepro.runner.invocation import Invocation, Wildcards
from fedrepro.runner.markers import ALL_DATA_STORED, Markers, marker_in
from fedrepro.runner.outputs import Outputs
from fedrepro.store.cache import TRAINING_KINDS

InputFunction = Callable[[Wildcards], list[str]]


def as_inputs(markers: list[Path], is_due: bool) -> list[str]:
    """Return these markers as the inputs of a job, which is either due to run or not.

    The driver knows what is due, so the date of an input must not have a job run again. A job that
    is due needs plain inputs, as Snakemake skips one that only ancient inputs lead to.
    """
    if is_due:
        return [str(marker) for marker in markers]
    return [ancient(str(marker)) for marker in markers]


class NodeInputs:
    """On a cluster's node a job has no inputs, as the driver has waited for them."""

    def __init__(self, results_folder: Path, markers_folder: Path) -> None:
        self.results_folder = results_folder
        self.markers_folder = markers_folder
        self.rules_before: dict[str, list[str]] = {}
        """Each stage that follows training comes after some rules, which are listed by stage."""

    def nothing(self, _: Wildcards) -> list[str]:
        return []

    all_data_and_weights = download = prepared_data = all_data = nothing
    ready = partition = weights = warmup = all_runs = nothing
    runs_of_table = runs_of_figure = current_tables = current_figures = nothing

    def report_page(self, _: Wildcards) -> list[str]:
        return [str(self.results_folder / "report.html")]

    def stage(self, stage: str, after: list[str]) -> InputFunction:
        """Declare that a stage comes after these rules, and return its input function."""
        self.rules_before[stage] = after
        markers = [marker_in(self.markers_folder, rule) for rule in after]
        return lambda _: as_inputs(markers, self.request_stage(stage))

    def request_stage(self, stage: str) -> bool:
        """Say whether a stage is due. It never is on a node, even if a user's job refers to it."""
        return False


class DriverInputs(NodeInputs):
    """The driver's input functions also put on its agenda whatever Snakemake asks for."""

    def __init__(
        self,
        invocation: Invocation,
        outputs: Outputs,
        markers: Markers,
        open_agenda: Callable[[], Agenda],
    ) -> None:
        super().__init__(outputs.folder, markers.folder)
        self.invocation = invocation
        self.outputs = outputs
        self.markers = markers
        self.open_agenda = open_agenda
        self.is_report_requested = False

    # The inputs of one job. A finished job shows what it came from, but is not rerun for that.

    def download(self, wildcards: Wildcards) -> list[str]:
        """Return the marker of the download that a data set is prepared from."""
        job = self.request_job(wildcards)
        return as_inputs([self.markers.download_of(job)], self.is_due(job))

    def prepared_data(self, wildcards: Wildcards) -> list[str]:
        return self.earlier_jobs(wildcards, kinds=["data"])

    def partition(self, wildcards: Wildcards) -> list[str]:
        return self.earlier_jobs(wildcards, kinds=["partition"])

    def weights(self, wildcards: Wildcards) -> list[str]:
        return self.earlier_jobs(wildcards, kinds=["weights"])

    def warmup(self, wildcards: Wildcards) -> list[str]:
        return self.earlier_jobs(wildcards, kinds=TRAINING_KINDS)

    def ready(self, wildcards: Wildcards) -> list[str]:
        """Return the marker that says that all the data is good, so that this job may train."""
        job = self.request_job(wildcards)
        ready_id = self.open_agenda().ready_ids.get(job.name, ALL_DATA_STORED)
        return as_inputs([self.markers.ready(ready_id)], self.is_due(job))

    def earlier_jobs(self, wildcards: Wildcards, kinds: Collection[str]) -> list[str]:
        """Return the markers of a job's inputs of these kinds, but for those it can do without."""
        agenda = self.open_agenda()
        job = self.request_job(wildcards)
        markers = []
        for earlier in agenda.plan.inputs_of(job):
            if earlier.kind in kinds and (agenda.is_done(earlier) or self.awaits(job, earlier)):
                markers.append(self.markers.of(earlier))
        return as_inputs(markers, self.is_due(job))

    def request_job(self, wildcards: Wildcards) -> Job:
        """Return the job that the wildcards name. If its own marker is a target, request it."""
        agenda = self.open_agenda()
        job = agenda.jobs_by_key[wildcards.key]
        if not agenda.is_done(job) and job.name not in agenda.requested:
            agenda.request([job])
        return job

    def awaits(self, job: Job, earlier: Job) -> bool:
        return not self.open_agenda().is_done(job) and earlier.name in job.waits_for

    def is_due(self, job: Job) -> bool:
        """Say whether a job is unfinished or forced."""
        return not self.open_agenda().is_done(job) or bool(job.forced_by)

    # The inputs of the rules that gather many jobs.

    def all_data(self, wildcards: Wildcards) -> list[str]:
        """Return the markers of the data that a job of the rule `ready` waits for."""
        agenda = self.open_agenda()
        jobs = agenda.data_by_ready_id.get(wildcards.data)
        if jobs is None:
            planned = agenda.plan.with_inputs(agenda.plan.targets)
            jobs = [
                job for job in planned if job.kind not in TRAINING_KINDS and agenda.is_done(job)
            ]
        # A partition stands for its data set too.
        implied: set[str] = set()
        for job in jobs:
            implied.update(job.waits_for)
        markers = [self.markers.of(job) for job in jobs if job.name not in implied]
        return as_inputs(markers, is_due=wildcards.data != ALL_DATA_STORED)

    def all_data_and_weights(self, _: Wildcards) -> list[str]:
        agenda = self.open_agenda()
        jobs = agenda.data_and_weights()
        agenda.announce(agenda.plan.targets, agenda.plan.manifest.name)
        agenda.request(jobs)
        return as_inputs(self.markers.of_all(jobs), is_due=True)

    def all_runs(self, _: Wildcards) -> list[str]:
        agenda = self.open_agenda()
        runs = agenda.plan.targets
        agenda.announce(runs, agenda.plan.manifest.name)
        agenda.request(runs)
        return as_inputs(self.markers.of_all(runs), is_due=bool(agenda.unfinished))

    def runs_of_table(self, wildcards: Wildcards) -> list[str]:
        return self.runs_of_exhibit("tables", wildcards.table)

    def runs_of_figure(self, wildcards: Wildcards) -> list[str]:
        return self.runs_of_exhibit("figures", wildcards.figure)

    def runs_of_exhibit(self, stage: str, name: str) -> list[str]:
        """Return the markers of the runs that a table or figure shows. If it is stale, force it."""
        agenda = self.open_agenda()
        keys = {run.key for run in self.outputs.exhibits[stage][name].runs}
        runs = [run for run in agenda.plan.targets if run.key in keys]
        agenda.announce(runs, name)
        is_current = all(map(agenda.is_done, runs)) and self.outputs.is_current(stage, name)
        if not is_current:
            self.invocation.force(outputs_of(self.results_folder, stage, name))
        agenda.request(runs)
        return as_inputs(self.markers.of_all(runs), is_due=not is_current)

    # The stages after training.

    def request_stage(self, stage: str) -> bool:
        """Say whether a stage in Snakemake's graph is due. If its files are stale, force them."""
        if stage == "report":
            self.is_report_requested = True
        if self.is_up_to_date(stage):
            return self.follows_a_forced_rule(stage)
        if stage in ("collect", "report"):  # the others have only their markers as outputs
            self.invocation.force(outputs_of(self.results_folder, stage))
        return True

    def is_up_to_date(self, stage: str) -> bool:
        return not self.open_agenda().unfinished and self.outputs.is_current(stage)

    def follows_a_forced_rule(self, stage: str) -> bool:
        for rule in self.rules_before.get(stage, []):
            is_forced = self.invocation.forces([rule], self.markers.named(rule))
            if is_forced or self.follows_a_forced_rule(rule):
                return True
        return False

    # `snakemake --report` shows the inputs that are flagged for it. We flag only current files.

    def report_page(self, wildcards: Wildcards) -> list[str]:
        [page] = super().report_page(wildcards)
        if self.is_up_to_date("report"):
            return [report(page, category="Report")]
        return [page]

    def current_tables(self, _: Wildcards) -> list[str]:
        return self.flagged_folder("tables", pattern="{title}.csv")

    def current_figures(self, _: Wildcards) -> list[str]:
        return self.flagged_folder("figures", pattern="{title}.png")

    def flagged_folder(self, stage: str, pattern: str) -> list[str]:
        if not self.is_up_to_date(stage):
            return []
        folder = ancient(str(self.results_folder / stage))
        return [report(folder, patterns=[pattern], category=stage.title())]
