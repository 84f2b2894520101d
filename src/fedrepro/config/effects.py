"""Refuses a method that does not suit its study, and a stated setting that has no effect."""

from collections import defaultdict
from collections.abc import Iterator

from fedrepro.config.registry import method_name
from fedrepro.config.studies import Study
from fedrepro.config.variants import Variant
from fedrepro.data.summary import Summary
from fedrepro.engine.algorithm import check_counts
from fedrepro.engine.training import UNLABELLED, WARMUP, Training
from fedrepro.errors import InputError

DEALING = ("partition", "shards_per_client", "concentration")


def check_suited(variant: Variant, data: Summary) -> None:
    study, method = variant.study, variant.method
    if method.warmup() and study.labelled_clients is None:
        raise InputError("it needs `labelled_clients`. Set that, or extend a cbafed/… preset.")
    if not (method.warmup() or method.sees_all_labels or study.labelled_clients is None):
        raise InputError(
            "it needs every client labelled. Set `labelled_clients: null`, "
            "or extend a fedcor/… preset."
        )
    if method.sees_all_labels and data.unlabelled:
        raise InputError(
            f"it needs every label, but {data.unlabelled} images have none. "
            "List the `methods` without it."
        )
    clients = data.clients or study.clients
    check_counts([variant.component], clients, study.clients_per_round or clients)


def check_effects(study: Study, variants: list[Variant], data: Summary) -> None:
    unused = {each.label: dict(unused_settings(each, data)) for each in variants}

    def why_not(variant: Variant, name: str, overridden: bool) -> str:
        reason = unused[variant.label].get(name, "")
        return "the entry in `methods` overrides it" if overridden else reason

    # For each statement, why each of the variants that it concerns ignores it.
    reasons: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for variant in variants:
        own = type(variant.component.settings).model_fields
        for name, value in study.stated.items():
            if value not in (None, []):
                overridden = name in variant.changes and name not in own
                reasons[name, ""].append(why_not(variant, name, overridden))
        for name, value in variant.stated.items():
            if value not in (None, []) and "methods" in study.stated:
                statement = f"method '{variant.name}': {name}", f"{variant.position} {value}"
                reasons[statement].append(why_not(variant, name, False))
    for method, values in study.stated.get("method_settings", {}).items():
        concerned = [each for each in variants if method_name(method) in each.family]
        for name in values:
            reasons[f"method_settings of {method}: {name}", ""] = [
                why_not(each, name, name in each.changes) for each in concerned
            ] or ["`methods` does not list that method"]
    lines = [
        f"{place} has no effect, as {', and '.join(dict.fromkeys(found))}. Leave it out."
        for (place, _), found in reasons.items()
        if all(found)
    ]
    if lines:
        raise InputError("\n".join(dict.fromkeys(lines)))


def unused_settings(variant: Variant, data: Summary) -> Iterator[tuple[str, str]]:
    """Each setting that a variant's runs ignore, with the reason. A later reason is the better."""
    study, method = variant.study, variant.method
    warmup = method.warmup()
    trainings = [each.adapt(variant.training) for each in filter(None, (method, warmup))]
    for name in Training.model_fields:
        if all(getattr(training, name) != getattr(study, name) for training in trainings):
            yield name, f"{variant.name} does not use it"
    yield from variant.component.unused_settings().items()

    if warmup and not trainings[0].rounds:
        yield "target", f"{variant.name} has no rounds to count"
    if method.sees_all_labels:
        yield "labelled_clients", f"{variant.name} sees every label"
    if (labelled := labelled_count(study, data)) == 1:
        yield "warmup_round_epochs", "only one client is labelled"
    if study.labelled_clients is None:
        yield from dict.fromkeys(UNLABELLED | WARMUP, "every client is labelled").items()
    elif labelled == (len(data.sites) or study.clients) and not data.unlabelled:
        yield from dict.fromkeys(UNLABELLED, "every client is labelled").items()

    if study.partition != "shards":
        yield "shards_per_client", f"the partition is {study.partition}"
    if not study.partition.startswith("dirichlet"):
        yield "concentration", f"the partition is {study.partition}"
    if study.clients == 1:
        yield from dict.fromkeys(
            (*DEALING, "averaging", "min_client_size"), "there is only one client"
        ).items()
    elif data.unlabelled and labelled == 1:
        yield from dict.fromkeys(DEALING, "one client gets all the labelled images").items()
    if data.sites:
        reason = "the table's sites are the clients (`columns: {site: null}` would ignore them)"
        yield from dict.fromkeys((*DEALING, "clients", "min_client_size"), reason).items()
    if data.validation:
        yield "validation", "the data has a validation split of its own"


def keeps_every_label(study: Study, data: Summary) -> bool:
    """Where real sites lack some labels, only the user's own `labelled_clients` hides more."""
    if not (data.sites and data.unlabelled):
        return False
    wanted, sites = study.labelled_clients, data.labelled_sites
    names_all = isinstance(wanted, tuple) and set(map(str, wanted)) == set(sites)
    return names_all or wanted in (None, len(sites)) or "labelled_clients" not in study.stated


def labelled_count(study: Study, data: Summary) -> int:
    if keeps_every_label(study, data):
        return len(data.labelled_sites)
    if isinstance(wanted := study.labelled_clients, tuple):
        return len(set(map(str, wanted)))
    return wanted or len(data.sites) or study.clients
