"""Defines a claim, the settings in which a paper makes it, and the verdict of all that tests it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fedrepro.analysis.papers import PaperRow
from fedrepro.analysis.study_results import StudyResults
from fedrepro.analysis.text import sentences
from fedrepro.analysis.verdicts import Assessment, Verdict

Judge = Callable[[StudyResults], Assessment | None]
"""A judge assesses a claim by one study, or returns None if that study cannot test it."""


@dataclass(frozen=True)
class Case:
    """A case is one setting in which a paper makes a claim."""

    subject: str
    """The subject names the case's data, and perhaps its model."""
    presets: list[str]
    """A study that extends any of these presets can test the case."""
    judge: Judge
    published: Sequence[str] = ()
    """These lines of text say what the paper measured."""
    partition: str = ""
    """A case names its partition if the paper makes the claim on several."""

    @property
    def setting(self) -> str:
        """The setting names the case, as in `CIFAR-10 2SPC`."""
        return sentences(self.subject, self.partition)


@dataclass(frozen=True)
class Claim:
    """A claim is a published statement that a study can test."""

    statement: str
    criterion: str
    """The criterion tells the report's reader how the claim is judged."""
    cases: list[Case]
    about: PaperRow | None = None
    """A claim may be about one of the paper's own methods. Any use of that cites the paper."""


@dataclass(frozen=True)
class Evidence:
    """Evidence is what one study found in one case."""

    case: Case
    study: StudyResults | None
    """The toy case has no study, as it trains nothing."""
    assessment: Assessment

    @property
    def reduced(self) -> bool:
        """Evidence is reduced if its study is cheaper than the paper's experiment."""
        return bool(self.study and self.study.entry.reductions)

    @property
    def precision(self) -> str:
        """These words say which of the study's runs are in bfloat16, if any are."""
        return self.study.precision if self.study else ""

    @property
    def setting(self) -> str:
        return sentences(self.case.setting, self.precision)

    @property
    def published(self) -> Sequence[str]:
        """The paper's values belong to its own settings alone, so a reduced study has none."""
        return () if self.reduced else self.case.published

    @property
    def size(self) -> Verdict | None:
        """A reduced study gives no verdict on the published size."""
        return None if self.reduced else self.assessment.size


@dataclass(frozen=True, eq=False)
class Judgement:
    """A judgement is a claim with all the evidence on it."""

    paper: str
    """The report gives this name to the paper that makes the claim."""
    claim: Claim
    evidence: list[Evidence]

    def evidence_on(self, case: Case) -> list[Evidence]:
        return [evidence for evidence in self.evidence if evidence.case is case]

    @property
    def untested(self) -> list[Case]:
        return [case for case in self.claim.cases if not self.evidence_on(case)]

    @property
    def tally(self) -> Counter[Verdict]:
        """The tally counts the claim's cases by their verdict at the paper's settings."""
        return Counter(self.verdict(case) for case in self.claim.cases)

    @property
    def reduced_tally(self) -> Counter[Verdict]:
        """This tally counts the reduced studies by their verdict."""
        reduced = [evidence for evidence in self.evidence if evidence.reduced]
        return Counter(evidence.assessment.direction for evidence in reduced)

    def verdict(self, case: Case) -> Verdict:
        """Return the verdict on the claim in one case. Reduced studies have no say in it."""
        full_size = [evidence for evidence in self.evidence_on(case) if not evidence.reduced]
        verdicts = {evidence.assessment.direction for evidence in full_size}
        if not verdicts:
            return "not run"
        if "unfinished" in verdicts:
            return "unfinished"
        # A study with too few seeds or rivals does not undo one that decides.
        decided = verdicts - {"inconclusive"}
        return decided.pop() if len(decided) == 1 else "inconclusive"
