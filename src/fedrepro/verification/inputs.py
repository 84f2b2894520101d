"""What it takes to train a stored run again, as far as that is at hand. Nothing is downloaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from fedrepro.config.registry import METHODS, OPTIMISERS, model_reference
from fedrepro.data.dealing import Dealing
from fedrepro.data.partition import Partition, PartitionSettings, make_partition
from fedrepro.data.prepared import Prepared
from fedrepro.engine.loop import Recipe
from fedrepro.errors import InputError
from fedrepro.jobs.execution import cause_of
from fedrepro.jobs.job import Job
from fedrepro.jobs.recipe import recipe_of
from fedrepro.plan.keys import class_id
from fedrepro.plugins import loading
from fedrepro.plugins.loading import Reference
from fedrepro.verification.stored import StoredRun

TARGETS = (*METHODS.values(), *OPTIMISERS.values())
BUILT_IN = [Reference(target) for target in TARGETS]


class NotChecked(Exception):
    """Says why."""


class Supplier(Protocol):
    """Gives what a stored run needs beyond fedrepro itself, or else raises NotChecked."""

    def data(self, run: StoredRun) -> Path:
        """Return the folder in which the run's data is prepared."""

    def dealing(self, run: StoredRun, data: Prepared) -> Dealing:
        """Return what the user's own partition gave."""

    def with_own_code(self, run: StoredRun, job: Job) -> Job:
        """Return the job, with a reference for each role that it lacks one for."""

    def weights(self, run: StoredRun) -> Path:
        """Return a folder like the cache's, which has the run's pretrained weights."""


@dataclass(frozen=True)
class Inputs:
    """It holds nothing that is large or loaded, so that it can be sent to another process."""

    run: StoredRun
    job: Job
    data_folder: Path
    dealing: Dealing | None

    @contextmanager
    def loaded(self) -> Iterator[Recipe]:
        """Give the run's recipe. If a user's code fails in the block, the run is not checked."""
        loading.forget()
        try:
            with loading.tracked():
                yield recipe_of(self.job)
        except (Exception, SystemExit) as error:
            if isinstance(error, NotChecked) or not self.job.users_files:
                raise
            raise NotChecked(
                f"its code fails here: {one_line(cause_of(error, self.job))}"
            ) from error
        finally:
            loading.forget()

    def partition(self, data: Prepared) -> Partition:
        stored = self.run.record.partition
        settings = PartitionSettings(**stored["partition"])
        seed = stored["seed"]
        if self.dealing:
            return make_partition(data, settings, seed, every_label=False, dealing=self.dealing)
        made = make_partition(data, settings, seed)
        # Where sites lack labels, only the result shows whether the study hid the other sites' too.
        if data.sites is None or np.array_equal(made.labelled, self.run.ended.arrays()["labelled"]):
            return made
        return make_partition(data, settings, seed, every_label=False)


def inputs_of(run: StoredRun, supplier: Supplier) -> Inputs:
    data_folder = supplier.data(run)
    job = Job("run", run.record.settings, {}, {}, "", [], built_in_references(run))
    if job.references.keys() != run.parts.keys():
        job = supplier.with_own_code(run, job)
    if run.record.provenance.pretrained_checksum:
        needs = {"weights": str(supplier.weights(run).absolute())}
        job = replace(job, inputs=needs, needs=needs)
    dealing = None
    if "dealing" in run.record.partition:
        dealing = supplier.dealing(run, Prepared.load(data_folder))
    return Inputs(run, job, data_folder, dealing)


def built_in_references(run: StoredRun) -> dict[str, Reference]:
    """A stored name is only looked up among ours, and is never taken for a path or a module."""
    known = {class_id(reference): reference for reference in BUILT_IN}
    references = {}
    for role, name in run.parts.items():
        if role == "model" and ".py" not in name:
            references[role] = model_reference(name, Path())[0]
        elif name in known:
            references[role] = known[name]
    return references


def one_line(message: str | InputError) -> str:
    return " ".join(str(message).split()).removesuffix(".")
