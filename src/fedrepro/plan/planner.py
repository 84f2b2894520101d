"""Expands a configuration into keyed jobs, before any of them starts."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from math import inf
from typing import Any, Self

from fedrepro.config.effects import (
    check_effects,
    check_suited,
    client_count,
    keeps_every_label,
    labelled_count,
)
from fedrepro.config.presets import preset
from fedrepro.config.registry import model_reference
from fedrepro.config.studies import Config, Study, load_config
from fedrepro.config.variants import MAX_RUNS, Variant, has_rounds, variants_of
from fedrepro.data import catalog
from fedrepro.data.download.pretrained import users_weights
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.spec import DataSpec
from fedrepro.engine.algorithm import Component, Optimiser, Shapes
from fedrepro.engine.training import Training
from fedrepro.engine.users_code import is_built_in
from fedrepro.errors import InputError, within
from fedrepro.files import checksum
from fedrepro.jobs.job import Cost, Job
from fedrepro.plan.corrections import CORRECTIONS
from fedrepro.plan.cost import (
    Algorithm,
    data_megabytes,
    duration,
    stored_side,
    training_cost,
    training_side,
)
from fedrepro.plan.descriptions import command_of, study_entry, typed_name
from fedrepro.plan.finder import Finder
from fedrepro.plan.keys import class_id, code_of, left_out_of_key
from fedrepro.plan.known_models import KnownModel, known_models
from fedrepro.plan.models import PlannedModel
from fedrepro.plan.only import chosen_runs
from fedrepro.plan.own_code import component_traits, reading_traits, wording_of
from fedrepro.plan.own_partitions import OwnPartitions
from fedrepro.plan.speeds import Speeds
from fedrepro.plugins import loading
from fedrepro.plugins.fingerprint import Fingerprinter, own_code
from fedrepro.plugins.loading import Reference
from fedrepro.selection.uniform import Uniform
from fedrepro.store.cache import MEMO, REUSED
from fedrepro.store.manifest import Manifest, Outstanding, StudyEntry
from fedrepro.store.record import Kind

MANY_CLIENTS = 100


@dataclass(frozen=True)
class Plan:
    config: Config
    manifest: Manifest
    jobs: dict[str, Job]
    """Every job by name, each after its inputs."""
    targets: list[Job]
    """The runs that were asked for."""
    finder: Finder
    speeds: Speeds

    @property
    def runs(self) -> list[Job]:
        """All that the configuration lists, whether they were asked for or not."""
        return [job for job in self.jobs.values() if job.kind == "run"]

    def is_elsewhere(self, job: Job) -> bool:
        return job.name in self.finder.elsewhere and not job.again

    def unfinished(self, targets: list[Job] | None = None) -> list[Job]:
        """What must still run, in an order that works. A finished job needs none of its inputs."""
        needed = {job.name for job in (self.targets if targets is None else targets)}
        found = []
        for job in reversed(self.jobs.values()):
            if job.name in needed and not (job.done or self.is_elsewhere(job)):
                found.append(job)
                needed.update(job.waits_for)
        return found[::-1]

    def inputs_of(self, job: Job) -> list[Job]:
        needs = (name for role, name in job.needs.items() if role != "state")
        return [self.jobs[name.removeprefix(f"{REUSED}/")] for name in needs]

    def with_inputs(self, runs: list[Job]) -> list[Job]:
        """A run lists all that it comes from, however indirectly."""
        return list({job.name: job for run in runs for job in (*self.inputs_of(run), run)}.values())

    def forced(self, chosen: Callable[[Job], bool], command: str) -> Self:
        """The chosen jobs, and all that depend on them, are made again whatever is stored."""
        jobs: dict[str, Job] = {}
        for name, job in self.jobs.items():
            needs = {role: each for role, each in job.needs.items() if role != "state"}
            inputs = {role: jobs[each.removeprefix(f"{REUSED}/")] for role, each in needs.items()}
            remade = {role: each.name for role, each in inputs.items() if each.again}
            jobs[name] = (
                replace(job, again=command, needs=needs | remade) if remade or chosen(job) else job
            )
        return replace(self, jobs=jobs, targets=[jobs[job.name] for job in self.targets])


def make_plan(config: Config) -> Plan:
    with within(f"{config.path.name}: overview_of"):
        reuse = {"reuse": config.settings.reuse}
        others = [plan_alone(load_config(path, reuse)) for path in config.settings.overview_of]
    plan = plan_alone(config)
    overview = {"has_overview": bool(others), "outstanding": list(outstanding(plan, others))}
    return replace(plan, manifest=plan.manifest.model_copy(update=overview))


def outstanding(plan: Plan, others: list[Plan]) -> Iterator[Outstanding]:
    """A job that several files need counts once. The plan's own are in its report already."""
    counted = set(plan.jobs)
    for other in others:
        groups: dict[tuple[str, str], list[Job]] = defaultdict(list)
        for study in other.manifest.studies:
            for run in study.runs:
                job = other.jobs[f"run/{run.key}"]
                groups[study.paper, study.data_of(run).data_title].append(job)
        for (paper, dataset), targets in groups.items():
            jobs = [job for job in other.unfinished(targets) if job.name not in counted]
            counted.update(job.name for job in jobs)
            if any(job.kind == "run" for job in jobs):
                cost = duration(sum(job.cost.seconds for job in jobs))
                named = {"source": other.config.path.name, "title": other.manifest.title}
                yield Outstanding(**named, paper=paper, dataset=dataset, cost=cost)


def plan_alone(config: Config) -> Plan:
    loading.forget()
    planner, studies = Planner(config), []
    for study in config.studies:
        with within(f"{config.path.name}: study '{study.name}'"):
            studies.append(planner.study(study))
    settings = config.settings
    manifest = Manifest(
        name=settings.name,
        title=settings.title,
        note=settings.note,
        command=command_of(config),
        config=typed_name(config),
        studies=studies,
    ).without_paths()
    keys = dict.fromkeys(run.key for run in chosen_runs(studies, settings.only))
    targets = [planner.jobs[f"run/{key}"] for key in keys]
    return Plan(config, manifest, planner.jobs, targets, planner.finder, planner.speeds)


def is_ours(job: Job) -> bool:
    """Whether a job itself takes no data, code or weights of the user's."""
    has_own_data = job.dataset is not None and not job.dataset.name
    return not (has_own_data or job.dealing or own_code(job.files) or job.weights_file)


def needs_shapes(variant: Variant) -> bool:
    """A model is built only where its shapes matter, as torch takes seconds to import."""
    is_asked = any(c.overrides("check_model") or c.kept_models(2) for c in variant.components)
    keeps_many = variant.study.moments and variant.study.clients > MANY_CLIENTS
    return bool(is_asked or keeps_many)


def images_per_second(spec: DataSpec) -> int:
    """Guess how fast this data is prepared."""
    if spec.arrays:
        return 10_000
    return 100 if catalog.decoded(spec) else 30_000


@cache
def preset_rounds(name: str) -> int:
    return int(preset(name)[0].get("rounds", Training().rounds))


class Planner:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.finder, self.speeds = Finder(config), Speeds.load()
        self.data_dir = config.settings.data_dir
        self.jobs: dict[str, Job] = {}
        self.settled: dict[tuple[object, ...], str] = {}
        """The name of the job that stands for each signature and place."""
        self.runs = 0
        self.fingerprint = cache(Fingerprinter())
        self.summary = cache(lambda spec: catalog.summary(spec, MEMO))
        self.own_partitions = OwnPartitions(self.summary, self.data_dir)
        self.shapes = cache(self.shapes_of)
        self.quirks = cache(self.quirks_of)
        self.wording = cache(wording_of)
        self.model = cache(model_reference)

    def add(
        self,
        kind: Kind,
        settings: dict[str, Any],
        inputs: dict[str, Job],
        title: str,
        modules: list[str],
        references: dict[str, Reference] | None = None,
        **unkeyed: Any,
    ) -> Job:
        references = references or {}
        sources = (*modules, *(each.source for each in references.values()))
        files = self.fingerprint(sources)
        signatures = {role: f"{each.kind}/{each.signature}" for role, each in inputs.items()}
        code = code_of(sources, files)
        job = Job(
            kind, settings, code, signatures, title, modules, references, files=files, **unkeyed
        )
        corrections = [name for name, concerns in CORRECTIONS.items() if concerns(job)]
        job = replace(
            job,
            is_built_in=is_ours(job) and all(each.is_built_in for each in inputs.values()),
            closed=max(each.closed for each in (job, *inputs.values())),
            code=job.code | dict.fromkeys(corrections, "corrected"),
            corrections=sorted(
                set(corrections).union(*(each.corrections for each in inputs.values()))
            ),
            needs={role: self.finder.folder_of(each) for role, each in inputs.items()},
        )
        if (identity := (job.signature, *job.users_files)) not in self.settled:
            job = self.finder.with_start(self.finder.with_key(job))
            self.settled[identity] = self.jobs.setdefault(job.name, job).name
        settled = self.jobs[self.settled[identity]]
        if job.closed > settled.closed or job.is_shortened > settled.is_shortened:
            # The same images may lie in two folders, and the same run be in two presets.
            self.jobs[settled.name] = replace(
                settled,
                closed=max(job.closed, settled.closed),
                is_shortened=job.is_shortened or settled.is_shortened,
            )
        return self.jobs[settled.name]

    def study(self, study: Study) -> StudyEntry:
        variants = variants_of(study, study.base)
        self.runs += len(variants) * len(study.seeds)
        if self.runs > MAX_RUNS:
            raise InputError(f"this is past the limit of {MAX_RUNS:,} runs in one file.")
        runs = {}
        for variant in variants:
            with within(f"method '{variant.name}'"):
                check_suited(variant, self.summary(variant.study.dataset))
            runs[variant.label] = {seed: self.run(variant, seed) for seed in study.seeds}
        check_effects(study, variants, self.summary)
        return study_entry(study, variants, runs, self.summary)

    def data(self, study: Study) -> Job:
        spec = study.dataset
        sides = [training_side(study), study.image_size]
        summary = self.summary(spec)
        settings: dict[str, Any] = {"dataset": catalog.identify(spec, summary)}
        traits = summary.traits
        if catalog.decoded(spec):
            settings["sides"] = sides
        if study.validation and summary.implied_groups:  # nothing else depends on them
            settings["groups"], traits = summary.implied_groups, [*traits, "regrouped"]
        count = summary.train + summary.validation + summary.test
        seconds = (1 + count / images_per_second(spec)) * self.speeds.slowness
        return self.add(
            "data",
            settings,
            {},
            f"prepare {spec.describe()}",
            ["fedrepro.steps.prepare", catalog.reader(spec)],
            dataset=spec,
            data_dir=self.data_dir,
            closed=summary.closed,
            traits=traits,
            cost=Cost(seconds, 1500, data_megabytes(count, stored_side(study))),
        )

    def inputs(self, study: Study, seed: int) -> dict[str, Job]:
        seed = seed if study.partition_seed is None else study.partition_seed
        split = study.model_dump(mode="json", include=set(PartitionSettings.model_fields))
        inputs, data = {"data": self.data(study)}, self.summary(study.dataset)
        every_label = keeps_every_label(study, data)
        hides = data.sites and data.unlabelled and not every_label
        settings: dict[str, Any] = {"seed": seed, "partition": split}
        if dealing := self.own_partitions.of(study, seed):
            del split["partition"]  # what a file or a function gives counts, and not its name
            settings["dealing"] = dealing.digest
            if isinstance(study.labelled_clients, tuple):
                settings["clients' names"] = dealing.names
        inputs["partition"] = self.add(
            "partition",
            settings,
            inputs,
            f"{study.name}: partition, seed {seed}",
            ["fedrepro.steps.partition"],
            keeps_every_label=every_label,
            dealing=dealing,
            traits=["hidden site labels"] if hides else [],
            as_before=left_out_of_key("partition", PartitionSettings, split),
        )
        if study.pretrained:
            if not (name := self.model(study.model, study.base)[1]):
                raise InputError(
                    f"pretrained: {study.model} has no published weights here. "
                    "Use a timm model, such as timm/resnet18.a1_in1k."
                )
            file = users_weights(name, self.data_dir)
            inputs["weights"] = self.add(
                "weights",
                {"name": name},
                {},
                f"fetch {name}",
                [],
                data_dir=self.data_dir,
                cost=Cost(disk_mb=50),
                weights_file=checksum(file) if file else None,
            )
        return inputs

    def run(self, variant: Variant, seed: int) -> Job:
        study, method, selector = variant.study, variant.method, variant.selector
        model_traits = self.model_traits(study)
        optimiser, shapes = variant.optimiser, self.shapes_for(variant)
        inputs, data = self.inputs(study, seed), self.summary(study.dataset)
        training = method.adapt(variant.training)

        def add(kind: Kind, title: str, training: Training, algorithm: Algorithm) -> Job:
            components: dict[str, Component] = algorithm._asdict()
            if type(algorithm.optimiser) is Optimiser:  # which has never been in a key
                del components["optimiser"]
            references = {role: variant.reference_of(each) for role, each in components.items()}
            model, timm_name = self.model(study.model, study.base)
            settings: dict[str, Any] = {"seed": seed, "training": training.model_dump(mode="json")}
            if study.labels and kind == "run":  # a method may differ by it
                settings["scenario"] = study.scenario
            if model.folder or timm_name:  # however its path or name was spelt
                settings["training"]["model"] = f"timm/{timm_name}" if timm_name else model.target
            left_out = left_out_of_key("training", Training, settings["training"])
            for role, component in components.items():
                values = component.settings.model_dump(mode="json")
                settings[role] = {"class": class_id(references[role]), **values}
                left_out += left_out_of_key(role, type(component.settings), values)
            cost = training_cost(study, training, data, algorithm, shapes, self.speeds)
            device = "cpu" if study.device == "auto" and not cost.suits_gpu else study.device
            can_go_on = map(self.is_extendable, components.values(), references.values())
            extendable = kind == "run" and has_rounds(method) and all(can_go_on)
            start = inputs.get("warmup")
            traits = list(model_traits)
            for role, reference in references.items():
                if reference.folder:
                    traits += component_traits(components[role], self.wording(reference), training)
            is_partial = (training.clients_per_round or inf) < client_count(study, data)
            if is_partial and algorithm.method.pools_class_counts:
                traits.append("absent counts")
            return self.add(
                kind,
                settings,
                inputs,
                f"{study.name}: {title}, seed {seed}",
                ["fedrepro.steps.train"],
                {"model": model} | references,
                device=device,
                runs_per_gpu=self.config.settings.runs_per_gpu,
                checkpoint_seconds=self.config.settings.checkpoint_seconds,
                extendable=extendable,
                is_shortened=training.rounds < preset_rounds(study.extends),
                last_state_mb=self.config.settings.last_state_mb,
                shared_rounds=start.rounds if start and start.kind == "gp-warmup" else 0,
                labelled_clients=labelled_count(study, data),
                traits=traits,
                cost=cost,
                as_before=left_out,
                weights_file=inputs["weights"].weights_file if "weights" in inputs else None,
            )

        # A user's class may differ from round 1 on, or ask how many follow, so it shares no rounds.
        shared = selector.shared_start() if all(map(is_built_in, variant.components)) else None
        if warmup := method.warmup():
            early, alone = warmup.adapt(variant.training), Algorithm(warmup, Uniform(), Optimiser())
            inputs["warmup"] = add("warmup", warmup.label, early, alone)
        elif shared and shared[0] <= training.rounds:
            early = training.model_copy(update={"rounds": shared[0]})
            plain = Algorithm(method, selector.create(shared[1].model_dump()), optimiser)
            inputs["warmup"] = add("gp-warmup", "GP warm-up", early, plain)
        return add("run", variant.label, training, Algorithm(method, selector, optimiser))

    def planned_model(self, study: Study) -> PlannedModel:
        reference, timm_name = self.model(study.model, study.base)
        data = self.summary(study.dataset)
        shape = (data.channels, study.image_size, study.image_size)
        name = f"timm/{timm_name}" if timm_name else study.model
        return PlannedModel(reference, name, shape, data.class_count)

    def known(self, model: PlannedModel) -> KnownModel | None:
        """What we listed of a model holds for its code as shipped, which a user may have edited."""
        if own_code(self.fingerprint(("fedrepro.steps.train", model.reference.source))):
            return None
        return known_models().get(model.description)

    def quirks_of(self, model: PlannedModel) -> list[str]:
        known = self.known(model)
        return known.quirks if known else model.quirks()

    def shapes_of(self, model: PlannedModel) -> Shapes:
        known = self.known(model)
        return known.parameter_shapes if known else model.parameter_shapes()

    def model_traits(self, study: Study) -> list[str]:
        reference, timm_name = self.model(study.model, study.base)
        if not (reference.folder or timm_name):
            return []
        quirks = self.quirks(self.planned_model(study))
        if timm_name:
            return quirks
        corrected = [quirk for quirk in quirks if quirk != "plain layout"]  # theirs never was
        return corrected + reading_traits(self.wording(reference))

    def shapes_for(self, variant: Variant) -> Shapes | None:
        if not needs_shapes(variant):
            return None
        model = self.planned_model(variant.study)
        with within(f"method '{variant.name}'"):
            shapes = self.shapes(model)
            for component in variant.components:
                try:
                    component.check_model(shapes, model.classes)
                except ValueError as error:
                    raise InputError(str(error)) from error
        return shapes

    def is_extendable(self, component: Component, reference: Reference) -> bool:
        """A class of ours said so of its code as shipped, which a user may have edited."""
        own = own_code(self.fingerprint(("fedrepro.steps.train", reference.source)))
        edited = any(name.startswith("fedrepro/") for name in own)
        return bool(vars(type(component)).get("extendable")) and not edited
