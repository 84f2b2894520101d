"""Stored results as the tables, figures and claims see them: studies, each of a few variants."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from fedrepro.analysis.names import slugs, sweeps_of
from fedrepro.analysis.results import Results
from fedrepro.analysis.text import counted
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

    def __getitem__(self, column: str) -> "pd.Series[float]":
        """A column of runs.csv by seed, for the seeds that have it."""
        return self.runs[column].dropna().astype(float)

    def seeds(self, *statuses: str) -> list[int]:
        return self.runs.index[self.runs["status"].isin(statuses)].tolist()

    def details(self, name: str) -> Iterator[tuple[int, Details]]:
        """The seed and arrays of each finished run that has the array `name`."""
        for seed in self.seeds("finished"):
            arrays = self.results.details(str(self.runs.at[seed, "key"]))
            if name in arrays and arrays[name].size:
                yield seed, arrays

    def curves(self, phase: str, column: str = "accuracy") -> pd.DataFrame:
        """Rounds × seeds. Diverged runs are left out, unless no other has finished."""
        seeds = self.seeds("finished") or self.seeds("diverged")
        rows = self.rounds[(self.rounds["phase"] == phase) & self.rounds["seed"].isin(seeds)]
        return rows.dropna(subset=column).pivot(index="round", columns="seed", values=column)

    def curves_so_far(self, phase: str) -> list["pd.Series[float]"]:
        """The accuracy of each unfinished run that has come to this phase."""
        rows = self.unfinished[self.unfinished["phase"] == phase].dropna(subset="accuracy")
        return [run.set_index("round")["accuracy"] for _, run in rows.groupby("seed")]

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
        changes = "; ".join(self.entry.reductions)
        return f"Not the paper's settings ({changes})." if changes else ""

    @property
    def caveat(self) -> str:
        return " ".join(filter(None, (self.note, self.reduction, self.overlap)))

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
    def compared(self) -> list[VariantResults]:
        """The variants to show side by side. Those of a sweep have a figure of their own."""
        return [each for each in self.variants if not each.sweep]

    def having(self, column: str) -> list[VariantResults]:
        """Those of them that have this column of runs.csv."""
        return [each for each in self.compared if len(each[column])]

    @property
    def sweeps(self) -> dict[str, list[VariantResults]]:
        """The variants of each sweep, by its name in files."""
        by_label = {each.label: each for each in self.variants}
        groups = sweeps_of(self.entry).items()
        return {name: [by_label[label] for label in labels] for name, labels in groups}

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
            )
            for run in {run.label: run for run in study.runs}.values()
        ]

    return [
        StudyResults(entry, slug, variants(entry), results.manifest.note)
        for entry, slug in zip(entries, slugs([entry.name for entry in entries]), strict=True)
    ]
