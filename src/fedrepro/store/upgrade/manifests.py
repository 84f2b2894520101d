"""Upgrades a manifest, and the index of a folder's figures.

Format 1 has captions and the names of methods, where today's manifest has typed facts.
So this module alone reads a caption.
"""

import re
import shlex
from collections import defaultdict
from itertools import chain
from pathlib import Path

from fedrepro.data.spec import FORMATS, OWN_IMAGES, TITLES
from fedrepro.files import read_optional_json
from fedrepro.store.integrity import Stored

PROBLEM = {
    *("partition", "clients", "shards_per_client", "concentration", "concentrations"),
    *("min_client_size", "labelled_clients", "labelled_images", "holdout", "validation"),
    *("labels", "labels.at", "labels.per_class", "labels.share"),
}
"""These settings pose a problem."""
SCENARIO = {
    *("labels", "labelled_images", "labelled_clients"),
    *("partition", "concentration", "concentrations", "shards_per_client"),
}
"""A study that changes one of these settings poses another problem than its preset."""
UNNAMED = {"device", "threads", "fast_paths", "deterministic"}
"""No table mentions that a variant changes one of these."""
LABELS = ["pseudo labels"]
METHODS: dict[str, Stored] = {
    "random": {"colour": "#555555"},
    "afl": {"colour": "#009E73"},
    "powd": {"colour": "#0072B2"},
    "fedcor": {"colour": "#D55E00", "outputs": ["embeddings"]},
    "fedcor-2023": {"colour": "#E69F00", "outputs": ["embeddings"]},
    "clustered": {"colour": "#56B4E9"},
    "divfl": {"colour": "#CC79A7"},
    "oort": {"colour": "#8C510A"},
    "hics": {"colour": "#7B3FA0", "outputs": ["entropies"]},
    "gaussian-check": {"role": "check", "outputs": ["loss changes"]},
    "central": {"colour": "#000000", "round_name": "Epoch"},
    "fedavg-upper": {"colour": "#000000", "role": "upper bound"},
    "fedavg-lower": {"colour": "#888888", "role": "lower bound"},
    "fedavg-residual": {"colour": "#E69F00"},
    "fed-consist": {"colour": "#56B4E9", "outputs": LABELS},
    "fed-consist-fixed": {"colour": "#0072B2", "outputs": LABELS},
    "fedirm": {"colour": "#CC79A7"},
    "rscfed": {"colour": "#009E73"},
    "pseudo-label": {"outputs": [*LABELS, "relabelling"]},
    "cbafed": {"colour": "#D55E00", "outputs": [*LABELS, "class thresholds"]},
    "flexmatch": {"colour": "#8C510A", "outputs": [*LABELS, "client thresholds"]},
    "fixmatch": {"colour": "#7B3FA0", "outputs": LABELS},
    "sage": {"colour": "#117733", "outputs": LABELS},
}
"""This is what the classes of those releases' methods would declare today."""
SELECTORS = {
    *("random", "afl", "powd", "fedcor", "fedcor-2023"),
    *("clustered", "divfl", "oort", "hics", "gaussian-check"),
}
CONNECTIONS = {"fedavg-residual": "local_connection", "cbafed": "server_connection"}
"""These methods have a residual connection, unless this setting of theirs turns it off."""


def upgraded_manifest(manifest: Stored, folder: Path) -> Stored:
    """Return a manifest of format 1 with today's fields."""
    records = read_optional_json(folder / "records.json")
    studies = []
    for study in map(without_folder_name, manifest["studies"]):
        if "problems" not in study:
            study = upgraded_study(study, records)
        studies.append(study)
    last_word = shlex.split(manifest["command"])[-1]
    return manifest | {"studies": studies, "config": manifest.get("config", last_word)}


def without_folder_name(study: Stored) -> Stored:
    """Return the study without the name of its folder of images, which may be a patient's."""
    match = re.match(r"own images \(.*\)", study["dataset"], re.DOTALL)
    if not match:
        return study
    name = match[0]
    study = dict(study)
    for field in ("dataset", "data_title"):
        if field in study:
            study[field] = study[field].replace(name, OWN_IMAGES)
    study["reductions"] = [text.replace(name, OWN_IMAGES) for text in study["reductions"]]
    return study


def suffixes_written(entry: Stored, suffixes: list[str]) -> list[str]:
    """Return the suffixes of the files that were written for an entry in the index of figures.

    271c721 wrote no `.tex` for a figure, so one of that name is a user's.
    """
    is_figure_of_271c721 = "caption" in entry and "float" not in entry
    if is_figure_of_271c721:
        return [suffix for suffix in suffixes if suffix != ".tex"]
    return suffixes


def upgraded_study(study: Stored, records: Stored) -> Stored:
    """Return a study of format 1 with today's fields. `records` has its folder's, by key."""
    problems = distinct_problems(study)
    runs = []
    for run in study["runs"]:
        position = problems.index(problem_of(study["settings"], run["changes"]))
        added = {"problem": position, "selector": selector_of(run, records)}
        runs.append(run | names_of(run, study) | declarations_of(run, study) | added)
    keep_rows_distinct(runs, study)
    upgraded = {
        "problems": problem_entries(problems, study),
        "runs": runs,
        "baseline": baseline_labels(runs, study),
    }
    return study | data_of(study) | departures_of(study) | upgraded


# A study's data.


def data_of(study: Stored) -> Stored:
    """Return the typed facts that the caption of a study's data stands for."""
    caption = study["dataset"]
    title = caption.partition(",")[0]
    is_isic = "ISIC 2018" in caption and not study.get("own_images")
    splits_lesions = is_isic and "by lesion" not in caption
    names_by_title = {shown: name for name, shown in TITLES.items()}
    built_in = None
    if title in names_by_title:
        built_in = {"name": names_by_title[title]} | limits_in(caption)
        if splits_lesions:
            built_in["split_by"] = "image"
    return {"data_title": title, "built_in": built_in, "splits_lesions": splits_lesions}


def limits_in(caption: str) -> Stored:
    """Return `max_train` and `max_test`, where a caption such as `1,000 training` gives them."""
    limits = re.findall(r"([\d,]+) (train|test)", caption)
    return {f"max_{side}": int(count.replace(",", "")) for count, side in limits}


def departures_of(study: Stored) -> Stored:
    """Return which settings a study changed, and whether it therefore poses another problem."""
    subjects = [reduction.partition(":")[0] for reduction in study["reductions"]]
    changed = [name for name in subjects if name.isidentifier() and name != "data"]
    data = study["dataset"].partition(",")[0].removesuffix(" sample")
    has_other_data = data != FORMATS[study["paper_dataset"]]
    return {"changed": changed, "own": has_other_data or not SCENARIO.isdisjoint(changed)}


# A study's problems.


def problem_of(settings: Stored, changes: Stored) -> Stored:
    """Return the values that pose the problem of a variant with these changes."""
    values = settings | changes
    labels = dict(values.get("labels") or {})
    if "labels.per_class" in changes or "labels.share" in changes:  # either replaces the other
        labels = {"at": labels.get("at")}
    dotted = {f"labels.{name}": labels.get(name) for name in ("at", "per_class", "share")}
    values = dotted | values
    return {name: values.get(name) for name in sorted(PROBLEM - {"labels"})}


def distinct_problems(study: Stored) -> list[Stored]:
    """Return each problem that the study's runs pose, or the study's own if it has no runs."""
    by_text = {}
    for run in study["runs"]:
        problem = problem_of(study["settings"], run["changes"])
        by_text[repr(problem)] = problem
    return list(by_text.values()) or [problem_of(study["settings"], {})]


def problem_entries(problems: list[Stored], study: Stored) -> list[Stored]:
    """Describe each problem by the settings in which the problems differ."""
    varying = []
    for name, first_value in problems[0].items():
        if any(problem[name] != first_value for problem in problems):
            varying.append(name)
    studys_own = problem_of(study["settings"], {})
    entries = []
    for problem in problems:
        settings = {name: problem[name] for name in varying}
        entries.append({"settings": settings, "is_the_studys": problem == studys_own})
    return entries


# A run's names.


def names_of(run: Stored, study: Stored) -> Stored:
    """Return a run's title, its row, and the changes that its label leaves out."""
    label = run["label"]
    values = run["changes"] | run["sweep"]
    problem_values = {name: value for name, value in values.items() if name in PROBLEM}
    overridable = (study["settings"].keys() | PROBLEM) - UNNAMED
    overrides = {}
    for name, value in run["changes"].items():
        if name in overridable and f", {name}=" not in label:
            overrides[name] = value
    return {
        "title": without_values(label, run["sweep"]),
        "row": without_values(sweep_or_label(label, study), problem_values),
        "overrides": overrides,
    }


def sweep_or_label(label: str, study: Stored) -> str:
    """Return the name of the tuned sweep that has this label, or else the label."""
    for name, labels in study.get("tuned", {}).items():
        if label in labels:
            return str(name)
    return label


def without_values(label: str, values: Stored) -> str:
    """Return a label without its `, name=value` for each of these values."""
    for name, value in values.items():
        label = re.sub(re.escape(f", {name}={value}") + "(?=, |$)", "", label)
    return label


def keep_rows_distinct(runs: list[Stored], study: Stored) -> None:
    """Give a run its whole label for a row, if its problem has another of the same short name."""
    tuned = set(chain.from_iterable(study.get("tuned", {}).values()))
    labels_by_row = defaultdict(set)
    for run in runs:
        labels_by_row[run["problem"], run["row"]].add(run["label"])
    for run in runs:
        shares_its_row = len(labels_by_row[run["problem"], run["row"]]) > 1
        if shares_its_row and run["label"] not in tuned:
            run["row"] = run["label"]


def baseline_labels(runs: list[Stored], study: Stored) -> list[str]:
    """Return the baseline's label in each problem, which is any that shares a row with it."""
    rows = {run["row"] for run in runs if run["label"] in study.get("baseline", [])}
    labels = [run["label"] for run in runs if run["row"] in rows]
    return list(dict.fromkeys(labels))


# A run's method.


def declarations_of(run: Stored, study: Stored) -> Stored:
    """Return what the run's method, selector and optimiser would declare today."""
    method = run["method"]
    changes = run["changes"]
    selector = changes.get("selector", "")
    optimiser = changes.get("optimiser", "")
    settings = study["settings"] | changes
    of_method = METHODS.get(method, {})
    of_selector = METHODS.get(selector, {})

    few_labels = has_few_labels(study["preset"], settings)
    has_warmup = few_labels and not skips_warmup(run, study)
    ends_with_warmup = has_warmup and method in ("fedavg-lower", "fedavg-residual")
    rounds = 0 if ends_with_warmup else settings["rounds"]
    has_selector = not few_labels or "selector" in changes
    return of_method | {
        "outputs": of_method.get("outputs", []) + of_selector.get("outputs", []),
        "has_own_code": any(".py" in name for name in (method, selector, optimiser)),
        "has_warmup": has_warmup,
        "rounds": rounds,
        "evaluate_every": settings.get("evaluate_every", 1),
        "selects": has_selector and settings.get("clients_per_round", 0) is not None,
        "mixing_period": mixing_period(method, changes, study["reductions"]),
    }


def has_few_labels(preset: str, settings: Stored) -> bool:
    if preset.startswith("cbafed/") or settings.get("labels"):
        return True
    return settings.get("labelled_clients") is not None


def skips_warmup(run: Stored, study: Stored) -> bool:
    """Return whether a run with few labels does without the supervised warm-up."""
    if run["method"] == "fedavg-upper":
        return True
    problem = problem_of(study["settings"], run["changes"])
    is_every_client = problem["labels.at"] == "every-client"
    return is_every_client and run["method"] in ("fedavg-lower", "fixmatch", "sage")


def selector_of(run: Stored, records: Stored) -> str:
    """Return the name of the run's selector.

    Only a finished run's record tells whether a user's class is a selector.
    """
    if "selector" in run["changes"]:
        return str(run["changes"]["selector"])
    recorded_settings = records.get(run["key"], {}).get("settings", {})
    recorded_class = recorded_settings.get("selector", {}).get("class", "")
    if run["method"] in SELECTORS or ".py:" in recorded_class:
        return str(run["method"])
    return "random"


def mixing_period(method: str, changes: Stored, reductions: list[str]) -> int | None:
    """Return the steps between the mixes of a method's residual connection, if it has one."""
    if method not in CONNECTIONS:
        return None
    # Only the study's reductions show its settings for the method, as in `name of method: value`.
    stated = dict(re.findall(rf"^(\w+) of {method}: (.*)$", "\n".join(reductions), re.M))
    settings = stated | changes
    if str(settings.get(CONNECTIONS[method])) == "False":
        return None
    return int(settings.get("connect_every", 5))
