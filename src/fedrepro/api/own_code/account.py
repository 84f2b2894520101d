"""Says what was copied and what was not: to the reviewer in the configuration, and to the user."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from fedrepro.api.own_code.layout import CodeLayout
from fedrepro.store.code import CODE, CONFIGURATION, COPIED, HEADING

ABSOLUTE_PATH = re.compile(r"""(^|[\s"'=(])(~/|/[\w.-]+/)|["'](/\w|[A-Za-z]:\\)""")


@dataclass(frozen=True)
class Account:
    """An account lists what is in code/, and what else the runs rest on."""

    layout: CodeLayout
    needs: list[str]
    """The needs are what a reviewer must supply, in words that name no path of the user's."""
    reads: list[str]
    """The code also read these files and variables, whose names are not published."""
    not_included: list[str]
    """The runs used this code and these weights, which cannot be copied."""

    def as_comments(self) -> str:
        """Return the account for a reviewer, as comments for the top of the configuration."""
        needs = list(self.needs)
        if self.reads:
            needs.append("the other files or variables that the code reads")
        lines = [HEADING]
        lines += [COPIED + copy.as_posix() for copy, _ in self.layout.files()]
        lines += [f"# To supply: {need}" for need in needs]
        lines += [f"# Not included: {name}" for name in self.not_included]
        if needs:
            lines.append("# Paths start from this folder.")
        else:
            lines.append("# It needs no own data.")
        return "\n".join(lines)

    def __str__(self) -> str:
        """Return the account for the user, which may name their paths."""
        copied = [f"{CODE / CONFIGURATION}, written anew without your paths"]
        for copy, original in self.layout.files():
            copied.append(f"{CODE / copy}, from {os.path.relpath(original)}")
        reads = [f"{name}, which your code read" for name in self.reads]
        sections = {
            "Copied": copied,
            "A reviewer must supply": self.needs + reads,
            "Not included": self.not_included,
            "Published as they are, with an absolute path": list(absolute_paths(self.layout)),
        }
        lines = []
        for title, items in sections.items():
            if items:
                lines.append(f"{title}:")
                lines += [f"  {item}" for item in items]
        return "\n".join(lines)


def absolute_paths(layout: CodeLayout) -> Iterator[str]:
    """Yield each line of the copied code that seems to hold an absolute path."""
    for copy, original in layout.files():
        lines = original.read_text("utf-8", "replace").splitlines()
        for number, line in enumerate(lines, 1):
            if ABSOLUTE_PATH.search(line) and not line.startswith("#!"):
                yield f"{CODE / copy}, line {number}: {line.strip()}"
