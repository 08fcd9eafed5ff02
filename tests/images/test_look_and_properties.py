"""Files whose look or properties lie in tags."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin, features

import stego
from stego.images import formats
from stego.images.reading import read_image, read_image_file

from helpers import photo, psnr
from image_files import BGR, exif_with, saved

RGB = photo(0, (160, 128))
GREY = np.asarray(RGB.convert("L"))
Tag = ExifTags.Base
XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<r:Description xmlns:dc="http://purl.org/dc/elements/1.1/" '
    'xmlns:exif="http://ns.adobe.com/exif/1.0/" exif:GPSLatitude="48,51N" '
    'xmlns:xmpRights="http://ns.adobe.com/xap/1.0/rights/" xmpRights:Marked="True">'
    "<dc:rights><r:Alt><r:li>© Studio</r:li></r:Alt></dc:rights><dc:coverage>Paris</dc:coverage>"
    "</r:Description></r:RDF></x:xmpmeta>"
).encode()


def tiff(content, depth, photometric=1, more=()):
    """A file of GREY's size, with one strip."""
    tags = {
        256: 160,
        257: 128,
        258: depth,
        262: photometric,
        273: 8,
        279: len(content),
        **dict(more),
    }
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, tags[tag]) for tag in sorted(tags))
    head = b"II*\0" + struct.pack("<I", 8 + len(content))
    return head + content + struct.pack("<H", len(tags)) + entries + bytes(4)


def shown(content):
    Path("file").write_bytes(content)
    return read_image(Path("file"))


def png_with(image, **chunks):
    """Pillow writes few chunks of colour, so they go in by hand, after the header."""
    content, added = saved(image, "PNG"), Path("chunks")
    with added.open("wb") as file:
        for name, body in chunks.items():
            PngImagePlugin.putchunk(file, name.encode(), body)
    return content[:33] + added.read_bytes() + content[33:]


def linear(levels):
    shares = np.asarray(levels) / 255
    return np.where(shares < 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)


def test_deep_grey_tiffs_are_scaled_by_their_depth_and_inverted_if_they_say_so():
    bits = np.unpackbits((GREY * 16.06).astype(">u2").reshape(-1, 1).view(np.uint8), axis=1)
    assert psnr(shown(tiff(np.packbits(bits[:, 4:]).tobytes(), 12)), np.dstack([GREY] * 3)) > 50
    negative = shown(tiff((GREY.astype("<u2") * 257).tobytes(), 16, photometric=0))
    assert np.array_equal(negative.convert("L"), 255 - GREY)


def test_a_variant_of_tiff_is_not_called_damaged():
    with pytest.raises(stego.InputError, match="variant of TIFF is not supported"):
        shown(tiff(bytes(12 * GREY.size), 32, 2, {277: 3, 339: 3}))


@pytest.mark.parametrize(
    "chunks", [{"gAMA": struct.pack(">I", 100_000)}, {"cICP": bytes([1, 8, 0, 1])}], ids=list
)
def test_a_linear_png_keeps_its_look(cli, chunks):
    content = png_with(Image.fromarray(np.rint(linear(RGB) * 255).astype("B")), **chunks)
    assert psnr(shown(content), RGB) > 38
    assert "gamma 1 colours" in cli("hide", "file", "--text", "a", "-o", "c.png").err
    assert psnr(read_image(Path("c.png")), RGB) > 36


def test_the_tags_that_programs_write_for_srgb_change_nothing():
    points = struct.pack(">8I", 31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)
    for chunks in [{"gAMA": struct.pack(">I", 45455), "cHRM": points}, {"gAMA": bytes(4)}]:
        file = read_image_file(png_with(RGB, **chunks))
        assert (file.image.tobytes(), file.image.info) == (RGB.tobytes(), {})


@pytest.mark.parametrize("kind", ["HEIF", "AVIF", "cICP", "cHRM"])
def test_display_p3_by_its_numbers_is_kept(cli, kind):
    # CSS Color 4 gives sRGB's pure red as this colour of Display P3.
    red = Image.new("RGB", RGB.size, (234, 51, 35))
    points = struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
    if kind == "HEIF":
        content = saved(red, kind, color_primaries=12, transfer_characteristics=13, quality=95)
    elif kind == "AVIF":
        content = saved(red, kind, quality=95).replace(b"nclx\0\1", b"nclx\0\x0c")
    else:
        content = png_with(red, **{kind: points if kind == "cHRM" else bytes([12, 13, 0, 1])})
    assert shown(content).getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=9)
    assert cli("hide", "file", "--text", "a", "-o", "c.jpg").status == 0
    assert np.median(read_image(Path("c.jpg")), (0, 1)) == pytest.approx((255, 0, 0), abs=9)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"])
@pytest.mark.slow
def test_dpi_is_kept_and_authorship_on_request_without_the_location(cli, suffix):
    exif = exif_with(6)
    exif[Tag.Artist], exif[Tag.Copyright] = "Studio", "© Studio".encode()
    RGB.save("cover.jpg", dpi=(300, 150), exif=exif, xmp=XMP, quality=95)
    hide = ["hide", "cover.jpg", "--text", "a", "-o"]
    assert "--keep-authorship" in cli(*hide, f"plain{suffix}").err
    assert "author" not in cli(*hide, f"kept{suffix}", "--keep-authorship").err
    assert b"Studio" not in Path(f"plain{suffix}").read_bytes()
    for name in ("plain", "kept"):
        assert read_image_file(Path(name + suffix)).properties.dpi == (150, 300)
    with Image.open(f"kept{suffix}") as kept:
        tags, xmp = kept.getexif(), kept.info["xmp"].decode()
        assert tags[Tag.Copyright].encode("latin-1").decode() == "© Studio"
        assert not {Tag.Make, ExifTags.IFD.GPSInfo} & set(tags)
    assert all(each in xmp for each in ("© Studio", 'Marked="True"'))
    assert not any(each in xmp for each in ("GPS", "Paris"))


def test_pillows_plain_save_keeps_a_containers_profile():
    stego.hide(Image.open(io.BytesIO(saved(RGB, "PNG", icc_profile=BGR))), "a").save("c.jpg")
    assert Image.open("c.jpg").info["icc_profile"] == BGR


def test_hdr_colours_are_not_hidden_pale(refused):
    Path("hdr.png").write_bytes(png_with(RGB, cICP=bytes([9, 16, 0, 1])))
    RGB.save("cover.png")
    for arguments in (["hdr.png", "--text", "a"], ["cover.png", "--secret", "hdr.png"]):
        assert "hdr.png has HDR colours" in refused("hide", *arguments, "-o", "c.png")


@pytest.mark.slow
def test_a_much_larger_container_gets_a_remark(cli):
    RGB.save("cover.jpg", quality=75)
    err = cli("hide", "cover.jpg", "--text", "a", "-o", "c.jpg").err
    ours, theirs = (round(Path(x).stat().st_size / 1000) for x in ("c.jpg", "cover.jpg"))
    assert f"has {ours} kB, against the original's {theirs} kB; try --quality" in err
    assert "kB" not in cli("hide", "cover.jpg", "--text", "a", "-o", "d.jpg", "--quality", 95).err


def test_a_pillow_without_avif_says_so(refused, monkeypatch, request):
    RGB.save("cover.avif")
    RGB.save("cover.png")
    monkeypatch.setattr(features, "check", lambda codec: codec != "avif")
    formats.installed.cache_clear()
    request.addfinalizer(formats.installed.cache_clear)
    for cover, output in [("cover.avif", "c.png"), ("cover.png", "c.avif")]:
        assert "built without AVIF" in refused("hide", cover, "--text", "a", "-o", output)


@pytest.mark.parametrize(
    ("text", "encoding"), [("Привет", "cp1251"), ("こんにちは", "shift_jis"), ("noon", "utf-16-le")]
)
@pytest.mark.slow
def test_a_text_file_that_is_not_plainly_unicode_is_not_hidden_garbled(cli, text, encoding):
    RGB.save("cover.png")
    Path("a.txt").write_text(text, encoding)
    hide = ["hide", "cover.png", "--text-file", "a.txt", "-o", "c.png", "--force"]
    status, _, err = cli(*hide)
    assert (status, "--encoding" in err) == (2, True)
    assert "--encoding" not in cli(*hide, "--encoding", encoding).err
    assert stego.reveal(Image.open("c.png")) == text
