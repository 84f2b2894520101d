"""The papers' own tables, with published values beside ours, and the claims."""

from collections import Counter

from fedrepro.analysis import papers
from fedrepro.analysis.claims.judgement import Judgement
from fedrepro.analysis.metrics import CHOICES, LAST_TENTH
from fedrepro.analysis.papers import PaperRow
from fedrepro.analysis.studies import StudyResults
from fedrepro.analysis.tables.formats import Table
from fedrepro.analysis.tables.study import (
    CENSORING,
    SPREAD,
    TENTH,
    best_among,
    joint_caveat,
    reached,
    target_words,
    with_trouble,
)
from fedrepro.analysis.text import MISSING, number, spread


def paper_tables(studies: list[StudyResults]) -> list[Table]:
    by_name = {study.name: study for study in studies}

    def tabulated(experiment: str, rows: list[PaperRow]) -> list[StudyResults]:
        entries = papers.tabulated([study.entry for study in studies], experiment, rows)
        return [by_name[entry.name] for entry in entries]

    compared = tabulated("fedcor/comparison", papers.SELECTORS)
    tables = [_rounds_table(compared)] if compared else []
    for experiment, (title, rows) in papers.ACCURACY_TABLES.items():
        if chosen := tabulated(experiment, rows):
            tables.append(_accuracy_table(experiment, title, rows, chosen))
    return tables


def claims_table(judgements: list[Judgement], note: str) -> Table:
    rows = []
    for judgement in judgements:
        statement = judgement.claim.statement
        for each in judgement.evidence:
            verdict = each.assessment.direction + (f"; size: {each.size}" if each.size else "")
            rows.append(
                [
                    statement,
                    each.setting + (f" ({each.study.name})" if each.study else ""),
                    "; ".join(each.published) or MISSING,
                    "; ".join(each.assessment.ours),
                    judgement.verdict(each.case) if each.reduced else verdict,
                    verdict if each.reduced else MISSING,
                    "; ".join(each.assessment.last_tenth) or MISSING,
                ]
            )
    tested = [each.study for judgement in judgements for each in judgement.evidence]
    return Table(
        "claims",
        "The papers' claims",
        ["Claim", "Setting", "Published", "Ours", "Verdict", "Reduced verdict", "Last tenth"],
        rows,
        note,
        f"Brackets hold 95 % t intervals of differences paired by seed. {TENTH} A verdict that it "
        "would change is inconclusive.",
        text_columns=range(7),
    ).noted([study.remarks if study else "" for study in tested])


def _rounds_table(studies: list[StudyResults]) -> Table:
    def cell(study: StudyResults, row: PaperRow) -> str:
        if not (variant := row.variant(study)):
            return "not run"
        rounds = spread(variant["rounds_to_target"], digits=0)
        reach = "" if rounds == MISSING else f" ({reached(variant)})"
        return with_trouble(variant, rounds + reach)

    return Table(
        papers.table_name("fedcor/comparison"),
        "FedCor: rounds to target",
        ["Study", "Target", *(row.name for row in papers.SELECTORS)],
        [
            [study.name, target_words(study), *(cell(study, row) for row in papers.SELECTORS)]
            for study in studies
        ],
        studies[0].note,
        f"{SPREAD} In parentheses, the runs that reached the target. {CENSORING}",
        bold={
            (row, 2 + column)
            for row, study in enumerate(studies)
            for column in best_among(
                [each.variant(study) for each in papers.SELECTORS],
                CHOICES["rounds_to_target"],
            )
        },
    ).noted([study.remarks for study in studies])


def _accuracy_table(
    experiment: str, title: str, rows: list[PaperRow], studies: list[StudyResults]
) -> Table:
    uses = Counter(study.entry.paper_dataset for study in studies)
    columns: dict[str, list[str]] = {}
    bold: set[tuple[int, int]] = set()
    for study in studies:
        dataset, found = study.entry.paper_dataset, [row.variant(study) for row in rows]
        alone = uses[dataset] == 1 and not study.entry.reductions
        name = papers.DATASETS[dataset] if alone else study.name
        columns[f"{name}: ours"] = [
            with_trouble(each, spread(each["final_accuracy"], 100)) if each else "not run"
            for each in found
        ]
        bold |= {(row, len(columns)) for row in best_among(found, CHOICES["accuracy"])}
        columns[f"{name}: last tenth"] = [
            spread(each.values(LAST_TENTH)) if each else MISSING for each in found
        ]
        if not study.entry.reductions:
            printed = [number(papers.printed(experiment, dataset, row), 2) for row in rows]
            columns[f"{papers.DATASETS[dataset]}: published"] = printed
    return Table(
        papers.table_name(experiment),
        title,
        ["Method", *columns],
        [[row.name, *cells] for row, *cells in zip(rows, *columns.values(), strict=True)],
        joint_caveat(studies),
        f"Test accuracy after the last round, in per cent. {SPREAD} {TENTH}",
        bold=bold,
    )
