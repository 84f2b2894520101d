"""Expands a configuration into keyed jobs, before any of them starts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self

from pydantic_core import to_jsonable_python

from fedrepro.data import catalog
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.pretrained import users_weights
from fedrepro.data.spec import DataSpec
from fedrepro.data.summary import Summary
from fedrepro.engine.parts import Method, Part, Selector, is_built_in
from fedrepro.engine.rules import check_counts
from fedrepro.engine.training import Training
from fedrepro.errors import InputError
from fedrepro.files import checksum
from fedrepro.plan import plugins
from fedrepro.plan.arms import MAX_RUNS, Arm, arms_of
from fedrepro.plan.config import Config, Study, within
from fedrepro.plan.corrections import CORRECTIONS
from fedrepro.plan.cost import data_megabytes, training_cost
from fedrepro.plan.effects import check_effects, keeps_every_label, labelled_count
from fedrepro.plan.finder import Finder
from fedrepro.plan.fingerprint import Fingerprinter, own_code
from fedrepro.plan.job import Cost, Job
from fedrepro.plan.keys import class_id, code_of
from fedrepro.plan.labels import chosen_studies, command_of, study_entry, typed_name
from fedrepro.plan.registry import FEDAVG, UNIFORM, Reference, model_reference
from fedrepro.settings import Settings, as_before
from fedrepro.store.cache import MEMO, REUSED
from fedrepro.store.manifest import Manifest, RunEntry, StudyEntry

Parts = dict[str, tuple[Reference, Part]]


@dataclass(frozen=True)
class Plan:
    config: Config
    manifest: Manifest
    jobs: dict[str, Job]
    """Every job by name, each after its inputs."""
    targets: list[Job]
    """The runs that were asked for."""
    finder: Finder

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
    plugins.forget()
    planner, studies = Planner(config), []
    for study in config.studies:
        with within(f"{config.path.name}: study '{study.name}'"):
            studies.append(planner.study(study))
    settings = config.settings
    manifest = Manifest(
        name=settings.name,
        note=settings.note,
        command=command_of(config),
        config=typed_name(config),
        studies=studies,
    ).without_paths()
    keys = dict.fromkeys(
        run.key for each in chosen_studies(studies, settings.only) for run in each.runs
    )
    targets = [planner.jobs[f"run/{key}"] for key in keys]
    return Plan(config, manifest, planner.jobs, targets, planner.finder)


class Planner:
    def __init__(self, config: Config) -> None:
        self.config, self.base = config, config.path.parent
        self.finder = Finder(config)
        self.data_dir = str(config.settings.data_dir or "") or None
        self.jobs: dict[str, Job] = {}
        self.settled: dict[tuple[object, ...], Job] = {}
        self.runs = 0
        self.fingerprint = cache(Fingerprinter())
        self.summary = cache(lambda spec: catalog.summary(spec, MEMO))
        self.model = cache(lambda name: model_reference(name, self.base))

    def add(
        self,
        kind: str,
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
        job = Job(
            kind,
            settings,
            code_of(sources, files),
            signatures,
            title,
            modules,
            references,
            files=files,
            **unkeyed,
        )
        corrections = [name for name, concerns in CORRECTIONS.items() if concerns(job)]
        closed = (each.local.get("closed", 0) for each in (job, *inputs.values()))
        job = replace(
            job,
            local=job.local | {"closed": max(closed)},
            code=job.code | dict.fromkeys(corrections, "corrected"),
            corrections=sorted(
                set(corrections).union(*(each.corrections for each in inputs.values()))
            ),
            needs={role: self.finder.folder_of(each) for role, each in inputs.items()},
        )
        if (identity := (job.signature, *job.users_files)) not in self.settled:
            job = self.finder.with_start(self.finder.with_key(job))
            self.settled[identity] = self.jobs.setdefault(job.name, job)
        # The same images may lie in two folders, one more private than the other.
        local = self.settled[identity].local
        local["closed"] = max(local["closed"], job.local["closed"])
        return self.settled[identity]

    def study(self, study: Study) -> StudyEntry:
        arms = arms_of(study, self.base)
        self.runs += len(arms) * len(study.seeds)
        if self.runs > MAX_RUNS:
            raise InputError(f"this is past the limit of {MAX_RUNS:,} runs in one file.")
        runs = []
        summary = self.summary(study.dataset)
        for arm in arms:
            with within(f"method '{arm.name}'"):
                parts = parts_of(arm, summary)
            runs += [
                RunEntry(
                    key=self.run(arm, parts, seed).key,
                    method=arm.name,
                    label=arm.label,
                    seed=seed,
                    changes=arm.changes,
                    sweep=arm.sweep,
                )
                for seed in study.seeds
            ]
        check_effects(study, arms, summary)
        return study_entry(study, runs, summary)

    def data(self, study: Study) -> Job:
        spec: DataSpec = study.dataset
        sides = [study.image_size + study.crop_margin, study.image_size]
        summary = self.summary(spec)
        settings: dict[str, Any] = {"dataset": catalog.identify(spec, summary)}
        traits = summary.traits
        if catalog.decoded(spec):
            settings["sides"] = sides
        if study.validation and summary.implied_groups:  # nothing else depends on them
            settings["groups"], traits = summary.implied_groups, [*traits, "regrouped"]
        count = summary.train + summary.validation + summary.test
        seconds = 1 + count / (100 if catalog.decoded(spec) else 30_000)
        return self.add(
            "data",
            settings,
            {},
            f"prepare {spec.describe()}",
            ["fedrepro.steps.prepare", catalog.reader(spec)],
            local={
                "dataset": spec.model_dump(mode="json", exclude_unset=True),
                "data_dir": self.data_dir,
                "closed": summary.closed,
                "traits": traits,
            },
            cost=Cost(seconds, 1500, data_megabytes(count, stored_side(study))),
        )

    def inputs(self, study: Study, seed: int) -> dict[str, Job]:
        seed = seed if study.partition_seed is None else study.partition_seed
        split = study.model_dump(mode="json", include=set(PartitionSettings.model_fields))
        inputs, data = {"data": self.data(study)}, self.summary(study.dataset)
        every_label = keeps_every_label(study, data)
        hides = data.sites and data.unlabelled and not every_label
        inputs["partition"] = self.add(
            "partition",
            {"seed": seed, "partition": split},
            dict(inputs),
            f"{study.name}: partition, seed {seed}",
            ["fedrepro.steps.partition"],
            local={"every_label": every_label, "traits": ["hidden site labels"] if hides else []},
            as_before=unchanged("partition", PartitionSettings, split),
        )
        if study.pretrained:
            if not (name := self.model(study.model)[1]):
                raise InputError(
                    f"pretrained: {study.model} has no published weights here. "
                    "Use a timm model, such as timm/resnet18.a1_in1k."
                )
            local, cost = {"data_dir": self.data_dir}, Cost(disk_mb=50)
            file = users_weights(name, self.config.settings.data_dir)
            inputs["weights"] = self.add(
                "weights",
                {"name": name},
                {},
                f"fetch {name}",
                [],
                local=local,
                cost=cost,
                weights_file=checksum(file) if file else None,
            )
        return inputs

    def run(self, arm: Arm, parts: Parts, seed: int) -> Job:
        study, inputs = arm.study, self.inputs(arm.study, seed)
        method, selector = parts["method"][1], parts["selector"][1]
        assert isinstance(method, Method) and isinstance(selector, Selector)
        given, data = arm.training, self.summary(study.dataset)
        training = method.adapt(given)

        def add(kind: str, title: str, name: str, training: Training, parts: Parts) -> Job:
            model, timm_name = self.model(study.model)
            settings: dict[str, Any] = {"seed": seed, "training": training.model_dump(mode="json")}
            if model.folder or timm_name:  # however its path or name was spelt
                settings["training"]["model"] = f"timm/{timm_name}" if timm_name else model.target
            left_out = unchanged("training", Training, settings["training"])
            for role, (reference, part) in parts.items():
                values = part.settings.model_dump(mode="json")
                settings[role] = {"class": class_id(reference), **values}
                left_out += unchanged(role, type(part.settings), values)
            cost = training_cost(study, training, data, name, stored_side(study))
            device = "cpu" if study.device == "auto" and not cost.suits_gpu else study.device
            extendable = kind == "run" and all(map(self.is_extendable, parts.values()))
            return self.add(
                kind,
                settings,
                dict(inputs),
                f"{study.name}: {title}, seed {seed}",
                ["fedrepro.steps.train"],
                {"model": model} | {role: reference for role, (reference, _) in parts.items()},
                local={
                    "device": device,
                    "checkpoint_seconds": self.config.settings.checkpoint_seconds,
                    "extendable": extendable,
                    "last_state_mb": self.config.settings.last_state_mb if extendable else 0,
                    "shared_rounds": inputs["warmup"].rounds if shares_rounds(inputs) else 0,
                    "labelled_clients": labelled_count(study, data),
                    "traits": timm_traits(timm_name, study.image_size) if timm_name else [],
                },
                cost=cost,
                as_before=left_out,
                weights_file=inputs["weights"].weights_file if "weights" in inputs else None,
            )

        if warmup := method.warmup():
            reference = Reference(f"{type(warmup).__module__}:{type(warmup).__name__}")
            early = parts | {"method": (reference, warmup)}
            inputs["warmup"] = add("warmup", warmup.label, "warmup", warmup.adapt(given), early)
        # A user's subclass may differ from round 1 on, so it shares no rounds.
        elif (
            is_built_in(selector)
            and (shared := selector.shared_start())
            and shared[0] <= training.rounds
        ):
            rounds, settings = shared
            early = parts | {"selector": (arm.reference, selector.create(settings.model_dump()))}
            shorter = training.model_copy(update={"rounds": rounds})
            inputs["warmup"] = add("gp-warmup", "GP warm-up", arm.name, shorter, early)
        return add("run", arm.label, arm.name, training, parts)

    def is_extendable(self, chosen: tuple[Reference, Part]) -> bool:
        """A class of ours said so of its code as shipped, which a user may have edited."""
        reference, part = chosen
        own = own_code(self.fingerprint(("fedrepro.steps.train", reference.source)))
        edited = any(name.startswith("fedrepro/") for name in own)
        return bool(vars(type(part)).get("extendable")) and not edited


@cache
def timm_traits(name: str, side: int) -> list[str]:
    """Builds the model, which also refuses a size that it cannot take before any job starts."""
    from fedrepro.engine.build import checked_model, suits_channels_last
    from fedrepro.models.timm_model import timm_model  # timm takes seconds to import

    model = checked_model(partial(timm_model, name=name), (3, side, side), 2, f"timm/{name}")
    return [] if suits_channels_last(model) else ["plain layout"]


def shares_rounds(inputs: dict[str, Job]) -> bool:
    return "warmup" in inputs and inputs["warmup"].kind == "gp-warmup"


def unchanged(name: str, group: type[Settings], values: dict[str, Any]) -> list[str]:
    """The added settings of a group that are as before."""
    before = to_jsonable_python(as_before(group))
    return [f"{name}.{setting}" for setting, value in before.items() if values[setting] == value]


def stored_side(study: Study) -> int:
    return study.image_size + study.crop_margin if catalog.decoded(study.dataset) else 32


def parts_of(arm: Arm, data: Summary) -> Parts:
    """A selector named alone means FedAvg with it, and a method alone selects uniformly."""
    parts = {
        role: (reference, reference.load().create({}))
        for role, reference in (("method", Reference(FEDAVG)), ("selector", Reference(UNIFORM)))
    }
    parts["selector" if isinstance(arm.part, Selector) else "method"] = arm.reference, arm.part
    study, method = arm.study, parts["method"][1]
    if method.warmup() and study.labelled_clients is None:
        raise InputError("it needs `labelled_clients`. Set that, or extend a cbafed/… preset.")
    if not (method.warmup() or method.sees_all_labels or study.labelled_clients is None):
        raise InputError(
            "it needs every client labelled. Set `labelled_clients: null`, "
            "or extend a fedcor/… preset."
        )
    if method.sees_all_labels and data.unlabelled:
        raise InputError(
            f"it needs every label, but {data.unlabelled} images have none. "
            "List the `methods` without it."
        )
    clients = data.clients or study.clients
    check_counts([arm.part], clients, study.clients_per_round or clients)
    return parts
