import re
import runpy

import pytest

from helpers import ROOT

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("data/models/*.md")]),
]


def test_the_settings_page_matches_the_classes():
    script = runpy.run_path(str(ROOT / "scripts" / "settings_doc.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["page"](), "run scripts/settings_doc.py"
    assert "|  |\n" not in page, "a setting has no docstring"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in titles]
