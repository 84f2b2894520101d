"""Plans the jobs that train: a run, and the warm-up that it may share with other runs."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from fedrepro.config.clients import client_count, labelled_count
from fedrepro.config.presets import preset
from fedrepro.config.studies import Config
from fedrepro.config.variants import Variant, has_rounds
from fedrepro.data.summary import Summary
from fedrepro.engine.algorithm import Component, Optimiser, Shapes
from fedrepro.engine.training import Training
from fedrepro.engine.users_code import is_built_in
from fedrepro.jobs.job import Job
from fedrepro.plan.cost import Algorithm, training_cost
from fedrepro.plan.graph import JobGraph
from fedrepro.plan.inspector import CodeInspector
from fedrepro.plan.keys import class_id, left_out_of_key
from fedrepro.plan.models import PlannedModel
from fedrepro.plan.speeds import Speeds
from fedrepro.plugins.loading import Reference
from fedrepro.selection.uniform import Uniform
from fedrepro.store.record import TrainingKind


@dataclass(frozen=True)
class TrainingTask:
    """A task is the part of a variant's training that one job does: the warm-up, or the run."""

    kind: TrainingKind
    title: str
    training: Training
    algorithm: Algorithm

    @property
    def components(self) -> dict[str, Component]:
        """These components enter the job's key, by role. The plain optimiser is left out."""
        method, selector, optimiser = self.algorithm
        components: dict[str, Component] = {"method": method, "selector": selector}
        if type(optimiser) is not Optimiser:
            components["optimiser"] = optimiser
        return components


def run_task(variant: Variant) -> TrainingTask:
    training = variant.method.adapt(variant.training)
    algorithm = Algorithm(variant.method, variant.selector, variant.optimiser)
    return TrainingTask("run", variant.label, training, algorithm)


def warmup_task(variant: Variant, run: TrainingTask) -> TrainingTask | None:
    """Return the method's supervised warm-up, or else the first rounds that its selector shares."""
    method, selector, optimiser = run.algorithm
    warmup = method.warmup()
    if warmup:
        supervised = Algorithm(warmup, Uniform(), Optimiser())
        return TrainingTask("warmup", warmup.label, warmup.adapt(variant.training), supervised)

    # A user's class may differ from round 1 on, or ask how many follow, so it shares no rounds.
    if not all(map(is_built_in, variant.components)):
        return None
    shared_start = selector.shared_start()
    if not shared_start:
        return None
    rounds, shared_settings = shared_start
    if rounds > run.training.rounds:
        return None
    training = run.training.model_copy(update={"rounds": rounds})
    plain_selector = selector.create(shared_settings.model_dump())
    return TrainingTask(
        "gp-warmup", "GP warm-up", training, Algorithm(method, plain_selector, optimiser)
    )


@cache
def preset_rounds(name: str) -> int:
    values, _ = preset(name)
    return int(values.get("rounds", Training().rounds))


@dataclass(frozen=True)
class TrainingPlanner:
    """A training planner adds the runs and warm-ups of one variant to a graph."""

    graph: JobGraph
    inspector: CodeInspector
    config: Config
    speeds: Speeds
    variant: Variant
    data: Summary
    model: PlannedModel
    model_traits: list[str]
    shapes: Shapes | None
    """The shapes of the model's parameters are known only if the variant needs them."""

    def add_run(self, seed: int, inputs: dict[str, Job]) -> Job:
        """Add the run with this seed, after its warm-up if it has one."""
        run = run_task(self.variant)
        warmup = warmup_task(self.variant, run)
        if warmup:
            inputs = inputs | {"warmup": self.add_task(warmup, seed, inputs)}
        return self.add_task(run, seed, inputs)

    def add_task(self, task: TrainingTask, seed: int, inputs: dict[str, Job]) -> Job:
        study = self.variant.study
        references = {
            role: self.variant.reference_of(component)
            for role, component in task.components.items()
        }
        settings = self.settings_of(task, seed, references)
        cost = training_cost(
            study, task.training, self.data, task.algorithm, self.shapes, self.speeds
        )
        device = study.device
        if device == "auto" and not cost.suits_gpu:
            device = "cpu"
        warmup = inputs.get("warmup")
        shared_rounds = warmup.rounds if warmup and warmup.kind == "gp-warmup" else 0
        weights = inputs.get("weights")
        weights_file = weights.weights_file if weights else None
        draft = Job(
            kind=task.kind,
            settings=settings,
            code={},
            input_signatures={},
            title=f"{study.name}: {task.title}, seed {seed}",
            modules=["fedrepro.steps.train"],
            references={"model": self.model.reference} | references,
            cost=cost,
            as_before=settings_as_before(task, settings),
            weights_file=weights_file,
            traits=self.traits_of(task, references),
            device=device,
            runs_per_gpu=self.config.settings.runs_per_gpu,
            checkpoint_seconds=self.config.settings.checkpoint_seconds,
            labelled_clients=labelled_count(study, self.data),
            shared_rounds=shared_rounds,
            extendable=self.is_extendable(task, references),
            is_shortened=task.training.rounds < preset_rounds(study.extends),
            last_state_mb=self.config.settings.last_state_mb,
        )
        return self.graph.add(draft, inputs)

    def settings_of(
        self, task: TrainingTask, seed: int, references: dict[str, Reference]
    ) -> dict[str, Any]:
        """Return the settings that decide the job's result, and so make its key."""
        study = self.variant.study
        training = task.training.model_dump(mode="json")
        # A model has one name in keys, however the user spelt its name or its path.
        if self.model.timm_name:
            training["model"] = self.model.name
        elif self.model.is_users:
            training["model"] = self.model.reference.target

        settings: dict[str, Any] = {"seed": seed, "training": training}
        if study.labels and task.kind == "run":  # a method may differ by the scenario
            settings["scenario"] = study.scenario
        for role, component in task.components.items():
            values = component.settings.model_dump(mode="json")
            settings[role] = {"class": class_id(references[role]), **values}
        return settings

    def traits_of(self, task: TrainingTask, references: dict[str, Reference]) -> list[str]:
        """Return the facts about the job that corrections ask for."""
        training = task.training
        traits = list(self.model_traits)
        for role, component in task.components.items():
            traits += self.inspector.component_traits(component, references[role], training)
        clients = client_count(self.variant.study, self.data)
        some_sit_out = (training.clients_per_round or clients) < clients
        if some_sit_out and task.algorithm.method.pools_class_counts:
            traits.append("absent counts")
        return traits

    def is_extendable(self, task: TrainingTask, references: dict[str, Reference]) -> bool:
        """Return whether a longer run could go on from the job's last state."""
        if task.kind != "run" or not has_rounds(task.algorithm.method):
            return False
        return all(
            self.inspector.is_extendable(component, references[role])
            for role, component in task.components.items()
        )


def settings_as_before(task: TrainingTask, settings: dict[str, Any]) -> list[str]:
    """Return the names of the job's settings that its key leaves out."""
    names = left_out_of_key("training", Training, settings["training"])
    for role, component in task.components.items():
        names += left_out_of_key(role, type(component.settings), settings[role])
    return names
