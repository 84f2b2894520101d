"""Counts a study's clients, and those with labels, from its settings and its data's summary."""

from fedrepro.config.sections import Study
from fedrepro.data.summary import Summary


def client_count(study: Study, data: Summary) -> int:
    """Return how many clients there are. Data that has sites decides that by itself."""
    if not data.clients:
        return study.clients
    if not study.labels:
        return data.clients
    if server_takes_all_labels(study):
        return data.clients - len(data.labelled_sites)  # a site with no other image is no client
    return len(data.sites)  # with `labels`, a site that has both kinds of image stays one client


def labelled_count(study: Study, data: Summary) -> int:
    """Return how many holders of labels train in the warm-up. The server counts as one."""
    if study.labels:
        return 1 if study.scenario == "server" else client_count(study, data)
    if keeps_every_label(study, data):
        return len(data.labelled_sites)
    if isinstance(study.labelled_clients, tuple):
        names = set(map(str, study.labelled_clients))
        return len(names)
    return study.labelled_clients or len(data.sites) or study.clients


def server_takes_all_labels(study: Study) -> bool:
    """Return whether every image that has a label goes to the server."""
    labels = study.labels
    if labels is None or labels.at != "server":
        return False
    return not (labels.per_class or labels.share)


def keeps_every_label(study: Study, data: Summary) -> bool:
    """Return whether the data's sites lack some labels, and no more are hidden.

    Only the user's own `labelled_clients` hides more, and a preset's does not.
    """
    if not (data.sites and data.unlabelled):
        return False
    wanted = study.labelled_clients
    if wanted is None or "labelled_clients" not in study.stated:
        return True
    if isinstance(wanted, tuple):
        return set(map(str, wanted)) == set(data.labelled_sites)
    return wanted == len(data.labelled_sites)
