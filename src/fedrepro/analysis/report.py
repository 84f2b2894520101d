"""Writes report.html, which is one page with no script and nothing to fetch."""

import re
from base64 import b64encode
from importlib.resources import files
from typing import Any, NamedTuple, TypeVar, get_args

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from fedrepro.analysis import papers
from fedrepro.analysis.claims import CHECKS, CLAIMS, judge_claims
from fedrepro.analysis.claims.overview import findings
from fedrepro.analysis.exhibits import Exhibit, figures_of
from fedrepro.analysis.exhibits.exhibit import Placement
from fedrepro.analysis.index import IndexEntry, read_index
from fedrepro.analysis.instructions import instructions
from fedrepro.analysis.origins import provenance, runs_by_origin
from fedrepro.analysis.stored_results import StoredResults
from fedrepro.analysis.study_results import StudyResults, results_by_study
from fedrepro.analysis.tables import all_tables
from fedrepro.analysis.tables.breakdown import note_on_unscored_runs
from fedrepro.analysis.tables.table import Table
from fedrepro.analysis.text import counted, number
from fedrepro.analysis.verdicts import MIN_SEEDS, Verdict
from fedrepro.files import write_text
from fedrepro.store.manifest import Manifest, data_summaries

Context = dict[str, Any]
"""These are some of the variables of the template."""
Tables = list[tuple[Exhibit, Table]]
Figures = list[tuple[Exhibit, IndexEntry]]
TableOrFigure = TypeVar("TableOrFigure", Table, IndexEntry)

YEAR_OF_REVISION = re.compile(r"-\d{4}$")
"""A paper's later revision of its method is named with a year, as `fedcor-2023` is."""


class Spread(NamedTuple):
    """A spread is some figures, with the tables that stand beside them."""

    figures: list[IndexEntry]
    tables: list[Table]


class StudySection(NamedTuple):
    """This is all that the report shows of one study."""

    study: StudyResults
    spreads: list[Spread]
    """The spreads open the report. The other tables and figures stand under "In detail"."""
    tables: list[Table]
    figures: list[IndexEntry]
    left_out: str
    """This remark names the runs that the study's tables by class and by site leave out."""


def write_report(results: StoredResults) -> None:
    page = load_template().render(
        manifest=results.manifest,
        paper_names=papers.NAMES,
        counted=counted,
        number=number,
        **claims_context(results),
        **exhibits_context(results),
        **studies_context(results),
        **runs_context(results),
    )
    write_text(results.folder / "report.html", page)


def load_template() -> Template:
    environment = Environment(
        loader=PackageLoader("fedrepro.analysis"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html")


def claims_context(results: StoredResults) -> Context:
    """Return the verdicts. An overview gives the checks a section apart from the other claims."""
    judgements = judge_claims(results_by_study(results))
    check_names = [papers.NAMES[paper] for paper in CHECKS]
    checks = [judgement for judgement in judgements if judgement.paper in check_names]
    tested = [judgement for judgement in judgements if judgement.evidence]
    if results.manifest.has_overview:
        tested = [judgement for judgement in tested if judgement not in checks]
    return {
        "judgements": judgements,
        "checks": checks,
        "tested": tested,
        "findings": findings(judgements),
        "verdicts": get_args(Verdict),
        "min_seeds": MIN_SEEDS,
    }


def exhibits_context(results: StoredResults) -> Context:
    """Return the tables and figures, sorted into the parts of the report."""
    tables = all_tables(results)
    figures = stored_figures(results)
    return {
        "leaderboards": placed(tables, "overview"),
        "paper_tables": placed(tables, "papers"),
        "across_tables": placed(tables, "across"),
        "overview_figures": placed(figures, "overview"),
        "claim_figures": placed(figures, "claims"),
        "sections": [study_section(study, tables, figures) for study in results_by_study(results)],
    }


def studies_context(results: StoredResults) -> Context:
    """Return what the studies used, and how they depart from the papers."""
    all_studies = results_by_study(results)
    return {
        "studies": all_studies,
        "reduced_studies": [study for study in all_studies if study.entry.reductions],
        "data_sets": data_summaries(results.manifest.studies),
        "departures": departures(results.manifest),
        "cited_papers": cited_papers(results.manifest),
    }


def runs_context(results: StoredResults) -> Context:
    """Return how far the runs have got, where they came from, and how to repeat them."""
    runs = results.runs
    is_published = not results.manifest.config
    how_to_repeat = instructions(results.folder, results.manifest) if is_published else None
    with_checksum = runs[runs["data_checksum"] != ""]
    return {
        "statuses": runs["status"].value_counts().to_dict(),
        "unfinished": runs[runs["status"] != "finished"].to_dict("records"),
        "checksums": with_checksum.groupby("study")["data_checksum"].unique(),
        "provenance": provenance(results),
        "origins": runs_by_origin(results),
        "instructions": how_to_repeat,
    }


def departures(manifest: Manifest) -> dict[str, dict[str, str]]:
    """Return what we chose for ourselves, by subject, for each paper whose preset is extended."""
    by_paper = yaml.safe_load((files("fedrepro.analysis") / "departures.yaml").read_bytes())
    extended = {study.paper for study in manifest.studies}
    return {paper: choices for paper, choices in by_paper.items() if paper in extended}


def cited_papers(manifest: Manifest) -> set[str]:
    """Return the papers whose presets a study extends, or whose claims are of a method it uses."""
    names = {run.method for run in manifest.runs} | {run.selector for run in manifest.runs}
    methods = {YEAR_OF_REVISION.sub("", name) for name in names}
    cited = {study.paper for study in manifest.studies}
    for paper, claims in CLAIMS.items():
        if any(claim.about and claim.about.method in methods for claim in claims):
            cited.add(paper)
    return cited


def stored_figures(results: StoredResults) -> Figures:
    """Return the figures that the folder has. Each entry gains its picture, in Base64, as `png`."""
    folder = results.folder / "figures"
    entries = {entry["name"]: entry for entry in read_index(folder)}
    figures = []
    for name, exhibit in figures_of(results.manifest).items():
        path = folder / f"{name}.png"
        if name in entries and path.exists():
            png = b64encode(path.read_bytes()).decode()
            figures.append((exhibit, entries[name] | {"png": png}))
    return figures


def placed(
    made: list[tuple[Exhibit, TableOrFigure]], placement: Placement, study: str = ""
) -> list[TableOrFigure]:
    """Return the tables or figures that belong in one part of the report."""
    return [
        table_or_figure
        for exhibit, table_or_figure in made
        if exhibit.placement == placement and exhibit.study == study
    ]


def study_section(study: StudyResults, tables: Tables, figures: Figures) -> StudySection:
    """Open with a study's first leads and its comparison, and leave all else to the details."""
    lead_figures = placed(figures, "lead", study.name)
    lead_tables = placed(tables, "lead", study.name)
    first = Spread(figures=[], tables=[])
    if lead_figures:
        first.figures.append(lead_figures.pop(0))
    if lead_tables:
        first.tables.append(lead_tables.pop(0))
    spreads = [first]
    if study.metric.is_of_a_column and lead_figures:
        # A cost says little without the accuracy, which is the next figure.
        spreads.append(Spread(figures=[lead_figures.pop(0)], tables=[]))
    comparison_tables = placed(tables, "comparison", study.name)
    if comparison_tables:
        spreads.append(Spread(placed(figures, "comparison", study.name), comparison_tables))
    return StudySection(
        study=study,
        spreads=spreads,
        tables=lead_tables + placed(tables, "detail", study.name),
        figures=lead_figures + placed(figures, "detail", study.name),
        left_out=note_on_unscored_runs(study),
    )
