"""Expands a configuration into a plan: all its jobs, with their keys, before any of them starts."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

from fedrepro.config.effects import check_effects
from fedrepro.config.entries import MAX_RUNS
from fedrepro.config.registry import model_reference
from fedrepro.config.sections import Study
from fedrepro.config.studies import Config, load_config
from fedrepro.config.suitability import check_suited
from fedrepro.config.variants import Variant, variants_of
from fedrepro.data import catalog
from fedrepro.errors import InputError, within
from fedrepro.jobs.job import Job
from fedrepro.plan.cost import duration
from fedrepro.plan.descriptions import command_of, study_entry, typed_name
from fedrepro.plan.finder import Finder
from fedrepro.plan.graph import JobGraph, folders_of_input_jobs, job_name_in
from fedrepro.plan.input_jobs import InputPlanner
from fedrepro.plan.inspector import CodeInspector, needs_shapes
from fedrepro.plan.models import PlannedModel
from fedrepro.plan.only import chosen_runs
from fedrepro.plan.speeds import Speeds
from fedrepro.plan.training_jobs import TrainingPlanner
from fedrepro.plugins import loading
from fedrepro.plugins.fingerprint import Fingerprinter
from fedrepro.store.cache import MEMO
from fedrepro.store.manifest import Manifest, Outstanding, StudyEntry


@dataclass(frozen=True)
class Plan:
    """A plan has all the jobs of a configuration, and knows where their results are stored."""

    config: Config
    manifest: Manifest
    jobs: dict[str, Job]
    """The jobs are listed by name, each after its inputs."""
    targets: list[Job]
    """The targets are the runs that the user asked for."""
    finder: Finder
    speeds: Speeds

    @property
    def runs(self) -> list[Job]:
        """The plan has every run that the configuration lists, whether it is a target or not."""
        return [job for job in self.jobs.values() if job.kind == "run"]

    def has_stand_in(self, job: Job) -> bool:
        """Return whether the job need not run, as its result is stored outside its own folder."""
        return job.name in self.finder.stand_ins and not job.forced_by

    def unfinished(self, targets: list[Job] | None = None) -> list[Job]:
        """Return the jobs that the targets still need, each after its inputs.

        A finished job needs none of its inputs.
        """
        if targets is None:
            targets = self.targets
        needed = {job.name for job in targets}
        latest_first = []
        for job in reversed(self.jobs.values()):
            if job.name in needed and not (job.done or self.has_stand_in(job)):
                latest_first.append(job)
                needed.update(job.waits_for)
        return latest_first[::-1]

    def inputs_of(self, job: Job) -> list[Job]:
        return [self.jobs[job_name_in(folder)] for folder in folders_of_input_jobs(job).values()]

    def with_inputs(self, runs: list[Job]) -> list[Job]:
        """Return the runs and all the jobs that they come from, each once."""
        jobs = {}
        for run in runs:
            # A run lists its inputs' inputs too, so one step back is enough.
            for job in [*self.inputs_of(run), run]:
                jobs[job.name] = job
        return list(jobs.values())

    def forced(self, chosen: Callable[[Job], bool], command: str) -> Self:
        """Return a plan that makes the chosen jobs again, and all that depend on them."""
        jobs: dict[str, Job] = {}
        for name, job in self.jobs.items():
            needs = folders_of_input_jobs(job)
            inputs = {role: jobs[job_name_in(folder)] for role, folder in needs.items()}
            remade = {role: source.name for role, source in inputs.items() if source.forced_by}
            if remade or chosen(job):
                job = replace(job, forced_by=command, input_folders=needs | remade)
            jobs[name] = job
        targets = [jobs[target.name] for target in self.targets]
        return replace(self, jobs=jobs, targets=targets)


class Planner:
    """A planner adds the jobs of a configuration's studies to one graph."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.run_count = 0
        self.finder = Finder(config)
        self.speeds = Speeds.load()
        # These caches last for one plan, so that the next sees any edit to code or data.
        fingerprint = cache(Fingerprinter())
        self.summary = cache(partial(catalog.summary, memo=MEMO))
        self.model_reference = cache(model_reference)

        self.graph = JobGraph(self.finder, fingerprint)
        self.inspector = CodeInspector(fingerprint)
        self.inputs = InputPlanner(self.graph, self.summary, config.settings.data_dir, self.speeds)

    def add_study(self, study: Study) -> StudyEntry:
        """Add the study's jobs, and return its entry in the manifest."""
        variants = variants_of(study, study.base)
        self.run_count += len(variants) * len(study.seeds)
        if self.run_count > MAX_RUNS:
            raise InputError(f"this is past the limit of {MAX_RUNS:,} runs in one file.")
        runs = {variant.label: self.add_variant(variant, study.seeds) for variant in variants}
        check_effects(study, variants, self.summary)
        return study_entry(study, variants, runs, self.summary)

    def add_variant(self, variant: Variant, seeds: list[int]) -> dict[int, Job]:
        """Add the variant's runs and all that they need, and return the runs by seed."""
        in_this_method = partial(within, f"method '{variant.name}'")
        data = self.summary(variant.study.dataset)
        with in_this_method():
            check_suited(variant, data)

        model = self.planned_model(variant.study)
        model_traits = self.inspector.model_traits(model)
        shapes = None
        if needs_shapes(variant):
            with in_this_method():
                shapes = self.inspector.checked_shapes(model, variant.components)

        training = TrainingPlanner(
            graph=self.graph,
            inspector=self.inspector,
            config=self.config,
            speeds=self.speeds,
            variant=variant,
            data=data,
            model=model,
            model_traits=model_traits,
            shapes=shapes,
        )
        runs = {}
        for seed in seeds:
            inputs = self.inputs.add_all(variant.study, seed, model)
            runs[seed] = training.add_run(seed, inputs)
        return runs

    def planned_model(self, study: Study) -> PlannedModel:
        reference, timm_name = self.model_reference(study.model, study.base)
        data = self.summary(study.dataset)
        shape = (data.channels, study.image_size, study.image_size)
        return PlannedModel(reference, study.model, timm_name, shape, data.class_count)


def make_plan(config: Config) -> Plan:
    """Plan a configuration, with an overview of what the files under `overview_of` have left."""
    settings = config.settings
    others = []
    with within(f"{config.path.name}: overview_of"):
        for path in settings.overview_of:
            other_config = load_config(path, {"reuse": settings.reuse})
            others.append(plan_without_overview(other_config))
    plan = plan_without_overview(config)
    overview = {"has_overview": bool(others), "outstanding": list(outstanding(plan, others))}
    return replace(plan, manifest=plan.manifest.model_copy(update=overview))


def plan_without_overview(config: Config) -> Plan:
    loading.forget()
    planner = Planner(config)
    studies = []
    for study in config.studies:
        with within(f"{config.path.name}: study '{study.name}'"):
            studies.append(planner.add_study(study))
    manifest = Manifest(
        name=config.settings.name,
        title=config.settings.title,
        note=config.settings.note,
        command=command_of(config),
        config=typed_name(config),
        studies=studies,
    ).without_paths()
    jobs = planner.graph.jobs
    target_keys = dict.fromkeys(run.key for run in chosen_runs(studies, config.settings.only))
    targets = [jobs[f"run/{key}"] for key in target_keys]
    return Plan(config, manifest, jobs, targets, planner.finder, planner.speeds)


def outstanding(plan: Plan, others: list[Plan]) -> Iterator[Outstanding]:
    """Yield what the other plans have left to train, for each paper and data set.

    A job that several plans need counts once. Those of `plan` itself are in its report already.
    """
    counted = set(plan.jobs)
    for other in others:
        for (paper, dataset), runs in runs_by_paper_and_data(other).items():
            jobs = [job for job in other.unfinished(runs) if job.name not in counted]
            counted.update(job.name for job in jobs)
            if any(job.kind == "run" for job in jobs):
                seconds = sum(job.cost.seconds for job in jobs)
                yield Outstanding(
                    source=other.config.path.name,
                    title=other.manifest.title,
                    paper=paper,
                    dataset=dataset,
                    cost=duration(seconds),
                )


def runs_by_paper_and_data(plan: Plan) -> dict[tuple[str, str], list[Job]]:
    groups = defaultdict(list)
    for study in plan.manifest.studies:
        for run in study.runs:
            dataset = study.data_of(run).data_title
            groups[study.paper, dataset].append(plan.jobs[f"run/{run.key}"])
    return groups
