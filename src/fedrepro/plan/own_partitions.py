"""Applies a user's own partition while planning, so that a key can stand for what it gives."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from fedrepro.config.sections import Study
from fedrepro.data import catalog
from fedrepro.data.dealing import Dealing, dealing_of
from fedrepro.data.own_partition import call_deal, read_clients
from fedrepro.data.spec import DataSpec
from fedrepro.data.summary import Summary
from fedrepro.errors import InputError, within
from fedrepro.plugins.loading import Reference, users_reference
from fedrepro.store.cache import CACHE, MEMO


class OwnPartitions:
    """This reads each file of clients once, and calls each function once for each seed."""

    def __init__(self, summary: Callable[[DataSpec], Summary], data_dir: Path | None) -> None:
        self.summary = summary
        self.data_dir = data_dir
        self.from_file = cache(self._from_file)
        self.from_function = cache(self._from_function)
        self.labels = cache(self._labels)

    def of(self, study: Study, seed: int) -> Dealing | None:
        """Return the images that the user's partition gives each client.

        Return None for a built-in partition, and where sites are the clients.
        """
        if not study.has_own_partition or self.summary(study.dataset).sites:
            return None
        with within(f"partition: {study.partition}"):
            function = users_reference(study.partition, study.base)
            if function:
                return self.from_function(function, study.dataset, study.clients, seed)
            return self.from_file(study.partition_file, study.dataset)

    def _from_file(self, path: Path, spec: DataSpec) -> Dealing:
        data = self.summary(spec)
        if spec.max_train or not data.has_fixed_positions:
            raise InputError(
                "a file's positions fit only all the training images that the data lists. Give "
                "the data a test set of its own, skip none of its rows, and leave out `max_train`."
            )
        return dealing_of(read_clients(path), data.train)

    def _from_function(self, deal: Reference, spec: DataSpec, clients: int, seed: int) -> Dealing:
        labels = self.labels(spec)
        return dealing_of(call_deal(deal, labels, clients, seed), len(labels))

    def _labels(self, spec: DataSpec) -> list[int]:
        data = self.summary(spec)
        return catalog.training_labels(spec, data, self.data_dir, CACHE / "downloads", MEMO)
