"""stego-slim, installed by pip in an environment of its own, outside the checkout.

STEGO_SLIM_PYTHON names the Python to install it on. Every warning is an error there.
"""

import base64
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
import urllib.request
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from PIL import Image
from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

from stego.system import extras

from helpers import ATTACK_SPECS, ROOT, photo, psnr, python
from kept_containers import AVIF_PICTURES, FILES, KEPT, LONG_TEXTS, MARKS, PICTURES, TEXTS
from video_files import write_clip

PICTURE, CONTENT = photo(19, (96, 64)), bytes(range(200))
SECRETS = {"picture": "--secret", "text": "--text", "mark": "--mark", "file": "--file"}


def installed(test):
    return pytest.mark.slow(pytest.mark.xdist_group("slim")(test))


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, encoding="utf-8", check=False, **options
    )


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """From a git URL, whose repository is then removed."""
    folder = tmp_path_factory.mktemp("slim")
    for name in ("stego", "slim", "configs", "data"):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, folder / "clone" / name, ignore=ignored)
    shutil.copy(ROOT / "LICENSE", folder / "clone")
    git = ["git", "-C", folder / "clone", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "A copy"]):
        assert run(*git, *command).returncode == 0
    made = run(os.environ.get("STEGO_SLIM_PYTHON", sys.executable), "-m", "venv", folder / "venv")
    assert made.returncode == 0, made.stderr
    url = f"git+{(folder / 'clone').as_uri()}#subdirectory=slim"
    if (done := run(program(folder / "venv", "pip"), "install", url)).returncode:
        is_offline = "Retrying" in done.stderr and not os.environ.get("STEGO_TESTS_NEED_TOOLS")
        (pytest.skip if is_offline else pytest.fail)(done.stderr)
    shutil.rmtree(folder / "clone", ignore_errors=True)
    return folder / "venv"


def program(venv, name):
    return venv / ("Scripts" if sys.platform == "win32" else "bin") / name


@pytest.fixture
def stego(venv, monkeypatch):
    monkeypatch.setenv("PYTHONWARNINGS", "error")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    photo(3, (320, 256)).save("cover.png")
    PICTURE.save("picture.png")
    Path("file.png").write_bytes(CONTENT)

    def run_stego(*arguments):
        done = run(program(venv, "stego"), *arguments)
        # One that is raised in a destructor is only printed.
        assert "Warning:" not in done.stderr, done.stderr
        return done

    return run_stego


def is_secret(kind, content):
    if kind == "picture":
        return psnr(Image.open(io.BytesIO(content)).resize(PICTURE.size), PICTURE) > 24
    return content == (CONTENT if kind == "file" else f"{kind}.png".encode())


def test_it_asks_for_the_same_versions_as_the_full_one():
    slim, full = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT / "slim", ROOT)
    )
    optional = full["optional-dependencies"]
    on_every_system = {each for each in slim["dependencies"] if not Requirement(each).marker}
    assert on_every_system < {*full["dependencies"], *optional["ui"]}
    assert slim["optional-dependencies"] == {x: optional[x] for x in extras.EXTRAS_OF_SLIM}
    assert slim["requires-python"] == full["requires-python"]


@pytest.mark.parametrize(
    ("system", "machine", "takes_49"),
    [("darwin", "x86_64", False), ("darwin", "arm64", True), ("linux", "x86_64", True)],
)
def test_an_intel_mac_gets_a_cryptography_that_has_a_wheel(system, machine, takes_49):
    project = tomllib.loads((ROOT / "slim/pyproject.toml").read_text())["project"]
    environment = {"sys_platform": system, "platform_machine": machine}
    limits = [
        each.specifier
        for each in map(Requirement, project["dependencies"])
        if each.name == "cryptography" and (not each.marker or each.marker.evaluate(environment))
    ]
    assert all("48.0.1" in limit for limit in limits)
    assert all("49.0.0" in limit for limit in limits) == takes_49


def test_no_message_has_the_full_one_installed_over_it_though_torch_is_there(monkeypatch, tmp_path):
    (record := tmp_path / "stego_slim-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: stego-slim\nVersion: 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert extras.missing("heic", "HEIC").endswith("run `pip install './slim[heic]'`")
    assert extras.missing("onnx", "export").endswith(
        "first `pip uninstall stego-slim`, and then `pip install '.[onnx]'`"
    )


@installed
def test_it_is_small_and_a_wheel_from_its_sdist_has_the_same_files(venv, tmp_path):
    assert sum(path.lstat().st_size for path in venv.rglob("*")) < 350e6
    assert "No module named 'torch'" in run(program(venv, "python"), "-c", "import torch").stderr
    python("-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path, cwd=ROOT / "slim")
    with tarfile.open(*tmp_path.glob("*.tar.gz")) as sdist:
        sdist.extractall("sdist", filter="data")
    [unpacked] = Path("sdist").iterdir()
    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=unpacked)
    [wheel], [site] = tmp_path.glob("stego_slim-*.whl"), venv.rglob("site-packages")
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if name.startswith("stego/")]
        assert all(archive.read(name) == (site / name).read_bytes() for name in names)
    files = (x for x in site.glob("stego/**/*") if x.is_file() and x.suffix != ".pyc")
    assert set(names) == {file.relative_to(site).as_posix() for file in files}
    assert "stego/_bundled/data/models/mark-1/stages/evidence.onnx" in names
    assert not run(
        program(venv, "pip"), "install", "--force-reinstall", "--no-deps", wheel
    ).returncode


@installed
@pytest.mark.parametrize("kind", SECRETS)
def test_it_hides_and_reveals(stego, kind):
    more = ["--survive", "webp:90+noise:0.004"] * (kind == "text")
    hidden = stego(
        "hide", "cover.png", SECRETS[kind], f"{kind}.png", *more, "-o", "c.jpg", "--key", "k"
    )
    assert hidden.returncode == 0, hidden.stderr
    assert stego("reveal", "c.jpg", "-o", "out/", "--key", "k").returncode == 0
    [revealed] = Path("out").iterdir()
    assert is_secret(kind, revealed.read_bytes())


@installed
def test_it_runs_every_attack_and_older_writer_and_traces_a_leak(venv, stego):
    code = """
import sys, stego
from PIL import Image
from stego.attacks.chain import parse_attack

cover = Image.open("cover.png")
for spec in sys.argv[1:]:
    parse_attack(spec).on_image(cover, cover)
for model in ("message-1", "mark-1", "file-2"):
    stego.hide(cover, "noon", model=model)
stego.hide(cover, Image.open("picture.png"), model="picture-1")
"""
    specs = (spec for spec in ATTACK_SPECS if not spec.startswith("h26"))
    done = run(program(venv, "python"), "-c", code, *specs)
    assert (done.returncode, done.stderr) == (0, "")
    Path("table.csv").write_text("mark\nID-1\n")
    flags = ["--key", "k", "--json", "sent.json"]
    assert stego("hide", "cover.png", "--marks", "table.csv", "-o", "out", *flags).returncode == 0
    leak = stego("reveal", "out/ID-1/cover.png", "--key", "k", "--among", "table.csv")
    assert (leak.returncode, leak.stdout.strip()) == (0, "ID-1")


@installed
def test_it_reveals_every_kept_container(stego):
    kept = PICTURES | AVIF_PICTURES | TEXTS | MARKS | LONG_TEXTS | FILES
    for number, key in enumerate({key for key, *_ in kept.values()}):
        names = [name for name in kept if kept[name][0] == key]
        flags = ["-o", f"{number}/", "--json", "-", *["--key", key] * bool(key)]
        entries = json.loads(stego("reveal", *(KEPT / x for x in names), *flags).stdout)["files"]
        for name, entry in zip(names, entries, strict=True):
            [found], (_, *secret) = entry["secrets"], kept[name]
            assert found["model"] == name.partition("/")[0]
            if found["kind"] == "picture":
                assert psnr(Image.open(found["output"]), photo(19, secret[0])) > secret[1]
            else:
                assert (found.get("text") or Path(found["output"]).read_bytes()) == secret[-1]


@installed
def test_its_page_hides_and_reveals(venv, stego):
    def post(job, form, **files):
        uploads = {name: FileStorage(io.BytesIO(content), name) for name, content in files.items()}
        boundary, body = encode_multipart({"form": json.dumps(form), **uploads})
        headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(urllib.request.Request(address + job, body, headers)) as answer:
            return json.load(answer)

    files = {name: Path(f"{name}.png").read_bytes() for name in ("cover", "picture", "file")}
    command = [program(venv, "stego"), "ui", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            for kind in SECRETS:
                made = post("hide", {"kind": kind, "text": f"{kind}.png"}, **files)
                container = base64.b64decode(made["download"]["content"])
                [found] = post("reveal", {}, photo=container)["found"]
                assert found["kind"] == kind
                assert is_secret(kind, base64.b64decode(found["download"]["content"]))
        finally:
            server.kill()


@installed
@pytest.mark.parametrize(
    "command",
    [
        "train --config quickstart",
        "sweep --config quickstart -o out",
        "evaluate --checkpoint mark --images cover.png",
        "export onnx --checkpoint mark -o out",
        "export pictures --checkpoint mark --images cover.png -o out",
        "report mark -o out.html",
        "bench",
        "import a b -o out",
        "reveal cover.png --device cuda",
        "reveal cover.png --model file.png",
    ],
)
def test_a_command_that_needs_torch_says_which_install_has_it(stego, command):
    done = stego(*command.split())
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "needs torch, which stego-slim leaves out" in done.stderr


@installed
def test_it_marks_a_video_once_it_has_the_extra(venv, stego):
    """This comes last, since it adds to the environment that the others share."""
    write_clip("clip.mp4", sound="aac")
    hide = "hide", "clip.mp4", "--mark", "ID-1", "--key", "k", "-o", "marked.mp4"
    refused = stego(*hide)
    assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1)
    assert "pip install './slim[video]'" in refused.stderr
    project = tomllib.loads((ROOT / "slim/pyproject.toml").read_text())["project"]
    added = run(program(venv, "pip"), "install", *project["optional-dependencies"]["video"])
    assert added.returncode == 0, added.stderr
    hidden = stego(*hide)
    assert hidden.returncode == 0, hidden.stderr
    assert stego("reveal", "marked.mp4", "--key", "k").stdout == "ID-1"
