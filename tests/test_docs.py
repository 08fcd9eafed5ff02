import json
import re
from pathlib import Path

import pytest

from helpers import ROOT, python
from manual import run_programs
from video_files import pan, write_clip

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted([*ROOT.glob("docs/**/*.md"), *ROOT.glob("data/models/*.md")]),
]


@pytest.mark.slow
def test_the_settings_page_matches_the_classes():
    page = (ROOT / "docs" / "settings.md").read_text(encoding="utf-8")
    made = python(ROOT / "scripts" / "settings_doc.py", "--print", encoding="utf-8").stdout
    assert page == made, "run scripts/settings_doc.py"
    assert "|  |\n" not in page, "a setting has no docstring"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in titles]


@pytest.mark.parametrize("name", ["README.md", "docs/python.md"])
@pytest.mark.slow
def test_a_pages_programs_run(name, cli):
    run_programs(ROOT / name, cli)


@pytest.mark.slow
def test_the_tracing_page_leads_from_a_table_to_the_leak(cli):
    run_programs(ROOT / "docs" / "tracing.md", cli)
    [entry], sent = (json.loads(Path(x).read_text())["files"] for x in ("found.json", "sent.json"))
    [mark] = entry["secrets"]
    assert (mark["text"], mark["origin"], len(sent)) == (sent[0]["mark"], "this photo", 2)
    assert mark["p_value"] < 1e-6


@pytest.mark.slow
def test_the_video_page_leads_from_a_table_to_the_leak(cli):
    write_clip("clip.mp4", images=pan(20, (960, 540)), sound="aac")
    page = ROOT / "docs" / "video.md"
    run_programs(page, cli)
    [entry] = json.loads(Path("found.json").read_text())["files"]
    [mark] = entry["secrets"]
    assert (mark["text"], mark["start"], mark["end"]) == ("NG-0042", 0, 2)
    assert mark["p_value"] < 1e-6
    [scoring] = re.findall(r"(?m)^stego (evaluate .*)", page.read_text(encoding="utf-8"))
    status, out, _ = cli(*scoring.split())
    assert (status, "1 of 1" in out) == (0, True)
