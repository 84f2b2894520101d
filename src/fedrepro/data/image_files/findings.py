"""Collects what is wrong with a user's data, so that one message can say all of it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fedrepro.data.image_files.questions import Answer, Questions, question_lines
from fedrepro.errors import InputError
from fedrepro.files import write_text

MOST_CASES_SHOWN = 20


class Findings:
    """The findings are the problems, the open questions and the unused parts of some data."""

    def __init__(self, source: Path, stated: Mapping[str, Any] | None = None) -> None:
        self.source = source
        self.stated = stated or {}
        """The user gave these settings, and an answer must not undo them."""
        self.problems: defaultdict[str, list[str]] = defaultdict(list)
        """Each problem is listed with its cases."""
        self.questions: Questions = {}
        self.passed_over: Counter[str] = Counter()
        """Unused things are counted by reason. Reports show the reasons, so they name no file."""
        self.has_left_rows_out = False

    def add_problem(self, problem: str, *cases: str) -> None:
        """Record the cases of a problem, if there are any. Its words say what to change."""
        if cases:
            self.problems[problem] += cases

    def add_needless_setting(self, setting: str, reason: str) -> None:
        """Record the problem that a setting which the user gave has no effect."""
        self.add_problem("Settings that have no effect. Leave them out", f"{setting}: {reason}")

    def ask(self, question: str, *answers: Answer) -> None:
        """Record a question, which the user has to settle with one of these answers."""
        self.questions[question] = answers

    def offers(self, answer: Answer) -> bool:
        """Return whether some question has this answer already."""
        return any(answer in answers for answers in self.questions.values())

    def pass_over(self, reason: str, count: int = 1) -> None:
        """Count things that are not used, which is no problem."""
        if count:
            self.passed_over[reason] += count

    def leave_rows_out(self, reason: str, count: int = 1) -> None:
        """Pass over images that the data lists, which changes the positions of all later ones."""
        self.pass_over(reason, count)
        if count > 0:
            self.has_left_rows_out = True

    @property
    def is_clean(self) -> bool:
        """Return whether there is neither a problem nor a question."""
        return not self.problems and not self.questions

    def refuse_unless_clean(self, problems_file: Path) -> None:
        """Raise all problems and questions. If they are too many to show, the file gets them."""
        problems_file.unlink(missing_ok=True)
        if self.is_clean:
            return
        message = self._message(MOST_CASES_SHOWN)
        whole_message = self._message(most_cases=None)
        if message != whole_message:
            write_text(problems_file, whole_message + "\n", private=True)
            message += f"\nThe whole list is in {problems_file}"
        raise InputError(message)

    def _message(self, most_cases: int | None) -> str:
        lines = [f"The data in {self.source} cannot be used as it is."]
        for problem, cases in self.problems.items():
            shown = cases[:most_cases]
            lines.append(f"- {problem} ({len(cases):,}):")
            lines += [f"    {case}" for case in shown]
            if len(shown) < len(cases):
                lines.append(f"    and {len(cases) - len(shown):,} more")
        if self.questions:
            lines += question_lines(self.questions, self.stated)
        return "\n".join(lines)
