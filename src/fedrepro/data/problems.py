"""Collect everything that is wrong with a user's data, to say it all at once."""

from collections import defaultdict
from pathlib import Path

from fedrepro.data.memo import digest_of
from fedrepro.errors import InputError
from fedrepro.files import write_text

SHOWN = 20


class Problems:
    def __init__(self, source: Path, reports: Path | None = None) -> None:
        """`reports` is a folder for lists too long to show."""
        self.source = source
        self.reports = reports
        self.cases: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, problem: str, *cases: str) -> None:
        """Record cases of one problem, which is worded to say what to change."""
        if cases:
            self.cases[problem] += cases

    def refuse_if_any(self) -> None:
        if not self.cases:
            return
        message = self._text(SHOWN)
        if self.reports and message != (whole := self._text(None)):
            path = self.reports / f"problems-{digest_of(str(self.source))[:16]}.txt"
            write_text(path, whole + "\n")
            message += f"\nThe whole list is in {path}"
        raise InputError(message)

    def _text(self, limit: int | None) -> str:
        lines = [f"The data in {self.source} cannot be used as it is."]
        for problem, cases in self.cases.items():
            shown = cases[:limit]
            lines += [f"- {problem} ({len(cases):,}):", *(f"    {case}" for case in shown)]
            if len(shown) < len(cases):
                lines.append(f"    and {len(cases) - len(shown):,} more")
        return "\n".join(lines)
