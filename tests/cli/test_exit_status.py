"""Status 1 means that nothing was found, so no failure may end a command with it."""

import platform
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import photo


@pytest.fixture
def reveal_raising(cli, monkeypatch):
    def run(error, place="stego.cli.reveal.reveal_file"):
        def fail(*_):
            raise error

        monkeypatch.setattr(place, fail)
        photo().save("a.png")
        return cli("reveal", "a.png", "--model", "lsb", "-o", "b.png")

    return run


@pytest.mark.parametrize("place", ["stego.cli.reveal.reveal_file", "stego.cli.configure_libraries"])
@pytest.mark.parametrize(
    "error",
    [KeyError("a bug"), ImportError("no library"), SystemExit(1), SystemExit("a plug-in gave up")],
    ids=repr,
)
def test_an_unexpected_exception_is_shown_and_gives_status_3(reveal_raising, error, place):
    status, out, err = reveal_raising(error, place)
    assert (status, out) == (3, "")
    assert err.endswith(f"{type(error).__name__}: {error}\n")


@pytest.mark.parametrize("place", ["stego.cli.reveal.reveal_file", "stego.cli.reveal.schemes_of"])
@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("std::bad_alloc")], ids=repr)
def test_a_lack_of_memory_gets_one_line_and_status_3(reveal_raising, error, place):
    status, _, err = reveal_raising(error, place)
    assert (status, len(err.splitlines())) == (3, 1)
    assert "not enough memory" in err


def test_the_status_is_3_even_if_the_traceback_cannot_be_printed(reveal_raising, monkeypatch):
    def fail():
        raise MemoryError

    monkeypatch.setattr("traceback.print_exc", fail)
    assert reveal_raising(KeyError("a bug")).status == 3


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it takes glibc's exit handlers")
@pytest.mark.parametrize(
    ("plugin", "status"), [("import ctypes; ctypes.CDLL(None).exit(1)", 3), ("", 2)]
)
def test_a_c_library_that_ends_the_process_gives_status_3(plugin, status):
    Path("library.py").write_text(plugin)
    command = [sys.executable, "-m", "stego", "reveal", "missing.png", "--plugin", "library.py"]
    assert subprocess.run(command, capture_output=True, check=False).returncode == status


@pytest.mark.parametrize("code", [None, 0, 143])
def test_any_other_exit_keeps_its_status(reveal_raising, code):
    with pytest.raises(SystemExit) as caught:
        reveal_raising(SystemExit(code))
    assert caught.value.code == code
