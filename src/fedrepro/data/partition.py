"""Who holds which training images, and who has labels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from fedrepro.data import schemes
from fedrepro.data.dealing import NOBODY, Dealing
from fedrepro.data.labels import LabelSettings, Scenario, draw_labelled
from fedrepro.data.prepared import Prepared
from fedrepro.data.schemes import Ids
from fedrepro.errors import InputError, suggestion
from fedrepro.files import written_whole
from fedrepro.settings import Added, Settings
from fedrepro.streams import stream

UNUSED, VALIDATION, SERVER = -1, -2, -3
MAX_DRAWS, MAX_DRAWS_OF_A_PART, DRAWS_OF_A_REMEDY = 100, 10_000, 10

Mask = NDArray[np.bool_]
Concentration = Annotated[float, Field(ge=1e-6, le=1e6)]
Scheme = Literal[
    "shards", "dirichlet-clients", "dirichlet-classes", "dirichlet-parts", "dirichlet-pairs", "iid"
]
NAMES_A_FILE = r"\.(json|JSON|py(:\s*\w*)?)$"
OwnPartition = Annotated[str, Field(pattern=NAMES_A_FILE)]


class PartitionSettings(Settings):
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
    def _known(cls, typed: object) -> object:
        if typed not in get_args(Scheme) and not re.search(NAMES_A_FILE, str(typed)):
            raise ValueError(
                f"There is no partition '{typed}'. {suggestion(str(typed), get_args(Scheme))} "
                "Your own is a .json file, or file.py:function."
            )
        return typed

    @property
    def has_own_partition(self) -> bool:
        return self.partition not in get_args(Scheme)

    @property
    def scenario(self) -> Scenario:
        return self.labels.at if self.labels else "labelled-clients"

    @property
    def has_few_labels(self) -> bool:
        return bool(self.labels) or self.labelled_clients is not None

    def check_parts(self, clients: int) -> None:
        if self.partition == "dirichlet-pairs" and clients % 2:
            raise InputError(
                f"partition: dirichlet-pairs needs an even number of clients, not {clients}."
            )
        if self.partition == "dirichlet-parts" and not 0 < len(self.concentrations) <= clients:
            raise InputError(f"concentrations: list from 1 to {clients}, one for each part.")


@dataclass(frozen=True)
class Partition:
    owners: Ids
    """For each training image: its client, UNUSED, VALIDATION or SERVER."""
    held_out: Mask
    """For each training image: whether its client keeps it for measuring loss."""
    labelled: Mask
    """For each client: whether it may use all its labels."""
    visible: Mask | None = None
    """For each training image, if every client has some labels: whether it is one of those."""

    @property
    def scenario(self) -> Scenario:
        if self.visible is not None:
            return "every-client"
        return "server" if SERVER in self.owners else "labelled-clients"

    def known(self, labels: Ids) -> Ids:
        """All that a method may see of these: -1 stands for a hidden one."""
        by_owner = self.labelled[self.owners.clip(0)] & (self.owners >= 0) | (self.owners == SERVER)
        return np.where(by_owner if self.visible is None else self.visible, labels, -1)

    def with_every_label(self) -> Self:
        return replace(self, labelled=np.ones_like(self.labelled), visible=None)

    def labelled_parts(self) -> Self:
        """Each client has just its labelled training images, which may be none."""
        if self.visible is None:
            return self
        owners = np.where(self.visible & ~self.held_out | (self.owners < 0), self.owners, UNUSED)
        labelled = np.isin(range(len(self.labelled)), owners)
        return replace(self, owners=owners, labelled=labelled, held_out=np.zeros_like(self.visible))

    def members(self, held_out: bool) -> list[Ids]:
        """Each client's training images, or its held-out ones."""
        chosen = np.flatnonzero((self.owners >= 0) & (self.held_out == held_out))
        sizes = np.bincount(self.owners[chosen], minlength=len(self.labelled))
        return np.split(chosen[np.argsort(self.owners[chosen], kind="stable")], sizes.cumsum()[:-1])

    def save(self, folder: Path) -> None:
        with written_whole(folder / "partition.npz") as scratch:
            np.savez_compressed(scratch, **{k: v for k, v in vars(self).items() if v is not None})

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / "partition.npz") as arrays:
            return cls(**arrays)


def make_partition(
    data: Prepared,
    settings: PartitionSettings,
    seed: int,
    *,
    every_label: bool = True,
    dealing: Dealing | None = None,
) -> Partition:
    """`every_label`: where sites lack some labels, `labelled_clients` hides none of the others."""
    labels = data.train_labels
    owners = np.full(len(labels), UNUSED)
    owners[validation_split(data, settings.validation, stream(seed, "validation"))] = VALIDATION
    known = (labels >= 0) & (owners == UNUSED)
    unknown = (labels < 0) & settings.has_few_labels
    if data.groups is not None:  # or a validation group's unlabelled images would be trained on
        unknown &= ~np.isin(data.groups, data.groups[owners == VALIDATION])
    if dealing:  # its clients are as sites are
        data = with_sites(data, dealing)
        known, unknown = known & (data.sites != NOBODY), unknown & (data.sites != NOBODY)
    rng, visible = stream(seed, "partition"), None
    if settings.labels:
        candidates = np.where(known, labels, -1)
        kept = draw_labelled(candidates, data.classes, settings.labels, stream(seed, "labels"))
        owners[known | unknown] = deal_around(data, kept, known, unknown, settings, seed)
        labelled = np.zeros(owners.max() + 1, bool)
        visible = kept if settings.scenario == "every-client" else None
    elif unknown.any():
        if not every_label:
            hidden = known & ~at_labelled_sites(data, known, settings.labelled_clients)
            known, unknown = known & ~hidden, unknown | hidden
        owners[known], owners[unknown], labelled = deal_apart(data, known, unknown, settings, rng)
    else:
        if data.sites is None:
            owners[known], names = deal(labels[known], settings.clients, settings, rng), []
        else:
            sites, owners[known] = np.unique(data.sites[known], return_inverse=True)
            names = [data.site_names[site] for site in sites]
        counts = class_counts(owners, labels, owners.max() + 1, len(data.classes))
        labelled = choose_labelled(counts, settings.labelled_clients, names)
    if settings.labelled_images != "all":
        shuffled = stream(seed, "labelled images").permutation(len(owners))
        for client in np.flatnonzero(labelled):
            owners[shuffled[owners[shuffled] == client][settings.labelled_images :]] = UNUSED
    if dealing and len(labelled) != len(dealing.names):
        raise InputError(
            f"partition: its {len(dealing.names)} clients would become {len(labelled)}. Each must "
            "keep an image beside those for validation or the server, and may have images both "
            "with and without labels only under `labels: {at: every-client}`."
        )
    held_out = hold_out(owners, settings.holdout, stream(seed, "holdout"))
    return Partition(owners, held_out, labelled, visible)


def with_sites(data: Prepared, dealing: Dealing) -> Prepared:
    sites = np.full(len(data.train_labels), NOBODY)  # a given validation split comes last
    sites[: len(dealing.owners)] = dealing.owners
    return replace(data, sites=sites, site_names=dealing.names)


def class_counts(owners: Ids, labels: Ids, clients: int, classes: int) -> Ids:
    """Images by client and class."""
    counted = (owners >= 0) & (labels >= 0)
    cells = owners[counted] * classes + labels[counted]
    return np.bincount(cells, minlength=clients * classes).reshape(clients, classes)


def validation_split(data: Prepared, share: float, rng: Generator) -> Mask:
    """A share of the labelled images, in whole groups where there are groups."""
    if data.validation is not None:
        return data.validation
    known = data.train_labels >= 0
    groups = np.arange(len(known)) if data.groups is None else data.groups
    candidates = np.unique(groups[known])
    count = round(share * len(candidates))
    if share and not 0 < count < len(candidates):
        raise InputError(
            f"validation: {share} of {len(candidates)} images or groups leaves one side empty."
        )
    return known & np.isin(groups, rng.choice(candidates, count, replace=False))


def deal(
    labels: Ids, clients: int, settings: PartitionSettings, rng: Generator, draws: int = MAX_DRAWS
) -> Ids:
    """Draw the partition until every client is large enough, a bounded number of times."""
    least = settings.min_client_size
    if clients == 1 and least <= len(labels):  # no drawn mix of classes would match the data's
        return np.zeros(len(labels), np.int64)
    if settings.partition == "dirichlet-parts":
        return deal_in_parts(labels, clients, settings, rng)
    asked = settings.model_copy(update={"clients": clients})
    owners = draw(labels, asked, rng, draws)
    if owners is not None:
        return owners
    remedies = list(working_remedies(labels, asked, rng, may_change_clients=asked == settings))
    advice = f"It can with {', or '.join(remedies)}." if remedies else "Lower `clients`."
    raise InputError(
        f"partition: {settings.partition} cannot give each of {clients} clients at least {least} "
        f"of {len(labels)} images. {advice}"
    )


def draw(labels: Ids, settings: PartitionSettings, rng: Generator, draws: int) -> Ids | None:
    """Return the first draw in which every client is large enough, if there is one."""
    clients, least = settings.clients, settings.min_client_size
    for _ in range(draws if clients * least <= len(labels) else 0):
        match settings.partition:
            case "iid":
                owners = schemes.iid(len(labels), clients, rng)
            case "shards":
                owners = schemes.shards(labels, clients, settings.shards_per_client, rng)
            case "dirichlet-clients":
                owners = schemes.dirichlet_clients(labels, clients, settings.concentration, rng)
            case "dirichlet-classes":
                owners = schemes.dirichlet_classes(labels, clients, settings.concentration, rng)
            case "dirichlet-pairs":
                owners = schemes.dirichlet_pairs(labels, clients, settings.concentration, rng)
        sizes = np.bincount(owners[owners >= 0], minlength=clients)
        if sizes.any() and sizes.min() >= least:
            return owners
    return None


def working_remedies(
    labels: Ids, settings: PartitionSettings, rng: Generator, *, may_change_clients: bool
) -> Iterator[str]:
    """For each setting that can help alone, yield a value that worked within a few draws."""
    pairs = max(settings.clients // 2, 1)  # as one scheme needs an even number
    clients = [2 * round(pairs * factor) for factor in (2, 1 / 2, 5, 1 / 5, 10, 1 / 10)]
    values: dict[str, list[object]] = {
        "clients": [count for count in clients if count and may_change_clients],
        "min_client_size": [1],
        "partition": ["dirichlet-classes", "iid"],
    }
    if settings.partition == "shards":
        values["shards_per_client"] = [1]
    elif settings.partition != "iid" and not settings.concentrations:
        values["concentration"] = [round(settings.concentration * 10**n, 6) for n in (1, 2)]
    for name, candidates in values.items():
        for value in (value for value in candidates if value != getattr(settings, name)):
            changed = settings.model_copy(update={name: value})
            if all(draw(labels, changed, rng, DRAWS_OF_A_REMEDY) is not None for _ in range(2)):
                yield f"`{name}: {value}`"
                break


def deal_in_parts(labels: Ids, clients: int, settings: PartitionSettings, rng: Generator) -> Ids:
    """HiCS-FL's partition. Each part has a like share of every class, and is drawn by itself."""
    settings.check_parts(clients)
    parts, owners = len(settings.concentrations), np.full(len(labels), UNUSED)
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    for part, ids in enumerate(np.array_split(np.arange(clients), parts)):
        own = {"partition": "dirichlet-classes", "concentration": settings.concentrations[part]}
        rows, of_part = by_class[part::parts], settings.model_copy(update=own)
        owners[rows] = ids[deal(labels[rows], len(ids), of_part, rng, MAX_DRAWS_OF_A_PART)]
    return owners


def deal_around(
    data: Prepared, kept: Mask, known: Mask, unknown: Mask, settings: PartitionSettings, seed: int
) -> Ids:
    """The owners of the known and unknown images, of which only the `kept` show their labels.

    Each kind is dealt by itself, so a client's labelled images have a mix of classes of their own.
    """
    owners, labels, clients = np.full(len(kept), SERVER), data.train_labels, settings.clients
    hidden, with_clients = known & ~kept, kept & (settings.scenario == "every-client")
    if not (hidden | unknown).any():
        raise InputError("labels: every image would keep its label. Lower `per_class`.")
    if data.sites is not None:
        dealt = hidden | unknown | with_clients
        owners[dealt] = np.unique(data.sites[dealt], return_inverse=True)[1]
        return owners[known | unknown]
    any_size = settings.model_copy(update={"min_client_size": 0})
    lacking = max(settings.min_client_size - int(unknown.sum()) // clients, 0)
    filling_up = settings.model_copy(update={"min_client_size": lacking})
    if with_clients.any():
        rules = any_size if hidden.any() else filling_up
        owners[with_clients] = deal_labelled(labels[kept], rules, stream(seed, "labelled parts"))
    if hidden.any():
        owners[hidden] = deal(labels[hidden], clients, filling_up, stream(seed, "partition"))
    if unknown.any():
        rules = any_size if (hidden | with_clients).any() else settings
        evenly = rules.model_copy(update={"partition": "iid"})
        owners[unknown] = deal(labels[unknown], clients, evenly, stream(seed, "unlabelled images"))
    return owners[known | unknown]


def deal_labelled(labels: Ids, settings: PartitionSettings, rng: Generator) -> Ids:
    """Labels are too precious to be left over, so those that fill no shard go to any client."""
    try:
        owners = deal(labels, settings.clients, settings, rng)
    except InputError:
        raise InputError(
            f"labels: {settings.partition} cannot deal {len(labels)} labelled images to "
            f"{settings.clients} clients. Keep more labels, or choose another `partition`."
        ) from None
    return np.where(owners < 0, rng.integers(settings.clients, size=len(labels)), owners)


def deal_apart(
    data: Prepared, known: Mask, unknown: Mask, settings: PartitionSettings, rng: Generator
) -> tuple[Ids, Ids, Mask]:
    """Where the data itself lacks labels, no client holds both kinds of image.

    Returns the owners of the labelled images, the owners of the others, and who is labelled.
    """
    if data.sites is not None:
        with_labels, without = (
            np.unique(data.sites[mask], return_inverse=True)[1] for mask in (known, unknown)
        )
    else:
        count, missing = settings.labelled_clients, int(unknown.sum())
        if not isinstance(count, int) or count >= settings.clients:
            raise InputError(
                "labelled_clients: some images have no label, so give a number below `clients`."
            )
        others = settings.clients - count
        if missing < others * settings.min_client_size:
            raise InputError(
                f"dataset: {missing} images have no label, too few for {others} unlabelled "
                "clients. Label or remove them, or lower `clients` or `min_client_size`."
            )
        with_labels = deal(data.train_labels[known], count, settings, rng)
        without = schemes.iid(missing, others, rng)
    first = with_labels.max() + 1
    return with_labels, first + without, np.arange(first + without.max() + 1) < first


def at_labelled_sites(
    data: Prepared, known: Mask, wanted: int | tuple[int | str, ...] | None
) -> Mask:
    """The images of the sites that keep their labels, chosen from those that have any."""
    assert data.sites is not None
    sites, owners = np.unique(data.sites[known], return_inverse=True)
    counts = class_counts(owners, data.train_labels[known], len(sites), len(data.classes))
    chosen = choose_labelled(counts, wanted, [data.site_names[site] for site in sites])
    return np.isin(data.sites, sites[chosen])


def choose_labelled(
    counts: Ids, wanted: int | tuple[int | str, ...] | None, sites: list[str]
) -> Mask:
    """Of the clients with the most classes, those nearest the mean size, unless they are named."""
    clients = np.arange(len(counts))
    if wanted is None:
        return np.ones(len(counts), bool)
    if isinstance(wanted, int):
        if wanted > len(counts):
            raise InputError(f"labelled_clients: {wanted} is more than the {len(counts)} clients.")
        sizes = counts.sum(1)
        ranking = np.lexsort((np.abs(sizes - sizes.mean()), -(counts > 0).sum(1)))
        return np.isin(clients, ranking[:wanted])
    names = sites or [str(client) for client in clients]
    typed = [str(name) for name in wanted]
    for name in typed or [""]:
        if name not in names:
            raise InputError(f"labelled_clients: no client is '{name}'. {suggestion(name, names)}")
    return np.isin(names, typed)


def hold_out(owners: Ids, share: float, rng: Generator) -> Mask:
    """Each client trains on ⌊(1 − share) n⌋ of its images, chosen at random."""
    shuffled = rng.permutation(np.flatnonzero(owners >= 0))
    by_client = shuffled[np.argsort(owners[shuffled], kind="stable")]
    sizes = np.bincount(owners[by_client])
    trained = np.floor(np.round((1 - share) * sizes, 6))
    if trained.min() < 1:
        raise InputError(
            f"holdout: {share} leaves a client of {sizes.min()} images nothing to train on. "
            "Lower `holdout`, or give each client more images."
        )
    rank = np.arange(len(by_client)) - np.repeat(sizes.cumsum() - sizes, sizes)
    held_out = np.zeros(len(owners), bool)
    held_out[by_client] = rank >= np.repeat(trained, sizes)
    return held_out
