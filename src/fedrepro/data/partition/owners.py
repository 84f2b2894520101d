"""Holds a partition: the owner of each training image, and whose labels may be seen."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fedrepro.data.labels import Scenario
from fedrepro.data.prepared import UNLABELLED
from fedrepro.data.schemes import Ids
from fedrepro.files import written_whole

# Clients count from 0. These are the owners of the images that no client holds.
UNUSED = -1
VALIDATION = -2
SERVER = -3

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Partition:
    """A partition says who holds which training images, and who has labels."""

    owners: Ids
    """A training image's owner is its client, or else UNUSED, VALIDATION or SERVER."""
    held_out: Mask
    """A training image is held out if its client keeps it for measuring loss."""
    labelled: Mask
    """A client is labelled if it may use all its labels."""
    visible: Mask | None = None
    """If every client has some labels, this mask marks the training images that keep theirs."""

    @property
    def scenario(self) -> Scenario:
        if self.visible is not None:
            return "every-client"
        return "server" if SERVER in self.owners else "labelled-clients"

    def visible_labels(self, labels: Ids) -> Ids:
        """Return the training images' labels as a method may see them, with -1 for a hidden one."""
        if self.visible is not None:
            return np.where(self.visible, labels, UNLABELLED)
        at_labelled_client = np.isin(self.owners, np.flatnonzero(self.labelled))
        at_server = self.owners == SERVER
        return np.where(at_labelled_client | at_server, labels, UNLABELLED)

    def with_every_label(self) -> Self:
        """Return the same clients, with no label hidden."""
        return replace(self, labelled=np.ones_like(self.labelled), visible=None)

    def labelled_parts(self) -> Self:
        """Return the same clients, each with just its labelled training images, if it has any."""
        if self.visible is None:
            return self
        is_trained_with_label = self.visible & ~self.held_out
        is_at_no_client = self.owners < 0
        owners = np.where(is_trained_with_label | is_at_no_client, self.owners, UNUSED)
        has_images = np.isin(range(len(self.labelled)), owners)
        none_held_out = np.zeros_like(self.visible)
        return replace(self, owners=owners, labelled=has_images, held_out=none_held_out)

    def members(self, held_out: bool) -> list[Ids]:
        """Return each client's training images, or its held-out ones."""
        images = np.flatnonzero((self.owners >= 0) & (self.held_out == held_out))
        by_client = images[np.argsort(self.owners[images], kind="stable")]
        sizes = np.bincount(self.owners[images], minlength=len(self.labelled))
        return np.split(by_client, sizes.cumsum()[:-1])

    def save(self, folder: Path) -> None:
        arrays = {name: array for name, array in vars(self).items() if array is not None}
        with written_whole(folder / "partition.npz") as scratch:
            np.savez_compressed(scratch, **arrays)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / "partition.npz") as arrays:
            return cls(**arrays)


def class_counts(owners: Ids, labels: Ids, clients: int, classes: int) -> Ids:
    """Return the number of labelled images of each client and class, with a row for each client."""
    counted = (owners >= 0) & (labels >= 0)
    cells = owners[counted] * classes + labels[counted]
    return np.bincount(cells, minlength=clients * classes).reshape(clients, classes)
