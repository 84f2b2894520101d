"""report.html: one page, with no script and nothing to fetch."""

from base64 import b64encode
from importlib.resources import files
from itertools import groupby
from typing import NamedTuple, TypeVar, get_args

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from fedrepro.analysis import papers
from fedrepro.analysis.claims import CHECKS, judge
from fedrepro.analysis.claims.findings import findings
from fedrepro.analysis.exhibits import Exhibit, figures_of
from fedrepro.analysis.exhibits.exhibit import Place
from fedrepro.analysis.index import IndexEntry, read_index
from fedrepro.analysis.instructions import instructions
from fedrepro.analysis.results import Results
from fedrepro.analysis.studies import StudyResults, studies
from fedrepro.analysis.tables import all_tables
from fedrepro.analysis.tables.breakdown import left_out
from fedrepro.analysis.tables.formats import Table
from fedrepro.analysis.text import counted, number
from fedrepro.analysis.verdicts import MIN_SEEDS, Verdict
from fedrepro.files import write_text
from fedrepro.store.manifest import Manifest, data_sets
from fedrepro.store.record import TrainingRecord

PROVENANCE = {
    "version": "fedrepro",
    "commit": "Commit",
    "libraries": "Libraries",
    "hardware": "Hardware",
    "device": "Device",
    "precision": "Precision",
    "threads": "Threads",
}
METHODS_OF_PAPERS = {
    "fedcor": {"fedcor", "fedcor-2023", "gaussian-check"},
    "cbafed": {"cbafed", "fedavg-residual", "fed-consist-fixed", "pseudo-label"},
}

Shown = TypeVar("Shown")


class Section(NamedTuple):
    study: StudyResults
    leads: list[tuple[list[IndexEntry], list[Table]]]
    """What opens the report: each figure, with the tables beside it."""
    tables: list[Table]
    figures: list[IndexEntry]
    left_out: str


def write_report(results: Results) -> None:
    found = studies(results)
    tables = all_tables(results)
    figures = drawn(results)
    departures = yaml.safe_load((files("fedrepro.analysis") / "departures.yaml").read_bytes())
    runs, judgements = results.runs, judge(found)
    environment = Environment(
        loader=PackageLoader("fedrepro.analysis"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(
        manifest=results.manifest,
        statuses=runs["status"].value_counts().to_dict(),
        judgements=judgements,
        checks=[each for each in judgements if each.paper in CHECKS],
        findings=findings(judgements),
        leaderboards=placed(tables, "overview"),
        paper_names=papers.NAMES,
        verdicts=get_args(Verdict),
        min_seeds=MIN_SEEDS,
        studies=found,
        data_sets=data_sets(results.manifest.studies),
        paper_tables=placed(tables, "papers"),
        across_tables=placed(tables, "across"),
        sections=[section(study, tables, figures) for study in found],
        overview_figures=placed(figures, "overview"),
        claim_figures=placed(figures, "claims"),
        unfinished=runs[runs["status"] != "finished"].to_dict("records"),
        departures={p: departures[p] for p in departures if any(s.entry.paper == p for s in found)},
        departing=[study for study in found if study.entry.reductions],
        citations=citations(results.manifest),
        instructions=None
        if results.manifest.config
        else instructions(results.folder, results.manifest),
        provenance=provenance(results),
        origins=origins(results),
        checksums=runs[runs["data_checksum"] != ""].groupby("study")["data_checksum"].unique(),
        counted=counted,
        number=number,
    )
    write_text(results.folder / "report.html", page)


def citations(manifest: Manifest) -> list[str]:
    """Return the papers whose presets or methods some study uses."""
    extended = {study.paper for study in manifest.studies}
    used = {run.method for run in manifest.runs} | {run.selector for run in manifest.runs}
    return [paper for paper, own in METHODS_OF_PAPERS.items() if paper in extended or own & used]


def drawn(results: Results) -> list[tuple[Exhibit, IndexEntry]]:
    """Return the figures that the folder has, each with its picture."""
    folder = results.folder / "figures"
    entries = {entry["name"]: entry for entry in read_index(folder)}
    found = []
    for name, exhibit in figures_of(results.manifest).items():
        path = folder / f"{name}.png"
        if name in entries and path.exists():
            found.append((exhibit, entries[name] | {"png": b64encode(path.read_bytes()).decode()}))
    return found


def placed(found: list[tuple[Exhibit, Shown]], place: Place, study: str = "") -> list[Shown]:
    return [shown for exhibit, shown in found if (exhibit.place, exhibit.study) == (place, study)]


def section(
    study: StudyResults,
    tables: list[tuple[Exhibit, Table]],
    figures: list[tuple[Exhibit, IndexEntry]],
) -> Section:
    lead_tables = placed(tables, "lead", study.name)
    lead_figures = placed(figures, "lead", study.name)
    leads = [(lead_figures[:1], lead_tables[:1])]
    if study.metric.is_of_a_column and lead_figures[1:]:  # a cost says little without the accuracy
        leads.append(([lead_figures.pop(1)], []))
    if compared := placed(tables, "comparison", study.name):
        leads.append((placed(figures, "comparison", study.name), compared))
    return Section(
        study,
        leads,
        lead_tables[1:] + placed(tables, "detail", study.name),
        lead_figures[1:] + placed(figures, "detail", study.name),
        left_out(study),
    )


def origins(results: Results) -> dict[str, dict[str, list[str]]]:
    """For each source and commit, the runs of each study. Nothing if all is our own work."""
    records = {key: run.record for key, run in results.ended.items()}
    runs = results.runs[results.runs["key"].isin(records)]
    found: dict[str, dict[str, list[str]]] = {}
    if any(record.source or record.started_from for record in records.values()):
        sources = runs["key"].map(lambda key: _origin(records[key]))
        for (origin, study), group in runs.groupby([sources, "study"], sort=False):
            labels: dict[str, list[str]] = {}
            for label, seeds in group.groupby("label", sort=False)["seed"]:
                labels.setdefault(_spans(seeds.tolist()), []).append(str(label))
            which = [f"{'; '.join(each)} ({seeds})" for seeds, each in labels.items()]
            found.setdefault(str(origin), {})[str(study)] = which
    return found


def _origin(record: TrainingRecord) -> str:
    words = [f"From {record.source}" if record.source else "Trained here"]
    if record.provenance.commit:
        words.append(f"at commit {record.provenance.commit}")
    words += [f"from a state in {folder}" for folder in record.started_from]
    return ", ".join(words)


def _spans(seeds: list[int]) -> str:
    """Such as `seeds 1–3, 7`."""
    spans = [
        [seed for _, seed in span]
        for _, span in groupby(enumerate(sorted(seeds)), lambda each: each[1] - each[0])
    ]
    words = (f"{span[0]}–{span[-1]}" if span[1:] else str(span[0]) for span in spans)
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(words)}"


def provenance(results: Results) -> dict[str, list[str]]:
    """Each fact of the runs, with how many it holds for if they differ."""
    runs = results.runs[results.runs["seconds"].notna()].drop_duplicates("key")
    # A published folder names no configuration, and its readers may not have that file.
    facts = {"Command": [results.manifest.command]} if results.manifest.config else {}
    for column, name in PROVENANCE.items():
        counts = runs[column].replace("", None).value_counts()
        facts[name] = [
            str(value) if count == len(runs) else f"{value} ({counted(count, 'run')})"
            for value, count in counts.items()
        ]
    minutes = runs["seconds"].sum() / 60
    spent = f"{minutes:.1f} minutes" if minutes < 120 else f"{minutes / 60:.1f} hours"
    facts["Time in runs"] = [
        f"{spent} in {counted(len(runs), 'distinct run')}",
        "a shared warm-up counts again in each run that starts from it",
    ]
    return {name: values for name, values in facts.items() if values}
