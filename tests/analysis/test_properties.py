"""What must hold of any study, shown on made-up ones with runs of every kind."""

from dataclasses import dataclass, field, replace
from math import isnan, nan

import numpy as np
import pytest
from analysis.made_up import FAILED, STUDY, MadeUp

ROUNDS, SEEDS = 20, [1, 2, 3]
METRICS = ["accuracy", "mean_accuracy", "rounds_to_target"]
HEADINGS = dict(zip(METRICS, ["Last round (%)", "Mean over rounds (%)", "Rounds"], strict=True))


@dataclass(frozen=True)
class Drawn:
    """A study, and what becomes of each of its runs. Its `threads` tell the entries apart."""

    seed: int
    settings: dict
    entries: list
    mishaps: dict = field(default_factory=dict)
    """For a run's identity: FAILED, "diverged", or the accuracy that it loses."""

    @property
    def metric(self):
        return self.settings["metric"]

    def curve(self, run, split):
        """The copy of the baseline, with 2 threads, has the baseline's."""
        entry, sweep, seed = identity(run)
        entry = 1 if entry == 2 else entry
        rng = np.random.default_rng([self.seed, entry, seed, split, *(int(100 * v) for v in sweep)])
        rise = 1 - np.exp(-np.arange(2 * ROUNDS + 1) / rng.uniform(2, 9))
        noisy = 0.1 + rng.uniform(0.45, 0.7) * rise + rng.normal(0, 0.04, len(rise))
        curve = noisy.clip(0, 1).round(2)[: run.rounds + 1]
        return np.where(np.arange(len(curve)) % run.evaluate_every, nan, curve)

    def outcome(self, run):
        mishap = self.mishaps.get(identity(run), 0)
        if mishap is FAILED:
            return FAILED
        test, validation = self.curve(run, 0), self.curve(run, 1)
        if mishap == "diverged":
            return {
                "accuracy": test[:-1],
                "validation_accuracy": validation[:-1],
                "diverged": run.rounds,
            }
        return {"accuracy": (test - mishap).clip(0), "validation_accuracy": validation}

    def made_up(self, plan):
        baseline = next(entry["label"] for entry in self.entries if entry["threads"] == 1)
        study = STUDY | self.settings | {"methods": self.entries, "baseline": baseline}
        return MadeUp(plan(study), self.outcome)


def identity(run):
    return (
        run.changes.get("threads", 1),
        tuple(run.sweep[key] for key in sorted(run.sweep)),
        run.seed,
    )


def draw(seed, plan):
    rng = np.random.default_rng(seed)
    settings = {"metric": METRICS[seed % 3], "seeds": SEEDS, "validation": 0.1 * (seed % 2)}
    entries = [{"method": "random", "threads": n, "label": f"M{n}"} for n in (1, 2, 3, 4)]
    for entry in entries:
        entry["sweep"] = {"shards_per_client": [1, 2]}
    if settings["metric"] != "accuracy":  # More rounds may truly end better, and tables say so.
        entries[1] |= {"rounds": 2 * ROUNDS, "evaluate_every": int(rng.choice([1, 2]))}
    if settings["metric"] == "rounds_to_target":
        entries[1]["rounds"] = int(rng.choice([6, 2 * ROUNDS]))
    entries[2]["rounds"] = int(rng.choice([3, 12, 2 * ROUNDS]))
    entries[3]["sweep"] = entries[3]["sweep"] | {"lr": [0.01, 0.1]}
    drawn = Drawn(seed, settings, entries)
    study = STUDY | settings | {"methods": entries}
    rivals = [run for run in plan(study).manifest.runs if identity(run)[0] > 1]
    unlucky = rng.choice(len(rivals), 3, replace=False)
    mishaps = ["diverged", "diverged", FAILED if seed % 4 == 3 else 0.05]
    return replace(
        drawn, mishaps={identity(rivals[i]): m for i, m in zip(unlucky, mishaps, strict=True)}
    )


def mean_in(cell):
    first = cell.split()[0].rstrip(";")
    return float(first) if first[0].isdigit() and "failed" not in cell.partition(";")[0] else nan


def standing(made, metric):
    """Each variant's mean, rank, boldness and test, as the tables show them, by its identity."""
    name, heading = "s_target" if metric == "rounds_to_target" else "s_accuracy", HEADINGS[metric]
    means, bold = made.cells(name)[heading], made.bold(name)
    ranks, differences = made.cells("s_problems")["Mean rank"], made.differences()
    sign = -1 if metric == "rounds_to_target" else 1
    return {
        identity(run)[:2]: {
            "merit": sign * mean_in(means[run.label]),
            "rank": mean_in(ranks[run.row]),
            "bold": (run.label, heading) in bold,
            "test": differences.drop(columns="Baseline")
            .reindex([run.label])
            .iloc[0]
            .fillna("")
            .to_dict(),
        }
        for run in made.manifest.runs
    }


@pytest.fixture(params=range(6))
def drawn(request, plan):
    return draw(request.param, plan)


def test_a_copy_never_wins_and_a_worse_run_never_helps(drawn, plan):
    made = drawn.made_up(plan)
    before = standing(made, drawn.metric)
    for (entry, sweep), found in before.items():
        if entry == 2:
            assert found["test"]["Wins"] == 0
            assert found["test"]["Verdict"] != "better"
            assert not found["bold"] or before[1, sweep]["bold"]

    # The loss of the worst run would flatter its method most. A tuned one is not made to diverge,
    # as tuning would then rightly choose another value, which may test better.
    finished = made.results.runs.query("status == 'finished'").sort_values("final_accuracy")
    by_key = {run.key: identity(run) for run in made.manifest.runs}
    worst_first = [by_key[key] for key in finished["key"]]
    untuned = next(victim for victim in worst_first if victim[0] != 4)
    anyone = worst_first[np.random.default_rng(drawn.seed).integers(len(worst_first))]
    for victim, mishap in [(worst_first[0], FAILED), (untuned, "diverged"), (anyone, 0.2)]:
        worse = replace(drawn, mishaps=drawn.mishaps | {victim: mishap})
        was, now = before[victim[:2]], standing(worse.made_up(plan), drawn.metric)[victim[:2]]
        assert isnan(now["merit"]) or now["merit"] <= was["merit"]
        assert isnan(now["rank"]) or now["rank"] >= was["rank"]
        assert was["bold"] or not now["bold"]


def test_order_and_labels_change_no_number(drawn, plan):
    names = ["zeta", "Rand", "a, lr=1", "FedAvg upper bound"]
    entries = [
        entry | {"label": name, "sweep": {key: each[::-1] for key, each in entry["sweep"].items()}}
        for entry, name in zip(drawn.entries, names, strict=True)
    ]
    other = replace(drawn, entries=entries[::-1], settings=drawn.settings | {"seeds": SEEDS[::-1]})
    first, second = (standing(each.made_up(plan), drawn.metric) for each in (drawn, other))
    np.testing.assert_equal(first, second)
    assert any(not isnan(found["merit"]) for found in first.values())
