"""Builds the joint report, and writes docs/results.md and the README's findings from it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import wording
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from joint_report import JointReport

from fedrepro.paths import ROOT

REPORT_FOLDER = ROOT / "results/all-published"
RESULTS_PAGE = ROOT / "docs/results.md"
README = ROOT / "README.md"
FIGURES = ROOT / "docs/figures"
FINDINGS = re.compile(r"^## What we found\n.*?(?=^## )", re.DOTALL | re.MULTILINE)
"""This matches the README's section of findings."""


def pages(report_folder: Path) -> dict[Path, str]:
    """Return the text that each page should have, given the joint report in this folder."""
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        extensions=["jinja2.ext.do"],
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.globals.update(report=JointReport(report_folder), expect=wording.expect)
    templates.filters.update(wording.FILTERS)

    findings = templates.get_template("findings.md.jinja").render()
    before, after = FINDINGS.split(README.read_text("utf-8"))
    return {
        RESULTS_PAGE: templates.get_template("results.md.jinja").render(),
        README: f"{before}{findings}\n{after}",
    }


def copy_figures(page: str) -> None:
    """Leave in docs/figures/ just those of the report's figures that the page shows."""
    shutil.rmtree(FIGURES, ignore_errors=True)
    FIGURES.mkdir()
    for name in re.findall(r"\(figures/(.+?)\)", page):
        shutil.copyfile(REPORT_FOLDER / "figures" / name, FIGURES / name)


def main() -> None:
    report = ["report", "all-published", "--reuse", "results/published"]
    subprocess.run([sys.executable, "-m", "fedrepro", *report], cwd=ROOT, check=True)
    texts = pages(REPORT_FOLDER)
    for path, text in texts.items():
        path.write_text(text, "utf-8")
    copy_figures(texts[RESULTS_PAGE])


if __name__ == "__main__":
    main()
