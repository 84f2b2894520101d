"""Deals the images to clients in one of three ways, according to where the labels lie.

Where the data has sites, those are the clients, and nothing is drawn.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fedrepro.data import schemes
from fedrepro.data.labels import LabelSettings, draw_labelled
from fedrepro.data.partition.drawing import deal
from fedrepro.data.partition.labelled_clients import choose_labelled
from fedrepro.data.partition.owners import SERVER, UNUSED, VALIDATION, Mask, class_counts
from fedrepro.data.partition.settings import PartitionSettings
from fedrepro.data.prepared import UNLABELLED, Prepared
from fedrepro.data.schemes import Ids
from fedrepro.errors import InputError
from fedrepro.streams import stream


@dataclass(frozen=True)
class ImagesToDeal:
    """These are the training images, sorted by kind. One that is in no mask stays unused."""

    data: Prepared
    for_validation: Mask
    with_label: Mask
    without_label: Mask

    def undealt_owners(self) -> Ids:
        """Return the owners as they are before any client has an image."""
        owners = np.full(len(self.for_validation), UNUSED)
        owners[self.for_validation] = VALIDATION
        return owners


class DealtImages(NamedTuple):
    """These are the fields of a `Partition` that the scenario decides."""

    owners: Ids
    labelled: Mask
    visible: Mask | None = None


class SiteClients(NamedTuple):
    """These are the clients that some images' sites make, counted from 0."""

    owners: Ids
    """Each of the images is owned by the client that its site makes."""
    names: list[str]


def _clients_by_site(data: Prepared, images: Mask) -> SiteClients:
    assert data.sites is not None
    sites, owners = np.unique(data.sites[images], return_inverse=True)
    return SiteClients(owners, [data.site_names[site] for site in sites])


def deal_all_labelled(images: ImagesToDeal, settings: PartitionSettings, seed: int) -> DealtImages:
    """Deal images that all have a label, and then choose the clients that may use theirs."""
    data = images.data
    owners = images.undealt_owners()
    site_names: list[str] = []
    if data.sites is None:
        labels = data.train_labels[images.with_label]
        rng = stream(seed, "partition")
        owners[images.with_label] = deal(labels, settings.clients, settings, rng)
    else:
        sites = _clients_by_site(data, images.with_label)
        owners[images.with_label] = sites.owners
        site_names = sites.names
    counts = class_counts(owners, data.train_labels, owners.max() + 1, len(data.classes))
    return DealtImages(owners, choose_labelled(counts, settings.labelled_clients, site_names))


def deal_partly_labelled(
    images: ImagesToDeal, settings: PartitionSettings, seed: int
) -> DealtImages:
    """Deal data that itself lacks some labels. No client holds both kinds of image.

    The labelled clients come first.
    """
    data = images.data
    if data.sites is None:
        labelled_count = _checked_labelled_count(images, settings)
        unlabelled_count = settings.clients - labelled_count
        rng = stream(seed, "partition")
        labelled_owners = deal(data.train_labels[images.with_label], labelled_count, settings, rng)
        unlabelled_owners = schemes.iid(int(images.without_label.sum()), unlabelled_count, rng)
    else:
        labelled_owners = _clients_by_site(data, images.with_label).owners
        unlabelled_owners = _clients_by_site(data, images.without_label).owners

    first_unlabelled = labelled_owners.max() + 1
    owners = images.undealt_owners()
    owners[images.with_label] = labelled_owners
    owners[images.without_label] = first_unlabelled + unlabelled_owners
    clients = np.arange(owners.max() + 1)
    return DealtImages(owners, labelled=clients < first_unlabelled)


def _checked_labelled_count(images: ImagesToDeal, settings: PartitionSettings) -> int:
    """Return the number of labelled clients, if the unlabelled images can fill all the others."""
    count = settings.labelled_clients
    if not isinstance(count, int) or count >= settings.clients:
        raise InputError(
            "labelled_clients: some images have no label, so give a number below `clients`."
        )
    others = settings.clients - count
    unlabelled_images = int(images.without_label.sum())
    if unlabelled_images < others * settings.min_client_size:
        raise InputError(
            f"dataset: {unlabelled_images} images have no label, too few for {others} unlabelled "
            "clients. Label or remove them, or lower `clients` or `min_client_size`."
        )
    return count


def with_labels_only_at_chosen_sites(
    images: ImagesToDeal, settings: PartitionSettings
) -> ImagesToDeal:
    """Choose `labelled_clients` among the sites that have labels, and hide the others' labels."""
    data = images.data
    sites = _clients_by_site(data, images.with_label)
    labels = data.train_labels[images.with_label]
    counts = class_counts(sites.owners, labels, len(sites.names), len(data.classes))
    is_chosen = choose_labelled(counts, settings.labelled_clients, sites.names)
    hidden = np.zeros_like(images.with_label)
    hidden[images.with_label] = ~is_chosen[sites.owners]
    return replace(
        images, with_label=images.with_label & ~hidden, without_label=images.without_label | hidden
    )


def deal_few_labels(
    images: ImagesToDeal, settings: PartitionSettings, few_labels: LabelSettings, seed: int
) -> DealtImages:
    """Draw the few images that keep their label, for the server or for every client."""
    data = images.data
    candidates = np.where(images.with_label, data.train_labels, UNLABELLED)
    kept = draw_labelled(candidates, data.classes, few_labels, stream(seed, "labels"))
    hidden = images.with_label & ~kept
    if not hidden.any() and not images.without_label.any():
        raise InputError("labels: every image would keep its label. Lower `per_class`.")

    owners = images.undealt_owners()
    if few_labels.at == "server":
        owners[kept] = SERVER
        kinds = KindsAtClients(np.zeros_like(kept), hidden, images.without_label)
        visible = None
    else:
        kinds = KindsAtClients(kept, hidden, images.without_label)
        visible = kept
    at_clients = kinds.visible | kinds.hidden | kinds.unlabelled
    if data.sites is None:
        dealt = _deal_each_kind(data.train_labels, kinds, settings, seed)
        owners[at_clients] = dealt[at_clients]
    else:
        owners[at_clients] = _clients_by_site(data, at_clients).owners
    no_client_has_all_labels = np.zeros(owners.max() + 1, bool)
    return DealtImages(owners, no_client_has_all_labels, visible)


class KindsAtClients(NamedTuple):
    """These are the clients' images, by whether their label is visible, hidden or unknown."""

    visible: Mask
    hidden: Mask
    unlabelled: Mask


def _deal_each_kind(
    labels: Ids, kinds: KindsAtClients, settings: PartitionSettings, seed: int
) -> Ids:
    """Deal each kind by itself, so a client's labelled images have a mix of classes of their own.

    One kind has to bring every client up to `min_client_size`: the hidden images, or else the
    visible ones, or else the unlabelled. Those are spread evenly, and so count towards that size.
    """
    visible, hidden, unlabelled = kinds
    clients = settings.clients
    unlabelled_per_client = int(unlabelled.sum()) // clients
    still_needed = max(settings.min_client_size - unlabelled_per_client, 0)

    owners = np.full(len(labels), UNUSED)
    if visible.any():
        least = 0 if hidden.any() else still_needed
        rules = settings.model_copy(update={"min_client_size": least})
        owners[visible] = _deal_every_image(labels[visible], rules, stream(seed, "labelled parts"))
    if hidden.any():
        rules = settings.model_copy(update={"min_client_size": still_needed})
        owners[hidden] = deal(labels[hidden], clients, rules, stream(seed, "partition"))
    if unlabelled.any():
        least = 0 if hidden.any() or visible.any() else settings.min_client_size
        rules = settings.model_copy(update={"min_client_size": least, "partition": "iid"})
        rng = stream(seed, "unlabelled images")
        owners[unlabelled] = deal(labels[unlabelled], clients, rules, rng)
    return owners


def _deal_every_image(labels: Ids, settings: PartitionSettings, rng: Generator) -> Ids:
    """Deal labelled images. They are precious, so those that fill no shard go to any client."""
    try:
        owners = deal(labels, settings.clients, settings, rng)
    except InputError:
        raise InputError(
            f"labels: {settings.partition} cannot deal {len(labels)} labelled images to "
            f"{settings.clients} clients. Keep more labels, or choose another `partition`."
        ) from None
    any_client = rng.integers(settings.clients, size=len(labels))
    return np.where(owners < 0, any_client, owners)
