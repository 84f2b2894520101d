"""Gathers what it takes to train a stored run again, if that is at hand. It downloads nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from fedrepro.config.registry import METHODS, OPTIMISERS, model_reference
from fedrepro.data.dealing import Dealing
from fedrepro.data.partition import Partition, make_partition
from fedrepro.data.prepared import Prepared
from fedrepro.engine.loop import Recipe
from fedrepro.errors import InputError
from fedrepro.jobs.job import Job
from fedrepro.jobs.performing import cause_of
from fedrepro.jobs.recipe import recipe_of
from fedrepro.plan.keys import class_id
from fedrepro.plugins import loading
from fedrepro.plugins.loading import Reference
from fedrepro.verification.stored import StoredRun

BUILT_IN_CLASSES = [Reference(target) for target in (*METHODS.values(), *OPTIMISERS.values())]


class NotChecked(Exception):
    """This error says why a run cannot be checked here, in words that follow the run's title."""


class Supplier(Protocol):
    """A supplier gives what a stored run needs beyond fedrepro, or else raises NotChecked."""

    def data(self, run: StoredRun) -> Path:
        """Return the folder in which the run's data is prepared."""

    def dealing(self, run: StoredRun, data: Prepared) -> Dealing:
        """Return the images that the user's own partition deals to each client."""

    def with_own_code(self, run: StoredRun, job: Job) -> Job:
        """Return the job, with a reference to the user's code in each role that lacked one."""

    def weights(self, run: StoredRun) -> Path:
        """Return a folder like the cache's, which has the run's pretrained weights."""


@dataclass(frozen=True)
class RunInputs:
    """These are the code, the data and the partition with which a run is trained again.

    Nothing here is large or loaded, so that it can be sent to another process.
    """

    run: StoredRun
    job: Job
    data_folder: Path
    dealing: Dealing | None

    @contextmanager
    def loaded_recipe(self) -> Iterator[Recipe]:
        """Give the run's recipe. If a user's code fails in the block, the run is not checked."""
        loading.forget()
        try:
            with loading.tracking_imports():
                yield recipe_of(self.job)
        except NotChecked:
            raise
        except (Exception, SystemExit) as error:
            if not self.job.users_files:
                raise
            cause = one_line(cause_of(error, self.job))
            raise NotChecked(f"its code fails here: {cause}") from error
        finally:
            loading.forget()

    def partition(self, data: Prepared) -> Partition:
        """Make the run's partition again."""
        settings = self.run.partition_settings
        seed = self.run.record.partition["seed"]
        if self.dealing:
            return make_partition(data, settings, seed, every_label=False, dealing=self.dealing)
        usual = make_partition(data, settings, seed)
        if data.sites is None:
            return usual
        # Where sites lack labels, only the result shows whether the study hid the other sites' too.
        if np.array_equal(usual.labelled, self.run.ended.arrays()["labelled"]):
            return usual
        return make_partition(data, settings, seed, every_label=False)


def inputs_of(run: StoredRun, supplier: Supplier) -> RunInputs:
    """Gather a run's inputs, or else raise NotChecked."""
    data_folder = supplier.data(run)
    job = Job("run", run.record.settings, {}, {}, "", [], built_in_references(run))
    if job.references.keys() != run.parts.keys():
        job = supplier.with_own_code(run, job)
    if run.record.provenance.pretrained_checksum:
        needs = {"weights": str(supplier.weights(run).absolute())}
        job = replace(job, input_signatures=needs, input_folders=needs)
    dealing = None
    if run.has_own_partition:
        dealing = supplier.dealing(run, Prepared.load(data_folder))
    return RunInputs(run, job, data_folder, dealing)


def built_in_references(run: StoredRun) -> dict[str, Reference]:
    """Return a reference for each of a run's roles that our own code has.

    A stored name is only looked up among ours, and is never taken for a path or a module.
    """
    by_stored_name = {class_id(reference): reference for reference in BUILT_IN_CLASSES}
    references = {}
    for role, name in run.parts.items():
        if role == "model" and ".py" not in name:
            references[role], _ = model_reference(name, Path())
        elif name in by_stored_name:
            references[role] = by_stored_name[name]
    return references


def one_line(message: str | InputError) -> str:
    """Return a message as a part of a reason, on one line and with no full stop."""
    return " ".join(str(message).split()).removesuffix(".")
