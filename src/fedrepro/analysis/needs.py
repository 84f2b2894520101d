"""The runs that each table and figure shows, by its name. This is known before any has trained."""

from collections.abc import Callable

from fedrepro.analysis import papers
from fedrepro.analysis.names import comparable, slugs, sweeps_of
from fedrepro.store.manifest import Manifest, RunEntry, StudyEntry

Runs = list[RunEntry]

WARMUPS_ALONE = {papers.LOWER.method, papers.RESIDUAL.method}
FEW_LABELS = {row.method for row in papers.WITH_FEW_LABELS}
WITH_EMBEDDINGS = {"fedcor", "fedcor-2023", "gaussian-check"}
WITH_PSEUDO_LABELS = {"cbafed", "pseudo-label", "flexmatch", "fixmatch", "sage"}


def table_needs(manifest: Manifest) -> dict[str, Runs]:
    needs = by_study(manifest, study_tables) | {"claims": manifest.runs}
    tables = {"fedcor/comparison": papers.SELECTORS} | {
        experiment: rows for experiment, (_, rows) in papers.ACCURACY_TABLES.items()
    }
    for experiment, rows in tables.items():
        studies = papers.tabulated(manifest.studies, experiment, rows)
        if runs := [run for study in studies for run in study.runs if papers.is_row(run, rows)]:
            needs[papers.table_name(experiment)] = runs
    for name, group in comparable(manifest.studies).items():
        needs[name] = [run for position in group for run in manifest.studies[position].runs]
    for name, studies in papers.on_leaderboards(manifest.studies).items():
        if studies and manifest.has_overview:
            needs[name] = [run for study in studies for run in study.runs]
    return needs


def figure_needs(manifest: Manifest) -> dict[str, Runs]:
    needs = by_study(manifest, study_figures)
    needs |= {"toy-case": []} if papers.shows_toy_case(manifest.studies) else {}
    return needs | ({"effects": manifest.runs} if manifest.has_overview else {})


def by_study(manifest: Manifest, needs: Callable[[StudyEntry], dict[str, Runs]]) -> dict[str, Runs]:
    named = zip(slugs([study.name for study in manifest.studies]), manifest.studies, strict=True)
    return {
        f"{slug}_{name}": runs
        for slug, study in named
        for name, runs in needs(study).items()
        if runs
    }


def study_tables(study: StudyEntry) -> dict[str, Runs]:
    applies = {
        **dict.fromkeys(("accuracy", "by-class", "confusion"), True),
        **dict.fromkeys(("worst-site", "by-site", "by-site-and-class"), study.test_sites),
        "by-client": study.has_simulated_clients,
        "target": study.settings.get("target") is not None,
        "pseudo-labels": among(study.runs, WITH_PSEUDO_LABELS),
        "comparison": study.baseline,
        "tuning": study.tuned,
    }
    return {name: study.runs for name in applies if applies[name]}


def study_figures(study: StudyEntry) -> dict[str, Runs]:
    tuned = {label for grid in study.tuned.values() for label in grid}
    compared = [run for run in study.runs if not run.sweep or run.label in tuned]
    alone = WARMUPS_ALONE - ({papers.LOWER.method} if study.scenario == "every-client" else set())
    federated = [run for run in compared if run.method not in alone]
    curves = [run for run in compared if run.method != "gaussian-check"]
    sweeps = {
        name: [run for run in study.runs if run.label in labels]
        for name, labels in sweeps_of(study).items()
    }
    flexible = [run for run in study.runs if run.method == "flexmatch"]
    fewer = [run for run in study.runs if "labelled_images" in run.sweep]
    needs = {
        "curves": curves if {run.method for run in curves} - alone else [],
        "target": federated if study.settings.get("target") is not None else [],
        "comparison": study.runs if study.baseline else [],
        "confusion": compared,
        "warmup": [run for run in compared if run.method in alone],
        "pseudo-labels": among(compared, WITH_PSEUDO_LABELS),
        "classes": plainest(among(study.runs, WITH_PSEUDO_LABELS), "cbafed"),
        "classes-flexmatch": plainest(flexible, "flexmatch"),
        "ever-fewer-labels": fewer if {run.method for run in fewer} >= FEW_LABELS else [],
        "entropies": plainest([run for run in study.runs if "hics" in names_of(run)], "hics"),
        "gaussian": first_seed([run for run in study.runs if run.method == "gaussian-check"]),
        **{f"sweep-{name}": runs for name, runs in sweeps.items()},
    }
    if study.experiment not in papers.REPEATS:
        needs["embeddings"] = plainest(among(study.runs, WITH_EMBEDDINGS), "fedcor")
    if study.experiment not in papers.REPEATS and study.settings["clients"] > 1:
        usual = sorted(study.runs, key=lambda run: unusual(run.method, run.changes))
        needs["partition"] = first_seed(usual)
    if selects(study):
        needs["selections"] = [run for run in curves if run.method != "central"]
        needs |= {f"selections-{name}": runs for name, runs in sweeps.items()}
    if study.has_few_labels:
        needs["last-round"] = compared if len({run.label for run in compared}) > 1 else []
        needs["models-sent"] = federated if len({run.method for run in federated}) > 1 else []
    return needs


def unusual(method: str, changes: dict[str, object]) -> tuple[bool, int]:
    """How far a variant may be from its study's partition. The upper bound labels every client."""
    return method == papers.UPPER.method, len(changes)


def among(runs: Runs, methods: set[str]) -> Runs:
    """A user's method may be like any of them."""
    return [run for run in runs if any(name in methods or ".py:" in name for name in names_of(run))]


def names_of(run: RunEntry) -> set[str]:
    return {run.method, str(run.changes.get("selector", run.method))}


def selects(study: StudyEntry) -> bool:
    """Whether any run has a selector, and fewer places in a round than clients."""
    return any(
        (not study.has_few_labels or "selector" in run.changes)
        and (study.settings | run.changes).get("clients_per_round", 0) is not None
        for run in study.runs
    )


def plainest(runs: Runs, method: str) -> Runs:
    """For a figure of one run. Without `method`, only training shows which run that is."""
    same = sorted((run for run in runs if run.method == method), key=lambda run: len(run.changes))
    return first_seed(same) or runs


def first_seed(runs: Runs) -> Runs:
    """Of the first variant."""
    return sorted((run for run in runs if run.label == runs[0].label), key=lambda r: r.seed)[:1]
