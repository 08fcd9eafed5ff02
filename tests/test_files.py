import errno
import os
from pathlib import Path

import pytest

from stego import StegoError
from stego.system.files import write_atomically, write_folder
from stego.system.text_files import read_text

from helpers import files_in


def test_a_full_disk_leaves_the_old_file(monkeypatch, tmp_path):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "file"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StegoError, match="No space left"):
        write_atomically(path, b"new")
    assert files_in(tmp_path) == {path: b"old"}


def test_a_folder_is_written_whole_or_not_at_all(tmp_path):
    def files():
        yield "a/first", b"1"
        raise StegoError("the second failed")

    with pytest.raises(StegoError, match="second"):
        write_folder(Path("out"), files(), replace=False)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("text", ["", "a", "Grüße €\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_text_is_the_same_however_it_was_saved(text, encoding):
    Path("a").write_bytes(text.encode(encoding))
    assert read_text(Path("a"), 99) == text
