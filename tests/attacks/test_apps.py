import pytest
from PIL import Image

from stego.attacks.app_chains import CHAT_CHAINS
from stego.attacks.channel import Channel, attacks_of
from stego.attacks.suites import read_suite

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


@pytest.mark.parametrize(("size", "different"), [((3301, 401), 8), ((320, 256), 6)])
def test_what_hide_tries_is_each_chains_own_result_once(size, different):
    channel = Channel(cover := photo(0, size), "chat")
    *arrivals, saved = channel.arrivals(channel.saved(cover.copy()))
    assert (len(arrivals), same_pixels(saved, cover)) == (different, True)
    assert {x.tobytes() for x in arrivals} == {after(x, cover).tobytes() for x in CHAT_CHAINS}


def test_chat_within_a_chain_stands_for_all_of_its_apps():
    assert len(attacks_of("jpeg:90 + Chat")) == len(CHAT_CHAINS)
