"""Says what was copied and what was not: to the reviewer in the configuration, and to the user."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from fedrepro.api.own_code.layout import Layout
from fedrepro.store.code import CODE, CONFIGURATION, COPIED, HEADING

ABSOLUTE_PATH = re.compile(r"""(^|[\s"'=(])(~/|/[\w.-]+/)|["'](/\w|[A-Za-z]:\\)""")


@dataclass(frozen=True)
class Account:
    layout: Layout
    needs: list[str]
    """What a reviewer must supply, in words that name no path of the user's."""
    reads: list[str]
    """The other files and variables that the code read. Their names are not published."""
    lacking: list[str]

    def as_comments(self) -> str:
        needs = list(self.needs)
        if self.reads:
            needs.append("the other files or variables that the code reads")
        lines = [HEADING, *(COPIED + place.as_posix() for place in sorted(self.layout))]
        lines += [f"# To supply: {need}" for need in needs]
        lines += [f"# Not included: {name}" for name in self.lacking]
        lines.append("# Paths start from this folder." if needs else "# It needs no own data.")
        return "\n".join(lines)

    def __str__(self) -> str:
        copied = [f"{CODE / CONFIGURATION}, written anew without your paths"]
        for place, file in sorted(self.layout.items()):
            copied.append(f"{CODE / place}, from {os.path.relpath(file)}")
        reads = [f"{name}, which your code read" for name in self.reads]
        sections = {
            "Copied": copied,
            "A reviewer must supply": self.needs + reads,
            "Not included": self.lacking,
            "Published as they are, with an absolute path": list(absolute_paths(self.layout)),
        }
        lines = []
        for title, items in sections.items():
            if items:
                lines += [f"{title}:", *(f"  {item}" for item in items)]
        return "\n".join(lines)


def absolute_paths(layout: Layout) -> Iterator[str]:
    for place in sorted(layout):
        lines = layout[place].read_text("utf-8", "replace").splitlines()
        for number, line in enumerate(lines, 1):
            if ABSOLUTE_PATH.search(line) and not line.startswith("#!"):
                yield f"{CODE / place}, line {number}: {line.strip()}"
