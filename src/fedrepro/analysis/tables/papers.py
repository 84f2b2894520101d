"""The papers' own tables, with published values beside ours, and the claims."""

from collections import Counter

from fedrepro.analysis import papers
from fedrepro.analysis.claims import judge
from fedrepro.analysis.claims.judgement import Evidence, Judgement
from fedrepro.analysis.comparison import Comparison
from fedrepro.analysis.metrics import ACCURACY, LAST_TENTH, ROUNDS_TO_TARGET, STEADY_ROUNDS, Metric
from fedrepro.analysis.papers import PaperTable
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables import words
from fedrepro.analysis.tables.formats import Table
from fedrepro.analysis.text import MISSING, number, sentences

CLAIM_HEADER = ["Claim", "Setting", "Published", "Ours", "Verdict", "Reduced verdict"]


def claims_table(studies: list[StudyResults]) -> Table:
    found = [(judgement, each) for judgement in judge(studies) for each in judgement.evidence]
    header = [*CLAIM_HEADER, "Last tenth", "Steady count"]
    legend = sentences(
        "Brackets hold 95 % t intervals of differences paired by seed.",
        words.tenth_words(words.problems_in(each.study for _, each in found if each.study)),
        "The steady count is of the rounds until a moving mean reaches the target.",
        "A verdict that either would change is inconclusive.",
    )
    table = Table(
        "The papers' claims",
        header,
        [claim_row(judgement, evidence) for judgement, evidence in found],
        studies[0].note,
        legend,
        text_columns=range(len(header)),
    )
    return table.noted([each.study.remarks if each.study else "" for _, each in found])


def claim_row(judgement: Judgement, evidence: Evidence) -> list[str]:
    assessment = evidence.assessment
    verdict = assessment.direction + (f"; size: {evidence.size}" if evidence.size else "")
    steady = "; ".join(assessment.steady) or MISSING
    is_count = assessment.steady_metric is STEADY_ROUNDS
    return [
        judgement.claim.statement,
        evidence.setting + (f" ({evidence.study.name})" if evidence.study else ""),
        "; ".join(evidence.published) or MISSING,
        "; ".join(assessment.ours),
        judgement.verdict(evidence.case) if evidence.reduced else verdict,
        verdict if evidence.reduced else MISSING,
        MISSING if is_count else steady,
        steady if is_count else MISSING,
    ]


def rounds_cell(variant: VariantResults | None, metric: Metric) -> str:
    if not variant:
        return "not run"
    cell = words.mean_cell(variant, metric)
    if cell != MISSING:
        cell += f" ({words.reached(variant, metric)})"
    return words.with_trouble(variant, cell)


def rounds_table(studies: list[StudyResults], table: PaperTable) -> Table:
    rows: list[list[str]] = []
    bold, compared = set(), []
    for study in studies:
        variants = [row.variant(study) for row in table.rows]
        comparison = Comparison.among(variants, ROUNDS_TO_TARGET)
        compared.append(comparison)
        bold |= {(len(rows), at) for at, v in enumerate(variants, 2) if comparison.is_winner(v)}
        first = [rounds_cell(variant, ROUNDS_TO_TARGET) for variant in variants]
        steady = [rounds_cell(variant, STEADY_ROUNDS) for variant in variants]
        rows.append([study.name, words.target_words(study), *first, *steady])
    names = [row.name for row in table.rows]
    legend = sentences(
        words.SPREAD,
        "In parentheses, the runs that reached the target.",
        papers.OUR_TARGET,
        words.censoring_words(words.problems_in(studies)),
        words.bold_words(compared),
        words.lost_words(studies),
    )
    header = ["Study", "Target", *names, *(f"{name}: steady" for name in names)]
    made = Table(table.title, header, rows, studies[0].note, legend, bold=bold)
    return made.noted([study.remarks for study in studies])


def accuracy_cell(variant: VariantResults | None) -> str:
    return words.with_trouble(variant, words.mean_cell(variant, ACCURACY)) if variant else "not run"


def accuracy_table(studies: list[StudyResults], table: PaperTable) -> Table:
    uses = Counter(study.entry.paper_dataset for study in studies)
    columns = {"Method": [row.name for row in table.rows]}
    bold, compared = set(), []
    for study in studies:
        dataset = study.entry.paper_dataset
        variants = [row.variant(study) for row in table.rows]
        comparison = Comparison.among(variants, ACCURACY)
        compared.append(comparison)
        bold |= {(at, len(columns)) for at, v in enumerate(variants) if comparison.is_winner(v)}
        is_the_one = uses[dataset] == 1 and not study.entry.reductions
        name = papers.DATASETS[dataset] if is_the_one else study.name
        columns[f"{name}: ours"] = [accuracy_cell(variant) for variant in variants]
        columns[f"{name}: last tenth"] = [words.mean_cell(each, LAST_TENTH) for each in variants]
        if not study.entry.reductions:
            printed = [papers.printed(table.experiment, dataset, row) for row in table.rows]
            columns[f"{papers.DATASETS[dataset]}: published"] = [number(v, 2) for v in printed]
    legend = sentences(
        "Test accuracy after the last round, in per cent.",
        words.SPREAD,
        words.tenth_words(words.problems_in(studies)),
        words.bold_words(compared),
        words.lost_words(studies),
    )
    rows = [list(cells) for cells in zip(*columns.values(), strict=True)]
    return Table(table.title, list(columns), rows, words.joint_caveat(studies), legend, bold=bold)
