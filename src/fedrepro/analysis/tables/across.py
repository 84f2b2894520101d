"""Tables that span studies: the papers' own, with published values beside ours, and the claims."""

from collections import Counter

from fedrepro.analysis import papers
from fedrepro.analysis.claims.judgement import Case, Judgement
from fedrepro.analysis.papers import PaperRow
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables.formats import Table
from fedrepro.analysis.tables.study import CENSORING, SPREAD, reached, target_words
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
            size = f"; size: {each.assessment.size}" if each.assessment.size else ""
            verdict = each.assessment.direction + size
            rows.append(
                [
                    statement,
                    each.case.setting + (f" ({each.study.name})" if each.study else ""),
                    _printed(each.case),
                    "; ".join(each.assessment.ours),
                    judgement.verdict(each.case) if each.reduced else verdict,
                    verdict if each.reduced else MISSING,
                ]
            )
        rows += [
            [statement, case.setting, _printed(case), MISSING, "not run", MISSING]
            for case in judgement.untested
        ]
    tested = {each.study: None for j in judgements for each in j.evidence if each.study}
    return Table(
        "claims",
        "The papers' claims",
        ["Claim", "Setting", "Published", "Ours", "Verdict", "Reduced verdict"],
        rows,
        _caveat(list(tested)) or note,
        "Brackets hold 95 % t intervals of differences paired by seed.",
        text_columns=range(6),
    )


def _printed(case: Case) -> str:
    return "; ".join(case.published) or MISSING


def _rounds_table(studies: list[StudyResults]) -> Table:
    def cell(study: StudyResults, row: PaperRow) -> str:
        if not (variant := row.variant(study)):
            return "not run"
        rounds = spread(variant["rounds_to_target"], digits=0)
        reach = "" if rounds == MISSING else f" ({reached(variant)})"
        return _with_trouble(variant, rounds + reach)

    return Table(
        papers.table_name("fedcor/comparison"),
        "FedCor: rounds to target",
        ["Study", "Target", *(row.name for row in papers.SELECTORS)],
        [
            [study.name, target_words(study), *(cell(study, row) for row in papers.SELECTORS)]
            for study in studies
        ],
        _caveat(studies),
        f"{SPREAD} In parentheses, the runs that reached the target. {CENSORING}",
    )


def _accuracy_table(
    experiment: str, title: str, rows: list[PaperRow], studies: list[StudyResults]
) -> Table:
    def cells(study: StudyResults, row: PaperRow) -> list[str]:
        found = row.variant(study)
        ours = _with_trouble(found, spread(found["final_accuracy"], 100)) if found else "not run"
        return [ours, number(papers.printed(experiment, study.entry.paper_dataset, row), 2)]

    def headings(study: StudyResults) -> list[str]:
        dataset = papers.DATASETS[study.entry.paper_dataset]
        alone = uses[study.entry.paper_dataset] == 1 and not study.entry.reductions
        return [f"{dataset if alone else study.name}: ours", f"{dataset}: published"]

    uses = Counter(study.entry.paper_dataset for study in studies)
    return Table(
        papers.table_name(experiment),
        title,
        ["Method", *(heading for study in studies for heading in headings(study))],
        [[row.name, *(cell for study in studies for cell in cells(study, row))] for row in rows],
        _caveat(studies),
        f"Test accuracy after the last round, in per cent. {SPREAD}",
    )


def _with_trouble(variant: VariantResults, cell: str) -> str:
    said = (each for each in (cell, variant.trouble) if each not in ("", MISSING))
    return "; ".join(said) or MISSING


def _caveat(studies: list[StudyResults]) -> str:
    notes = dict.fromkeys(study.note for study in studies)
    remarks = [
        f"{s.name}: {remark}" for s in studies for remark in (s.reduction, s.overlap) if remark
    ]
    return " ".join([*notes, *remarks]).strip()
