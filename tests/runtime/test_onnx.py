import json
import shutil
import sys
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from torch import nn

import stego
from stego.formats.picture.format import draw_layout
from stego.lab.nets.base import Nets
from stego.lab.nets.hidden import HiddenSettings
from stego.lab.nets.hinet import HiNetSettings
from stego.lab.nets.mbrs import MbrsSettings
from stego.lab.nets.unet import UNetSettings
from stego.lab.runtime.onnx_export import write_onnx
from stego.lab.tensors import to_levels, to_tensor
from stego.registry import MODELS
from stego.system import bundled

from helpers import (
    ROOT,
    SAMPLE_FILES,
    logits_in,
    model_of,
    photo,
    psnr,
    python_without,
    reopened,
    screenshot,
    with_bits,
)
from kept_containers import KEPT, LONG_TEXTS, MARKS, PICTURES, TEXTS

GROUPS = {"custom": "blocks"}
WITH_STAGES = ("lattice", "message", "mark", "mark-2")
WITHOUT_TORCH = ["torch", "torchvision", "kornia", "onnx", "pydantic", "safetensors"]


def kinds(*names):
    """An export takes up to a minute, so one worker runs all tests of each kind."""
    marked = (
        pytest.param(x, marks=[pytest.mark.slow, pytest.mark.xdist_group(GROUPS.get(x, x))])
        for x in names
    )
    return pytest.mark.parametrize("kind", list(marked))


class Blend(nn.Module):
    def forward(self, covers, secrets):
        return 0.7 * covers + 0.3 * secrets


def lively(settings):
    """Untrained, with batch norm's statistics fitted, so that its outputs use their range."""
    torch.manual_seed(0)
    nets, covers = settings.build(), batch(0, 2, (128, 128))
    for module in nets.modules():
        module.momentum = None
    for weight in (weight for weight in nets.parameters() if weight.ndim > 1 and not weight.any()):
        nn.init.normal_(weight, std=0.2)
    with torch.no_grad():
        nets.rnet(
            nets.hnet(covers, torch.eye(2, nets.rnet.bits) if nets.rnet.bits else covers.flip(0))
        )
    return nets.eval()


def beside_shipped_stages(model, folder):
    """Exports only the whole nets that are not shipped. test_catalog.py checks the others."""
    shutil.copytree(bundled.MODELS / model.name, folder, dirs_exist_ok=True)
    metadata = onnx.load(next(folder.glob("stages/*"))).metadata_props
    missing = [net for net in ("hnet", "rnet") if not (folder / f"{net}.onnx").exists()]
    write_onnx(Nets(model.hnet, model.rnet), model.sha256, folder, False, missing)
    for path in (folder / f"{net}.onnx" for net in missing):
        graph = onnx.load(path)
        onnx.helper.set_model_props(graph, {each.key: each.value for each in metadata})
        onnx.save(graph, path)


def batch(first, count, size):
    return torch.cat([to_tensor(photo(first + n, size)) for n in range(count)])


@pytest.fixture(scope="module")
def exported(tmp_path_factory, request):
    models = {
        "lattice": lambda: stego.load("picture", device="cpu"),
        "message": lambda: stego.load("message", device="cpu"),
        "mark": lambda: stego.load("mark-1", device="cpu"),
        "mark-2": lambda: stego.load("mark-2", device="cpu"),
        "file": lambda: stego.load("file-2", device="cpu"),
        "blocks": lambda: stego.load(request.getfixturevalue("trained"), device="cpu"),
        "unet": lambda: model_of(lively(UNetSettings())),
        "hidden": lambda: model_of(lively(HiddenSettings())),
        "hinet": lambda: model_of(lively(HiNetSettings(blocks=1))),
        "mbrs": lambda: model_of(lively(MbrsSettings())),
        "custom": lambda: model_of(Nets(Blend(), nn.Conv2d(3, 3, 1))),
    }

    @cache
    def export(kind):
        model, folder = models[kind](), tmp_path_factory.mktemp(kind)
        (beside_shipped_stages if kind in WITH_STAGES else stego.export_onnx)(model, folder)
        # TensorRT takes no sequences.
        nodes = (node for path in folder.rglob("*.onnx") for node in onnx.load(path).graph.node)
        assert not [node.op_type for node in nodes if "Sequence" in node.op_type]
        return model, stego.load_onnx(folder), folder

    return export


def run(session, **inputs):
    feeds = {each.name: np.asarray(inputs[each.name]) for each in session.get_inputs()}
    return torch.from_numpy(session.run(None, feeds)[0])


def lattice_inputs(hnet, size):
    columns, rows = size[0] // 8, size[1] // 8
    layout = draw_layout(hnet.fingerprint(), None, rows * columns, hnet.carriers.count)
    grid = np.arange(rows * columns).reshape(rows, columns)
    return {**layout._asdict(), "secret_size": size, "grid": grid}


def share_within_a_level(ours, theirs):
    assert ours.shape == theirs.shape
    assert to_levels(theirs).std() > 5
    return ((to_levels(ours) - to_levels(theirs)).abs() <= 1).float().mean()


@pytest.mark.parametrize(("count", "size"), [(1, (256, 128)), (3, (128, 128))])
@kinds(*(kind for kind in MODELS if not kind.startswith("file")))
def test_both_graphs_give_what_torch_gives(exported, kind, count, size):
    model, runtime, _ = exported(kind)
    size = (128, 128) if kind == "mbrs" else size
    covers, secrets = batch(0, count, size), batch(5, count, size)
    bits = getattr(model.rnet, "bits", 0)
    if bits:
        secrets = torch.rand(count, bits, generator=torch.Generator().manual_seed(0)).round()
    more = lattice_inputs(model.hnet, size) if kind == "lattice" else {}
    with torch.no_grad():
        containers = model.hnet(covers, secrets)
        images = to_levels(containers) / 255
        revealed = model.rnet(images)
    ours = run(runtime.hnet, covers=covers, secrets=secrets, **more)
    assert share_within_a_level(ours, containers) >= 0.999
    ours = run(runtime.rnet, images=images, **more)
    if bits:
        ours, revealed = ours.sigmoid(), revealed.sigmoid()
    assert share_within_a_level(ours, revealed) >= 0.999


@kinds("lattice")
@pytest.mark.parametrize("secret_size", [(301, 203), (90, 160), (20, 16)])
def test_each_runtime_reveals_the_others_keyed_picture(exported, kind, secret_size):
    model, runtime, _ = exported(kind)
    cover, secret = photo(0, (301, 203)), photo(19, secret_size)
    for hiding, revealing in [(model, runtime), (runtime, model)]:
        container = hiding.hide(cover, secret, key="k")
        assert psnr(container, cover) > 32
        container = reopened(container, "JPEG", quality=80)
        assert psnr(revealing.reveal(container, "k"), secret) > 26
        with pytest.raises(stego.NothingFound):
            revealing.reveal(container, "another")


@kinds("message")
def test_each_runtime_reveals_the_others_text(exported, kind):
    model, runtime, _ = exported(kind)
    for hiding, revealing in [(model, runtime), (runtime, model)]:
        container = hiding.hide(photo(0, (901, 603)), "Grüße", key="k").resize((450, 300))
        assert revealing.reveal(reopened(container, "JPEG", quality=70), "k") == "Grüße"
    for size in [(300, 300), (1, 1), (3, 900)]:
        with pytest.raises(stego.NothingFound):
            runtime.reveal(photo(0, size))
    with pytest.raises(stego.InputError, match="needs 128 pixels"):
        runtime.hide(photo(0), "a")
    for turn in Image.Transpose:
        assert runtime.reveal(container.transpose(turn), "k") == "Grüße"
    page = screenshot(font_size=60)
    assert runtime.reveal(runtime.hide(page, "é" * 32)) == "é" * 32


@kinds("mark")
def test_each_runtime_reveals_the_others_mark(exported, kind):
    model, runtime, _ = exported(kind)
    cover = photo(0, (451, 303))
    ours, theirs = (each.hide(cover, "Grüße") for each in (runtime, model))
    assert psnr(ours, theirs) > 60
    for container, revealing in [(ours, model), (theirs, runtime)]:
        turned = container.rotate(20, Image.Resampling.BICUBIC).crop((31, 9, 420, 290))
        assert revealing.reveal(reopened(turned, "JPEG", quality=80)) == "Grüße"


@kinds("file")
@pytest.mark.parametrize("spec", ["jpeg:90", "resize:0.8+jpeg:80"])
def test_each_runtime_reveals_the_others_file(exported, kind, spec):
    model, runtime, _ = exported(kind)
    cover, content = photo(0, (563, 303)), np.random.default_rng(0).bytes(900)
    for hiding, revealing in [(model, runtime), (runtime, model)]:
        assert revealing.reveal(hiding.hide(cover, content, survive=spec)) == content


@kinds("lattice", "message", "mark", "mark-2", "file")
def test_every_kept_container_is_revealed_without_torch(exported, kind):
    own = f"{exported(kind)[0].name}/"
    kept = {x: y for x, y in (PICTURES | TEXTS | MARKS | LONG_TEXTS).items() if x.startswith(own)}
    assert kept
    program = "import json, stego.cli; sys.exit(max(map(stego.cli.main, json.loads(sys.argv[1]))))"
    outputs = [f"{n}.png" if kind == "lattice" else f"{n}.txt" for n in range(len(kept))]
    reveal = ["reveal", "--model", str(exported(kind)[2])]
    commands = [
        [*reveal, str(KEPT / name), "-o", output, *["--key", key] * bool(key)]
        for output, (name, (key, *_)) in zip(outputs, kept.items(), strict=True)
    ]
    done = python_without(WITHOUT_TORCH, program, json.dumps(commands))
    assert done.returncode == 0, done.stderr
    for output, (_, *secret) in zip(outputs, kept.values(), strict=True):
        if kind == "lattice":
            assert psnr(Image.open(output), photo(19, secret[0])) > secret[1]
        else:
            assert Path(output).read_bytes().decode() == secret[0]


@kinds("lattice", "message")
@pytest.mark.parametrize("size", [(128, 128), (1001, 803)], ids=["whole", "in tiles"])
def test_an_exported_model_keeps_each_strengths_promise(exported, kind, size):
    (model, runtime, _), cover = exported(kind), photo(3, size)
    secret, promises = (photo(19, size), (38, 33, 30)) if kind == "lattice" else ("a", (47, 44, 41))
    for strength, promise in zip(["subtle", "normal", "strong"], promises, strict=True):
        ours, theirs = (each.hide(cover, secret, strength) for each in (runtime, model))
        assert psnr(ours, cover) >= promise
        assert psnr(ours, cover) == pytest.approx(psnr(theirs, cover), abs=0.15)
        revealed = runtime.reveal(ours)
        assert revealed == secret or psnr(revealed, secret) > 24


@kinds("mark", "file")
def test_a_mark_or_a_file_model_is_refused_without_its_stages(exported, kind):
    shutil.copytree(exported(kind)[2], "out", ignore=shutil.ignore_patterns("stages"))
    with pytest.raises(stego.InputError, match=r"^out: .* its folder stages/"):
        stego.load("out")


@kinds("lattice", "message")
def test_the_two_whole_nets_work_when_copied_alone(exported, kind):
    model, _, folder = exported(kind)
    shutil.copytree(folder, "out")
    next(Path("out/stages").iterdir()).unlink()
    with pytest.raises(stego.InputError, match=r"stages.\w+\.onnx does not exist"):
        stego.load("out")
    shutil.rmtree("out/stages")
    alone, cover = stego.load("out"), photo(0, (256, 256))
    secret = photo(19, cover.size) if kind == "lattice" else "noon"
    for revealed in (each.reveal(alone.hide(cover, secret)) for each in (alone, model)):
        assert revealed == secret or psnr(revealed, secret) > 26
    refusal = "one strength" if kind == "lattice" else "be normal, or a PSNR"
    with pytest.raises(stego.InputError, match=refusal):
        alone.hide(cover, secret, "strong")


@kinds("blocks")
def test_every_command_takes_an_onnx_folder_as_its_model(exported, kind, cli, refused, photos):
    model, _, folder = exported(kind)
    hide = ["hide", photos / "00.png", "--secret", photos / "06.png", "--model", folder]
    assert cli(*hide, "-o", "c.png").status == 0
    assert cli("reveal", "c.png", "--model", folder, "-o", "s.png").status == 0
    assert psnr(Image.open("s.png"), model.reveal(Image.open("c.png"))) > 60
    flags = ["--checkpoint", folder, "--images", photos, "--size", 48, "--attack", "jpeg:80"]
    assert cli("evaluate", *flags, "--json", "r.json").status == 0
    ours = json.loads(Path("r.json").read_text())
    theirs = stego.score(model, photos, "jpeg:80", size=48)
    assert ours["model_sha256"] == theirs["model_sha256"]
    assert ours["container"]["psnr"] == pytest.approx(theirs["container"]["psnr"], abs=0.02)
    assert "cannot use device 'mps'" in refused(*hide, "-o", "d.png", "--device", "mps")
    assert "ONNX folder already" in refused("export", "onnx", "--checkpoint", folder, "-o", "x")
    with pytest.raises(stego.InputError, match="takes no hnet or rnet"):
        stego.load(folder, hnet=model.hnet, rnet=model.rnet)


@kinds("blocks", "unet", "custom")
def test_plain_nets_hide_and_reveal_alike_at_any_size(exported, kind):
    model, runtime, _ = exported(kind)
    cover, secret = photo(0, (101, 75)), photo(6, (40, 60))
    container = model.hide(cover, secret)
    assert psnr(runtime.hide(cover, secret), container) > 60
    assert psnr(runtime.reveal(container), model.reveal(container)) > 60


@kinds("hidden")
def test_hiddens_nets_write_and_read_alike(exported, kind):
    ours, theirs = exported(kind)[:2]
    cover, bits = photo(0, (51, 37)), np.arange(30, dtype=np.uint8) % 2
    container = with_bits(ours, cover, bits)
    assert psnr(with_bits(theirs, cover, bits), container) > 60
    assert logits_in(theirs, container) == pytest.approx(logits_in(ours, container), abs=1e-3)


@kinds("message", "lattice")
def test_the_example_runs_without_torch(exported, kind):
    secret = "noon" if kind == "message" else SAMPLE_FILES[19]
    program = "import runpy; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    arguments = [ROOT / "examples/without_torch.py", exported(kind)[2], SAMPLE_FILES[0], secret]
    done = python_without([*WITHOUT_TORCH, "tqdm", "yaml"], program, *arguments)
    assert (done.returncode, done.stderr) == (0, "")
    if kind == "message":
        assert done.stdout == "noon\n"
    else:
        revealed = Image.open("revealed.png")
        assert psnr(revealed, Image.open(secret).resize(revealed.size)) > 25


@pytest.mark.slow
def test_the_command_writes_both_files_quietly_and_replaces_neither(cli, refused, trained):
    export = ["export", "onnx", "--checkpoint", trained, "-o", "out"]
    assert cli(*export)[::2] == (0, "")
    assert sorted(path.name for path in Path("out").iterdir()) == ["hnet.onnx", "rnet.onnx"]
    onnx.checker.check_model("out/hnet.onnx")
    assert str(ROOT).encode() not in Path("out/hnet.onnx").read_bytes()
    assert "--force" in refused(*export)


def test_a_missing_extra_gives_its_install_command(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    message = refused("export", "onnx", "--checkpoint", "picture", "-o", "out")
    assert "pip install '.[onnx]'" in message


@pytest.mark.slow
@pytest.mark.xdist_group("blocks")
def test_a_folder_that_is_no_export_is_refused(exported):
    def message():
        with pytest.raises(stego.InputError) as caught:
            stego.load_onnx("out")
        return str(caught.value)

    assert "rnet.onnx does not exist" in message()
    shutil.copytree(exported("blocks")[2], "out")
    shutil.copy(exported("custom")[2] / "rnet.onnx", "out")
    assert "of different models" in message()
    graph = onnx.load("out/hnet.onnx")
    for description, cause in [({"version": 99}, "upgrade stego"), ([], "was not written by")]:
        onnx.helper.set_model_props(graph, {"stego": json.dumps(description)})
        onnx.save(graph, "out/hnet.onnx")
        assert cause in message()
    Path("out/hnet.onnx").write_text("cut short")
    assert "ONNX Runtime cannot open it" in message()
