"""The mark's tile, search and nets, none of which needs trained weights."""

import hashlib
import math

import numpy as np
import pytest
import torch
from PIL import Image

import stego
from stego.formats.mark.pilots import TILE_SIDE
from stego.formats.mark.search.tiles import find_tiles
from stego.formats.mark.v1.format import BITS, PILOT_POWER, layout
from stego.formats.mark.v2.format import CHIPS
from stego.formats.mark.views import SHORTEST_PERIOD
from stego.lab.nets.mark.chips import Chips
from stego.lab.nets.mark.filters import FilterBank
from stego.lab.nets.mark.tile import Tile
from stego.lab.nets.mark.v1 import MarkSettings
from stego.lab.nets.mark.v2 import RAW_BITS, Mark2Settings
from stego.lab.nets.mark.visibility import visibility
from stego.lab.tensors import to_tensor

from helpers import SAMPLES, metric_lines, model_of, photo

UNMOVED = torch.diag(torch.tensor([1 / TILE_SIDE, 1 / TILE_SIDE, 1]))[None]


def random_bits(count=1, length=BITS):
    return torch.rand(count, length, generator=torch.Generator().manual_seed(0)).round()


def coefficients():
    tile = Tile()
    return tile.coefficients(random_bits(), 1 / tile.radii)


def test_the_layout_never_changes():
    pilots, tones, bit_numbers, signs = layout()
    parts = (
        np.asarray(np.round(x, 6), "<f8").tobytes()
        for x in (tones, pilots.phases, bit_numbers, signs)
    )
    assert hashlib.sha256(b"".join(parts)).hexdigest()[:16] == "bb32deefa64bf1af"


def test_a_tile_is_the_sum_of_its_tones_and_has_a_power_of_1():
    [tones] = coefficients().numpy()
    [[drawn]] = Tile().draw(coefficients(), TILE_SIDE, 2 * TILE_SIDE).numpy()
    for x, y in [(0, 0), (37, 101), (TILE_SIDE + 5, 9)]:
        angles = 2 * np.pi * layout().tones @ [x + 0.5, y + 0.5] / TILE_SIDE
        expected = tones[:, 0] @ np.cos(angles) + tones[:, 1] @ np.sin(angles)
        assert drawn[y, x] == pytest.approx(expected, abs=1e-3)
    assert np.square(drawn).mean() == pytest.approx(1, abs=1e-3)
    powers = np.square(tones).sum(axis=1) * np.square(layout().tones).sum(axis=1)
    assert powers[0] == pytest.approx(PILOT_POWER * powers[-1], rel=1e-4)


def test_measuring_a_tile_gives_its_bits():
    tile = Tile()
    votes = tile.to_bits(tile.measure(tile.draw(coefficients(), TILE_SIDE, TILE_SIDE), UNMOVED))
    assert torch.equal((votes > 0).float(), random_bits())


def test_the_untrained_filters_give_a_tile_back():
    bank, drawn = FilterBank(), Tile().draw(coefficients(), 64, 96)
    error = (bank.synthesise(bank.analyse(drawn)) - drawn)[..., 8:-8, 8:-8]
    assert error.square().mean() < 0.01


def test_a_change_shows_as_its_square_and_most_on_a_clear_sky():
    residual = Tile().draw(coefficients(), 128, 128) / 255
    sky = torch.full((1, 3, 128, 128), 0.7)
    gravel = sky + 0.1 * torch.randn(1, 1, 128, 128, generator=torch.Generator().manual_seed(0))
    assert visibility(sky, 2 * residual) == pytest.approx(4 * visibility(sky, residual), rel=1e-3)
    assert visibility(sky, residual) > 2 * visibility(gravel.clamp(0, 1), residual)


def turn(degrees):
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


@pytest.mark.parametrize(
    "warp",
    [
        np.eye(3),
        turn(133) @ np.diag([1.9, 1.9, 1]),
        turn(-20) @ np.diag([-0.8, 0.8, 1]),
        turn(90) @ np.diag([1, 1.3, 1]),
        turn(25) @ np.diag([1.15, 1, 1]) @ turn(30),
        np.array([[1.02, 0.015, 0], [0.01, 0.99, 0], [3e-5, -4e-5, 1]]),
    ],
    ids=["shifted", "small", "large and mirrored", "stretched", "slanted", "in perspective"],
)
def test_the_search_finds_a_faint_tile_to_within_half_a_pixel(warp):
    to_pixels = np.array([[1, 0, 1234.5], [0, 1, 1077], [0, 0, 1]]) @ warp
    whole = Image.fromarray(Tile().draw(coefficients(), 2400, 2400)[0, 0].numpy())
    seen = whole.transform(
        (448, 384), Image.Transform.PERSPECTIVE, (to_pixels / to_pixels[2, 2]).ravel()[:8], 3
    )
    noise = np.random.default_rng(0).normal(0, 6, (384, 448))
    evidence = (np.asarray(seen) + noise).astype(np.float32)
    to_tile = next(find_tiles(evidence, layout().pilots, SHORTEST_PERIOD)).to_tile
    points = np.array([[60, 60, 1], [390, 60, 1], [60, 320, 1], [390, 320, 1]]).T
    ours, true = (each[:2] / each[2] for each in (to_tile @ points, to_pixels @ points))
    apart = ours - true / TILE_SIDE
    assert np.abs(apart - np.rint(apart)).max() * TILE_SIDE < 0.5


def test_the_search_finds_no_tile_in_noise():
    noise = np.random.default_rng(0).normal(0, 1, (384, 448)).astype(np.float32)
    assert list(find_tiles(noise, layout().pilots, SHORTEST_PERIOD)) == []


def test_chips_are_orthonormal():
    chips, signs = Chips(), torch.randn(1, 6, 7, CHIPS, generator=torch.Generator().manual_seed(0))
    error = chips.analyse(chips.synthesise(signs)) - signs
    assert error[:, 1:-1, 1:-1].abs().max() < 1e-4


@pytest.mark.parametrize("settings", [MarkSettings, Mark2Settings])
def test_untrained_nets_carry_a_mark(settings):
    model = model_of(settings(width=8, depth=1, rnet_depth=1).build())
    container = model.hide(photo(0, (384, 320)), "ANN-0042", "strong")
    assert model.reveal(container.rotate(10, Image.Resampling.BICUBIC)) == "ANN-0042"


@pytest.mark.parametrize(("settings", "length"), [(MarkSettings, BITS), (Mark2Settings, RAW_BITS)])
@pytest.mark.slow
def test_the_recipe_teaches_both_nets(settings, length):
    overrides = {"data.train": SAMPLES, "data.image_size": 160, "data.val_size": 256}
    overrides |= {"data.batch_size": 2, "model.width": 16, "model.depth": 1, "model.rnet_depth": 1}
    overrides |= {"train.max_steps": 45, "train.schedule.warmup_steps": 0, "train.lr": 0.01}
    overrides |= {"attacks": [{"kind": "jpeg", "quality": 70}], "out_dir": "run", "device": "cpu"}
    overrides |= {"model.kind": settings().kind, "data.val_count": 2, "train.val_attack": "jpeg:90"}
    trained = stego.load(run := stego.fit(stego.load_settings("mark", overrides)), device="cpu")
    untrained = settings(width=16, depth=1, rnet_depth=1).build().eval()
    covers, bits = (
        torch.cat([to_tensor(photo(n, (160, 160))) for n in range(8)]),
        random_bits(8, length),
    )

    aims = [torch.tensor([[1, 0.5]] * 8)] * (settings is Mark2Settings)

    @torch.no_grad()
    def errors(hnet, rnet):
        logits = rnet(stego.JPEG()(hnet(covers, bits, *aims), 70))
        return ((logits > 0) != bits).float().mean()

    both = errors(trained.hnet, trained.rnet)
    assert both < errors(untrained.hnet, untrained.rnet) - 0.02
    assert both < min(errors(trained.hnet, untrained.rnet), errors(untrained.hnet, trained.rnet))
    assert metric_lines(run, "val")[-1]["secret"].keys() == {"bit_accuracy", "exact_texts"}
