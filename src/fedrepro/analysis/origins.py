"""Says where a folder's runs came from, and with what software and hardware they were trained."""

import pandas as pd

from fedrepro.analysis.stored_results import StoredResults
from fedrepro.analysis.text import counted
from fedrepro.store.record import TrainingRecord

HEADINGS = {
    "version": "fedrepro",
    "commit": "Commit",
    "libraries": "Libraries",
    "hardware": "Hardware",
    "device": "Device",
    "precision": "Precision",
    "threads": "Threads",
}
"""These columns of runs.csv are shown, under these headings."""
MOST_MINUTES = 120
"""A longer time is given in hours."""


def provenance(results: StoredResults) -> dict[str, list[str]]:
    """Return the facts of the ended runs, as some lines under each heading."""
    runs = results.runs[results.runs["seconds"].notna()].drop_duplicates("key")
    facts = {}
    # A published folder names no configuration, and its readers may not have that file.
    if results.manifest.config:
        facts["Command"] = [results.manifest.command]
    for column, heading in HEADINGS.items():
        lines = distinct_values(runs, column)
        if lines:
            facts[heading] = lines
    facts["Time in runs"] = [
        f"{duration_text(runs['seconds'].sum())} in {counted(len(runs), 'distinct run')}",
        "a shared warm-up counts again in each run that starts from it",
    ]
    return facts


def distinct_values(runs: pd.DataFrame, column: str) -> list[str]:
    """Return each value of a column, with the number of runs that have it unless all do."""
    lines = []
    for value, count in runs[column].replace("", None).value_counts().items():
        if count == len(runs):
            lines.append(str(value))
        else:
            lines.append(f"{value} ({counted(count, 'run')})")
    return lines


def duration_text(seconds: float) -> str:
    minutes = seconds / 60
    return f"{minutes:.1f} minutes" if minutes < MOST_MINUTES else f"{minutes / 60:.1f} hours"


def runs_by_origin(results: StoredResults) -> dict[str, dict[str, list[str]]]:
    """List the ended runs by origin and by study. The result is empty if all were trained here."""
    records = {key: run.record for key, run in results.ended.items()}
    if not any(record.source or record.started_from for record in records.values()):
        return {}
    runs = results.runs[results.runs["key"].isin(records)]
    origins = runs["key"].map(lambda key: origin_text(records[key]))
    listing: dict[str, dict[str, list[str]]] = {}
    for (origin, study), group in runs.groupby([origins, "study"], sort=False):
        listing.setdefault(str(origin), {})[str(study)] = run_lines(group)
    return listing


def origin_text(record: TrainingRecord) -> str:
    source = f"From {record.source}" if record.source else "Trained here"
    parts = [source]
    if record.provenance.commit:
        parts.append(f"at commit {record.provenance.commit}")
    parts += [f"from a state in {folder}" for folder in record.started_from]
    return ", ".join(parts)


def run_lines(runs: pd.DataFrame) -> list[str]:
    """Name runs in lines such as `FedCor; Rand (seeds 1–3)`, one for each set of seeds."""
    labels_by_seeds: dict[str, list[str]] = {}
    for label, seeds in runs.groupby("label", sort=False)["seed"]:
        labels_by_seeds.setdefault(seeds_text(seeds.tolist()), []).append(str(label))
    return [f"{'; '.join(labels)} ({seeds})" for seeds, labels in labels_by_seeds.items()]


def seeds_text(seeds: list[int]) -> str:
    """Return seeds as text, such as `seeds 1–3, 7`."""
    spans: list[list[int]] = []
    for seed in sorted(seeds):
        if spans and seed == spans[-1][-1] + 1:
            spans[-1].append(seed)
        else:
            spans.append([seed])
    noun = "seeds" if len(seeds) > 1 else "seed"
    return f"{noun} {', '.join(map(span_text, spans))}"


def span_text(span: list[int]) -> str:
    return f"{span[0]}–{span[-1]}" if len(span) > 1 else str(span[0])
