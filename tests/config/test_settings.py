import codecs
from pathlib import Path

import pytest

import stego
from stego.config.overrides import parse_overrides
from stego.lab.training.settings import settings_yaml
from stego.system.bundled import bundled_configs

from helpers import python

CLEAN = """\
# Größe
data:
  train: photos
attacks:
  - kind: jpeg
    quality: [50, 90]
    subsampling: 4:2:0
train:
  lr: 1e-3
  max_steps: 1e4
  cover_jpeg: no
"""


def load(text, *assignments):
    path = Path("recipes/recipe.yaml")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return stego.load_settings(path, parse_overrides(assignments))


def test_scalars_mean_what_the_user_meant():
    settings = load(CLEAN)
    assert settings.train.lr == 0.001
    assert settings.train.max_steps == 10_000
    assert settings.train.cover_jpeg is False
    assert settings.attacks[0].subsampling == "4:2:0"
    assert settings.attacks[0].quality == (50, 90)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.rstrip().encode(),
    ],
    ids=["bom", "crlf", "bom-crlf", "cr", "utf-16", "cp1252", "no-last-newline"],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    assert load(saved) == load(CLEAN)


def test_paths_are_relative_to_where_they_were_written(tmp_path):
    settings = load(CLEAN + "out_dir: here\n", "data.val=other")
    assert settings.data.train == (tmp_path / "recipes" / "photos",)
    assert settings.data.val == {"": (tmp_path / "other",)}
    assert settings.out_dir.resolve() == tmp_path / "here"


@pytest.mark.parametrize("name", ["2024", "no", "1e3", "a #1", "a: b", "照片"])
def test_an_odd_folder_name_stays_as_typed_through_a_runs_config(name, tmp_path):
    settings = load(CLEAN, f"data.train={name}")
    assert settings.data.train == (tmp_path / name,)
    assert load(settings_yaml(settings)) == settings


def test_overrides_reach_into_lists_lift_limits_and_change_kinds():
    text = CLEAN + "model:\n  kind: blocks\n  width: 32\n"
    changes = ["attacks.0.quality=70", "train.max_steps=null", "train.epochs=2", "model.kind=unet"]
    settings = load(text, *changes, "seed=1", "seed=2")
    assert settings.attacks[0].quality == (70, 70)
    assert (settings.train.max_steps, settings.train.epochs) == (None, 2)
    assert (settings.model.kind, settings.seed) == ("unet", 2)


def test_named_validation_sets_survive_a_runs_config(tmp_path):
    settings = load("data: {train: a, val: {sky: b, people: [c, d]}}", "data.val.text=e")
    assert list(settings.data.val) == ["sky", "people", "text"]
    assert settings.data.val["people"] == (tmp_path / "recipes/c", tmp_path / "recipes/d")
    assert load(settings_yaml(settings)) == settings


def test_dotted_keys_in_a_file_mean_the_nested_form():
    assert load("data.train: a\ntrain.lr: 0.5\ntrain:\n  beta: 2\n") == load(
        "data: {train: a}\ntrain: {lr: 0.5, beta: 2}\n"
    )


@pytest.mark.parametrize("name", bundled_configs())
def test_bundled_recipes_load_and_survive_being_written_out(name):
    settings = stego.load_settings(name, {"data.train": "photos"})
    assert load(settings_yaml(settings)) == settings


def test_the_shipped_models_recipe_asks_for_photos():
    with pytest.raises(stego.InputError, match=r"data\.train is missing; .* --set data\.train="):
        stego.fit("picture")
    assert not Path("runs").exists()


def test_a_bundled_name_wins_over_a_path():
    Path("quickstart").write_text("seed: 7\ndata.train: a\n")
    assert stego.load_settings("quickstart").seed == 0
    assert stego.load_settings("./quickstart").seed == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {max_step: 5}", "train.max_step is not a setting; did you mean train.max_steps?"),
        ("trian: {lr: 5}", "did you mean train?"),
        ("batch_size: 5", "did you mean data.batch_size?"),
        ("attacks: [{qualty: 5}]", "attacks.0.qualty is not a setting; did you mean attacks.qual"),
        (
            "model: {kind: unet, width: 8}",
            "model.width applies only when model.kind is lattice or blocks",
        ),
        ("model: {kind: resnet}", "model.kind should be one of"),
        ("model: {kind: }", "not null"),
        ("train:\n  lr:\xa01\n  beta: 2", "no-break space"),
        ("seed: 1\nseed: 2", "line 3: seed is given twice"),
        ("train:\n  lr: 1\n  lr: 1", "train.lr is given twice"),
        ("train.lr: 1\ntrain:\n  lr: 2", "train.lr is given twice"),
        ("train: {lr: fast}", "train.lr should be a number, not 'fast'"),
        ("train: {lr: .nan}", "train.lr should be a number"),
        ("train: {lr: inf}", "train.lr should be a finite number"),
        ("train: {epochs: 1.5}", "train.epochs should be a whole number"),
        ("train: {epochs: true}", "train.epochs should be a whole number"),
        ("train: {epochs: null}", "set one of train.epochs"),
        ("train: 5", "train should hold `key: value` settings"),
        ("attacks: [{quality: 101}]", "attacks.0.quality should be a whole number from 1 to 100"),
        ("attacks: [{quality: [90, 50]}]", "should be [low, high], each a whole number from 1"),
        ("attacks: [swirl]", "attacks.0.kind should be one of 'none', 'jpeg', 'webp', 'h264'"),
        ("attacks: [{kind: blur, quality: 5}]", "applies only when attacks.kind is jpeg or webp"),
        ("attacks: [{gradient: ste}]", "attacks.0.gradient should be 'straight', 'cubic'"),
        ("attacks: [{backend: kornia, gradient: mask}]", "attacks.0: JPEG backend kornia has"),
        ("attacks: [chain]", "attacks.0.steps is missing"),
        ("attacks: [{kind: chain, steps: [{quality: 0}]}]", "attacks.0.steps.0.quality should be"),
        ("attacks: [{kind: chain, steps: [{weight: 2}]}]", "move that to the chain"),
        ("train: {val_attack: 'jpg:80'}", "no attack 'jpg'; choose from none, jpeg"),
        ("attacks: []", "attacks needs more entries"),
        ("secret: {kind: folder}", "secret.path is missing"),
        ("data.batch_size: 1", "each cover would hide itself"),
        ("version: 99", "a newer stego wrote this file"),
        ("train:\n\tlr: 1", "indent with spaces"),
        ("seed: " + "[" * 5000, "nested deeper than the limit"),
        ("seed: &a [*a]", "nested deeper than the limit"),
        ("#" * 300_000, "larger than the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(stego.InputError) as error:
        load("data.train: photos\n" + text)
    assert message in str(error.value)
    assert "recipe.yaml" in str(error.value)


def test_aliases_cannot_expand_without_limit():
    lines = [f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 9)}]" for n in range(10)]
    with pytest.raises(stego.InputError, match="expands to more than"):
        load("\n".join(["k0: &k0 [x]", *lines]))


def test_a_file_extends_another_and_a_recipe():
    Path("base").mkdir()
    Path("base/a.yaml").write_text("extends: blocks\ndata: {train: here}\ntrain: {beta: 2}")
    Path("b.yaml").write_text("extends: base/a.yaml\ntrain: {lr: 1}\nmodel: {kind: unet}")
    changes = {"train.beta": 2, "train.lr": 1, "model.kind": "unet", "data.train": "base/here"}
    assert stego.load_settings("b.yaml") == stego.load_settings("blocks", changes)
    Path("loop.yaml").write_text("extends: loop.yaml")
    with pytest.raises(stego.InputError, match="extends itself"):
        stego.load_settings("loop.yaml")


def test_the_help_says_what_every_recipe_needs():
    lines = python("-m", "stego.train", "--help").stdout.partition("recipes:\n")[2].splitlines()
    assert [line.split()[0] for line in lines] == list(bundled_configs())
    assert all("Needs" in line for line in lines)
