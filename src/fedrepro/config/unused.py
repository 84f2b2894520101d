"""Works out which settings a variant's runs ignore, and why."""

from fedrepro.config.clients import client_count, labelled_count, server_takes_all_labels
from fedrepro.config.parts import setting_name
from fedrepro.config.sections import Study
from fedrepro.config.variants import Variant, has_rounds
from fedrepro.data.summary import Summary
from fedrepro.engine.training import UNLABELLED, WARMUP, Training

Reasons = dict[str, str]
"""Each unused setting has a reason, which completes the sentence "It has no effect, as …"."""

PARTITION_SCHEME = ("partition", "shards_per_client", "concentration", "concentrations")


def unused_settings(variant: Variant, data: Summary) -> Reasons:
    """Return the settings that a variant ignores. Of two reasons, the later is the more telling."""
    return {
        **unused_by_method(variant),
        **unused_by_parts(variant),
        **unused_partners(variant, data),
        **unused_in_steps(variant.study),
        **unused_for_labels(variant, data),
        **unused_by_scheme(variant.study),
        **unused_for_clients(variant.study, data),
        **unused_for_data(variant.study, data),
    }


def unused_by_method(variant: Variant) -> Reasons:
    """Return the training settings that neither the method nor its warm-up takes from the study."""
    training = variant.method.adapt(variant.training)
    warmup = variant.method.warmup()
    phases = [training]
    if warmup:
        phases.append(warmup.adapt(variant.training))

    unused = {}
    for name in Training.model_fields:
        value = getattr(variant.study, name)
        if all(getattr(phase, name) != value for phase in phases):
            unused[name] = f"{variant.name} does not use it"
    if warmup and not training.rounds:
        unused["target"] = f"{variant.name} has no rounds to count"
    return unused


def unused_by_parts(variant: Variant) -> Reasons:
    """Return the settings that the parts say they ignore, whether their own or the study's."""
    unused = {}
    for role, part in variant.parts.items():
        for name, reason in part.component.unused_settings().items():
            setting = setting_name(role, name) if name in part.defaults else name
            unused[setting] = reason
    return unused


def unused_partners(variant: Variant, data: Summary) -> Reasons:
    """Return `selector` and `optimiser`, where they have nothing to decide."""
    unused = {}
    if not has_rounds(variant.method):
        unused = dict.fromkeys(("selector", "optimiser"), f"{variant.name} has no rounds")
    all_may_train = variant.study.clients_per_round in (None, client_count(variant.study, data))
    needs_a_choice = not (variant.draws_uniformly or variant.selector.matters_when_all_may_train)
    if all_may_train and needs_a_choice:
        unused["selector"] = "every client trains in each round (`clients_per_round` changes that)"
    return unused


def unused_in_steps(study: Study) -> Reasons:
    """Return the settings of a client's steps that other settings leave without effect."""
    unused = {}
    if study.client_optimiser != "sgd":
        unused["momentum"] = f"the clients use {study.client_optimiser}"
    if not study.moments:
        unused["reset_momentum"] = "there is no momentum"
    if not study.crop_margin:
        unused["margin_by"] = "`crop_margin` is 0"
    return unused


def unused_for_labels(variant: Variant, data: Summary) -> Reasons:
    """Return the settings that have no effect, given who has labels."""
    study = variant.study
    labelled = labelled_count(study, data)
    unused = {}
    if variant.method.sees_all_labels:
        unused["labelled_clients"] = f"{variant.name} sees every label"
    if labelled == 1:
        unused["warmup_round_epochs"] = "only one client is labelled"

    clients = len(data.sites) or study.clients
    if not study.has_few_labels:
        unused |= dict.fromkeys(UNLABELLED | WARMUP, "every client is labelled")
    elif labelled == clients and not (data.unlabelled or study.labels):
        unused |= dict.fromkeys(UNLABELLED, "every client is labelled")
    return unused


def unused_by_scheme(study: Study) -> Reasons:
    """Return the settings that belong to other kinds of partition than the study's."""
    names = []
    if study.partition != "shards":
        names.append("shards_per_client")
    if study.partition not in ("dirichlet-clients", "dirichlet-classes", "dirichlet-pairs"):
        names.append("concentration")
    if study.partition != "dirichlet-parts":
        names.append("concentrations")
    if study.has_own_partition:
        names.append("min_client_size")
    return dict.fromkeys(names, f"the partition is {study.partition}")


def unused_for_clients(study: Study, data: Summary) -> Reasons:
    """Return the partition's settings, where it has nothing to share out among the clients."""
    unused = {}
    if not study.has_own_partition:
        if study.clients == 1:
            names = (*PARTITION_SCHEME, "averaging", "min_client_size")
            unused = dict.fromkeys(names, "there is only one client")
        elif data.unlabelled and not study.labels and labelled_count(study, data) == 1:
            unused = dict.fromkeys(PARTITION_SCHEME, "one client gets all the labelled images")
    if server_takes_all_labels(study):
        unused |= dict.fromkeys(PARTITION_SCHEME, "images without labels are shared evenly")
    return unused


def unused_for_data(study: Study, data: Summary) -> Reasons:
    """Return the settings that are replaced by the data's own sites and validation split."""
    unused = {}
    if data.sites:
        reason = "the data's sites are the clients"
        if study.dataset.images:
            remedy = "`folders: any/class`" if study.dataset.folders else "`columns: {site: null}`"
            reason += f" ({remedy} would ignore them)"
        unused = dict.fromkeys((*PARTITION_SCHEME, "clients", "min_client_size"), reason)
    if data.validation:
        unused["validation"] = "the data has a validation split of its own"
    return unused
