"""The terms in which a method or a selector estimates its own cost."""

from dataclasses import dataclass

from fedrepro.engine.training import Training

KEPT_SHARE = 0.6
"""A guess at the share of the images with a fixed pseudo label that are trained on."""


@dataclass(frozen=True)
class Work:
    """An amount of work, which can be added to another and multiplied by a number."""

    turns: float = 0
    trained: float = 0
    """The images that are trained on."""
    predicted: float = 0
    """The images that only pass forward."""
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
    """The sizes of a run, as far as they are known before its partition is drawn."""

    training: Training
    clients: int
    client_images: float
    """The images that a client trains on, on average."""
    labelled_clients: float
    labelled_client_images: float
    scattered_labels: float
    """The labelled images of a study with `labels`, be they on the clients or at the server."""
    scored_images: float
    """The images that pass forward when every client reports its loss."""

    @property
    def cohort(self) -> int:
        """The number of clients that train in a round."""
        return self.training.clients_per_round or self.clients

    def loss_reports(self, clients: float) -> Work:
        """Return the work of having so many clients report their losses."""
        return Work(predicted=self.scored_images * clients / self.clients)
