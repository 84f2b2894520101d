"""A claim, the settings in which a paper makes it, and the verdict of all that tests it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fedrepro.analysis.studies import StudyResults
from fedrepro.analysis.text import sentences
from fedrepro.analysis.verdicts import Assessment, Verdict

Judge = Callable[[StudyResults], Assessment | None]
"""It gives None if the study cannot test the claim."""


@dataclass(frozen=True)
class Case:
    """One setting in which a paper makes a claim."""

    subject: str
    """Its data, and perhaps its model."""
    presets: list[str]
    """A study that extends any of these can test it."""
    judge: Judge
    published: Sequence[str] = ()
    partition: str = ""
    """FedCor makes its claims on several."""

    @property
    def setting(self) -> str:
        return sentences(self.subject, self.partition)


@dataclass(frozen=True)
class Claim:
    statement: str
    criterion: str
    cases: list[Case]


@dataclass(frozen=True)
class Evidence:
    """What one study found in one case."""

    case: Case
    study: StudyResults | None
    """None for the toy case, which trains nothing."""
    assessment: Assessment

    @property
    def reduced(self) -> bool:
        return bool(self.study and self.study.entry.reductions)

    @property
    def precision(self) -> str:
        return self.study.precision if self.study else ""

    @property
    def setting(self) -> str:
        return sentences(self.case.setting, self.precision)

    @property
    def published(self) -> Sequence[str]:
        """The paper's values belong to its own settings alone, and so does a verdict on size."""
        return () if self.reduced else self.case.published

    @property
    def size(self) -> Verdict | None:
        return None if self.reduced else self.assessment.size


@dataclass(frozen=True, eq=False)
class Judgement:
    paper: str
    claim: Claim
    evidence: list[Evidence]

    @property
    def untested(self) -> list[Case]:
        return [c for c in self.claim.cases if not any(e.case is c for e in self.evidence)]

    @property
    def tally(self) -> Counter[Verdict]:
        return Counter(map(self.verdict, self.claim.cases))

    @property
    def reduced_tally(self) -> Counter[Verdict]:
        return Counter(each.assessment.direction for each in self.evidence if each.reduced)

    def verdict(self, case: Case) -> Verdict:
        """The paper's claim in one case. Reduced studies have no say in it."""
        found = {e.assessment.direction for e in self.evidence if e.case is case and not e.reduced}
        if "unfinished" in found:
            return "unfinished"
        # A study with too few seeds or rivals does not undo one that decides.
        decided = found - {"inconclusive"}
        return decided.pop() if len(decided) == 1 else "inconclusive" if found else "not run"
