"""Compact copies of results folders, fit for version control, and one page over all of them."""

from pathlib import Path
from urllib.parse import quote

from fedrepro.analysis.collect import collect
from fedrepro.analysis.figures import write_figures
from fedrepro.analysis.report import provenance, write_report
from fedrepro.analysis.results import (
    ROUNDS,
    RUNS,
    Results,
    load_results,
    write_frame,
    write_unfinished,
)
from fedrepro.analysis.tables import write_tables
from fedrepro.analysis.text import counted, for_markdown
from fedrepro.errors import InputError
from fedrepro.files import copy_file, write_text
from fedrepro.privacy import without_paths
from fedrepro.store.folder import (
    PUBLISHED,
    ResultsFolder,
    details_file,
    reserve,
    scores_file,
    write_records,
)
from fedrepro.store.integrity import Record
from fedrepro.store.manifest import is_results_folder

HEADING = "# Published results\n\n`fedrepro publish` writes this page from the folders here.\n"
JOINING = """Each folder has a report of its own. For one report over several, with no training,
give `fedrepro report` a file that lists their studies, and `--reuse results/published`.
The scale `all-published` is that file for the folders that come with fedrepro.
"""


def publish(folder: Path) -> Path:
    """Copy the stored results without the paths of logs, and build all else from the copy."""
    results, folder = load_results(folder), folder.resolve()
    if folder.parent.name == PUBLISHED:
        raise InputError(f"{folder} is published already. `fedrepro report` rebuilds it.")
    target = folder.parent / PUBLISHED / folder.name
    reserve(target)
    held = ResultsFolder(folder)
    keys = list(filter(held.from_tables, held.collected))  # so no bad copy replaces a good one
    if lost := set(ResultsFolder(target).keys) - set(keys):
        raise InputError(
            f"{target} holds {counted(len(lost), 'run')} that {folder} lacks, and was left as it "
            "is. To replace it, move or delete it first."
        )
    results.manifest.model_copy(update={"config": ""}).write(target)
    for key in keys:
        copy_file(details_file(folder, key), details_file(target, key))
        scores_file(target, key).unlink(missing_ok=True)
        if scores_file(folder, key).exists():
            copy_file(scores_file(folder, key), scores_file(target, key))
    (target / "details").mkdir(exist_ok=True)
    write_frame(target / "rounds.csv.gz", results.rounds, ROUNDS)
    write_records(target, {key: _without_paths(held.collected[key]) for key in keys})
    write_frame(target / "runs.csv", results.runs.assign(log=""), RUNS)
    write_unfinished(target, results.unfinished)
    collect(target, target / "no cache")  # an older folder may have paths, or lack a column
    write_tables(target)
    write_figures(target)
    write_report(target)
    refresh_overview(target)
    return target


def _without_paths(record: Record) -> Record:
    """Own code may lie outside the project or read from there. No file matches what stands in."""

    def is_outside(name: str) -> bool:
        return name.startswith(("/", "..", "$"))

    record = record | {"settings": without_paths(record["settings"])}
    if "place" not in record:
        return record
    place = ["elsewhere" if is_outside(name) else name for name in record["place"]]
    reads = dict(
        ("elsewhere", "") if is_outside(each[0]) else each
        for each in record.get("reads", {}).items()
    )
    return record | {"place": place, "reads": reads}


def refresh_overview(folder: Path) -> None:
    """Write the page over all published folders again, if this is one of them."""
    parent = folder.resolve().parent
    if parent.name == PUBLISHED and (folder / "rounds.csv.gz").exists():
        page = parent / "README.md"
        if page.exists() and not HEADING.encode().startswith(page.read_bytes()[: len(HEADING)]):
            print(f"{page} is not the page that fedrepro writes, and was left as it is.")
        else:
            write_text(page, overview(parent))


def overview(parent: Path) -> str:
    """Where each published folder came from. Pieces of one study must be judged together."""
    folders = [load_results(path) for path in sorted(parent.iterdir()) if is_results_folder(path)]
    return "\n".join([HEADING, JOINING, *map(_origin, folders)])


def _origin(results: Results) -> str:
    statuses = results.runs.drop_duplicates("key")["status"].value_counts()
    facts = {"Distinct runs": [f"{count} {status}" for status, count in statuses.items()]}
    lines = [
        f"- {name}: {for_markdown('; '.join(values))}"
        for name, values in (facts | provenance(results)).items()
    ]
    link = quote(results.folder.name)
    links = f"[Report]({link}/report.html), [claims]({link}/tables/claims.md)"
    return "\n".join([f"### {for_markdown(results.folder.name)}", "", links, "", *lines, ""])
