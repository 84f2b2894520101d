"""Makes the table of the papers' claims, and their own tables with our values added."""

from fedrepro.analysis import papers
from fedrepro.analysis.claims import judge_claims
from fedrepro.analysis.claims.judgement import Evidence, Judgement
from fedrepro.analysis.comparison import Comparison
from fedrepro.analysis.metrics import ACCURACY, LAST_TENTH, ROUNDS_TO_TARGET, STEADY_ROUNDS, Metric
from fedrepro.analysis.papers import PaperTable
from fedrepro.analysis.study_results import StudyResults, VariantResults
from fedrepro.analysis.tables import cells, notes, phrases
from fedrepro.analysis.tables.phrases import problems_in
from fedrepro.analysis.tables.table import Table, rows_of
from fedrepro.analysis.text import MISSING, number, sentences

CLAIM_HEADER = [
    "Claim",
    "Setting",
    "Published",
    "Ours",
    "Verdict",
    "Reduced verdict",
    "Last tenth",
    "Steady count",
]
NOT_RUN = "not run"


def claims_table(studies: list[StudyResults]) -> Table:
    """Tabulate the papers' claims, with a row for each piece of evidence on each of them."""
    rows = []
    remarks = []
    cited_studies = []
    for judgement in judge_claims(studies):
        for evidence in judgement.evidence:
            rows.append(claim_row(judgement, evidence))
            if evidence.study:
                cited_studies.append(evidence.study)
                remarks.append(evidence.study.remarks)
            else:
                remarks.append("")
    legend = sentences(
        "Brackets hold 95 % t intervals of differences paired by seed.",
        notes.on_last_tenth(problems_in(*cited_studies)),
        "The steady count is of the rounds until a moving mean reaches the target.",
        "A verdict that either would change is inconclusive.",
    )
    table = Table(
        title="The papers' claims",
        header=CLAIM_HEADER,
        rows=rows,
        caveat=studies[0].note,
        legend=legend,
        text_columns=range(len(CLAIM_HEADER)),
    )
    return table.with_note_column(remarks)


def claim_row(judgement: Judgement, evidence: Evidence) -> list[str]:
    """Return the cells under `CLAIM_HEADER`."""
    assessment = evidence.assessment
    row = dict.fromkeys(CLAIM_HEADER, MISSING)
    row["Claim"] = judgement.claim.statement
    row["Setting"] = evidence.setting
    if evidence.study:
        row["Setting"] += f" ({evidence.study.name})"
    row["Published"] = "; ".join(evidence.published) or MISSING
    row["Ours"] = "; ".join(assessment.ours)

    verdict: str = assessment.direction
    if evidence.size:
        verdict += f"; size: {evidence.size}"
    if evidence.reduced:
        row["Verdict"] = judgement.verdict(evidence.case)
        row["Reduced verdict"] = verdict
    else:
        row["Verdict"] = verdict

    steady_heading = "Steady count" if assessment.steady_metric is STEADY_ROUNDS else "Last tenth"
    row[steady_heading] = "; ".join(assessment.steady) or MISSING
    return list(row.values())


def rounds_table(studies: list[StudyResults], table: PaperTable) -> Table:
    """Tabulate the rounds to the target, with a row for each study and a column for each method."""
    rows = []
    bold = set()
    compared = []
    for position, study in enumerate(studies):
        variants = [row.variant(study) for row in table.rows]
        comparison = Comparison.among(variants, ROUNDS_TO_TARGET)
        compared.append(comparison)
        row = [study.name, phrases.target_accuracy(study)]
        for variant in variants:
            if comparison.is_winner(variant):
                bold.add((position, len(row)))
            row.append(rounds_cell(variant, ROUNDS_TO_TARGET))
        row += [rounds_cell(variant, STEADY_ROUNDS) for variant in variants]
        rows.append(row)

    names = [row.name for row in table.rows]
    steady_names = [f"{name}: steady" for name in names]
    header = ["Study", "Target", *names, *steady_names]
    legend = sentences(
        notes.SPREAD,
        "In parentheses, the runs that reached the target.",
        papers.OUR_TARGET,
        notes.on_censoring(problems_in(*studies)),
        notes.on_bold(compared),
        notes.on_lost_runs(studies),
    )
    remarks = [study.remarks for study in studies]
    ours = Table(table.title, header, rows, studies[0].note, legend, bold=bold)
    return ours.with_note_column(remarks)


def rounds_cell(variant: VariantResults | None, metric: Metric) -> str:
    if not variant:
        return NOT_RUN
    cell = cells.mean_cell(variant, metric)
    if cell != MISSING:
        cell += f" ({cells.reached_cell(variant, metric)})"
    return cells.with_unfinished_runs(variant, cell)


def accuracy_table(studies: list[StudyResults], table: PaperTable) -> Table:
    """Tabulate the accuracy, with a row for each method and a few columns for each study."""
    columns = {}
    columns["Method"] = [row.name for row in table.rows]
    bold = set()
    compared = []
    for study in studies:
        variants = [row.variant(study) for row in table.rows]
        comparison = Comparison.among(variants, ACCURACY)
        compared.append(comparison)
        for position, variant in enumerate(variants):
            if comparison.is_winner(variant):
                bold.add((position, len(columns)))
        name = column_name(study, studies)
        columns[f"{name}: ours"] = [accuracy_cell(variant) for variant in variants]
        last_tenths = [cells.mean_cell(variant, LAST_TENTH) for variant in variants]
        columns[f"{name}: last tenth"] = last_tenths
        if not study.entry.reductions:
            dataset = study.entry.paper_dataset
            columns[f"{papers.DATASETS[dataset]}: published"] = published_cells(table, dataset)
    legend = sentences(
        "Test accuracy after the last round, in per cent.",
        notes.SPREAD,
        notes.on_last_tenth(problems_in(*studies)),
        notes.on_bold(compared),
        notes.on_lost_runs(studies),
    )
    caveat = notes.joint_caveat(studies)
    return Table(table.title, list(columns), rows_of(columns), caveat, legend, bold=bold)


def column_name(study: StudyResults, studies: list[StudyResults]) -> str:
    """Name a study after the paper's data set, unless it is reduced or another study has that."""
    dataset = study.entry.paper_dataset
    sharing = [other for other in studies if other.entry.paper_dataset == dataset]
    if study.entry.reductions or len(sharing) > 1:
        return study.name
    return papers.DATASETS[dataset]


def accuracy_cell(variant: VariantResults | None) -> str:
    if not variant:
        return NOT_RUN
    return cells.with_unfinished_runs(variant, cells.mean_cell(variant, ACCURACY))


def published_cells(table: PaperTable, dataset: str) -> list[str]:
    return [
        number(papers.printed_accuracy(table.experiment, dataset, row), 2) for row in table.rows
    ]
