"""Tells what Snakemake was asked to do. The driver reads `workflow` only through this module."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from logging import LogRecord
from pathlib import Path
from typing import Any

from snakemake.common.configfile import load_configfile
from snakemake.io import IOFile
from snakemake.logging import logger
from snakemake.resources import Resources
from snakemake.settings.types import RerunTrigger

from fedrepro.config.studies import Config, load_config
from fedrepro.errors import InputError
from fedrepro.paths import config_file

Wildcards = Any
"""Snakemake hands a job's wildcards to each function of its rule, as attributes."""


def lists_studies(values: Mapping[str, Any]) -> bool:
    return "studies" in values or "studies_of" in values


@dataclass(frozen=True)
class Invocation:
    """An invocation is one start of Snakemake, with its options and its targets."""

    workflow: Any
    rules: Any
    values: Mapping[str, Any]
    """The values are the Snakefile's `config`, which a module gets from its `config:`."""

    def configuration(self) -> Config:
        """Load the configuration: from our own file, from a host workflow, or else the demo's.

        A file is read again by our own rules, and its paths start from where it lies.
        """
        files = {Path(path).absolute(): load_configfile(path) for path in self.workflow.configfiles}
        path = self.our_file(files)
        if path:
            stated = files[path]
            overrides = {key: new for key, new in self.values.items() if new != stated.get(key)}
            return load_config(path, overrides)
        if files or lists_studies(self.values):
            host = Path(self.workflow.main_snakefile).absolute()
            return load_config(host, self.values, is_inline=True)
        return load_config(config_file("demo"), self.values)

    def our_file(self, files: dict[Path, Mapping[str, Any]]) -> Path | None:
        """Return the one of Snakemake's configuration files that is ours, if any is."""
        # A file is ours if all its keys came through, and the host's if our config is a part of it.
        ours = [path for path, stated in files.items() if stated.keys() <= self.values.keys()]
        if len(ours) > 1:
            ours = [path for path in ours if lists_studies(files[path])]
        on_command_line = set(ours) & set(self.workflow.config_settings.configfiles)
        if len(on_command_line) > 1:
            raise InputError("Give one configuration file, with all your studies in it.")
        # Those of the command line come first, and override `configfile:`.
        return ours[0] if ours else None

    @property
    def is_driver(self) -> bool:
        """Snakemake is the driver unless it was started for one job, as on a cluster's node."""
        return bool(self.workflow.is_main_process)

    @property
    def is_dry_run(self) -> bool:
        return bool(self.workflow.output_settings.dryrun)

    @property
    def is_executing(self) -> bool:
        """Say whether jobs are really run. This replaces `onstart`, which a module does not get."""
        return self.workflow.scheduler is not None and not (self.is_dry_run or self.workflow.touch)

    @property
    def trains_here(self) -> bool:
        return not (self.submits or self.is_dry_run)

    @property
    def submits(self) -> bool:
        """Say whether jobs go to a cluster's scheduler."""
        return not self.workflow.local_exec

    @property
    def submits_to_slurm(self) -> bool:
        return self.submits and self.workflow.executor_plugin.name == "slurm"

    @property
    def deploys(self) -> bool:
        """Say whether jobs run in the environment that the rules declare, as with `--sdm conda`."""
        return bool(self.workflow.deployment_settings.deployment_method)

    def hand_down_resources(self, rule: str, heirs: Iterable[str]) -> None:
        """Give the heirs what --set-resources gives one rule, unless it gives them their own."""
        resources = self.workflow.resource_settings.overwrite_resources
        if rule not in resources:
            return
        for heir in heirs:
            merged = deepcopy(resources[rule])
            merged.update(resources.get(heir, {}))
            resources[heir] = merged

    def reword_lock_error(self, message: Callable[[], str]) -> None:
        """Give this message if Snakemake refuses for a lock, which shows only in what it logs."""

        def reword(record: LogRecord) -> bool:
            if getattr(record, "exception", None) == "LockException":
                record.msg = message()
            return True

        logger.addFilter(reword)

    def default_resource(self, name: str, wildcards: Wildcards, **job_facts: Any) -> str:
        """Return what `--default-resources` gives a job, as text, which groups do not add up."""
        defaults = self.default_resources
        if name not in defaults:
            return ""
        value = defaults[name].evaluate(wildcards, **job_facts).value
        return str(value or "")

    @property
    def default_resources(self) -> Any:
        return Resources.from_mapping(self.workflow.resource_settings.default_resources or {})

    # Snakemake knows the following only once it has read the Snakefile.

    def forces(self, rules: Iterable[str], output: Path) -> bool:
        """Say whether -F, -R or -f names one of these rules, or this output."""
        settings = self.workflow.dag_settings
        if settings.forceall:
            return True
        forced = set(settings.forcerun)
        if settings.forcetargets:
            forced.update(settings.targets)
        if not forced:
            return False
        if any(self.name_in_workflow(rule) in forced for rule in rules):
            return True
        return any(Path(target).absolute() == output.absolute() for target in forced)

    def name_in_workflow(self, rule: str) -> str | None:
        """Return the name of one of our rules. A workflow that uses it may rename or omit it."""
        if not self.rules.has(rule):
            return None
        return str(getattr(self.rules, rule).rule.name)

    @property
    def fetches(self) -> bool:
        """Say whether the rule `fetch` is a target."""
        return self.name_in_workflow("fetch") in self.workflow.dag_settings.targets

    @property
    def compares_histories(self) -> bool:
        """Say whether a job is rerun if its rule or inputs change, as it is without our profile."""
        triggers = self.workflow.dag_settings.rerun_triggers
        return any(trigger != RerunTrigger.MTIME for trigger in triggers)

    @property
    def has_done_all(self) -> bool:
        """Say whether Snakemake came to the end of its jobs, with none of them failed."""
        dag = self.workflow.dag
        return dag is not None and not self.is_dry_run and not any(dag.needrun_jobs())

    def submit_together(self, group: str, count: int) -> None:
        """Submit so many jobs of this group together, as `--group-components` does."""
        settings = self.workflow.group_settings
        settings.group_components = {**settings.group_components, group: count}

    def force(self, outputs: Iterable[Path]) -> None:
        """Have these files made again, as `--forcerun` does, but without making them targets."""
        self.workflow.dag.forcefiles.update(map(str, outputs))

    def forget(self, outputs: Iterable[Path]) -> None:
        """Drop Snakemake's record of how these files were made, as `--cleanup-metadata` does."""
        for output in outputs:
            self.workflow.persistence.cleanup_metadata(IOFile(output))

    def lift_rate_limit(self) -> None:
        """Remove the default rate limit, for a bug in Snakemake 9.27's `JobScheduler.schedule`.

        Under a rate limit, each pass of its loop sets a timer for another. So each job that ends
        adds an endless poll, until the scheduler fills a core. No option removes the default limit.
        """
        settings = self.workflow.scheduling_settings
        if not (settings and settings.max_jobs_per_timespan):
            return
        limit = settings.max_jobs_per_timespan
        is_the_default = limit.max_jobs == 100 and limit.timespan == 1
        if is_the_default:
            settings.max_jobs_per_timespan = None
