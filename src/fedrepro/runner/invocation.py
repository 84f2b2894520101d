"""What Snakemake was asked to do. This is all that the driver reads of its `workflow` object."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snakemake.common.configfile import load_configfile
from snakemake.io import IOFile
from snakemake.resources import Resources
from snakemake.settings.types import RerunTrigger

from fedrepro.config.studies import Config, load_config
from fedrepro.errors import InputError
from fedrepro.paths import config_file


def lists_studies(values: Mapping[str, Any]) -> bool:
    return "studies" in values or "studies_of" in values


@dataclass(frozen=True)
class Invocation:
    workflow: Any
    rules: Any
    values: Mapping[str, Any]
    """The Snakefile's `config`. In a module, that is what its `config:` gives."""

    def configuration(self) -> Config:
        """A file is read again by our own rules, and its paths start from where it lies."""
        files = {Path(path).absolute(): load_configfile(path) for path in self.workflow.configfiles}
        # A file is ours if all its keys came through, and the host's if our config is a part of it.
        ours = [path for path, held in files.items() if held.keys() <= self.values.keys()]
        if len(ours) > 1:  # those of the command line come first, and override `configfile:`
            ours = [path for path in ours if lists_studies(files[path])]
        if len(set(ours) & set(self.workflow.config_settings.configfiles)) > 1:
            raise InputError("Give one configuration file, with all your studies in it.")
        if ours:
            held = files[ours[0]]
            changed = {name: each for name, each in self.values.items() if each != held.get(name)}
            return load_config(ours[0], changed)
        if files or lists_studies(self.values):
            host = Path(self.workflow.main_snakefile).absolute()
            return load_config(host, self.values, is_inline=True)
        return load_config(config_file("demo"), self.values)

    @property
    def is_driver(self) -> bool:
        """Otherwise it was started for one job, as on a cluster's node."""
        return bool(self.workflow.is_main_process)

    @property
    def is_dry_run(self) -> bool:
        return bool(self.workflow.output_settings.dryrun)

    @property
    def is_executing(self) -> bool:
        """Stands in for `onstart`, which Snakemake does not call in a module."""
        return self.workflow.scheduler is not None and not (self.is_dry_run or self.workflow.touch)

    @property
    def trains_here(self) -> bool:
        return not (self.submits or self.is_dry_run)

    @property
    def submits(self) -> bool:
        return not self.workflow.local_exec

    @property
    def submits_to_slurm(self) -> bool:
        return self.submits and self.workflow.executor_plugin.name == "slurm"

    @property
    def deploys(self) -> bool:
        """Whether jobs run in the environment that the rules declare, as with `--sdm conda`."""
        return bool(self.workflow.deployment_settings.deployment_method)

    def hand_down_resources(self, rule: str, heirs: Iterable[str]) -> None:
        """What --set-resources gives one rule holds for these too, beneath what it gives them."""
        given = self.workflow.resource_settings.overwrite_resources
        for heir in heirs if rule in given else ():
            own, given[heir] = given.get(heir, {}), deepcopy(given[rule])
            given[heir].update(own)

    def default_resource(self, name: str, wildcards: Any, **facts: Any) -> str:
        """Return what `--default-resources` gives a job, as text, which groups do not add up."""
        if name not in (defaults := self.default_resources):
            return ""
        return str(defaults[name].evaluate(wildcards, **facts).value or "")

    @property
    def default_resources(self) -> Any:
        return Resources.from_mapping(self.workflow.resource_settings.default_resources or {})

    # Snakemake knows the following only once it has read the Snakefile.

    def forces(self, rules: Iterable[str], output: Path) -> bool:
        """Whether -F, -R or -f names one of these rules, or this output."""
        asked = self.workflow.dag_settings
        named = {*asked.forcerun, *(asked.targets if asked.forcetargets else ())}
        if asked.forceall or not named:
            return bool(asked.forceall)
        # The workflow that uses a module may rename its rules.
        names = {getattr(self.rules, each).rule.name for each in rules if self.rules.has(each)}
        return bool(names & named) or output.absolute() in {Path(each).absolute() for each in named}

    @property
    def fetches(self) -> bool:
        """Whether the rule `fetch` is a target."""
        name = self.rules.has("fetch") and self.rules.fetch.rule.name
        return name in self.workflow.dag_settings.targets

    @property
    def compares_histories(self) -> bool:
        """Without our profile, Snakemake runs a job again if its rule or list of inputs changes."""
        return bool(set(self.workflow.dag_settings.rerun_triggers) - {RerunTrigger.MTIME})

    def join(self, group: str, count: int) -> None:
        """Submit so many jobs of this group together, as `--group-components` does."""
        settings = self.workflow.group_settings
        settings.group_components = {**settings.group_components, group: count}

    def force(self, outputs: Iterable[Path]) -> None:
        """As `--forcerun` does, but without making them targets."""
        self.workflow.dag.forcefiles.update(map(str, outputs))

    @property
    def has_done_all(self) -> bool:
        """Whether it came to the end of its jobs, with none of them failed."""
        dag = self.workflow.dag
        return dag is not None and not self.is_dry_run and not any(dag.needrun_jobs())

    def forget(self, output: Path) -> None:
        """As `--cleanup-metadata` does."""
        self.workflow.persistence.cleanup_metadata(IOFile(output))

    def lift_rate_limit(self) -> None:
        """Works around a bug in Snakemake 9.27's `JobScheduler.schedule`.

        Under a rate limit, each pass of its loop sets a timer for another. So each job that ends
        adds an endless poll, until the scheduler fills a core. No option removes the default limit.
        """
        settings = self.workflow.scheduling_settings
        limit = settings and settings.max_jobs_per_timespan
        if limit and (limit.max_jobs, limit.timespan) == (100, 1):
            settings.max_jobs_per_timespan = None
