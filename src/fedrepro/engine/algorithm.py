"""An algorithm has three parts, which say who trains, on what loss, and how updates are applied."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fedrepro.data.labels import Scenario
from fedrepro.declarations import ComparedAs, Output
from fedrepro.engine.correction import Step
from fedrepro.engine.training import Training
from fedrepro.engine.users_code import error_in
from fedrepro.engine.weights import Weights
from fedrepro.engine.work import KEPT_SHARE, Federation, Work
from fedrepro.errors import InputError
from fedrepro.settings import Settings

if TYPE_CHECKING:  # so that planning with selectors alone does not wait for torch
    from fedrepro.engine.server import Server

Cohort = NDArray[np.int64]
Choice = ArrayLike | Mapping[int, float]
"""A selector's choice lists a cohort's ids, or maps each id to its weight in the average."""
Shapes = Mapping[str, Sequence[int]]
ROLES = ("method", "selector", "optimiser")


class Component:
    """A component is a selector, a method or an optimiser. Checkpoints hold all its attributes."""

    label: ClassVar[str] = ""
    """The label names the component in tables and figures, unless the study gives another."""
    colour: ClassVar[str] = ""
    """Figures draw the component in this colour. Like the label, it is not inherited."""
    compared_as: ClassVar[ComparedAs] = "rival"
    shown_outputs: ClassVar[tuple[Output, ...]] = ()
    extendable: ClassVar[bool] = False
    """A component is extendable if no round depends on how many follow, so that a longer run can
    go on from a shorter. Each class says so for itself: it is not inherited."""
    settings = Settings()
    """The class holds the default settings, and an instance holds the study's values."""

    @classmethod
    def create(cls, values: dict[str, Any]) -> Self:
        """Return an instance whose settings are the defaults, changed by `values`."""
        defaults = cls.settings
        # The settings come first, so that a subclass's __init__ can use them and take no arguments.
        component = cls.__new__(cls)
        component.settings = type(defaults).model_validate(defaults.model_dump() | values)
        cls.__init__(component)
        return component

    def check(self, clients: int, count: int) -> None:
        """Raise ValueError if the settings do not suit `clients` clients, `count` a round."""

    def check_model(self, shapes: Shapes, classes: int) -> None:
        """Raise ValueError if the component does not suit a model with these parameter shapes."""

    def kept_models(self, clients: int) -> float:
        """Return the size of the component's state, in models, for the estimate of memory."""
        return 0

    def overrides(self, hook: str) -> bool:
        """Return whether a subclass has replaced the default of this hook."""
        definers = [kind for kind in type(self).__mro__ if hook in vars(kind)]
        return len(definers) > 1

    def unused_settings(self) -> dict[str, str]:
        """Return the settings that the component would ignore, each with the reason."""
        return {}

    def start(self, server: Server) -> None:
        """Set up the component's state. This is called once, before round 1."""

    def details(self, server: Server) -> dict[str, ArrayLike]:
        """Return arrays to store with the finished run."""
        return {}


def attributes_of(component: Component) -> dict[str, Any]:
    """Return a component's state, which is all its attributes but the settings."""
    return {name: value for name, value in vars(component).items() if name != "settings"}


def set_attributes(component: Component, attributes: Mapping[str, Any]) -> None:
    """Give a component the state that `attributes_of` returned."""
    for name, value in attributes.items():
        vars(component)[name] = value  # `setattr` would run any setter of the user's


def check_counts(components: Iterable[Component], clients: int, count: int) -> None:
    """Refuse a cohort of `count` among `clients` clients, unless it suits every component."""
    if count > clients:
        raise InputError(f"clients_per_round: {count} is more than the {clients} clients.")
    for component in components:
        try:
            component.check(clients, count)
        except ValueError as error:
            raise InputError(str(error)) from error


class Selector(Component):
    """A selector chooses each round's clients."""

    why_only_fedavg: ClassVar[str] = ""
    """A selector that works with no method or optimiser but FedAvg gives the reason here."""
    matters_when_all_may_train: ClassVar[bool] = False
    """A selector sets this if it has an effect even then, as by giving weights."""
    asks_for_losses: ClassVar[bool] = True
    """If a selector asks for losses, its estimated cost includes a report from each cohort."""
    runs_trials: ClassVar[bool] = False
    """A selector that runs trials needs memory for a copy of the method and the optimiser."""
    compares_all_pairs: ClassVar[bool] = False
    """A selector that compares all pairs holds matrices with an entry for each pair of clients."""

    def selection_work(self, federation: Federation, round: Work) -> Work:
        """Estimate the selector's work over a whole run, given that of one round of training."""
        if not self.asks_for_losses:
            return Work()
        return federation.training.rounds * federation.loss_reports(federation.cohort)

    def select(self, server: Server, count: int) -> Choice:
        """Return up to `count` distinct ids of clients, or a dict of those with their weights."""
        raise error_in(self, "needs a method select(server, count)")

    def observe(self, server: Server, cohort: Cohort) -> None:
        """Learn from a round, once `server` holds the new global model."""

    def shared_start(self) -> tuple[int, Settings] | None:
        """Return the length of a GP warm-up, and the settings that decide it, if there is one.

        Such first rounds are the same whatever the other settings are. So the planner makes them
        a job of the kind `gp-warmup`, and each run that shares them goes on from its last state.
        """
        return None


class Method(Component):
    """A method turns a cohort into the next global model. As it stands, this one is FedAvg."""

    label = "FedAvg"
    phase: ClassVar[str] = "train"
    sees_all_labels: ClassVar[bool] = False
    why_no_selector: ClassVar[str] = ""
    """A method that works with no selector but Rand gives the reason here."""
    ignores_unlabelled: ClassVar[bool] = False
    """A method that ignores unlabelled images sees each client with only its labelled ones."""
    home: ClassVar[Scenario | None] = None
    """A method's home is the scenario that it was made for. Tables mark the method in any other."""
    unsuited: ClassVar[Mapping[Scenario, str]] = {}
    """The method cannot run in these scenarios, each of which comes with the reason."""
    scenario: Scenario = "labelled-clients"
    """An instance is given the scenario of its study."""
    round_name: ClassVar[str] = "Round"
    """Figures call one of the method's rounds by this name."""
    pools_class_counts: ClassVar[bool] = False
    """A method pools class counts if it sums those of all clients, even outside the cohort."""
    extendable = True

    @property
    def is_semi_supervised(self) -> bool:
        """A method is semi-supervised if it is for studies in which few images have labels."""
        return bool(self.warmup())

    @property
    def trains_on_strong_views(self) -> bool:
        """A method that trains on strong views takes longer, as a GPU cannot replay its steps."""
        return False

    def mixing_period(self) -> int | None:
        """Return the steps between mixes, if the method's last phase has a residual connection."""
        return None

    def round_work(self, federation: Federation) -> Work:
        """Estimate the work of one round."""
        work = federation.cohort * self.turn_work(federation)
        if self.scenario == "server":
            work += Work(trained=federation.training.local_epochs * federation.scattered_labels)
        return work

    def turn_work(self, federation: Federation) -> Work:
        """Estimate the work of one client's turn, on average over both kinds of client."""
        training = federation.training
        labelled = Work(trained=training.local_epochs * federation.labelled_client_images)
        unlabelled = training.unlabelled_epochs * self.unlabelled_work(federation.client_images)
        share = federation.labelled_clients / federation.clients
        return Work(turns=1) + share * labelled + (1 - share) * unlabelled

    def unlabelled_work(self, images: float) -> Work:
        """Estimate the work of an epoch on a client that has so many images, and lacks labels."""
        return Work(trained=KEPT_SHARE * images, predicted=images)

    def images_per_step(self, batch_size: int) -> int:
        """Return how many images a step holds in memory."""
        return batch_size

    def round(self, server: Server, cohort: Cohort) -> Weights:
        """Train the cohort, and return the weights that the optimiser's server step is given."""
        return server.fedavg([*cohort, *server.itself])

    def conclude(self, server: Server, weights: Weights) -> Weights:
        """Return the next global model, given that of the server step. A trial leaves this out."""
        return weights

    def personal(self, server: Server, id: int) -> Weights:
        """Return the weights that a client would use. By default they are the global ones."""
        return server.weights

    @property
    def has_personal_models(self) -> bool:
        """A method has personal models if `personal` is a hook of its own, and not mere state."""
        return self.overrides("personal") and callable(type(self).personal)

    def adapt(self, training: Training) -> Training:
        """Return the method's training settings. Resetting unused ones lets studies share runs."""
        return training

    def warmup(self) -> Method | None:
        """Return the method of the supervised warm-up that this one starts from, if it has one.

        That is a job of the kind `warmup`. FedCor's warm-up is another: `Selector.shared_start`.
        """
        return None

    def schedule(self, server: Server) -> Sequence[int]:
        """Return the number under which each round is recorded, from the starting model on."""
        return range(server.training.rounds + 1)


class Optimiser(Component):
    """An optimiser corrects gradients and applies the average. FedAvg changes neither."""

    label = "FedAvg"
    extendable = True
    extra_models: ClassVar[int] = 0
    """A turn sends this many tensors of the model's size each way, beside the model."""
    is_linear: ClassVar[bool] = False
    """A linear optimiser only scales and adds whole tensors, as ResNet-18's fast path requires."""

    def correction(self, step: Step) -> Weights:
        """Return what to add to the gradients, before clipping, weight decay and momentum."""
        return {}

    def server_step(self, server: Server, update: Weights) -> Weights:
        """Return what to add to the global parameters, given the clients' average minus those."""
        return update

    def observe(self, server: Server, cohort: Cohort) -> None:
        """Learn from a round, once `server` holds the new global model."""
