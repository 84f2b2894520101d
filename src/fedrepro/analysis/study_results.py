"""Groups stored results as tables, figures and claims see them: by study, and then by variant."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self, TypeAlias

import pandas as pd
from numpy.typing import NDArray

from fedrepro.analysis.client_accuracy import mean_over_clients, validation_accuracies
from fedrepro.analysis.measuring import measure_run, mixing_steps, on_validation
from fedrepro.analysis.metrics import ACCURACY, MEAN_ACCURACY, Metric, metric_of
from fedrepro.analysis.names import settings_text, study_slugs
from fedrepro.analysis.problems import Problem, problems_of
from fedrepro.analysis.scores import Scores, read_scores
from fedrepro.analysis.stored_results import StoredResults
from fedrepro.analysis.text import counted, sentences
from fedrepro.store.manifest import DataEntry, RunEntry, StudyEntry, VariantEntry

Details = dict[str, NDArray[Any]]
BySeed: TypeAlias = "pd.Series[float]"
"""This is a number for each of some seeds, which are its index."""


def no_values() -> BySeed:
    return pd.Series(dtype=float)


@dataclass(frozen=True, eq=False)
class VariantResults:
    """These are the results of one variant of a study, over its seeds."""

    entry: VariantEntry
    problem: Problem
    runs: pd.DataFrame
    """The variant's rows of runs.csv are indexed by seed."""
    rounds: pd.DataFrame
    """These rounds are of the runs that have ended."""
    unfinished: pd.DataFrame
    """These rounds are of the other runs, as far as they have got."""
    results: StoredResults
    known_outcomes: dict[Metric, BySeed] = field(default_factory=dict, init=False, repr=False)
    """The answers of `outcomes` are kept here, as every table asks for them again."""

    def with_seeds(self, seeds: set[int]) -> Self:
        """Return the variant with just the runs of these seeds."""
        if seeds == self.statuses.keys():
            return self
        return replace(
            self,
            runs=self.runs[self.runs.index.isin(seeds)],
            rounds=self.rounds[self.rounds["seed"].isin(seeds)],
            unfinished=self.unfinished[self.unfinished["seed"].isin(seeds)],
        )

    def measured_in(self, problem: Problem) -> Self:
        """Return the variant with its runs measured anew, at another problem's tests."""
        runs = self.runs.copy()
        for seed in self.ended_seeds:
            diverged = self.statuses[seed] == "diverged"
            rounds = self.rounds[self.rounds["seed"] == seed]
            for column, value in measure_run(rounds, diverged, self.entry, problem).items():
                runs.loc[seed, column] = value
        return replace(self, problem=problem, runs=runs)

    # What it is

    @property
    def label(self) -> str:
        return self.entry.label

    @property
    def name(self) -> str:
        """The name is the label, followed by any overrides of the study's settings."""
        overrides = settings_text(self.entry.overrides)
        return f"{self.label} ({overrides})" if overrides else self.label

    @property
    def own_overrides(self) -> str:
        """This text gives the variant's overrides, less those in the name of its problem."""
        return self.problem.further_overrides(self.entry)

    @property
    def sweep_text(self) -> str:
        """This text gives the variant's values of the swept settings."""
        return ", ".join(map(str, self.entry.sweep.values()))

    @property
    def data(self) -> DataEntry:
        return self.problem.study.data_of(self.entry)

    # How far its runs have got

    @cached_property
    def statuses(self) -> dict[int, str]:
        """Each seed's status is `finished`, `diverged`, `failed` or `pending`."""
        return dict(zip(self.runs.index, self.runs["status"], strict=True))

    def seeds(self, *statuses: str) -> list[int]:
        """Return the seeds whose runs have one of these statuses."""
        return [seed for seed, status in self.statuses.items() if status in statuses]

    @property
    def ended_seeds(self) -> list[int]:
        return self.seeds("finished", "diverged")

    @property
    def has_ended(self) -> bool:
        """A variant has ended once all of its runs have finished or diverged."""
        return not self.seeds("pending", "failed")

    @cached_property
    def phase(self) -> str:
        """A variant's phase is the last that any of its runs came to."""
        phases = {*self.rounds["phase"], *self.unfinished["phase"]}
        return "train" if "train" in phases else "warmup"

    @cached_property
    def unfinished_text(self) -> str:
        """This text counts the unfinished runs, as in `1 diverged at round 4, 2 pending`."""
        parts = []
        if self.seeds("diverged"):
            rounds = [f"{number:.0f}" for number in sorted(set(self["diverged_round"]))]
            parts.append(f"{len(self.seeds('diverged'))} diverged at round {', '.join(rounds)}")
        for status in ("failed", "pending"):
            if self.seeds(status):
                parts.append(f"{len(self.seeds(status))} {status}")
        return ", ".join(parts)

    @property
    def progress(self) -> str:
        """The progress counts the finished runs, as in `3` or `2 of 3; 1 pending`."""
        finished = len(self.seeds("finished"))
        if not self.unfinished_text:
            return str(finished)
        return f"{finished} of {len(self.runs)}; {self.unfinished_text}"

    # Its numbers

    def __getitem__(self, column: str) -> BySeed:
        """Return a column of runs.csv by seed, for the seeds that have it."""
        return self.runs[column].dropna().astype(float)

    def outcomes(self, metric: Metric) -> BySeed:
        """Return the metric on the test set, for each seed whose run has ended."""
        if metric not in self.known_outcomes:
            self.known_outcomes[metric] = self.outcomes_in(self.runs, metric)
        return self.known_outcomes[metric]

    def validation_outcomes(self, metric: Metric) -> BySeed:
        """Return the metric on the validation split, for each seed whose run has ended."""
        return self.outcomes_in(self.runs_on_validation, metric)

    def outcomes_in(self, runs: pd.DataFrame, metric: Metric) -> BySeed:
        """Return the metric in these rows, under its rules for diverged runs and missing values."""
        values = self.values_in(runs, metric)
        diverged = self.seeds("diverged")
        if diverged and metric.if_diverged is not None:
            values[diverged] = metric.if_diverged
        if metric.needs_every_run and values[self.ended_seeds].isna().any():
            return values.head(0)
        return values.dropna()

    def values_in(self, runs: pd.DataFrame, metric: Metric) -> BySeed:
        """Return the metric's column of these rows in the metric's units, with any NaN."""
        column = metric.column
        if metric is MEAN_ACCURACY and self.phase == "warmup":
            # A run that ends with its warm-up has its last accuracy in every round.
            column = ACCURACY.column
        return metric.scale * runs[column].astype(float)

    def seeds_lacking(self, metric: Metric) -> list[int]:
        """Return the seeds whose runs finished without a value that the metric's mean needs."""
        if not metric.needs_every_run:
            return []
        values = self.values_in(self.runs, metric)
        return [seed for seed in self.seeds("finished") if pd.isna(values[seed])]

    def is_validated(self, metric: Metric) -> bool:
        """Return whether each finished run has the metric on the validation split."""
        values = self.values_in(self.runs_on_validation, metric)
        return bool(values[self.seeds("finished")].notna().all())

    @cached_property
    def runs_on_validation(self) -> pd.DataFrame:
        """These rows of runs.csv are measured on the validation split in place of the test set."""
        rows = {}
        for seed in self.ended_seeds:
            diverged = self.statuses[seed] == "diverged"
            rounds = on_validation(self.rounds[self.rounds["seed"] == seed], self.problem)
            rows[seed] = measure_run(rounds, diverged, self.entry, self.problem)
            if not diverged:
                accuracies = validation_accuracies(self.arrays(seed))
                rows[seed]["client_accuracy"] = mean_over_clients(accuracies)
        return pd.DataFrame(rows).T.reindex(self.runs.index, columns=self.runs.columns)

    # Its arrays and scores

    def key_of(self, seed: int) -> str:
        return str(self.runs.at[seed, "key"])

    def arrays(self, seed: int) -> Details:
        """Return the arrays of the run with this seed, which must have ended."""
        return self.results.details(self.key_of(seed))

    def arrays_by_seed(self, name: str) -> Iterator[tuple[int, Details]]:
        """Yield the seed and the arrays of each finished run that has the array `name`."""
        for seed in self.seeds("finished"):
            arrays = self.arrays(seed)
            if name in arrays and arrays[name].size:
                yield seed, arrays

    @cached_property
    def classes(self) -> list[str]:
        """The classes' names are read from a finished run, so the variant must have one."""
        arrays = self.arrays(self.seeds("finished")[0])
        return [str(name) for name in arrays["classes"]]

    @cached_property
    def scores(self) -> dict[int, dict[str, Scores]]:
        """The scores are listed by seed and then by site, for the runs that have them."""
        by_seed = {}
        for seed in self.seeds("finished"):
            run = self.results.ended[self.key_of(seed)]
            by_site = read_scores(run, self.data.test_sites, self.entry.has_personal_models)
            if by_site:
                by_seed[seed] = by_site
        return by_seed

    # Its curves

    def curves(self, phase: str, column: str = "accuracy") -> pd.DataFrame:
        """Return a column as rounds × seeds. Diverged runs are left out, unless none finished."""
        seeds = self.seeds("finished") or self.seeds("diverged")
        rows = self.rounds[(self.rounds["phase"] == phase) & self.rounds["seed"].isin(seeds)]
        return rounds_with(column, rows).pivot(index="round", columns="seed", values=column)

    def curves_so_far(self, phase: str, column: str = "accuracy") -> list["pd.Series[float]"]:
        """Return the curve of each unfinished run that has come to this phase."""
        rows = rounds_with(column, self.unfinished[self.unfinished["phase"] == phase])
        return [run.set_index("round")[column] for _, run in rows.groupby("seed")]

    def has_curves(self, phase: str) -> bool:
        return not self.curves(phase).empty or bool(self.curves_so_far(phase))

    @property
    def mixing_epochs(self) -> list[int]:
        """If the variant ends with its warm-up, it or a rival mixes at these epochs."""
        if self.entry.rounds:
            return []
        rows = pd.concat([self.rounds, self.unfinished])
        epochs = sorted(set(rows.loc[rows["phase"] == "warmup", "round"]))
        return mixing_steps(epochs, self.problem.mixing_period(self.entry))


def by_problem(variants: Iterable[VariantResults]) -> dict[Problem, list[VariantResults]]:
    """Return the variants of each problem, in their order."""
    grouped: dict[Problem, list[VariantResults]] = {}
    for variant in variants:
        grouped.setdefault(variant.problem, []).append(variant)
    return grouped


def rounds_with(column: str, rounds: pd.DataFrame) -> pd.DataFrame:
    """Return the rounds that have a value in this column, which perhaps no run has counted."""
    rows = rounds.reindex(columns=["seed", "round", column])
    return rows.astype({column: float}).dropna(subset=column)


@dataclass(frozen=True)
class OneRun:
    """This is a single finished run with its arrays, for a figure that shows just one."""

    variant: VariantResults
    seed: int
    arrays: Details

    @property
    def name(self) -> str:
        return f"{self.variant.label}, seed {self.seed}"


@dataclass(frozen=True, eq=False)
class StudyResults:
    """These are a study's results: all of them, or those that one table or figure shows."""

    entry: StudyEntry
    slug: str
    """The slug stands for the study in the names of files."""
    variants: list[VariantResults]
    note: str
    """This note is the whole configuration's, and not the study's own."""

    def with_runs(self, runs: list[RunEntry]) -> Self:
        """Return the study with just these runs, and with its variants in their order."""
        seeds_by_label: dict[str, set[int]] = {}
        for run in runs:
            seeds_by_label.setdefault(run.label, set()).add(run.seed)
        by_label = {variant.label: variant for variant in self.variants}
        variants = [by_label[label].with_seeds(seeds) for label, seeds in seeds_by_label.items()]
        return replace(self, variants=variants)

    def measured_among(self, variants: Iterable[VariantResults | None]) -> Self:
        """Return the study with these variants measured as if it had no others.

        A further row that is shorter or tested less often must not change the paper's comparison.
        """
        measured: dict[VariantResults, VariantResults] = {}
        for problem, members in by_problem(filter(None, variants)).items():
            narrowed = replace(problem, variants=[member.entry for member in members])
            if narrowed.tested_rounds != problem.tested_rounds:
                measured |= {member: member.measured_in(narrowed) for member in members}
        if not measured:
            return self
        return replace(self, variants=[measured.get(variant, variant) for variant in self.variants])

    def first_run_with(self, array: str) -> OneRun | None:
        """Return the first finished run that has this array."""
        for variant in self.variants:
            for seed, arrays in variant.arrays_by_seed(array):
                return OneRun(variant, seed, arrays)
        return None

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def target(self) -> float | None:
        return self.entry.settings.get("target")

    @cached_property
    def metric(self) -> Metric:
        return metric_of(self.entry.settings)

    # What captions say of it

    @property
    def description(self) -> str:
        """A study is described as in `CIFAR-10, resnet18, 100 rounds, 3 seeds`."""
        settings = self.entry.settings
        datasets = dict.fromkeys(data.dataset for data in self.entry.data_sets)
        seeds = {run.seed for run in self.entry.runs}
        size = f"{counted(settings['rounds'], 'round')}, {counted(len(seeds), 'seed')}"
        return f"{'; '.join(datasets)}, {settings['model']}, {size}"

    @property
    def caveat(self) -> str:
        """A caption must warn of the configuration's note, and of the study's remarks."""
        return sentences(self.note, self.remarks)

    @property
    def remarks(self) -> str:
        """The remarks are the study's own note, and the ways in which its results may mislead."""
        precision = f"Trained {self.precision}." if self.precision else ""
        return sentences(self.entry.note, self.reduction_remark, precision, self.lesion_remark)

    @property
    def reduction_remark(self) -> str:
        """This remark lists the study's reductions, unless it poses another problem."""
        if self.entry.poses_other_problem or not self.entry.reductions:
            return ""
        return f"Not the paper's settings ({'; '.join(self.entry.reductions)})."

    @property
    def precision(self) -> str:
        """These words say which runs are in bfloat16, if any are. Both papers train in float32."""
        variants = self.entry.variants
        labels = []
        for variant in variants:
            settings = self.entry.settings | variant.changes
            if settings.get("precision") == "bfloat16":
                labels.append(variant.label)
        if len(labels) == len(variants):
            return "in bfloat16"
        return f"with {', '.join(labels)} in bfloat16" if labels else ""

    @cached_property
    def lesion_remark(self) -> str:
        """This remark warns of ISIC's published split, which puts one lesion on both sides."""
        if not any(variant.data.splits_lesions for variant in self.variants):
            return ""
        run = self.first_run_with("shared_lesions")
        share = f"{100 * run.arrays['shared_lesions']:.0f} %" if run else "some"
        return f"The split is by image: {share} of the test images show a lesion from training."


class RowsByVariant:
    """This class splits a table of runs or of rounds by study and label, once for all variants."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.groups = dict(iter(table.groupby(["study", "label"])))
        self.no_rows = table.head(0)

    def of(self, study: StudyEntry, variant: VariantEntry) -> pd.DataFrame:
        return self.groups.get((study.name, variant.label), self.no_rows)


@lru_cache(maxsize=1)
def results_by_study(results: StoredResults) -> list[StudyResults]:
    """Return the results of each study.

    Within one process every caller gets the same objects, with what they have worked out.
    """
    runs = RowsByVariant(results.runs.set_index("seed"))
    rounds = RowsByVariant(results.rounds)
    unfinished = RowsByVariant(results.unfinished)

    def variants_of(study: StudyEntry) -> Iterator[VariantResults]:
        problems = problems_of(study)
        for variant in study.variants:
            yield VariantResults(
                entry=variant,
                problem=problems[variant.problem],
                runs=runs.of(study, variant).sort_index(),
                rounds=rounds.of(study, variant),
                unfinished=unfinished.of(study, variant),
                results=results,
            )

    manifest = results.manifest
    slugs = study_slugs(manifest)
    return [
        StudyResults(study, slugs[study.name], list(variants_of(study)), manifest.note)
        for study in manifest.studies
    ]
