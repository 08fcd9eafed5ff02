"""The shipped models' cards and graphs, and versions side by side."""

import shutil

import numpy as np
import pytest
import safetensors.numpy
import torch

import stego
from stego import catalog
from stego.runtime.onnx_runtime import OnnxRuntime
from stego.system import bundled

from helpers import photo, psnr, same_pixels

COVER, PICTURE = photo(3, (288, 256)), photo(19, (64, 48))


@pytest.fixture
def models(tmp_path, monkeypatch):
    """A copy of the shipped models, which the test may change."""
    monkeypatch.setattr(bundled, "MODELS", shutil.copytree(bundled.MODELS, tmp_path / "models"))
    catalog.cards.cache_clear()
    yield bundled.MODELS
    catalog.cards.cache_clear()


def add_version(models, old, new):
    shutil.copy(models / f"{old}.toml", models / f"{new}.toml")


@pytest.mark.parametrize("card", catalog.cards(), ids=lambda card: card.name)
@pytest.mark.slow
def test_each_graph_gives_what_its_weights_give_and_each_is_needed(card, monkeypatch):
    model, weights, called = (
        stego.load(card.name),
        stego.load(card.weights_file, device="cpu"),
        set(),
    )
    run = model.scheme.runtime.run

    def compared(stage, *inputs):
        ours, theirs = run(stage, *inputs), weights.scheme.runtime.run(stage, *inputs)
        for output, exact in zip(ours, theirs, strict=True):
            # A last bit can tip a rounding, which moves a few values far.
            is_close = np.abs(output - exact) <= 2e-3 * np.abs(exact).max()
            assert is_close.mean() > 0.98, f"run scripts/ship_graphs.py {card.name}: {stage}"
        called.add(stage)
        return ours

    monkeypatch.setattr(model.scheme.runtime, "run", compared)
    model.hide(COVER, PICTURE if card.hides == ["picture"] else "noon")
    assert called == set(card.graphs) == {x.stem for x in card.graph_folder.rglob("*.onnx")}
    assert set(card.hides) <= {each.kind for each in model.scheme.format.hides}
    assert model.sha256 == weights.sha256


def test_no_tensors_are_shipped_twice():
    files = bundled.MODELS.glob("*.safetensors")
    tensors = [safetensors.numpy.save(safetensors.numpy.load_file(path)) for path in files]
    assert len(set(tensors)) == len(tensors) == 5


@pytest.mark.slow
def test_a_card_that_shares_weights_has_nets_and_an_export_of_its_own_format():
    model = stego.load("file-1", device="cpu")
    assert model.rnet.contract.format == "file-1"
    stego.export_onnx(model, "exported")
    container = stego.load("exported").hide(COVER, b"noon", key="k", survive="none")
    assert [each.model for each in stego.reveal_all(container, "k")] == ["file-1"]


def test_a_run_that_started_from_a_file_that_is_now_shared_can_be_repeated():
    stored = {
        "data.train": bundled.SAMPLES,
        "train.start_from": bundled.MODELS / "file-1.safetensors",
    }
    start = stego.load_settings("file", stored).train.start_from
    assert start == bundled.MODELS / "file-2.safetensors"


def test_graphs_of_other_weights_are_refused(models):
    shutil.copy(models / "file-2.safetensors", models / "mark-1.safetensors")
    with pytest.raises(stego.StegoError, match="graphs of mark-1 are not of its weights"):
        stego.load("mark")


def test_each_model_is_opened_once_a_process(monkeypatch):
    stego.reveal_all(COVER)
    monkeypatch.setattr(OnnxRuntime, "_open", None)
    assert stego.reveal_all(COVER) == []


@pytest.mark.slow
def test_the_modules_are_torchs_and_a_change_to_them_stays_with_their_model():
    model, before = stego.load("mark", device="cpu"), stego.load("mark").hide(COVER, "a")
    assert isinstance(model.rnet, torch.nn.Module)
    assert psnr(model.hide(COVER, "a"), before) > 60
    with torch.no_grad():
        model.hnet.head.weight.zero_()
    assert psnr(model.hide(COVER, "a"), before) < 55
    assert same_pixels(stego.load("mark").hide(COVER, "a"), before)


def test_a_bare_name_hides_with_the_newest_and_reveals_with_all(models):
    old = stego.hide(COVER, "noon", model="message")
    add_version(models, "message-1", "mark-9")
    add_version(models, "mark-1", "mark-10")
    catalog.cards.cache_clear()
    assert stego.load("mark").name == "mark-10"
    assert stego.reveal_all(old, model="mark-10") == []
    assert [(x.model, x.secret) for x in stego.reveal_all(old, model="mark")] == [
        ("mark-9", "noon")
    ]


@pytest.mark.parametrize("key", [[], ["--key", "k"]], ids=["open", "keyed"])
@pytest.mark.slow
def test_two_versions_that_read_one_secret_report_it_once(models, cli, key):
    add_version(models, "message-1", "message-2")
    COVER.save("cover.png")
    hide = ["hide", "--text", "noon", "--model", "message", *key]
    assert cli(*hide, "cover.png", "-o", "a.png").status == 0
    assert cli("reveal", "a.png", *key) == (0, "noon", "")
    assert cli(*hide, "a.png", "-o", "b.png").err.count("already held") == 1
    assert stego.load("message").name == "message-2"


@pytest.mark.parametrize("kind", ["text", "file", "picture"])
def test_the_faintest_model_is_tried_first(kind):
    assert [x.name for x in catalog.writers(kind, "cpu")] == ["mark-2", "file-2"]
