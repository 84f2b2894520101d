"""Defines the declaration of a table or a figure, and the ways in which one chooses its runs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, Literal, TypeVar

from fedrepro.analysis.names import study_slugs
from fedrepro.analysis.problems import Problem, problems_of
from fedrepro.analysis.text import sentences
from fedrepro.declarations import Output
from fedrepro.store.manifest import Manifest, RunEntry, StudyEntry, VariantEntry

Placement = Literal["lead", "comparison", "detail", "across", "papers", "claims", "overview"]
"""A placement says where the report puts an exhibit.

The first three are within a study. Its first lead opens the report, and any others are details.
"""
Runs = list[RunEntry]
Variants = Sequence[VariantEntry]
Item = TypeVar("Item")

# One figure can hold only so much. The tables have all.
MOST_ROWS = 24
MOST_PANELS = 12


@dataclass(frozen=True, eq=False)
class Exhibit:
    """An exhibit is the declaration of a table or a figure."""

    name: str
    maker: str
    """The maker names the function that makes the exhibit, as in `tables.study:accuracy_table`.

    The function returns None if the results so far allow no such table or figure.
    """
    shown: dict[str, Runs]
    """The exhibit shows these runs, which are listed by the name of their study."""
    placement: Placement = "detail"
    study: str = ""
    """If an exhibit belongs to one study, its maker gets that study and not a list."""
    remark: str = ""
    """The caption must make this remark on the choice of runs."""
    options: dict[str, Any] = field(default_factory=dict)
    """The options are passed to the maker as keyword arguments."""

    @property
    def runs(self) -> Runs:
        return list(chain.from_iterable(self.shown.values()))


@dataclass(frozen=True)
class PlannedStudy:
    """This is a study as it is known before training, which declares its tables and figures."""

    study: StudyEntry
    slug: str

    @cached_property
    def problems(self) -> list[Problem]:
        return problems_of(self.study)

    @cached_property
    def main_problem(self) -> Problem:
        """The main problem is the study's own, or the first if no variant has that."""
        for problem in self.problems:
            if problem.entry.is_the_studys:
                return problem
        return self.problems[0]

    @cached_property
    def runs_by_label(self) -> dict[str, Runs]:
        runs: dict[str, Runs] = {}
        for run in self.study.runs:
            runs.setdefault(run.label, []).append(run)
        return runs

    def runs_of(self, variants: Iterable[VariantEntry]) -> Runs:
        runs = []
        for variant in variants:
            runs += self.runs_by_label[variant.label]
        return runs

    def exhibit(
        self, kind: str, maker: str, runs: Runs, placement: Placement = "detail", remark: str = ""
    ) -> Exhibit:
        """Declare a table or a figure of some of the study's runs. `kind` ends its name."""
        study = self.study.name
        return Exhibit(f"{self.slug}_{kind}", maker, {study: runs}, placement, study, remark)

    def figure_of_rows(
        self,
        kind: str,
        maker: str,
        keep: Callable[[VariantEntry], bool] = lambda variant: True,
        placement: Placement = "detail",
    ) -> Exhibit:
        """Declare a figure of those rows of the main problem that `keep` accepts."""
        problem = self.main_problem
        rows = [row for row in drawn_rows(problem) if any(map(keep, row))]
        shown = thinned(rows, MOST_ROWS)
        which_problem = f"This is {problem.name}." if problem.name else ""
        remark = sentences(which_problem, thinning_remark(shown, rows, "methods"))
        return self.exhibit(kind, maker, self.runs_of(variants_in(shown)), placement, remark)

    def figure_of_one_run(
        self, kind: str, maker: str, candidates: Variants, placement: Placement = "detail"
    ) -> Exhibit:
        """Declare a figure of one run: the first seed of the first candidate that records it."""
        runs = [self.first_run_of(variant) for variant in candidates]
        return self.exhibit(kind, maker, runs, placement)

    def first_run_of(self, variant: VariantEntry) -> RunEntry:
        return min(self.runs_by_label[variant.label], key=lambda run: run.seed)

    def plainest_with(self, output: Output) -> Variants:
        """Return the variant with the fewest changes among those that declare this output."""
        variants = [variant for variant in self.study.variants if output in variant.outputs]
        if not variants:
            return []
        return [min(variants, key=lambda variant: len(variant.changes))]

    def candidates_for(self, *outputs: Output) -> Variants:
        """Return the plainest variant that declares one of these, the first of them if it can.

        Without one, only training shows which of the variants with a user's code records it.
        """
        for output in outputs:
            variants = self.plainest_with(output)
            if variants:
                return variants
        return [variant for variant in self.study.variants if variant.has_own_code]


def planned_studies(manifest: Manifest) -> list[PlannedStudy]:
    slugs = study_slugs(manifest)
    return [PlannedStudy(study, slugs[study.name]) for study in manifest.studies]


def every_run(studies: list[StudyEntry]) -> dict[str, Runs]:
    return {study.name: study.runs for study in studies}


def drawn_rows(problem: Problem) -> list[Variants]:
    """Return a problem's rows, less those of an untuned sweep, which has a figure of its own."""
    return [row for name, row in problem.rows.items() if name not in problem.untuned]


def variants_in(rows: Iterable[Variants]) -> Variants:
    return list(chain.from_iterable(rows))


def thinned(items: Sequence[Item], most: int) -> Sequence[Item]:
    """Return at most so many items, evenly spread from the first to the last."""
    if len(items) <= most:
        return items
    positions = [round(step * (len(items) - 1) / (most - 1)) for step in range(most)]
    return [items[position] for position in positions]


def thinning_remark(shown: Sequence[object], items: Sequence[object], noun: str) -> str:
    """Return what a caption must say if a figure shows only some of the items."""
    if len(shown) == len(items):
        return ""
    return (
        f"It shows {len(shown)} of the {len(items):,} {noun}, evenly spread. The tables have all."
    )
