"""What a table or a figure is declared with, and the ways in which it chooses its runs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib import import_module
from typing import Any, Literal, TypeVar

from fedrepro.analysis.names import slugs
from fedrepro.analysis.problems import Problem, problems_of
from fedrepro.declarations import Output
from fedrepro.store.manifest import Manifest, RunEntry, StudyEntry, VariantEntry

Place = Literal["lead", "comparison", "detail", "across", "papers", "claims", "overview"]
"""Where the report puts it. A study's first lead opens the report, and any others are details."""
Runs = list[RunEntry]
Variants = Sequence[VariantEntry]
Item = TypeVar("Item")

MOST_ROWS, MOST_PANELS = 24, 12
"""What one figure can hold. The tables have all."""


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A table or a figure."""

    name: str
    maker: str
    """Such as `tables.study:accuracy_table`. It returns None if the results so far allow none."""
    shown: dict[str, Runs]
    """The runs that it shows, by the name of their study."""
    place: Place = "detail"
    study: str = ""
    """The one study that it belongs to, if any. Its maker then gets that, and else a list."""
    remark: str = ""
    """What its caption must say of the choice of runs."""
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def runs(self) -> Runs:
        return [run for runs in self.shown.values() for run in runs]

    @property
    def make(self) -> Callable[..., Any]:
        module, _, function = self.maker.partition(":")
        maker = getattr(import_module(f"fedrepro.analysis.{module}"), function)
        return partial(maker, **self.options)


@dataclass(frozen=True)
class PlannedStudy:
    """A study, with the ways in which its tables and figures choose their runs."""

    study: StudyEntry
    slug: str

    def exhibit(self, kind: str, maker: str, runs: Runs, place: Place = "detail") -> Exhibit:
        return Exhibit(
            f"{self.slug}_{kind}", maker, {self.study.name: runs}, place, self.study.name
        )

    @cached_property
    def problems(self) -> list[Problem]:
        return problems_of(self.study)

    @cached_property
    def runs_by_label(self) -> dict[str, Runs]:
        runs: dict[str, Runs] = {}
        for run in self.study.runs:
            runs.setdefault(run.label, []).append(run)
        return runs

    def runs_of(self, variants: Iterable[VariantEntry]) -> Runs:
        return [run for variant in variants for run in self.runs_by_label[variant.label]]

    def side_by_side(
        self,
        kind: str,
        maker: str,
        keep: Callable[[VariantEntry], bool] = lambda variant: True,
        place: Place = "detail",
    ) -> Exhibit:
        """Declare a figure of those rows of the main problem that `keep` accepts."""
        rows = [row for row in drawn_rows(self.main_problem) if any(map(keep, row))]
        shown = thinned(rows, MOST_ROWS)
        exhibit = self.exhibit(kind, maker, self.runs_of(flat(shown)), place)
        problem = f"This is {self.main_problem.name}. " if self.main_problem.name else ""
        return replace(exhibit, remark=(problem + thinning(shown, rows, "methods")).strip())

    @cached_property
    def main_problem(self) -> Problem:
        """The problem that the study itself states, if any variant has it, and else the first."""
        return next((each for each in self.problems if each.entry.is_the_studys), self.problems[0])

    def one_run(self, kind: str, maker: str, candidates: Variants) -> Exhibit:
        """Declare a figure of one run: the first seed of the first candidate that records it."""
        runs = [min(self.runs_of([variant]), key=lambda run: run.seed) for variant in candidates]
        return self.exhibit(kind, maker, runs)

    def declaring(self, output: Output) -> Variants:
        """Return the plainest variant that declares this output, if any does."""
        variants = [variant for variant in self.study.variants if output in variant.outputs]
        return sorted(variants, key=lambda variant: len(variant.changes))[:1]

    def recording(self, *outputs: Output) -> Variants:
        """Return the plainest variant that declares one of these, the first of them if it can.

        Without one, only training shows which of the variants with a user's code records it.
        """
        for output in outputs:
            if variants := self.declaring(output):
                return variants
        return [variant for variant in self.study.variants if variant.has_own_code]


def drawn_rows(problem: Problem) -> list[list[VariantEntry]]:
    """An untuned sweep has a figure of its own."""
    return [row for name, row in problem.rows.items() if name not in problem.untuned]


def flat(rows: Iterable[Variants]) -> Variants:
    return [variant for row in rows for variant in row]


def thinned(items: Sequence[Item], most: int) -> Sequence[Item]:
    """Return at most so many items, evenly spread from the first to the last."""
    if len(items) <= most:
        return items
    return [items[round(step * (len(items) - 1) / (most - 1))] for step in range(most)]


def thinning(shown: Sequence[object], items: Sequence[object], noun: str) -> str:
    if len(shown) == len(items):
        return ""
    return (
        f"It shows {len(shown)} of the {len(items):,} {noun}, evenly spread. The tables have all."
    )


def every_run(studies: list[StudyEntry]) -> dict[str, Runs]:
    return {study.name: study.runs for study in studies}


def planned_studies(manifest: Manifest) -> list[PlannedStudy]:
    names = slugs([study.name for study in manifest.studies])
    return [PlannedStudy(study, slug) for study, slug in zip(manifest.studies, names, strict=True)]
