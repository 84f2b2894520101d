"""Plans the jobs that come before any training: the data, the partition and pretrained weights."""

from pathlib import Path
from typing import Any

from fedrepro.config.clients import keeps_every_label
from fedrepro.config.problems import Summaries
from fedrepro.config.sections import Study
from fedrepro.data import catalog
from fedrepro.data.download.pretrained import users_weights
from fedrepro.data.partition import PartitionSettings
from fedrepro.errors import InputError
from fedrepro.files import checksum
from fedrepro.jobs.job import Cost, Job
from fedrepro.plan.cost import preparation_cost, training_side
from fedrepro.plan.graph import JobGraph
from fedrepro.plan.keys import left_out_of_key
from fedrepro.plan.models import PlannedModel
from fedrepro.plan.own_partitions import OwnPartitions
from fedrepro.plan.speeds import Speeds


class InputPlanner:
    """An input planner adds to a graph the jobs that make what a run trains on."""

    def __init__(
        self, graph: JobGraph, summary: Summaries, data_dir: Path | None, speeds: Speeds
    ) -> None:
        self.graph = graph
        self.summary = summary
        self.data_dir = data_dir
        self.speeds = speeds
        self.own_partitions = OwnPartitions(summary, data_dir)

    def add_all(self, study: Study, seed: int, model: PlannedModel) -> dict[str, Job]:
        """Add the inputs of the study's runs with this seed, and return them by role."""
        data = self.add_data(study)
        inputs = {"data": data, "partition": self.add_partition(study, seed, data)}
        if study.pretrained:
            inputs["weights"] = self.add_weights(model)
        return inputs

    def add_data(self, study: Study) -> Job:
        spec = study.dataset
        summary = self.summary(spec)
        settings: dict[str, Any] = {"dataset": catalog.identify(spec, summary)}
        traits = list(summary.pixel_features)
        if catalog.resizes_images(spec):
            settings["sides"] = [training_side(study), study.image_size]
        if study.validation and summary.implied_groups:  # nothing else depends on the groups
            settings["groups"] = summary.implied_groups
            traits.append("regrouped")
        draft = Job(
            kind="data",
            settings=settings,
            code={},
            input_signatures={},
            title=f"prepare {spec.describe()}",
            modules=["fedrepro.steps.prepare", catalog.reader_module(spec)],
            dataset=spec,
            data_dir=self.data_dir,
            denied_permissions=summary.denied_permissions,
            traits=traits,
            cost=preparation_cost(study, summary, self.speeds),
        )
        return self.graph.add(draft, inputs={})

    def add_partition(self, study: Study, seed: int, data: Job) -> Job:
        if study.partition_seed is not None:
            seed = study.partition_seed
        split = study.model_dump(mode="json", include=set(PartitionSettings.model_fields))
        settings: dict[str, Any] = {"seed": seed, "partition": split}
        dealing = self.own_partitions.of(study, seed)
        if dealing:
            del split["partition"]  # what a file or a function gives counts, and not its name
            settings["dealing"] = dealing.digest
            if isinstance(study.labelled_clients, tuple):
                settings["clients' names"] = dealing.names

        summary = self.summary(study.dataset)
        keeps_all = keeps_every_label(study, summary)
        traits = []
        if summary.sites and summary.unlabelled and not keeps_all:
            traits.append("hidden site labels")
        draft = Job(
            kind="partition",
            settings=settings,
            code={},
            input_signatures={},
            title=f"{study.name}: partition, seed {seed}",
            modules=["fedrepro.steps.partition"],
            keeps_every_label=keeps_all,
            dealing=dealing,
            traits=traits,
            as_before=left_out_of_key("partition", PartitionSettings, split),
        )
        return self.graph.add(draft, inputs={"data": data})

    def add_weights(self, model: PlannedModel) -> Job:
        if not model.timm_name:
            raise InputError(
                f"pretrained: {model.typed_name} has no published weights here. "
                "Use a timm model, such as timm/resnet18.a1_in1k."
            )
        users_file = users_weights(model.timm_name, self.data_dir)
        users_checksum = checksum(users_file) if users_file else None
        draft = Job(
            kind="weights",
            settings={"name": model.timm_name},
            code={},
            input_signatures={},
            title=f"fetch {model.timm_name}",
            modules=[],
            data_dir=self.data_dir,
            cost=Cost(disk_mb=50),
            weights_file=users_checksum,
        )
        return self.graph.add(draft, inputs={})
