"""What reading a user's data comes across. All that stops it is said at once."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from fedrepro.errors import InputError
from fedrepro.files import write_text

SHOWN = 20


class Findings:
    def __init__(self, source: Path) -> None:
        self.source = source
        self.problems: defaultdict[str, list[str]] = defaultdict(list)
        self.questions: dict[str, dict[str, str]] = {}
        self.passed_over: Counter[str] = Counter()
        """How many things were not used, by the reason. Reports show this, so it names no file."""

    def problem(self, problem: str, *cases: str) -> None:
        """Record cases of one problem, which is worded to say what to change."""
        if cases:
            self.problems[problem] += cases

    def ask(self, question: str, answers: dict[str, str]) -> None:
        """`answers` has each line of YAML that would settle it, with what that means."""
        self.questions[question] = answers

    def pass_over(self, reason: str, count: int = 1) -> None:
        if count:
            self.passed_over[reason] += count

    def without_effect(self, setting: str, reason: str) -> None:
        self.problem("Settings that have no effect. Leave them out", f"{setting}: {reason}")

    @property
    def is_clean(self) -> bool:
        return not (self.problems or self.questions)

    def refuse_if_any(self, overflow: Path) -> None:
        """`overflow` is the file for lists that are too long to show."""
        overflow.unlink(missing_ok=True)
        if self.is_clean:
            return
        message = self._text(SHOWN)
        if message != (whole := self._text(None)):
            write_text(overflow, whole + "\n", private=True)
            message += f"\nThe whole list is in {overflow}"
        raise InputError(message)

    def _text(self, limit: int | None) -> str:
        lines = [f"The data in {self.source} cannot be used as it is."]
        for problem, cases in self.problems.items():
            shown = cases[:limit]
            lines += [f"- {problem} ({len(cases):,}):", *(f"    {case}" for case in shown)]
            if len(shown) < len(cases):
                lines.append(f"    and {len(cases) - len(shown):,} more")
        if self.questions:
            lines.append("Answer each question by adding one of its lines under `dataset`.")
        for question, answers in self.questions.items():
            lines += [f"- {question}", *(f"    {yaml}    # {to}" for yaml, to in answers.items())]
        return "\n".join(lines)


def as_yaml(value: str | Iterable[str]) -> str:
    """A name, or a list of them, as it would be typed."""
    if not isinstance(value, str):
        return f"[{', '.join(map(as_yaml, value))}]"
    is_word = re.fullmatch(r"(?i)(?!(null|true|false|yes|no|on|off)$)[a-z]\w*", value)
    return value if is_word else json.dumps(value, ensure_ascii=False)
