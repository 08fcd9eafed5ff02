"""Runs the code in a page of the manual, as a reader would."""

import re
import shlex
import warnings
from pathlib import Path

from helpers import photo


def run_programs(page, cli):
    """Takes its Python blocks, and its lines that hide or reveal. Each must succeed."""
    for name in ("holiday.jpg", "cover.jpg"):
        photo(3, (384, 288)).save(name, quality=95)
    for name in ("plan.png", "secret.png"):
        photo(19, (96, 64)).save(name)
    Path("keys.zip").write_bytes(bytes(range(200)))
    blocks = re.findall(r"(?ms)^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"))
    for table in re.findall(r"(?ms)^```csv\n(.*?)^```", page.read_text(encoding="utf-8")):
        Path("clients.csv").write_text(table)
    ran = 0
    for language, code in blocks:
        if language == "python" and "import stego" in code:
            with warnings.catch_warnings(action="ignore"):
                exec(code, {})
            ran += 1
        for line in re.findall(r"(?m)^stego ((?:hide|reveal) .*)", code):
            status, _, err = cli(*shlex.split(line, comments=True), "--force")
            assert status == 0, (line, err)
            ran += 1
    assert ran
