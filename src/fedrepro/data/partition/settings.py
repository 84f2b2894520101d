"""Checks the settings that say how a study's images are dealt to its clients."""

import re
from typing import Annotated, Literal, get_args

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from fedrepro.data.labels import LabelSettings, Scenario
from fedrepro.errors import InputError, suggestion
from fedrepro.settings import Added, Settings

Concentration = Annotated[float, Field(ge=1e-6, le=1e6)]
Scheme = Literal[
    "shards", "dirichlet-clients", "dirichlet-classes", "dirichlet-parts", "dirichlet-pairs", "iid"
]
NAMES_A_FILE = r"\.(json|JSON|py(:\s*\w*)?)$"
OwnPartition = Annotated[str, Field(pattern=NAMES_A_FILE)]


class PartitionSettings(Settings):
    """These settings say who holds which training images, and who has labels."""

    partition: Scheme | OwnPartition = "iid"
    """How images are dealt to clients: by a scheme, a JSON file or `file.py:function`. The data's
    sites take its place."""
    clients: int = Field(10, ge=1, le=100_000)
    """The number of clients, N."""
    shards_per_client: int = Field(2, ge=1, le=1000)
    """For `shards`: how many shards of the label-sorted data each client gets."""
    concentration: float = Field(0.8, ge=1e-6, le=1e6)
    """For `dirichlet-clients`, `-classes` and `-pairs`: the smaller, the more skewed."""
    concentrations: Annotated[tuple[Concentration, ...], Added(as_before=())] = ()
    """For `dirichlet-parts`: the data and the clients are split into one part for each of these."""
    min_client_size: PositiveInt = 2
    """A random partition is drawn again until each client holds this many images."""
    labelled_clients: PositiveInt | tuple[NonNegativeInt | str, ...] | None = None
    """How many clients have labels, or a list of their ids or sites. Null: all of them."""
    labelled_images: Annotated[PositiveInt | Literal["all"], Added(as_before="all")] = "all"
    """The most images that a labelled client keeps, or `all`. Its others are left out."""
    labels: Annotated[LabelSettings | None, Added(as_before=None)] = None
    """In place of `labelled_clients`: the settings under *Labels*."""
    holdout: float = Field(0, ge=0, lt=1)
    """The share of each client's images that measures its loss and is not trained on."""
    validation: float = Field(0, ge=0, lt=1)
    """The share of the labelled training images that is kept from all clients, for tuning."""

    @field_validator("partition", mode="before")
    @classmethod
    def _check_partition(cls, typed: object) -> object:
        if typed not in get_args(Scheme) and not re.search(NAMES_A_FILE, str(typed)):
            raise ValueError(
                f"There is no partition '{typed}'. {suggestion(str(typed), get_args(Scheme))} "
                "Your own is a .json file, or file.py:function."
            )
        return typed

    @property
    def has_own_partition(self) -> bool:
        """Return whether `partition` names a user's file or function, and no scheme."""
        return self.partition not in get_args(Scheme)

    @property
    def scenario(self) -> Scenario:
        return self.labels.at if self.labels else "labelled-clients"

    @property
    def has_few_labels(self) -> bool:
        """Return whether the study is a semi-supervised one."""
        return bool(self.labels) or self.labelled_clients is not None

    def check_parts(self, clients: int) -> None:
        """Refuse a number of clients that the scheme cannot divide into its pairs or parts."""
        if self.partition == "dirichlet-pairs" and clients % 2:
            raise InputError(
                f"partition: dirichlet-pairs needs an even number of clients, not {clients}."
            )
        if self.partition == "dirichlet-parts" and not 0 < len(self.concentrations) <= clients:
            raise InputError(f"concentrations: list from 1 to {clients}, one for each part.")
