import pytest
from PIL import Image

from stego.api.journeys import journey_for
from stego.apps import CHAT_CHAINS
from stego.attacks.suites import read_suite
from stego.models.journeys import MILDER_THAN_CHAT, THUMBNAIL

from helpers import after, photo, psnr, reopened, same_pixels


def test_each_chain_of_the_suite_gives_its_apps_size():
    cover = Image.new("RGB", (4031, 2687))
    assert {name: after(name, cover).size for name in read_suite("apps")} == {
        **dict.fromkeys(["chat", "one-factor", "filtered-1280", "filtered-1280-fine"], (1280, 853)),
        **dict.fromkeys(["half-decode", "filtered-1600"], (1600, 1067)),
        **dict.fromkeys(["feed-jpeg", "feed-webp"], (1080, 720)),
        "whole-boxes": (1568, 1045),
        "decode-only": (2016, 1344),
        "sampled-768": (768, 512),
    }


@pytest.mark.parametrize(("size", "fed"), [((900, 300), (573, 300)), ((300, 900), (300, 375))])
def test_a_feed_crops_what_is_too_wide_or_too_tall(size, fed):
    assert after("app-feed:1080", Image.new("RGB", size)).size == fed


@pytest.mark.parametrize("factor", [2, 4, 8])
def test_halving_is_what_libjpeg_decodes(factor):
    file = reopened(photo(0, (403, 301)), "JPEG", quality=95, subsampling="4:4:4")
    whole = Image.open(file.fp).convert("RGB")
    file.draft(None, (403 // factor, 301 // factor))
    assert psnr(after(f"app-halve:{403 // factor}", whole), file) > 48


def test_boxes_have_their_edges_rounded_up():
    ramp = Image.frombytes("L", (20, 20), bytes(range(0, 200, 10)) * 20).convert("RGB")
    # Boxes of 2.5 pixels end at 3, 5, 8, 10 and so on.
    means = after("app-boxes:8", ramp).convert("L").tobytes()[:4]
    assert list(means) == [10, 35, 60, 85]


def test_one_factor_leaves_the_far_edge_off_by_the_canvass_rounding():
    ramp = Image.frombytes("L", (25, 40), bytes(range(0, 250, 10)) * 40).convert("RGB")
    one, each = (after(f"app-sample:10:{x}", ramp).getpixel((5, 0))[0] for x in ("one", "each"))
    assert (one, each) == pytest.approx((10 * (5.5 * 4 - 0.5), 10 * (5.5 * 25 / 6 - 0.5)), abs=1)


def test_what_hide_tries_without_torch_is_the_attacks_own_result():
    cover = photo(0, (3301, 401))
    for spec in ("chat", THUMBNAIL, *MILDER_THAN_CHAT):
        names = CHAT_CHAINS if spec == "chat" else [spec]
        for name, attack in zip(names, journey_for(spec, cover).attacks, strict=True):
            assert same_pixels(attack(cover), after(name, cover))


def test_chat_within_a_chain_stands_for_all_of_its_apps():
    assert len(journey_for("jpeg:90 + Chat", photo()).attacks) == len(CHAT_CHAINS)
