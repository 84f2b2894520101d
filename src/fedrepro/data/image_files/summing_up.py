"""Sums up a survey as what planning needs to know, and shows to the user."""

from collections import Counter

from fedrepro.data.image_files.inspection import levels_of_deep_images
from fedrepro.data.image_files.levels import black_and_white, whole_range
from fedrepro.data.image_files.listing import SUBFOLDER, has_test_set
from fedrepro.data.image_files.split import Split, picture_ids
from fedrepro.data.image_files.survey import Survey
from fedrepro.data.memo import digest_of
from fedrepro.data.names import sorted_names
from fedrepro.data.summary import GIVEN_SPLIT, NO_SITE, Summary, with_counts


def sum_up(survey: Survey, denied_permissions: int) -> Summary:
    """Return the survey's summary. Copies of the data must lack these permissions."""
    split = survey.split
    images_by_class = Counter(entry.label for entry in split.entries)
    class_sizes = {name: images_by_class[name] for name in split.classes}
    images_by_site = Counter(entry.site for entry in split.train)
    site_sizes = {name: images_by_site[name] for name in sorted_names(images_by_site)}
    labelled_sites = sorted_names(entry.site for entry in split.train if entry.label)
    has_given_split = has_test_set(survey.listing.entries)
    return Summary(
        digest=_content_digest(survey),
        train=len(split.train),
        test=len(split.test),
        classes=with_counts(class_sizes),
        split=_split_in_words(survey),
        has_fixed_positions=has_given_split and not survey.has_left_rows_out,
        class_count=len(split.classes),
        channels=survey.rendering.channels,
        validation=len(split.validation),
        unlabelled=images_by_class[""],
        sites=site_sizes,
        test_sites=_test_positions_by_site(split),
        labelled_sites=labelled_sites,
        clients=_client_count(split),
        labels=split.label_numbers(split.train).tolist(),
        copies=_copies_in_words(split),
        passed_over=survey.passed_over,
        pixel_features=_pixel_features(survey),
        implied_groups=_implied_groups_digest(survey),
        denied_permissions=denied_permissions,
    )


def _content_digest(survey: Survey) -> str:
    """Return the digest by which keys know the data. No file's name or path is in it."""
    split = survey.split
    checksums = {name: info.checksum for name, info in survey.infos.items()}
    stored = survey.train_and_validation
    train = [(checksums[entry.name], entry.label, entry.site) for entry in stored]
    test = [(checksums[entry.name], entry.label) for entry in split.test]
    content: list[object] = [train, test, split.classes, survey.named_groups]
    if split.validation:
        content.append(len(split.validation))
    return digest_of(content)


def _implied_groups_digest(survey: Survey) -> str | None:
    if survey.groups == survey.named_groups:
        return None
    return digest_of(survey.groups)


def _client_count(split: Split) -> int | None:
    """Count the clients that the sites make. One with and without labels makes two."""
    clients = {(entry.site, bool(entry.label)) for entry in split.train if entry.site}
    return len(clients) or None


def _pixel_features(survey: Survey) -> list[str]:
    """Name what is unusual in the images' pixels, which the corrections ask about."""
    infos = survey.used_infos
    levels = survey.rendering.levels
    deep_images = levels_of_deep_images(infos)
    features = []
    if levels or any(info.was_inverted for info in infos):
        features.append("rescaled")
    if deep_images and levels != black_and_white(*whole_range(deep_images)):
        features.append("stray pixels")
    if levels and any(info.levels and not info.is_grey for info in infos):
        features.append("deep colour")
    if any(info.ink_brightness is not None for info in infos):
        features.append("transparent")
    return features


def _split_in_words(survey: Survey) -> str:
    noun = survey.listing.group_noun
    groups_are_whole = f"with each {noun} on one side"
    if has_test_set(survey.listing.entries):
        if noun and noun != SUBFOLDER:
            return f"{GIVEN_SPLIT}, {groups_are_whole}"
        return GIVEN_SPLIT
    how = groups_are_whole if noun else "image by image"
    return f"drawn with seed {survey.spec.split_seed}, {how}"


def _copies_in_words(split: Split) -> str:
    pictures = [entry.picture_id for entry in split.entries if entry.picture_id]
    copy_count = len(pictures) - len(set(pictures))
    if copy_count == 0:
        return ""
    words = f"images that are the same as another, or nearly: {copy_count:,}"
    tested = picture_ids(split.test + split.validation)
    leaked = [entry for entry in split.train if entry.picture_id in tested]
    if leaked:
        words += f"; training images that are kept, though tested on: {len(leaked):,}"
    return words


def _test_positions_by_site(split: Split) -> dict[str, list[int]]:
    sites = [entry.site for entry in split.test]
    if not any(sites):
        return {}
    positions: dict[str, list[int]] = {site: [] for site in sorted_names(sites)}
    for position, site in enumerate(sites):
        positions.setdefault(site or NO_SITE, []).append(position)
    return positions
