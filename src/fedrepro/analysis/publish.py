"""Compact copies of results folders, fit for version control, and one page over all of them."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from fedrepro.analysis.collect import latest_runs, write_long_tables
from fedrepro.analysis.exhibits import tables_of
from fedrepro.analysis.figures import write_figures
from fedrepro.analysis.instructions import instructions
from fedrepro.analysis.report import provenance, write_report
from fedrepro.analysis.results import Results, load_results
from fedrepro.analysis.tables import write_tables
from fedrepro.analysis.text import counted, for_markdown
from fedrepro.errors import Damaged, InputError
from fedrepro.files import write_text
from fedrepro.privacy import without_paths
from fedrepro.store.code import replace_code
from fedrepro.store.drafts import replaced_whole
from fedrepro.store.folder import PUBLISHED, UNFINISHED, ResultsFolder, is_published
from fedrepro.store.manifest import Manifest, is_results_folder
from fedrepro.store.record import TrainingRecord
from fedrepro.store.sealed import EndedRun

HEADING = "# Published results\n\n`fedrepro publish` writes this page from the folders here.\n"
JOINING = """Each folder has a report of its own. For one report over several, with no training,
give `fedrepro report` a file that lists their studies, and `--reuse results/published`.
The scale `all-published` is that file for the folders that come with fedrepro.
"""


def publish(folder: Path, code: dict[Path, bytes] | None = None) -> Path:
    """Copy the folder's runs without any path of this machine, and build all else from the copy.

    `code` has the files for its folder code/, if it is to have one.
    """
    manifest = Manifest.read(folder).without_paths().model_copy(update={"config": ""})
    folder = folder.resolve()
    if is_published(folder):
        raise InputError(f"{folder} is published already. `fedrepro report` rebuilds it.")
    target = folder.parent / PUBLISHED / folder.name
    runs = list(latest_runs(ResultsFolder(folder), manifest))
    with replaced_whole(target) as draft:
        ResultsFolder(target).reserve()
        ended = {run.key for run in runs if isinstance(run, EndedRun)}
        check_nothing_is_lost(ResultsFolder(target), ended, manifest)
        copy = ResultsFolder(draft)
        copy.upgrade()
        manifest.write(draft)
        replace_code(draft, code or {})
        has_own_data = keys_with_own_data(manifest)
        for run in runs:
            if isinstance(run, EndedRun):
                record = public_record(
                    with_first_source(run.record, target), run.key in has_own_data
                )
                copy.put(replace(run, record=record))
            else:
                copy.put_if_further(run)
        for key in set(copy.unfinished_keys) - set(manifest.keys):
            copy.file_of(key, UNFINISHED).unlink(missing_ok=True)
        copy.take_inventory()
        results = load_results(draft)
        for write in (write_long_tables, write_tables, write_figures, write_report):
            write(results)
    refresh_overview(target)
    return target


def check_nothing_is_lost(target: ResultsFolder, ended: set[str], manifest: Manifest) -> None:
    """A checkpoint counts too, unless its run is still listed, and so stays."""
    lost = set(target.ended_keys) - ended
    for key in set(target.unfinished_keys) - set(manifest.keys):
        unfinished = target.unfinished(key)
        if unfinished and unfinished.checkpoint:
            lost.add(key)
    if lost:
        raise InputError(
            f"{target.path} holds {counted(len(lost), 'run')} that the new copy lacks, and was "
            "left as it is. To replace it, move or delete it first."
        )


def with_first_source(record: TrainingRecord, target: Path) -> TrainingRecord:
    """A run that was reused from the very folder that it returns to keeps the source it had."""
    if Path(record.source).parts[-2:] == target.parts[-2:]:
        with suppress(Damaged):  # the new copy then mends it
            if earlier := ResultsFolder(target).ended(record.key):
                return record.model_copy(update={"source": earlier.record.source})
    return record


def keys_with_own_data(manifest: Manifest) -> set[str]:
    studies = manifest.studies
    return {run.key for study in studies for run in study.runs if not study.data_of(run).built_in}


def public_record(record: TrainingRecord, has_own_data: bool) -> TrainingRecord:
    """Hide what own code read outside the project, and whatever may be a part of a user's data.

    No file matches what stands in, so such a run is never reused by mistake.
    """

    def is_outside(name: str) -> bool:
        return name.startswith(("/", "..", "$"))

    def is_private(name: str) -> bool:
        return is_outside(name) or (has_own_data and not name.endswith(".py"))

    reads = {name: digest for name, digest in record.reads.items() if not is_private(name)}
    if reads != record.reads:
        reads["elsewhere"] = ""
    place = record.place and ["elsewhere" if is_outside(name) else name for name in record.place]
    public = {"settings": without_paths(record.settings), "place": place, "reads": reads}
    return record.model_copy(update=public)


def refresh_overview(folder: Path) -> None:
    """Write the page over all published folders again. `folder` is one of them."""
    parent = folder.resolve().parent
    page = parent / "README.md"
    if page.exists() and not HEADING.encode().startswith(page.read_bytes()[: len(HEADING)]):
        print(f"{page} is not the page that fedrepro writes, and was left as it is.")
    else:
        write_text(page, overview(parent))


def overview(parent: Path) -> str:
    """Where each published folder came from. Pieces of one study must be judged together."""
    folders = [path for path in sorted(parent.iterdir()) if is_results_folder(path)]
    return "\n".join([HEADING, JOINING, *(_origin(load_results(path)) for path in folders)])


def _origin(results: Results) -> str:
    statuses = results.runs.drop_duplicates("key")["status"].value_counts()
    facts = {"Distinct runs": [f"{count} {status}" for status, count in statuses.items()]}
    lines = [
        f"- {name}: {for_markdown('; '.join(values))}"
        for name, values in (facts | provenance(results)).items()
    ]
    steps = instructions(results.folder, results.manifest)
    lines += ["", steps.remark, ""]
    lines += [f"- {purpose}: `{command}`" for purpose, command in steps.commands.items()]
    link = quote(results.folder.name)
    links = f"[Report]({link}/report.html)"
    if "claims" in tables_of(results.manifest):
        links += f", [claims]({link}/tables/claims.md)"
    return "\n".join([f"### {for_markdown(results.folder.name)}", "", links, "", *lines, ""])
