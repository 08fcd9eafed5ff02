import gc
import os
import shutil
import zipfile
from typing import NamedTuple

import hypothesis
import pytest
import torch
from filelock import FileLock
from playwright.sync_api import sync_playwright

import stego
from stego import registry
from stego.cli import main
from stego.lab.memory import keep_freed_pages
from stego.revealing import EarlierSecrets
from stego.system.sharing import configure_libraries

from helpers import ROOT, needed, python, write_photos

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

configure_libraries()  # Many tests import submodules, and so pass by the package's own call.

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # Or each full collection walks all of torch.
    gc.set_threshold(50_000)  # The ONNX exporter makes millions of objects.
    keep_freed_pages()


@pytest.fixture
def unregister():
    """Each call takes out the parts that the test has registered, and so does the test's end."""
    registries = [each for each in vars(registry).values() if isinstance(each, registry.Registry)]
    before = [(dict(each._parts), dict(each._origins)) for each in registries]

    def unregister():
        for each, state in zip(registries, before, strict=True):
            each._parts, each._origins = map(dict, state)

    yield unregister
    unregister()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("STEGO_KEY", raising=False)
    # Many tests count calls, which they could not see in the worker processes of `evaluate`.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    # Only a power cut could tell, and waiting for the disk is a tenth of the tests' time.
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture(autouse=True)
def _seeded():
    """Or a net's first weights would depend on which tests its worker ran before."""
    torch.manual_seed(0)


@pytest.fixture
def no_earlier_secrets(monkeypatch):
    """For many small covers, where looking for what each holds would take most of the time."""
    monkeypatch.setattr("stego.containers.EarlierSecrets", lambda *_: EarlierSecrets([], *_[1:]))


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def refused(cli, tmp_path):
    """Runs a command that must give one message, exit 2 and write nothing. Returns the message."""

    def run(*arguments):
        before = set(tmp_path.rglob("*"))
        status, out, err = cli(*arguments)
        assert (status, out) == (2, "")
        assert len(err.splitlines()) == 1
        assert set(tmp_path.rglob("*")) == before
        return err

    return run


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Ten small photos. Read only."""
    return write_photos(tmp_path_factory.mktemp("photos"), 10)


@pytest.fixture(scope="session")
def made_once(tmp_path_factory, worker_id):
    """Gives a folder that `make` has filled, in whichever of pytest's workers came first."""
    own = tmp_path_factory.getbasetemp()
    shared = own if worker_id == "master" else own.parent

    def folder_from(name, make):
        with FileLock(shared / f"{name}.lock"):
            if not (done := shared / f"{name}.done").exists():
                make(shared / name)
                done.touch()
        return shared / name

    return folder_from


@pytest.fixture(scope="session")
def installed_wheel(made_once):
    """A folder for PYTHONPATH. Read only."""

    def install(folder):
        python("-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
        with zipfile.ZipFile(*folder.glob("*.whl")) as archive:
            archive.extractall(folder)

    return made_once("wheel", install)


@pytest.fixture(scope="session")
def trained():
    """The weights of `blocks` after 400 steps, whose secrets can be recognised."""
    return ROOT / "tests" / "weights" / "blocks"


@pytest.fixture(scope="session")
def trained_run(made_once):
    """The same as a whole run folder, trained here. Read only."""
    overrides = {"device": "cpu", "precision": "fp32", "data.val_size": 64}
    overrides |= {"train.max_minutes": None, "train.max_steps": 400}
    return made_once(
        "blocks", lambda x: stego.fit(stego.load_settings("blocks", {**overrides, "out_dir": x}))
    )


@pytest.fixture(scope="session")
def trained_lattice():
    """Quickstart's weights after 200 steps, at width 48 and rnet_depth 2.

    They are kept, since training gives each processor other figures.
    """
    return ROOT / "tests" / "weights" / "lattice"


@pytest.fixture(scope="session")
def model(trained):
    return stego.load(trained, device="cpu")


@pytest.fixture(scope="module")
def browser():
    program = needed(
        "chromium", *map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)
