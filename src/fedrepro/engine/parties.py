"""Says who holds which images and labels. None of this changes during a run."""

from collections.abc import Sequence

import numpy as np

from fedrepro.data.partition import SERVER, Partition
from fedrepro.data.prepared import Prepared
from fedrepro.data.schemes import Ids
from fedrepro.engine.images import EvaluationSet, Images


class Parties:
    """The parties are all who train: the clients, and the server if it has labelled images.

    The server's id is the one after the last client's. A row is a position in the training set.
    """

    def __init__(self, data: Prepared, partition: Partition, images: Images) -> None:
        self.images = images
        self.classes = len(data.classes)
        self.clients = len(partition.labelled)
        self.labelled = partition.labelled
        self.true_labels = data.train_labels
        self.known_labels = partition.visible_labels(data.train_labels)
        """An image's known label is -1 where the true one is hidden."""

        client_of_image = partition.owners[partition.owners >= 0]
        self.client_sizes = np.bincount(client_of_image, minlength=self.clients)

        self.training_rows = list(partition.members(held_out=False))
        self.loss_rows = partition.members(held_out=bool(partition.held_out.any()))
        """Losses are reported on the held-out rows if there are any, or else the training rows."""
        self.all_loss_images = self.evaluation_set(self.loss_rows)

        server_rows = np.flatnonzero(partition.owners == SERVER)
        self.sizes = np.append(self.client_sizes, len(server_rows))
        self.server_ids: list[int] = []
        """`server_ids` has the server's one id if the server trains, and is otherwise empty."""
        if len(server_rows):
            self.server_ids.append(self.clients)
            self.training_rows.append(server_rows)
        self.with_labels = [id for id in range(len(self.training_rows)) if self.has_labels(id)]

    def is_server(self, id: int) -> bool:
        return id in self.server_ids

    def is_labelled(self, id: int) -> bool:
        """Return whether a party has a label for each of its images."""
        return self.is_server(id) or bool(self.labelled[id])

    def has_labels(self, id: int) -> bool:
        """Return whether a party trains on any label."""
        return bool((self.labels_of(id) >= 0).any())

    def labels_of(self, id: int) -> Ids:
        """Return the label of each image that a party trains on, or -1 where it is hidden."""
        return self.known_labels[self.training_rows[id]]

    def evaluation_set(self, rows: Sequence[Ids]) -> EvaluationSet:
        """Return the images of several lists of rows, one list after another."""
        return EvaluationSet(self.images, np.concatenate(rows), self.known_labels)
