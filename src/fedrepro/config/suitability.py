"""Refuses a variant whose method does not suit its study, its data or its partners."""

from fedrepro.config.clients import client_count
from fedrepro.config.sections import Study
from fedrepro.config.variants import Variant
from fedrepro.data.summary import Summary
from fedrepro.engine.algorithm import Selector, check_counts
from fedrepro.errors import InputError


def check_suited(variant: Variant, data: Summary) -> None:
    """Raise an InputError if the variant cannot run on this data."""
    study = variant.study
    check_labels(study, data)
    check_scenario(variant)
    if variant.method.sees_all_labels and data.unlabelled:
        raise InputError(
            f"it needs every label, but {data.unlabelled} images have none. "
            "List the `methods` without it."
        )
    check_partners(variant)
    clients = client_count(study, data)
    check_counts(variant.components, clients, study.clients_per_round or clients)
    if not data.sites:
        study.check_parts(clients)


def check_labels(study: Study, data: Summary) -> None:
    """Refuse a `labels` that contradicts another setting, or that hides no label."""
    labels = study.labels
    if labels is None:
        return
    if study.labelled_clients is not None:
        raise InputError("`labels` and `labelled_clients` are two scenarios. Leave one out.")
    if study.labelled_images != "all":
        raise InputError("labelled_images has no effect, as `labels` says how many there are.")
    if not (labels.per_class or labels.share or data.unlabelled):
        raise InputError("labels: every image has one, so give `per_class` or `share`.")


def check_scenario(variant: Variant) -> None:
    """Refuse a method that needs the labels to lie elsewhere than they do."""
    study = variant.study
    method = variant.method
    if method.is_semi_supervised and not study.has_few_labels:
        raise InputError(
            "it needs `labelled_clients` or `labels`. Set one, or extend a cbafed/… preset."
        )
    if study.has_few_labels and not (method.is_semi_supervised or method.sees_all_labels):
        setting = "labels" if study.labels else "labelled_clients"
        remedy = f"Set `{setting}: null`, or extend a fedcor/… preset."
        if names_a_selector_as_method(variant):
            remedy += f" Or join it to a method: {{method: cbafed, selector: {variant.name}}}."
        raise InputError(f"it needs every client labelled. {remedy}")
    reason = method.unsuited.get(study.scenario)
    if reason:
        raise InputError(f"it does not suit the scenario {study.scenario}, as {reason}.")


def check_partners(variant: Variant) -> None:
    """Refuse a method, a selector and an optimiser that do not work together."""
    method = variant.method
    selector = variant.selector
    if "selector" in variant.parts:
        if names_a_selector_as_method(variant):
            raise InputError("selector: it is a selector itself, and a run has only one.")
        if method.why_no_selector:
            raise InputError(f"selector: it takes none but `random`, as {method.why_no_selector}.")
    if len(variant.parts) > 1 and selector.why_only_fedavg:
        raise InputError(
            f"{selector.label} runs with plain FedAvg alone, as {selector.why_only_fedavg}."
        )


def names_a_selector_as_method(variant: Variant) -> bool:
    return isinstance(variant.listed_part.component, Selector)
