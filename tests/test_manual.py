import re
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt
from project import ROOT

from fedrepro.analysis.exhibits import figures_of, tables_of

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page)
    titles = (found[i + 1].content for i, each in enumerate(found) if each.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    links = filter(None, (each.attrs.get("href") or each.attrs.get("src") for each in inline))
    for link in (each for each in links if "://" not in each):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_files_that_stand_for_the_papers_figures_are_targets(plan):
    manifest = plan((ROOT / "config/paper.yaml").read_text()).manifest
    needs = {"tables": tables_of(manifest), "figures": figures_of(manifest)}
    page = (ROOT / "docs/snakemake.md").read_text("utf-8")
    named = set(re.findall(r"(tables|figures)/([\w-]+)\.", page))
    assert len(named) > 8
    assert [name for kind, name in named if name not in needs[kind]] == []
    assert len(needs["figures"]["fedcor-fashion-mnist-2spc_embeddings"].runs) == 1
