import json
import os
import re
import shutil
import subprocess
from html import escape, unescape

import pytest
from analysis.synthetic import AWKWARD

from fedrepro.analysis.figures import write_figures
from fedrepro.analysis.report import write_report
from fedrepro.analysis.tables import write_tables
from fedrepro.analysis.terminal import summary
from fedrepro.config.presets import is_plain

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
# Frames have any width, where a browser's window has a least one.
PROBE = """<script>onload = () => {
  const seen = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    spilt: [...page.querySelectorAll(".claim td")]
      .filter(cell => cell.scrollWidth > cell.clientWidth).map(cell => cell.textContent),
    images: [...page.images].filter(image => image.naturalWidth > 0).length,
    rows: [...page.querySelectorAll("tbody th")].map(cell => cell.textContent),
    headings: [...page.querySelectorAll("h2")].map(heading => heading.textContent),
    lost: [...page.links].map(link => link.getAttribute("href"))
      .filter(href => href[0] == "#" && !page.getElementById(href.slice(1))),
    firstScreen: [page.images[0], page.querySelector("table")]
      .map(each => each.getBoundingClientRect().top),
  }));
  document.body.textContent = JSON.stringify(seen);
}</script>"""


@pytest.fixture
def page(built):
    return (built / "report.html").read_text("utf-8")


def test_the_page_fetches_nothing(page):
    assert {link[0:5] for link in re.findall(r'src="([^"]+)"', page)} == {"data:"}
    assert not re.search(r"<script|url\(|@import", page)


def test_the_page_links_to_each_tables_and_figures_files_and_to_nothing_else(built, page):
    links = set(re.findall(r'<a href="([^#"]+)"', page))
    assert links == {f"{p.parent.name}/{p.name}" for p in built.glob("[tf]*/*[!n]")}


def test_a_users_own_study_has_its_title_and_nothing_of_the_papers_claims(experiment):
    experiment.study("fedcor/cifar10-dir", "comparison", data="own images (scans)")
    for method in ("fedcor", "random"):
        experiment.finals(method, [70, 80])
    experiment.manifest.title = "Is <mine> better?"
    write_report(experiment.collect())
    page = (experiment.folder / "report.html").read_text("utf-8").partition("<body>")[2]
    assert "<h1>Is &lt;mine&gt; better?</h1>" in page
    assert not re.search("claim|not run|Published", page)


@pytest.mark.parametrize(
    ("preset", "method", "cited"),
    [
        ("fedavg/cifar10", "random", set()),
        ("fedavg/cifar10", "fedcor", {"FedCor"}),
        ("fedavg/cifar10", "fedcor-2023", {"FedCor"}),
        ("fedavg/cifar10", "pseudo-label", {"CBAFed"}),
        ("fedavg/cifar10", "central", set()),
        ("cbafed/cifar10", "rscfed", {"CBAFed"}),
    ],
)
def test_a_paper_is_named_only_if_a_study_uses_its_preset_or_method(
    experiment, preset, method, cited
):
    reductions = [] if is_plain(preset) else ["rounds: 4, not 100"]  # as the planner gives them
    experiment.study(preset, "comparison", reductions=reductions, data="own images")
    experiment.finals(method, [70, 80])
    write_report(experiment.collect())
    page = (experiment.folder / "report.html").read_text("utf-8")
    assert set(re.findall(r"(FedCor|CBAFed): \w+.*CVPR", page)) == cited
    assert ("Departures" in page) == preset.startswith("cbafed")
    assert bool(re.search("fedcor|cbafed|paper", page, re.I)) == bool(cited)


def test_the_page_gives_caveats_logs_and_provenance(page):
    for words in ["A &lt;demo&gt; &amp; 100%", "not resnet18", "log.txt", "Some CPU", "1234567"]:
        assert words in page


def test_everything_builds_before_any_run_has_finished(experiment):
    experiment.study("fedcor/cifar10-dir", "comparison", target=0.5)
    for method in ("fedcor", "powd", "gaussian-check"):
        experiment.run(method)
    experiment.run("fedcor", label="swept", sweep={"refit_every": 10})
    for preset, kind in [("svhn", "table-1"), ("svhn-warmup", "figure-2")]:
        experiment.study(f"cbafed/{preset}", kind)
        for method in ("cbafed", "rscfed", "fedavg-lower", "fedavg-residual"):
            experiment.run(method)
    for write in (write_tables, write_figures, write_report):
        write(experiment.collect())
    assert "12 pending" in (experiment.folder / "report.html").read_text("utf-8")
    assert summary(experiment.collect()).count("0 of 1; 1 pending") == 12


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_works_in_a_browser_wide_and_narrow(built, page, tmp_path):
    widths = (1280, 940, 360)
    frames = [f'<iframe width="{width}" srcdoc="{escape(page)}"></iframe>' for width in widths]
    probe = tmp_path / "probe.html"
    probe.write_text('<meta charset="utf-8">' + PROBE + "".join(frames), "utf-8")
    command = ["chromium", *FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    dom = subprocess.check_output([*command, "--dump-dom", probe.as_uri()], timeout=120).decode()
    wide, middling, narrow = json.loads(unescape(re.search("<body>(.*)</body>", dom, re.S)[1]))
    for seen in (wide, middling, narrow):
        assert seen["overflow"] == 0
        assert seen["spilt"] == []
        assert seen["images"] == len(list(built.glob("figures/*.png")))
        assert set(seen["rows"]) >= set(AWKWARD)
        assert seen["headings"][0].startswith("../Été $1")
        assert seen["lost"] == []
    assert max(wide["firstScreen"]) < 400
