"""Stored results as the tables, figures and claims see them: studies, each of a few variants."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from fedrepro.analysis.metrics import CHOICES, Metric, on_validation
from fedrepro.analysis.names import slugs, sweeps_of
from fedrepro.analysis.results import Results
from fedrepro.analysis.scores import Scores, Sites, read_scores
from fedrepro.analysis.text import counted, sentences
from fedrepro.store.manifest import StudyEntry

Details = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class VariantResults:
    """One label of a study, over its seeds."""

    label: str
    method: str
    changes: dict[str, Any]
    sweep: dict[str, Any]
    runs: pd.DataFrame
    """Its rows of runs.csv, indexed by seed."""
    rounds: pd.DataFrame
    unfinished: pd.DataFrame
    """The rounds of its other runs, as far as they have got."""
    results: Results
    test_sites: Sites

    def __getitem__(self, column: str) -> "pd.Series[float]":
        """A column of runs.csv by seed, for the seeds that have it."""
        return self.runs[column].dropna().astype(float)

    def seeds(self, *statuses: str) -> list[int]:
        return self.runs.index[self.runs["status"].isin(statuses)].tolist()

    def arrays(self, seed: int) -> Details:
        return self.results.details(str(self.runs.at[seed, "key"]))

    @cached_property
    def classes(self) -> list[str]:
        return [str(name) for name in self.arrays(self.seeds("finished")[0])["classes"]]

    @cached_property
    def scores(self) -> dict[int, dict[str, Scores]]:
        """By seed and site, for the runs that have them."""
        keys = {seed: str(self.runs.at[seed, "key"]) for seed in self.seeds("finished")}
        found = {s: read_scores(self.results.folder, k, self.test_sites) for s, k in keys.items()}
        return {seed: scores for seed, scores in found.items() if scores}

    def own(self, metric: Metric) -> Metric:
        """A method that ends with its warm-up has that last accuracy in every round."""
        is_level = metric == CHOICES["mean_accuracy"] and self.phase == "warmup"
        return CHOICES["accuracy"] if is_level else metric

    def values(self, metric: Metric) -> "pd.Series[float]":
        return self[self.own(metric).column] * metric.scale

    def outcomes(self, metric: Metric) -> "pd.Series[float]":
        """By seed. Leaving out a diverged run would flatter its method, so it counts as 0."""
        lost = pd.Series(0, self.seeds("diverged") if metric.sign > 0 else [], dtype=float)
        return self.values(metric).combine_first(lost)

    def validated(self, metric: Metric, budget: int) -> "pd.Series[float]":
        """The same on the validation split."""
        values = {
            seed: on_validation(self.own(metric), rounds, run, budget)
            for seed, run in self.runs.iterrows()
            if len(rounds := self.rounds[self.rounds["seed"] == seed])
        }
        return pd.Series(values, dtype=float)

    def details(self, name: str) -> Iterator[tuple[int, Details]]:
        """The seed and arrays of each finished run that has the array `name`."""
        for seed in self.seeds("finished"):
            if name in (arrays := self.arrays(seed)) and arrays[name].size:
                yield seed, arrays

    def curves(self, phase: str, column: str = "accuracy") -> pd.DataFrame:
        """Rounds × seeds. Diverged runs are left out, unless no other has finished."""
        seeds = self.seeds("finished") or self.seeds("diverged")
        rows = self.rounds[(self.rounds["phase"] == phase) & self.rounds["seed"].isin(seeds)]
        return rows.dropna(subset=column).pivot(index="round", columns="seed", values=column)

    def curves_so_far(self, phase: str, column: str = "accuracy") -> list["pd.Series[float]"]:
        """That of each unfinished run that has come to this phase."""
        rows = self.unfinished[self.unfinished["phase"] == phase].dropna(subset=column)
        return [run.set_index("round")[column] for _, run in rows.groupby("seed")]

    def has_curves(self, phase: str) -> bool:
        return not self.curves(phase).empty or bool(self.curves_so_far(phase))

    @property
    def phase(self) -> str:
        """The last phase that any of its runs came to."""
        phases = {*self.rounds["phase"], *self.unfinished["phase"]}
        return "train" if "train" in phases else "warmup"

    @property
    def swept(self) -> str:
        return ", ".join(map(str, self.sweep.values()))

    @property
    def trouble(self) -> str:
        """The runs that have not finished, such as `1 diverged at round 4, 2 pending`."""
        at = ", ".join(f"{each:.0f}" for each in sorted(set(self["diverged_round"])))
        states = {"diverged": f"diverged at round {at}", "failed": "failed", "pending": "pending"}
        counts = {words: len(self.seeds(status)) for status, words in states.items()}
        return ", ".join(f"{count} {words}" for words, count in counts.items() if count)

    @property
    def progress(self) -> str:
        finished = len(self.seeds("finished"))
        return f"{finished} of {len(self.runs)}; {self.trouble}" if self.trouble else str(finished)


@dataclass(frozen=True)
class Grid:
    """A sweep whose value is chosen on the validation split."""

    metric: Metric
    values: dict[VariantResults, "pd.Series[float]"]

    @cached_property
    def chosen(self) -> VariantResults | None:
        """None until all of its runs have ended."""
        if any(each.seeds("pending", "failed") for each in self.values):
            return None
        means = pd.Series([each.mean() for each in self.values.values()], dtype=float)
        return list(self.values)[self.metric.leaders(means).argmax()]


@dataclass(frozen=True, eq=False)
class StudyResults:
    entry: StudyEntry
    slug: str
    """The name as a part of file names."""
    variants: list[VariantResults]
    note: str

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def target(self) -> float | None:
        return self.entry.settings.get("target")

    @property
    def description(self) -> str:
        settings = self.entry.settings
        schedule = counted(settings["rounds"], "round")
        seeds = counted(len({run.seed for run in self.entry.runs}), "seed")
        return f"{self.entry.dataset}, {settings['model']}, {schedule}, {seeds}"

    @property
    def reduction(self) -> str:
        """Nothing for a study of a user's own, which does not stand for the paper's."""
        changes = "; ".join(self.entry.reductions)
        return f"Not the paper's settings ({changes})." if changes and not self.entry.own else ""

    @property
    def adapted(self) -> list[str]:
        """The labels of the methods that were made for another scenario of labels."""
        return list(dict.fromkeys(run.label for run in self.entry.runs if run.adapted))

    @property
    def precision(self) -> str:
        """Say which of its runs are in bfloat16, if any are. Both papers train in float32."""
        mixed = [
            variant.label
            for variant in self.variants
            if (self.entry.settings | variant.changes).get("precision") == "bfloat16"
        ]
        if len(mixed) == len(self.variants):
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
        data = self.entry.dataset
        if self.entry.own_images or "ISIC 2018" not in data or "by lesion" in data:
            return ""
        found = (arrays["shared_lesions"] for *_, arrays in self.runs_with("shared_lesions"))
        share = next((f"{100 * share:.0f} %" for share in found), "some")
        return f"The split is by image: {share} of the test images show a lesion from training."

    def find(self, method: str, **changes: Any) -> VariantResults | None:
        """The variant that is `method` with just these changes, whatever its label."""
        found = (each for each in self.variants if (each.method, each.changes) == (method, changes))
        return next(found, None)

    def mixing_epochs(self, variant: VariantResults) -> list[int]:
        """Those of the residual connection's anchors: the warm-up's steps 1, 6, 11 and so on."""
        residual = (each.changes for each in self.variants if each.method == "fedavg-residual")
        period = (self.entry.settings | next(residual, {})).get("connect_every", 5)
        # With several labelled clients, a step is a round of many epochs.
        rows = pd.concat([variant.rounds, variant.unfinished])
        return sorted(set(rows.loc[rows["phase"] == "warmup", "round"]))[1::period]

    def at_mixing(self, variant: VariantResults) -> pd.DataFrame:
        return variant.curves("warmup").filter(self.mixing_epochs(variant), axis=0)

    @property
    def metric(self) -> Metric:
        return CHOICES[self.entry.settings.get("metric", "accuracy")]

    def outcomes(self, variant: VariantResults | None) -> "pd.Series[float]":
        return variant.outcomes(self.metric) if variant else pd.Series(dtype=float)

    def labelled(self, labels: list[str]) -> list[VariantResults]:
        return [each for each in self.variants if each.label in labels]

    @cached_property
    def grids(self) -> dict[str, Grid]:
        def grid(labels: list[str], metric: Metric) -> Grid:
            values = {
                each: each.validated(metric, (self.entry.settings | each.changes)["rounds"])
                for each in self.labelled(labels)
            }
            # The first release's runs have only their accuracy there.
            lacks_it = any(each.hasnans for each in values.values())
            plain = CHOICES["accuracy"]
            return grid(labels, plain) if lacks_it and metric != plain else Grid(metric, values)

        return {name: grid(labels, self.metric) for name, labels in self.entry.tuned.items()}

    @cached_property
    def entrants(self) -> dict[str, VariantResults | None]:
        """The methods by name. A tuned sweep is there once, at its chosen value."""
        return {
            name: self.grids[name].chosen if name in self.grids else self.labelled(labels)[0]
            for name, labels in self.entry.entrants.items()
        }

    @property
    def baseline(self) -> str | None:
        """Its name among the entrants."""
        named = self.entry.entrants.items()
        return next((name for name, labels in named if {*labels} & {*self.entry.baseline}), None)

    @property
    def baseline_label(self) -> str:
        variant = self.entrants.get(self.baseline or "")
        return variant.label if variant else self.baseline or ""

    @property
    def compared(self) -> list[VariantResults]:
        """The variants to draw side by side. A sweep has a figure of its own for the others."""
        named = self.entrants.items()
        return [each for name, each in named if each and (name in self.grids or not each.sweep)]

    def having(self, column: str) -> list[VariantResults]:
        """Those of them that have this column of runs.csv."""
        return [each for each in self.compared if len(each[column])]

    @property
    def sweeps(self) -> dict[str, list[VariantResults]]:
        """The variants of each sweep, by its name in files."""
        return {name: self.labelled(labels) for name, labels in sweeps_of(self.entry).items()}

    def runs_with(self, array: str, method: str = "") -> Iterator[tuple[str, int, Details]]:
        """The label, seed and arrays of each run with this array. Plain `method`'s come first."""
        plainest = sorted(self.variants, key=lambda v: (v.method != method, len(v.changes)))
        for variant in plainest if method else self.variants:
            yield from ((variant.label, *run) for run in variant.details(array))


def studies(results: Results) -> list[StudyResults]:
    entries = results.manifest.studies
    runs = dict(iter(results.runs.set_index("seed").groupby(["study", "label"])))
    rounds = dict(iter(results.rounds.groupby(["study", "label"])))
    unfinished = dict(iter(results.unfinished.groupby(["study", "label"])))

    def variants(study: StudyEntry) -> list[VariantResults]:
        return [
            VariantResults(
                run.label,
                run.method,
                run.changes,
                run.sweep,
                runs[study.name, run.label].sort_index(),
                rounds.get((study.name, run.label), results.rounds.iloc[:0]),
                unfinished.get((study.name, run.label), results.unfinished.iloc[:0]),
                results,
                study.test_sites,
            )
            for run in {run.label: run for run in study.runs}.values()
        ]

    return [
        StudyResults(entry, slug, variants(entry), results.manifest.note)
        for entry, slug in zip(entries, slugs([entry.name for entry in entries]), strict=True)
    ]
