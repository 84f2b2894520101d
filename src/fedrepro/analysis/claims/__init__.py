"""The papers' claims, one file a paper, and their verdicts.

A `Claim` is made in some `Case`s. A study that tests one gives an `Assessment`, which is
`Evidence`, and all of that is the claim's `Judgement`.

May import the modules of `analysis` itself, but no table or figure.
"""

from fedrepro.analysis import papers
from fedrepro.analysis.claims import cbafed, fedcor, others
from fedrepro.analysis.claims.judgement import Case, Evidence, Judgement
from fedrepro.analysis.studies import StudyResults

CHECKS = {"HiCS-FL": others.HICS_CLAIMS, "NIID-Bench": others.NIID_BENCH_CLAIMS}
CLAIMS = {"FedCor": fedcor.CLAIMS, "CBAFed": cbafed.CLAIMS, **CHECKS}


def judge(studies: list[StudyResults]) -> list[Judgement]:
    def evidence(case: Case) -> list[Evidence]:
        if case is fedcor.TOY and papers.shows_toy_case([study.entry for study in studies]):
            return [Evidence(case, None, fedcor.toy_case())]
        testing = (s for s in studies if s.entry.preset in case.presets and not s.entry.own)
        assessments = [(study, case.judge(study)) for study in testing]
        found = [
            Evidence(case, study, assessment) for study, assessment in assessments if assessment
        ]
        return sorted(found, key=lambda each: each.reduced)

    return [
        Judgement(paper, claim, [each for case in claim.cases for each in evidence(case)])
        for paper, claims in CLAIMS.items()
        for claim in claims
    ]
