"""What reading a user's data comes across. All that stops it is said at once."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fedrepro.errors import InputError
from fedrepro.files import write_text

SHOWN = 20
PLAIN_WORD = re.compile(r"(?i)(?!(null|true|false|yes|no|on|off)$)[a-z][\w/]*")


class Answer(NamedTuple):
    """A value for a setting under `dataset`, and what it means in reply to a question."""

    setting: str
    value: Any
    meaning: str


class Findings:
    def __init__(self, source: Path, stated: Mapping[str, Any] | None = None) -> None:
        """`stated` has the settings that the user gave, which an answer must not undo."""
        self.source = source
        self.stated = stated or {}
        self.problems: defaultdict[str, list[str]] = defaultdict(list)
        self.questions: dict[str, tuple[Answer, ...]] = {}
        self.passed_over: Counter[str] = Counter()
        """How many things were not used, by the reason. Reports show this, so it names no file."""
        self.has_left_rows_out = False

    def problem(self, problem: str, *cases: str) -> None:
        """Record cases of one problem, which is worded to say what to change."""
        if cases:
            self.problems[problem] += cases

    def ask(self, question: str, *answers: Answer) -> None:
        self.questions[question] = answers

    def offers(self, answer: Answer) -> bool:
        return any(answer in answers for answers in self.questions.values())

    def pass_over(self, reason: str, count: int = 1) -> None:
        if count:
            self.passed_over[reason] += count

    def leave_rows_out(self, reason: str, count: int = 1) -> None:
        """Pass over images that the data lists, which moves all later ones up."""
        self.pass_over(reason, count)
        self.has_left_rows_out |= count > 0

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
        message, whole = self._text(SHOWN), self._text(None)
        if message != whole:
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
            lines += self._questions()
        return "\n".join(lines)

    def _questions(self) -> Iterator[str]:
        yield (
            "Answer each question with one of its lines, under `dataset`. It takes the place of "
            "any line that you have for that setting."
        )
        for question, answers in self.questions.items():
            yield f"- {question}"
            for answer in answers:
                yield f"    {self._line(answer)}    # {answer.meaning}"
        firsts = defaultdict(list)
        for first, *_ in self.questions.values():
            firsts[first.setting].append(first)
        for setting, together in firsts.items():
            if len(together) > 1:
                yield f"Join your answers for `{setting}` in one line, as in this example:"
                yield f"    {self._line(*together)}"

    def _line(self, *answers: Answer) -> str:
        """Write answers for one setting as they would be typed, with what is stated of it."""
        setting = answers[0].setting
        value = self.stated.get(setting)
        for answer in answers:
            value = merged(value, answer.value, setting)
        return f"{setting}: {as_yaml(value)}"


def merged(earlier: Any, later: Any, setting: str) -> Any:
    """Mappings are joined, and so are lists of what to ignore. Any other value is replaced."""
    if isinstance(earlier, dict):
        return earlier | {name: merged(earlier.get(name), later[name], name) for name in later}
    if setting == "ignore" and earlier and later:
        return [*earlier, *later]
    return later


def as_yaml(value: Any) -> str:
    if isinstance(value, dict):
        entries = (f"{name}: {as_yaml(inner)}" for name, inner in value.items())
        return f"{{{', '.join(entries)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_yaml, value))}]"
    if isinstance(value, str) and PLAIN_WORD.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False)
