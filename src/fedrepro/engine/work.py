"""Defines the terms in which a method or a selector estimates its own cost."""

from dataclasses import dataclass

from fedrepro.engine.training import Training

KEPT_SHARE = 0.6
"""The estimates guess that fixed pseudo labels keep this share of the images for training."""


@dataclass(frozen=True)
class Work:
    """An amount of work can be added to another, and multiplied by a number."""

    turns: float = 0
    trained: float = 0
    """`trained` counts the images that pass forward and backward."""
    predicted: float = 0
    """`predicted` counts the images that only pass forward."""
    python_seconds: float = 0

    def __add__(self, other: "Work") -> "Work":
        return Work(
            turns=self.turns + other.turns,
            trained=self.trained + other.trained,
            predicted=self.predicted + other.predicted,
            python_seconds=self.python_seconds + other.python_seconds,
        )

    def __rmul__(self, times: float) -> "Work":
        return Work(
            turns=times * self.turns,
            trained=times * self.trained,
            predicted=times * self.predicted,
            python_seconds=times * self.python_seconds,
        )


@dataclass(frozen=True)
class Federation:
    """A federation has a run's sizes, as far as they are known before its partition is drawn."""

    training: Training
    clients: int
    client_images: float
    """A client trains on this many images, on average."""
    labelled_clients: float
    labelled_client_images: float
    scattered_labels: float
    """A study with `labels` has this many labelled images, on the clients or at the server."""
    scored_images: float
    """When every client reports its loss, this many images pass forward."""

    @property
    def cohort(self) -> int:
        """A round's cohort has this many clients."""
        return self.training.clients_per_round or self.clients

    def loss_reports(self, clients: float) -> Work:
        """Return the work of having so many clients report their losses."""
        return Work(predicted=self.scored_images * clients / self.clients)
