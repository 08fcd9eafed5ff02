"""A reader that was written from mark-2's specification alone reads the kept containers."""

import ast
from pathlib import Path

import pytest
from PIL import Image

import spec_reader
from helpers import ROOT, photo, psnr
from kept_containers import AVIF_PICTURES, FILES, KEPT, LONG_TEXTS, MARKS

SPEC = ROOT / "docs" / "spec" / "mark-2.md"
CROPPED = {"mark-2/cropped-keyed.webp", "mark-2/medium-keyed.jpg"}


def unmoved(table):
    names = [name for name in table if name.startswith("mark-2/") and name not in CROPPED]
    assert {table[name][0] is None for name in names} == {True, False}, "keyed and not"
    return names


def read(name, key):
    return spec_reader.read(Image.open(KEPT / name), key, ROOT, SPEC)


@pytest.mark.parametrize("name", unmoved(MARKS))
def test_it_reads_a_mark(name):
    key, text = MARKS[name]
    assert read(name, key) == ("mark", text, "")


@pytest.mark.parametrize("name", unmoved(LONG_TEXTS))
def test_it_reads_a_text(name):
    key, text = LONG_TEXTS[name]
    assert read(name, key) == ("text", text, "")


@pytest.mark.parametrize("name", unmoved(FILES))
def test_it_reads_a_file(name):
    key, own_name, content = FILES[name]
    assert read(name, key) == ("file", content, own_name)


@pytest.mark.parametrize("name", unmoved(AVIF_PICTURES))
def test_it_reads_a_picture(name):
    key, size, min_psnr = AVIF_PICTURES[name]
    kind, picture, _ = read(name, key)
    assert kind == "picture"
    assert psnr(picture, photo(19, size)) > min_psnr


def test_it_reads_nothing_with_another_key():
    assert read("mark-2/uuid-keyed.jpg", None) is None
    assert read("mark-2/subtle.jpg", "clé") is None


def test_it_is_short_and_takes_no_code_from_stego():
    source = Path(spec_reader.__file__).read_text("utf-8")
    imports = [x for x in ast.walk(ast.parse(source)) if isinstance(x, ast.Import | ast.ImportFrom)]
    assert not [line for line in map(ast.unparse, imports) if "stego" in line]
    assert len(source.splitlines()) < 250
