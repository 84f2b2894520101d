"""Writes the README of results/published/, which says where each folder there came from.

It gives no results, as the pieces of one study must be judged together.
"""

from pathlib import Path
from urllib.parse import quote

from fedrepro.analysis.exhibits import tables_of
from fedrepro.analysis.instructions import instructions
from fedrepro.analysis.origins import provenance
from fedrepro.analysis.stored_results import StoredResults, load_results
from fedrepro.analysis.text import for_markdown
from fedrepro.files import write_text
from fedrepro.store.manifest import is_results_folder

HEADING = "# Published results\n\n`fedrepro publish` writes this page from the folders here.\n"
JOINING = """Each folder has a report of its own. For one report over several, with no training,
give `fedrepro report` a file that lists their studies, and `--reuse results/published`.
The scale `all-published` is that file for the folders that come with fedrepro.
"""


def refresh_overview(folder: Path) -> None:
    """Write the page over all published folders again. `folder` is one of them."""
    parent = folder.resolve().parent
    page = parent / "README.md"
    if page.exists() and not is_our_page(page):
        print(f"{page} is not the page that fedrepro writes, and was left as it is.")
        return
    folders = [path for path in sorted(parent.iterdir()) if is_results_folder(path)]
    sections = [section_on(load_results(path)) for path in folders]
    write_text(page, "\n".join([HEADING, JOINING, *sections]))


def is_our_page(page: Path) -> bool:
    """Return whether a page starts with our heading, or was cut off within it."""
    opening = page.read_bytes()[: len(HEADING)]
    return HEADING.encode().startswith(opening)


def section_on(results: StoredResults) -> str:
    """Return the section on one folder: its links, its provenance, and how to repeat it."""
    how_to_repeat = instructions(results.folder, results.manifest)
    commands = [f"- {purpose}: `{command}`" for purpose, command in how_to_repeat.commands.items()]
    paragraphs = [
        f"### {for_markdown(results.folder.name)}",
        links_of(results),
        "\n".join(facts_of(results)),
        how_to_repeat.remark,
        "\n".join(commands),
    ]
    return "\n\n".join(paragraphs) + "\n"


def links_of(results: StoredResults) -> str:
    folder = quote(results.folder.name)
    links = f"[Report]({folder}/report.html)"
    if "claims" in tables_of(results.manifest):
        links += f", [claims]({folder}/tables/claims.md)"
    return links


def facts_of(results: StoredResults) -> list[str]:
    """Return the items of a list that counts the folder's runs and gives their provenance."""
    statuses = results.runs.drop_duplicates("key")["status"].value_counts()
    counts = [f"{count} {status}" for status, count in statuses.items()]
    facts = {"Distinct runs": counts, **provenance(results)}
    return [f"- {name}: {for_markdown('; '.join(values))}" for name, values in facts.items()]
