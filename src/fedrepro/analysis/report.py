"""report.html: one page, with no script and nothing to fetch."""

from base64 import b64encode
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, get_args

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from fedrepro.analysis import papers
from fedrepro.analysis.claims import CHECKS, judge
from fedrepro.analysis.claims.findings import findings
from fedrepro.analysis.claims.verdicts import MIN_SEEDS, Verdict
from fedrepro.analysis.index import IndexEntry, read_index
from fedrepro.analysis.results import Results, load_results
from fedrepro.analysis.studies import StudyResults, studies
from fedrepro.analysis.tables.breakdown import breakdown_tables, left_out
from fedrepro.analysis.tables.comparison import across_tables, comparison_tables
from fedrepro.analysis.tables.formats import Table
from fedrepro.analysis.tables.leaderboards import leaderboards
from fedrepro.analysis.tables.papers import paper_tables
from fedrepro.analysis.tables.study import study_tables
from fedrepro.analysis.text import counted, number
from fedrepro.files import write_text
from fedrepro.store.folder import ResultsFolder
from fedrepro.store.integrity import Record
from fedrepro.store.manifest import data_sets

PROVENANCE = {
    "version": "fedrepro",
    "commit": "Commit",
    "libraries": "Libraries",
    "hardware": "Hardware",
    "device": "Device",
    "precision": "Precision",
    "threads": "Threads",
}


LEADS = ("curves", "ever-fewer", "sweep-", "warmup", "gaussian")


class Section(NamedTuple):
    study: StudyResults
    leads: list[tuple[list[IndexEntry], list[Table]]]
    """What opens the report: each figure, with the tables beside it."""
    tables: list[Table]
    figures: list[IndexEntry]
    left_out: str


def write_report(folder: Path) -> None:
    results = load_results(folder)
    found = studies(results)
    figures = [
        entry | {"png": b64encode(path.read_bytes()).decode()}
        for entry in read_index(folder / "figures")
        if (path := folder / "figures" / f"{entry['name']}.png").exists()
    ]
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
        leaderboards=list(leaderboards(found)) if results.manifest.has_overview else [],
        paper_names=papers.NAMES,
        verdicts=get_args(Verdict),
        min_seeds=MIN_SEEDS,
        studies=found,
        data_sets=data_sets(results.manifest.studies),
        paper_tables=paper_tables(found),
        across_tables=across_tables(found),
        sections=[section(study, figures) for study in found],
        joint_figures=[each for each in figures if not each["study"]],
        unfinished=runs[runs["status"] != "finished"].to_dict("records"),
        departures={p: departures[p] for p in departures if any(s.entry.paper == p for s in found)},
        provenance=provenance(results),
        origins=origins(results),
        checksums=runs[runs["data_checksum"] != ""].groupby("study")["data_checksum"].unique(),
        counted=counted,
        number=number,
    )
    write_text(folder / "report.html", page)


def section(study: StudyResults, figures: list[IndexEntry]) -> Section:
    own = [each for each in figures if each["study"] == study.name]
    forest = [each for each in own if each["name"] == f"{study.slug}_comparison"]
    own = [each for each in own if each not in forest]
    lead = sorted(own, key=lambda each: not each["name"].partition("_")[2].startswith(LEADS))[:1]
    main, *others = study_tables(study)
    pairs = [(lead, [main])] + ([(forest, tables)] if (tables := comparison_tables(study)) else [])
    rest = [each for each in own if each not in lead]
    return Section(study, pairs, others + breakdown_tables(study), rest, left_out(study))


def origins(results: Results) -> dict[str, dict[str, list[str]]]:
    """For each source and commit, the runs of each study. Nothing if all is our own work."""
    records = ResultsFolder(results.folder).collected
    runs = results.runs[results.runs["key"].isin(records)]
    found: dict[str, dict[str, list[str]]] = {}
    if any(record.get("source") or record.get("started_from") for record in records.values()):
        sources = runs["key"].map(lambda key: _origin(records[key]))
        for (origin, study), group in runs.groupby([sources, "study"], sort=False):
            labels: dict[str, list[str]] = {}
            for label, seeds in group.groupby("label", sort=False)["seed"]:
                labels.setdefault(_spans(seeds.tolist()), []).append(str(label))
            which = [f"{'; '.join(each)} ({seeds})" for seeds, each in labels.items()]
            found.setdefault(str(origin), {})[str(study)] = which
    return found


def _origin(record: Record) -> str:
    words = [f"From {record['source']}" if record.get("source") else "Trained here"]
    words += [f"at commit {commit}"] if (commit := record["provenance"]["commit"]) else []
    return ", ".join(words + [f"from a state in {each}" for each in record.get("started_from", [])])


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
    facts = {"Command": [results.manifest.command]}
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
