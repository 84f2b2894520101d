"""Refuses a method that does not suit its study, and a stated setting that has no effect."""

from collections import defaultdict
from collections.abc import Iterator

from fedrepro.config.comparison import Summaries
from fedrepro.config.registry import component_name
from fedrepro.config.studies import Study
from fedrepro.config.variants import Variant, has_rounds
from fedrepro.data.summary import Summary
from fedrepro.engine.algorithm import Selector, check_counts
from fedrepro.engine.training import UNLABELLED, WARMUP, Training
from fedrepro.errors import InputError

DEALING = ("partition", "shards_per_client", "concentration", "concentrations")


def check_suited(variant: Variant, data: Summary) -> None:
    study, method = variant.study, variant.method
    check_scenario(variant, data)
    if method.sees_all_labels and data.unlabelled:
        raise InputError(
            f"it needs every label, but {data.unlabelled} images have none. "
            "List the `methods` without it."
        )
    clients = client_count(study, data)
    check_combination(variant)
    check_counts(variant.components, clients, study.clients_per_round or clients)
    if not data.sites:
        study.check_parts(clients)


def check_scenario(variant: Variant, data: Summary) -> None:
    study, method, labels = variant.study, variant.method, variant.study.labels
    if labels and study.labelled_clients is not None:
        raise InputError("`labels` and `labelled_clients` are two scenarios. Leave one out.")
    if labels and study.labelled_images != "all":
        raise InputError("labelled_images has no effect, as `labels` says how many there are.")
    if labels and not (labels.per_class or labels.share or data.unlabelled):
        raise InputError("labels: every image has one, so give `per_class` or `share`.")
    if method.is_semi_supervised and not study.has_few_labels:
        raise InputError(
            "it needs `labelled_clients` or `labels`. Set one, or extend a cbafed/… preset."
        )
    if study.has_few_labels and not (method.is_semi_supervised or method.sees_all_labels):
        is_selector = isinstance(variant.components[0], Selector)
        raise InputError(
            f"it needs every client labelled. Set `{'labels' if labels else 'labelled_clients'}: "
            "null`, or extend a fedcor/… preset."
            + is_selector
            * f" Or join it to a method: {{method: cbafed, selector: {variant.name}}}."
        )
    if reason := method.unsuited.get(study.scenario):
        raise InputError(f"it does not suit the scenario {study.scenario}, as {reason}.")


def client_count(study: Study, data: Summary) -> int:
    """With `labels`, a site that has both kinds of image stays one client."""
    if not (study.labels and data.clients):
        return data.clients or study.clients
    return data.clients - len(data.labelled_sites) if server_takes_all(study) else len(data.sites)


def server_takes_all(study: Study) -> bool:
    """Of the labels. A site that has no other image is then no client."""
    labels = study.labels
    return bool(labels and labels.at == "server" and not (labels.per_class or labels.share))


def check_combination(variant: Variant) -> None:
    if "selector" in variant.parts:
        if isinstance(variant.components[0], Selector):
            raise InputError("selector: it is a selector itself, and a run has only one.")
        if reason := variant.method.no_selector:
            raise InputError(f"selector: it takes none but `random`, as {reason}.")
    if len(variant.parts) > 1 and (reason := variant.selector.only_fedavg):
        raise InputError(f"{variant.selector.label} runs with plain FedAvg alone, as {reason}.")


def check_effects(study: Study, variants: list[Variant], summaries: Summaries) -> None:
    unused = {v.label: dict(unused_settings(v, summaries(v.study.dataset))) for v in variants}

    def why_not(variant: Variant, name: str, overridden: bool) -> str:
        reason = unused[variant.label].get(name, "")
        return "the entry in `methods` overrides it" if overridden else reason

    # For each statement, why each of the variants that it concerns ignores it.
    reasons: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for variant in variants:
        own = variant.parts["method"].plain
        for name, value in study.stated.items():
            if value not in (None, []):
                changed = (
                    variant.stated.get(name) if name == "optimiser" else name in variant.changes
                )
                overridden = bool(changed) and name not in own
                reasons[name, ""].append(why_not(variant, name, overridden))
        for name, value in variant.stated.items():
            if value not in (None, []) and "methods" in study.stated:
                statement = f"method '{variant.name}': {name}", f"{variant.position} {value}"
                reasons[statement].append(why_not(variant, name, False))
    for method, values in study.stated.get("method_settings", {}).items():
        concerned = [
            (each, "" if role == "method" else f"{role}.")
            for each in variants
            for role, part in each.parts.items()
            if component_name(method) in part.family
        ]
        for name in values:
            reasons[f"method_settings of {method}: {name}", ""] = [
                why_not(each, prefix + name, prefix + name in each.changes)
                for each, prefix in concerned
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
    for role, part in variant.parts.items():
        for name, reason in part.component.unused_settings().items():
            yield f"{role}.{name}" if role != "method" and name in part.plain else name, reason
    if not has_rounds(method):
        yield from dict.fromkeys(("selector", "optimiser"), f"{variant.name} has no rounds").items()
    clients = client_count(study, data)
    is_everyone = (study.clients_per_round or clients) == clients
    if is_everyone and "selector" in variant.parts and not variant.selector.brings_weights:
        yield "selector", "every client trains in each round (`clients_per_round` changes that)"
    if study.client_optimiser != "sgd":
        yield "momentum", f"the clients use {study.client_optimiser}"
    if not study.moments:
        yield "reset_momentum", "there is no momentum"

    if warmup and not trainings[0].rounds:
        yield "target", f"{variant.name} has no rounds to count"
    if method.sees_all_labels:
        yield "labelled_clients", f"{variant.name} sees every label"
    if (labelled := labelled_count(study, data)) == 1:
        yield "warmup_round_epochs", "only one client is labelled"
    if not study.has_few_labels:
        yield from dict.fromkeys(UNLABELLED | WARMUP, "every client is labelled").items()
    elif labelled == (len(data.sites) or study.clients) and not (data.unlabelled or study.labels):
        yield from dict.fromkeys(UNLABELLED, "every client is labelled").items()
    if not study.crop_margin:
        yield "margin_by", "`crop_margin` is 0"

    if study.partition != "shards":
        yield "shards_per_client", f"the partition is {study.partition}"
    if study.partition not in ("dirichlet-clients", "dirichlet-classes", "dirichlet-pairs"):
        yield "concentration", f"the partition is {study.partition}"
    if study.partition != "dirichlet-parts":
        yield "concentrations", f"the partition is {study.partition}"
    if study.has_own_partition:
        yield "min_client_size", f"the partition is {study.partition}"
    elif study.clients == 1:
        yield from dict.fromkeys(
            (*DEALING, "averaging", "min_client_size"), "there is only one client"
        ).items()
    elif data.unlabelled and labelled == 1 and not study.labels:
        yield from dict.fromkeys(DEALING, "one client gets all the labelled images").items()
    if server_takes_all(study):
        yield from dict.fromkeys(DEALING, "images without labels are shared evenly").items()
    if data.sites:
        off = "`folders: any/class`" if study.dataset.folders else "`columns: {site: null}`"
        hint = f" ({off} would ignore them)" if study.dataset.images else ""
        reason = f"the data's sites are the clients{hint}"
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
    """Of those who train in the warm-up."""
    if study.labels:
        return 1 if study.scenario == "server" else client_count(study, data)
    if keeps_every_label(study, data):
        return len(data.labelled_sites)
    if isinstance(wanted := study.labelled_clients, tuple):
        return len(set(map(str, wanted)))
    return wanted or len(data.sites) or study.clients
