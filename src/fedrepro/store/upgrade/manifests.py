"""Upgrades a manifest, and the index of a folder's figures.

Format 1 has captions and the names of methods, where today's manifest has typed facts.
So this module alone reads a caption.
"""

import re
import shlex
from collections import defaultdict
from pathlib import Path
from typing import Any

from fedrepro.data.spec import FORMATS, OWN_IMAGES, TITLES
from fedrepro.files import optional
from fedrepro.store.integrity import Stored

PROBLEM = {
    *("partition", "clients", "shards_per_client", "concentration", "concentrations"),
    *("min_client_size", "labelled_clients", "labelled_images", "holdout", "validation"),
    *("labels", "labels.at", "labels.per_class", "labels.share"),
}
SCENARIO = {
    *("labels", "labelled_images", "labelled_clients"),
    *("partition", "concentration", "concentrations", "shards_per_client"),
}
UNNAMED = {"device", "threads", "fast_paths", "deterministic"}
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
SELECTORS = {
    *("random", "afl", "powd", "fedcor", "fedcor-2023"),
    *("clustered", "divfl", "oort", "hics", "gaussian-check"),
}
CONNECTIONS = {"fedavg-residual": "local_connection", "cbafed": "server_connection"}


def upgraded_manifest(manifest: Stored, folder: Path) -> Stored:
    records = optional(folder / "records.json")
    studies = [
        study if "problems" in study else upgraded_study(study, records)
        for study in map(without_folder_name, manifest["studies"])
    ]
    config = manifest.get("config", shlex.split(manifest["command"])[-1])
    return manifest | {"studies": studies, "config": config}


def without_folder_name(study: Stored) -> Stored:
    """Format 1 called a user's images by their folder, whose name may be a patient's."""
    named = re.match(r"own images \(.*\)", study["dataset"], re.DOTALL)
    if not named:
        return study

    def unnamed(text: str) -> str:
        return text.replace(named[0], OWN_IMAGES)

    captions = {name: unnamed(study[name]) for name in ("dataset", "data_title") if name in study}
    return study | captions | {"reductions": list(map(unnamed, study["reductions"]))}


def suffixes_written(entry: dict[str, Any], suffixes: list[str]) -> list[str]:
    """271c721 wrote no `.tex` for a figure, so one of that name is a user's."""
    is_bare_figure = "caption" in entry and "float" not in entry
    return [suffix for suffix in suffixes if not (is_bare_figure and suffix == ".tex")]


def upgraded_study(study: Stored, records: Stored) -> Stored:
    problems, positions = problems_of(study)
    runs = [
        run
        | names_of(run, study)
        | declared(run, study)
        | {"problem": position, "selector": selector_of(run, records)}
        for run, position in zip(study["runs"], positions, strict=True)
    ]
    keep_rows_distinct(runs, study)
    baseline_rows = {run["row"] for run in runs if run["label"] in study.get("baseline", [])}
    baseline = dict.fromkeys(run["label"] for run in runs if run["row"] in baseline_rows)
    upgraded = {"problems": problems, "runs": runs, "baseline": list(baseline)}
    return study | data_of(study) | departures_of(study) | upgraded


def data_of(study: Stored) -> Stored:
    caption = study["dataset"]
    title = caption.partition(",")[0]
    is_isic = "ISIC 2018" in caption and not study.get("own_images")
    splits_lesions = is_isic and "by lesion" not in caption
    built_in = None
    for name in (name for name in TITLES if TITLES[name] == title):
        built_in = {"name": name} | limits_in(caption)
        if splits_lesions:
            built_in["split_by"] = "image"
    return {"data_title": title, "built_in": built_in, "splits_lesions": splits_lesions}


def limits_in(caption: str) -> Stored:
    limits = re.findall(r"([\d,]+) (train|test)", caption)
    return {f"max_{side}": int(count.replace(",", "")) for count, side in limits}


def departures_of(study: Stored) -> Stored:
    named = [reduction.partition(":")[0] for reduction in study["reductions"]]
    changed = [name for name in named if name.isidentifier() and name != "data"]
    data = study["dataset"].partition(",")[0].removesuffix(" sample")
    has_other_data = data != FORMATS[study["paper_dataset"]]
    return {"changed": changed, "own": has_other_data or not SCENARIO.isdisjoint(changed)}


def problem_of(settings: Stored, changes: Stored) -> Stored:
    values = settings | changes
    labels = dict(values.get("labels") or {})
    if "labels.per_class" in changes or "labels.share" in changes:
        labels = {"at": labels.get("at")}
    dotted = {f"labels.{name}": labels.get(name) for name in ("at", "per_class", "share")}
    values = dotted | values
    return {name: values.get(name) for name in sorted(PROBLEM - {"labels"})}


def problems_of(study: Stored) -> tuple[list[Stored], list[int]]:
    """Return the study's problems, and the position of each run's among them."""
    posed = [problem_of(study["settings"], run["changes"]) for run in study["runs"]]
    own = problem_of(study["settings"], {})
    distinct = list({repr(problem): problem for problem in posed}.values()) or [own]
    varying = [name for name in own if any(p[name] != distinct[0][name] for p in distinct)]
    problems = [
        {"settings": {name: problem[name] for name in varying}, "is_the_studys": problem == own}
        for problem in distinct
    ]
    return problems, [distinct.index(problem) for problem in posed]


def without(label: str, values: Stored) -> str:
    for name, value in values.items():
        label = re.sub(re.escape(f", {name}={value}") + "(?=, |$)", "", label)
    return label


def names_of(run: Stored, study: Stored) -> Stored:
    label, values = run["label"], run["changes"] | run["sweep"]
    grids = (name for name, labels in study.get("tuned", {}).items() if label in labels)
    posed = {name: value for name, value in values.items() if name in PROBLEM}
    overridable = (study["settings"].keys() | PROBLEM) - UNNAMED
    return {
        "title": without(label, run["sweep"]),
        "row": without(next(grids, label), posed),
        "overrides": {
            name: value
            for name, value in run["changes"].items()
            if name in overridable and f", {name}=" not in label
        },
    }


def keep_rows_distinct(runs: list[Stored], study: Stored) -> None:
    """Give a run its whole label for a row, if its problem has another of the same short name."""
    tuned = {label for labels in study.get("tuned", {}).values() for label in labels}
    labels = defaultdict(set)
    for run in runs:
        labels[run["problem"], run["row"]].add(run["label"])
    for run in runs:
        if len(labels[run["problem"], run["row"]]) > 1 and run["label"] not in tuned:
            run["row"] = run["label"]


def declared(run: Stored, study: Stored) -> Stored:
    """Return what the run's method, selector and optimiser would declare today."""
    method, changes = run["method"], run["changes"]
    settings = study["settings"] | changes
    facts = dict(METHODS.get(method, {}))
    selector = METHODS.get(changes.get("selector", ""), {})
    facts["outputs"] = facts.get("outputs", []) + selector.get("outputs", [])
    parts = [method, changes.get("selector", ""), changes.get("optimiser", "")]
    facts["has_own_code"] = any(".py" in name for name in parts)

    has_few_labels = study["preset"].startswith("cbafed/") or bool(
        settings.get("labels") or settings.get("labelled_clients") is not None
    )
    is_every_client = problem_of(study["settings"], changes)["labels.at"] == "every-client"
    starts_cold = method == "fedavg-upper" or (
        is_every_client and method in ("fedavg-lower", "fixmatch", "sage")
    )
    facts["has_warmup"] = has_few_labels and not starts_cold
    ends_with_warmup = facts["has_warmup"] and method in ("fedavg-lower", "fedavg-residual")
    facts["rounds"] = 0 if ends_with_warmup else settings["rounds"]
    facts["evaluate_every"] = settings.get("evaluate_every", 1)
    has_selector = not has_few_labels or "selector" in changes
    facts["selects"] = has_selector and settings.get("clients_per_round", 0) is not None
    facts["mixing_period"] = mixing_period(method, changes, study["reductions"])
    return facts


def selector_of(run: Stored, records: Stored) -> str:
    """Only a finished run's record tells whether a user's class is a selector."""
    recorded = records.get(run["key"], {}).get("settings", {}).get("selector", {}).get("class", "")
    is_named_alone = run["method"] in SELECTORS or ".py:" in recorded
    return str(run["changes"].get("selector", run["method"] if is_named_alone else "random"))


def mixing_period(method: str, changes: Stored, reductions: list[str]) -> int | None:
    if method not in CONNECTIONS:
        return None
    stated = dict(re.findall(rf"^(\w+) of {method}: (.*)$", "\n".join(reductions), re.M))
    settings = stated | changes
    if str(settings.get(CONNECTIONS[method])) == "False":
        return None
    return int(settings.get("connect_every", 5))
