"""Makes a study's partition of a data set, for one seed."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from fedrepro.data.dealing import NOBODY, Dealing
from fedrepro.data.partition.owners import UNUSED, Mask, Partition
from fedrepro.data.partition.scenarios import (
    DealtImages,
    ImagesToDeal,
    deal_all_labelled,
    deal_few_labels,
    deal_partly_labelled,
    with_labels_only_at_chosen_sites,
)
from fedrepro.data.partition.settings import PartitionSettings
from fedrepro.data.prepared import Prepared
from fedrepro.data.schemes import Ids
from fedrepro.errors import InputError
from fedrepro.streams import stream


def make_partition(
    data: Prepared,
    settings: PartitionSettings,
    seed: int,
    *,
    every_label: bool = True,
    dealing: Dealing | None = None,
) -> Partition:
    """Deal the training images to clients: as a user's `dealing` says, by site, or by the scheme.

    Where sites lack some labels, `every_label` says that `labelled_clients` hides no others.
    """
    images = _images_to_deal(data, settings, seed)
    if dealing:
        images = _with_clients_as_sites(images, dealing)

    if settings.labels:
        dealt = deal_few_labels(images, settings, settings.labels, seed)
    elif images.without_label.any():
        if not every_label:
            images = with_labels_only_at_chosen_sites(images, settings)
        dealt = deal_partly_labelled(images, settings, seed)
    else:
        dealt = deal_all_labelled(images, settings, seed)
    if dealing:
        _check_same_clients(dealing, dealt)

    owners = dealt.owners
    if settings.labelled_images != "all":
        rng = stream(seed, "labelled images")
        owners = _with_small_labelled_clients(dealt, settings.labelled_images, rng)
    held_out = _hold_out(owners, settings.holdout, stream(seed, "holdout"))
    return Partition(owners, held_out, dealt.labelled, dealt.visible)


def _images_to_deal(data: Prepared, settings: PartitionSettings, seed: int) -> ImagesToDeal:
    """Set the validation images aside. Only a study of few labels uses the unlabelled images."""
    for_validation = _validation_split(data, settings.validation, stream(seed, "validation"))
    has_label = data.train_labels >= 0
    without_label = ~has_label if settings.has_few_labels else np.zeros_like(has_label)
    if data.groups is not None:  # or a validation group's unlabelled images would be trained on
        without_label &= ~np.isin(data.groups, data.groups[for_validation])
    return ImagesToDeal(data, for_validation, has_label & ~for_validation, without_label)


def _validation_split(data: Prepared, share: float, rng: Generator) -> Mask:
    """Return the data's own validation split, or draw one of labelled images, in whole groups."""
    if data.validation is not None:
        return data.validation
    has_label = data.train_labels >= 0
    groups = np.arange(len(has_label)) if data.groups is None else data.groups
    candidates = np.unique(groups[has_label])
    count = round(share * len(candidates))
    if share and not 0 < count < len(candidates):
        raise InputError(
            f"validation: {share} of {len(candidates)} images or groups leaves one side empty."
        )
    chosen = rng.choice(candidates, count, replace=False)
    return has_label & np.isin(groups, chosen)


def _with_clients_as_sites(images: ImagesToDeal, dealing: Dealing) -> ImagesToDeal:
    """Make a site of each of the user's clients, and leave out the images that none of them has."""
    sites = np.full(len(images.data.train_labels), NOBODY)
    sites[: len(dealing.owners)] = dealing.owners  # a given validation split comes after those
    has_client = sites != NOBODY
    return replace(
        images,
        data=replace(images.data, sites=sites, site_names=dealing.names),
        with_label=images.with_label & has_client,
        without_label=images.without_label & has_client,
    )


def _check_same_clients(dealing: Dealing, dealt: DealtImages) -> None:
    client_count = len(dealt.labelled)
    if client_count != len(dealing.names):
        raise InputError(
            f"partition: its {len(dealing.names)} clients would become {client_count}. Each must "
            "keep an image beside those for validation or the server, and may have images both "
            "with and without labels only under `labels: {at: every-client}`."
        )


def _with_small_labelled_clients(dealt: DealtImages, most_images: int, rng: Generator) -> Ids:
    """Return the owners once each labelled client keeps at most so many images, at random."""
    owners = dealt.owners.copy()
    shuffled = rng.permutation(len(owners))
    for client in np.flatnonzero(dealt.labelled):
        images = shuffled[owners[shuffled] == client]
        owners[images[most_images:]] = UNUSED
    return owners


def _hold_out(owners: Ids, share: float, rng: Generator) -> Mask:
    """Draw the images that clients do not train on. A client of n trains on ⌊(1 − share) n⌋."""
    shuffled = rng.permutation(np.flatnonzero(owners >= 0))
    by_client = shuffled[np.argsort(owners[shuffled], kind="stable")]
    sizes = np.bincount(owners[by_client])
    trained_sizes = np.floor(np.round((1 - share) * sizes, 6))
    if trained_sizes.min() < 1:
        raise InputError(
            f"holdout: {share} leaves a client of {sizes.min()} images nothing to train on. "
            "Lower `holdout`, or give each client more images."
        )
    starts = sizes.cumsum() - sizes
    rank_within_client = np.arange(len(by_client)) - np.repeat(starts, sizes)
    held_out = np.zeros(len(owners), bool)
    held_out[by_client] = rank_within_client >= np.repeat(trained_sizes, sizes)
    return held_out
