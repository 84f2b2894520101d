"""Stored results as the tables, figures and claims see them: studies, each of a few variants."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import pandas as pd
from numpy.typing import NDArray

from fedrepro.analysis.clients import mean_of, validation_accuracies
from fedrepro.analysis.measuring import measures, mixing_steps, on_validation
from fedrepro.analysis.metrics import ACCURACY, MEAN_ACCURACY, Metric, metric_of
from fedrepro.analysis.names import settings_text, slugs
from fedrepro.analysis.problems import Problem, problems_of
from fedrepro.analysis.results import Results
from fedrepro.analysis.scores import Scores, read_scores
from fedrepro.analysis.text import counted, sentences
from fedrepro.store.manifest import DataEntry, RunEntry, StudyEntry, VariantEntry

Details = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class VariantResults:
    """One label of a study, over its seeds."""

    entry: VariantEntry
    problem: Problem
    runs: pd.DataFrame
    """Its rows of runs.csv, indexed by seed."""
    rounds: pd.DataFrame
    unfinished: pd.DataFrame
    """The rounds of its other runs, as far as they have got."""
    results: Results

    @property
    def label(self) -> str:
        return self.entry.label

    @property
    def name(self) -> str:
        """Its label, with any of the study's settings that it changes behind that label."""
        overrides = settings_text(self.entry.overrides)
        return f"{self.label} ({overrides})" if overrides else self.label

    @property
    def own_overrides(self) -> str:
        """Those of its overrides that the name of its problem does not give, as text."""
        posed = self.problem.entry.settings
        return settings_text({k: v for k, v in self.entry.overrides.items() if k not in posed})

    @property
    def data(self) -> DataEntry:
        return self.problem.study.data_of(self.entry)

    def at(self, seeds: set[int]) -> Self:
        """Return it with just the runs of these seeds."""
        if seeds == self.statuses.keys():
            return self
        return replace(
            self,
            runs=self.runs[self.runs.index.isin(seeds)],
            rounds=self.rounds[self.rounds["seed"].isin(seeds)],
            unfinished=self.unfinished[self.unfinished["seed"].isin(seeds)],
        )

    def __getitem__(self, column: str) -> "pd.Series[float]":
        """Return a column of runs.csv by seed, for the seeds that have it."""
        return self.runs[column].dropna().astype(float)

    @cached_property
    def statuses(self) -> dict[int, str]:
        return dict(zip(self.runs.index, self.runs["status"], strict=True))

    def seeds(self, *statuses: str) -> list[int]:
        return [seed for seed, status in self.statuses.items() if status in statuses]

    @property
    def has_ended(self) -> bool:
        return not self.seeds("pending", "failed")

    def arrays(self, seed: int) -> Details:
        return self.results.details(str(self.runs.at[seed, "key"]))

    @cached_property
    def classes(self) -> list[str]:
        return [str(name) for name in self.arrays(self.seeds("finished")[0])["classes"]]

    @cached_property
    def scores(self) -> dict[int, dict[str, Scores]]:
        """The scores by seed and site, for the runs that have them."""
        found = {}
        for seed in self.seeds("finished"):
            run = self.results.ended[str(self.runs.at[seed, "key"])]
            scores = read_scores(run, self.data.test_sites, self.entry.has_personal_models)
            if scores:
                found[seed] = scores
        return found

    def outcomes(self, metric: Metric) -> "pd.Series[float]":
        """Return the metric on the test set, for each seed whose run has ended."""
        if metric not in self.known_outcomes:
            self.known_outcomes[metric] = self.as_outcomes(self.runs, metric)
        return self.known_outcomes[metric]

    @cached_property
    def known_outcomes(self) -> dict[Metric, "pd.Series[float]"]:
        """Every table asks for them again."""
        return {}

    def validated(self, metric: Metric) -> "pd.Series[float]":
        """Return the same on the validation split."""
        return self.as_outcomes(self.on_validation, metric)

    def as_outcomes(self, runs: pd.DataFrame, metric: Metric) -> "pd.Series[float]":
        values = self.measured(runs, metric)
        diverged = self.seeds("diverged")
        if metric.if_diverged is not None and diverged:
            values[diverged] = metric.if_diverged
        if metric.needs_every_run and values[self.seeds("finished", "diverged")].isna().any():
            return values.iloc[:0]
        return values.dropna()

    def measured(self, runs: pd.DataFrame, metric: Metric) -> "pd.Series[float]":
        column = metric.column
        if metric is MEAN_ACCURACY and self.phase == "warmup":
            column = ACCURACY.column  # It has its last accuracy in every round.
        return metric.scale * runs[column].astype(float)

    def lacking(self, metric: Metric) -> list[int]:
        """Return the seeds whose runs finished without a value that its mean needs."""
        if not metric.needs_every_run:
            return []
        values = self.measured(self.runs, metric)
        return [seed for seed in self.seeds("finished") if pd.isna(values[seed])]

    def is_validated(self, metric: Metric) -> bool:
        """Whether each finished run has the metric on the validation split."""
        values = self.measured(self.on_validation, metric)
        return bool(values[self.seeds("finished")].notna().all())

    @cached_property
    def on_validation(self) -> pd.DataFrame:
        """Its rows of runs.csv, as they would be with the validation split for a test set."""
        measured = {}
        for seed in self.seeds("finished", "diverged"):
            diverged = self.statuses[seed] == "diverged"
            rounds = on_validation(self.rounds[self.rounds["seed"] == seed], self.problem)
            measured[seed] = measures(rounds, diverged, self.entry, self.problem)
        for seed in self.seeds("finished"):
            measured[seed]["client_accuracy"] = mean_of(validation_accuracies(self.arrays(seed)))
        return pd.DataFrame(measured).T.reindex(self.runs.index, columns=self.runs.columns)

    def details(self, name: str) -> Iterator[tuple[int, Details]]:
        """Yield the seed and the arrays of each finished run that has the array `name`."""
        for seed in self.seeds("finished"):
            if name in (arrays := self.arrays(seed)) and arrays[name].size:
                yield seed, arrays

    def curves(self, phase: str, column: str = "accuracy") -> pd.DataFrame:
        """Return rounds × seeds. Diverged runs are left out, unless no other has finished."""
        seeds = self.seeds("finished") or self.seeds("diverged")
        rows = self.rounds[(self.rounds["phase"] == phase) & self.rounds["seed"].isin(seeds)]
        return having(rows, column).pivot(index="round", columns="seed", values=column)

    def curves_so_far(self, phase: str, column: str = "accuracy") -> list["pd.Series[float]"]:
        """Return the curve of each unfinished run that has come to this phase."""
        rows = having(self.unfinished[self.unfinished["phase"] == phase], column)
        return [run.set_index("round")[column] for _, run in rows.groupby("seed")]

    def has_curves(self, phase: str) -> bool:
        return not self.curves(phase).empty or bool(self.curves_so_far(phase))

    @property
    def mixing_epochs(self) -> list[int]:
        """The epochs of its warm-up at which it mixes, or at which a rival does."""
        period = None if self.entry.rounds else self.problem.mixing_period(self.entry)
        rows = pd.concat([self.rounds, self.unfinished])
        epochs = sorted(set(rows.loc[rows["phase"] == "warmup", "round"]))
        return mixing_steps(epochs, period) if period else []

    @cached_property
    def phase(self) -> str:
        """The last phase that any of its runs came to."""
        phases = {*self.rounds["phase"], *self.unfinished["phase"]}
        return "train" if "train" in phases else "warmup"

    @property
    def swept(self) -> str:
        return ", ".join(map(str, self.entry.sweep.values()))

    @cached_property
    def trouble(self) -> str:
        """The runs that have not finished, such as `1 diverged at round 4, 2 pending`."""
        at = ", ".join(f"{round:.0f}" for round in sorted(set(self["diverged_round"])))
        states = {"diverged": f"diverged at round {at}", "failed": "failed", "pending": "pending"}
        counts = {words: len(self.seeds(status)) for status, words in states.items()}
        return ", ".join(f"{count} {words}" for words, count in counts.items() if count)

    @property
    def progress(self) -> str:
        finished = len(self.seeds("finished"))
        return f"{finished} of {len(self.runs)}; {self.trouble}" if self.trouble else str(finished)


def having(rounds: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return the rounds that have a value in this column, which perhaps no run has counted."""
    rows = rounds.reindex(columns=["seed", "round", column])
    return rows.astype({column: float}).dropna(subset=column)


@dataclass(frozen=True, eq=False)
class StudyResults:
    """A study's results: all of them, or those that one table or figure shows."""

    entry: StudyEntry
    slug: str
    """The name as a part of file names."""
    variants: list[VariantResults]
    note: str

    def only(self, runs: list[RunEntry]) -> Self:
        """Return it with just these runs, and with its variants in their order."""
        seeds: dict[str, set[int]] = {}
        for run in runs:
            seeds.setdefault(run.label, set()).add(run.seed)
        by_label = {variant.label: variant for variant in self.variants}
        return replace(self, variants=[by_label[label].at(seeds[label]) for label in seeds])

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def target(self) -> float | None:
        return self.entry.settings.get("target")

    @cached_property
    def metric(self) -> Metric:
        return metric_of(self.entry.settings)

    @property
    def description(self) -> str:
        settings = self.entry.settings
        data = "; ".join(dict.fromkeys(data.dataset for data in self.entry.data_sets))
        schedule = counted(settings["rounds"], "round")
        seeds = counted(len({run.seed for run in self.entry.runs}), "seed")
        return f"{data}, {settings['model']}, {schedule}, {seeds}"

    @property
    def reduction(self) -> str:
        """How it departs from the paper. A study of a user's own does not stand for the paper's."""
        changes = "; ".join(self.entry.reductions)
        return f"Not the paper's settings ({changes})." if changes and not self.entry.own else ""

    @property
    def precision(self) -> str:
        """Say which of its runs are in bfloat16, if any are. Both papers train in float32."""
        variants = self.entry.variants
        mixed = [
            variant.label
            for variant in variants
            if (self.entry.settings | variant.changes).get("precision") == "bfloat16"
        ]
        if len(mixed) == len(variants):
            return "in bfloat16"
        return f"with {', '.join(mixed)} in bfloat16" if mixed else ""

    @property
    def remarks(self) -> str:
        precision = f"Trained {self.precision}." if self.precision else ""
        return sentences(self.entry.note, self.reduction, precision, self.overlap)

    @property
    def caveat(self) -> str:
        return sentences(self.note, self.remarks)

    @cached_property
    def overlap(self) -> str:
        """ISIC's published split puts photographs of one lesion on both sides."""
        if not any(variant.data.splits_lesions for variant in self.variants):
            return ""
        share = "some"
        if first := self.first_with("shared_lesions"):
            share = f"{100 * first.arrays['shared_lesions']:.0f} %"
        return f"The split is by image: {share} of the test images show a lesion from training."

    def find(self, method: str, **changes: Any) -> VariantResults | None:
        """Return the variant that is `method` with just these changes, whatever its label."""
        for variant in self.variants:
            if (variant.entry.method, variant.entry.changes) == (method, changes):
                return variant
        return None

    def first_with(self, array: str) -> "OneRun | None":
        """Return the first finished run that has this array."""
        for variant in self.variants:
            for seed, arrays in variant.details(array):
                return OneRun(variant, seed, arrays)
        return None


@dataclass(frozen=True)
class OneRun:
    variant: VariantResults
    seed: int
    arrays: Details

    @property
    def name(self) -> str:
        return f"{self.variant.label}, seed {self.seed}"


@lru_cache(maxsize=1)
def studies(results: Results) -> list[StudyResults]:
    """Every stage gets the same objects, and so finds what an earlier one has worked out."""
    entries = results.manifest.studies
    runs = dict(iter(results.runs.set_index("seed").groupby(["study", "label"])))
    rounds = dict(iter(results.rounds.groupby(["study", "label"])))
    unfinished = dict(iter(results.unfinished.groupby(["study", "label"])))
    no_rounds, none_unfinished = results.rounds.iloc[:0], results.unfinished.iloc[:0]

    def variants(study: StudyEntry) -> list[VariantResults]:
        problems = problems_of(study)
        return [
            VariantResults(
                variant,
                problems[variant.problem],
                runs[study.name, variant.label].sort_index(),
                rounds.get((study.name, variant.label), no_rounds),
                unfinished.get((study.name, variant.label), none_unfinished),
                results,
            )
            for variant in study.variants
        ]

    return [
        StudyResults(entry, slug, variants(entry), results.manifest.note)
        for entry, slug in zip(entries, slugs([entry.name for entry in entries]), strict=True)
    ]
