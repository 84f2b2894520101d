"""States the papers' claims, in one file for each paper, and gives their verdicts.

A `Claim` is made in some `Case`s. A study that tests a case gives an `Assessment`. The three
together are `Evidence`, and all the evidence on a claim is its `Judgement`.

May import the modules of `analysis` itself, but no table or figure.
"""

from fedrepro.analysis import papers
from fedrepro.analysis.claims import cbafed, fedcor, others
from fedrepro.analysis.claims.judgement import Case, Evidence, Judgement
from fedrepro.analysis.study_results import StudyResults

CHECKS = {"hics": others.HICS_CLAIMS, "niid-bench": others.NIID_BENCH_CLAIMS}
"""These claims only check our code against others' tables."""
CLAIMS = {"fedcor": fedcor.CLAIMS, "cbafed": cbafed.CLAIMS, **CHECKS}


def judge_claims(studies: list[StudyResults]) -> list[Judgement]:
    """Return a judgement of every claim, including those that no study tests."""
    judgements = []
    for paper, claims in CLAIMS.items():
        for claim in claims:
            evidence = []
            for case in claim.cases:
                evidence += evidence_on(case, studies)
            judgements.append(Judgement(papers.NAMES[paper], claim, evidence))
    return judgements


def evidence_on(case: Case, studies: list[StudyResults]) -> list[Evidence]:
    """Return what each study that tests a case has found, with the reduced studies last."""
    if case is fedcor.TOY:
        entries = [study.entry for study in studies]
        if papers.shows_toy_case(entries):
            return [Evidence(case, None, fedcor.assess_toy_case())]
        return []
    evidence = []
    for study in studies:
        if study.entry.preset in case.presets and not study.entry.poses_other_problem:
            assessment = case.judge(study)
            if assessment:
                evidence.append(Evidence(case, study, assessment))
    return sorted(evidence, key=lambda piece: piece.reduced)
