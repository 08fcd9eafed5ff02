"""What a container keeps of its cover's file, beside it and in its place."""

import io
import struct
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from metadata_files import box, resource, segment
from PIL import ExifTags, Image, ImageOps, ImageSequence, IptcImagePlugin, PngImagePlugin

import stego
from stego.images.av1 import coded_pixels
from stego.images.compressing import read_avif
from stego.images.reading import read_image, read_image_file

from helpers import files_in, photo, psnr
from image_files import exif_with, png, saved

COVER, Tag = photo(0, (288, 256)), ExifTags.Base
XMP = """<?xpacket begin=""?><x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description
 xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:exif="http://ns.adobe.com/exif/1.0/"
 xmlns:aux="http://ns.adobe.com/exif/1.0/aux/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 xmlns:ext="http://iptc.org/std/Iptc4xmpExt/2008-02-29/" xmlns:tiff="http://ns.adobe.com/tiff/1.0/"
 tiff:Orientation="6" aux:SerialNumber="PRIVATE-1" ext:DigitalSourceType="trainedAlgorithmicMedia">
<dc:title><rdf:Alt><rdf:li xml:lang="x-default">Été</rdf:li></rdf:Alt></dc:title>
<ext:LocationShown rdf:parseType="Resource"><ext:City>Lyon</ext:City>
<exif:GPSLatitude>PRIVATE-2</exif:GPSLatitude></ext:LocationShown>
<xmp:Thumbnails>PRIVATE-3</xmp:Thumbnails></rdf:Description></rdf:RDF></x:xmpmeta>""".encode()
RECORDS = [((2, 25), b"zoo"), ((2, 25), b"cat"), ((2, 120), "côte".encode())]
HDR = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0" {}/>'
    "</rdf:RDF></x:xmpmeta>"
)
GAIN = photo(5, (72, 64)).convert("L")


@pytest.fixture
def hide(cli, no_earlier_secrets):
    def run(cover, output, *flags, kind="--text"):
        return cli("hide", cover, kind, "a", "--survive", "none", "-o", output, "--force", *flags)

    return run


def captioned(name="cover.jpg"):
    """A press photo that is stored on its side."""
    exif = exif_with(6)
    exif[Tag.ImageDescription], exif[Tag.Artist] = "Two cats", "Studio"
    private = {Tag.BodySerialNumber: "PRIVATE-4", Tag.MakerNote: b"PRIVATE-5"}
    exif.get_ifd(ExifTags.IFD.Exif).update({Tag.LensModel: "f//2", **private})
    datasets = [*RECORDS, ((2, 202), b"PRIVATE-6")]
    records = b"".join(struct.pack(">3BH", 0x1C, *name, len(x)) + x for name, x in datasets)
    extra = segment(0xED, b"Photoshop 3.0\0" + resource(0x404, records)) + segment(0xE9, b"maker")
    stored = COVER.transpose(Image.Transpose.ROTATE_90)
    exif = exif.tobytes().replace(b"f//2", "ƒ/2".encode())
    stored.save(name, exif=exif, xmp=XMP, extra=extra, comment="A note", quality=95)
    return Path(name).read_bytes()


def with_gain_map(orientation=1):
    turn = (
        (lambda x: x.transpose(Image.Transpose.ROTATE_90)) if orientation == 6 else Image.Image.copy
    )
    gain = turn(GAIN)
    gain.encoderinfo = {"xmp": HDR.format('hdrgm:GainMapMax="2.5"').encode(), "exif": b""}
    options = {"xmp": HDR.format("").encode(), "exif": exif_with(orientation), "quality": 95}
    return saved(turn(COVER), "MPO", save_all=True, append_images=[gain], **options)


def second_image(path):
    """Follows the index as a viewer does."""
    content, file = Path(path).read_bytes(), Image.open(path)
    first, second = file._getmp()[0xB002]
    start = file.info["mpoffset"] + second["DataOffset"]
    assert (first["Size"], start + second["Size"]) == (start, len(content))
    return Image.open(io.BytesIO(content[start:]))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"])
def test_a_mark_keeps_a_press_photos_description(hide, suffix):
    captioned()
    status, _, err = hide("cover.jpg", name := f"c{suffix}", kind="--mark")
    assert (status, b"PRIVATE" in Path(name).read_bytes()) == (0, False)
    assert psnr(read_image(Path(name)), COVER) > 33
    with Image.open(name) as file:
        exif, xmp = file.getexif(), file.info["xmp"].decode()
        assert (exif[Tag.ImageDescription], exif[Tag.Make]) == ("Two cats", "Pinhole")
        assert exif.get_ifd(ExifTags.IFD.Exif)[Tag.LensModel].encode("latin-1").decode() == "ƒ/2"
        assert not exif.get_ifd(ExifTags.IFD.GPSInfo)
        assert all(each in xmp for each in ("Été", "Lyon", "trainedAlgorithmicMedia"))
        has_iptc = suffix in (".jpg", ".png", ".tif")
        assert read_image_file(Path(name)).properties.iptc == (RECORDS if has_iptc else [])
        assert ("XMP holds its keywords, caption instead" in err) != has_iptc
        assert ("<rdf:li>zoo</rdf:li><rdf:li>cat</rdf:li>" in xmp) != has_iptc
        assert "left out: location, serial numbers, comments, thumbnail, maker's notes, APP9" in err
        if suffix == ".jpg":
            assert IptcImagePlugin.getiptcinfo(file)[2, 25] == [b"zoo", b"cat"]
            assert "comment" not in file.info


def test_the_keep_flags_only_add_to_what_a_mark_keeps(hide):
    captioned()
    assert hide("cover.jpg", "c.jpg", "--keep-exif", "--keep-authorship", kind="--mark")[0] == 0
    with Image.open("c.jpg") as file:
        assert file.getexif().get_ifd(ExifTags.IFD.GPSInfo)
        assert IptcImagePlugin.getiptcinfo(file)[2, 25] == [b"zoo", b"cat"]
        assert b"Lyon" in file.info["xmp"]
        assert b"PRIVATE" not in file.info["xmp"]


@pytest.mark.parametrize("kind", ["--mark", "--text"])
def test_keep_metadata_keeps_it_all(hide, kind):
    captioned()
    status, _, err = hide("cover.jpg", "c.jpg", "--keep-metadata", kind=kind)
    assert (status, "left out" in err) == (0, False)
    content = Path("c.jpg").read_bytes()
    # The third is a thumbnail, which would lie on its side.
    assert [n for n in range(1, 7) if f"PRIVATE-{n}".encode() in content] == [1, 2, 4, 5, 6]
    assert "thumbnail, regions and paths are dropped" in err
    with Image.open("c.jpg") as file:
        assert file.getexif().get_ifd(ExifTags.IFD.GPSInfo)
        assert (file.info["comment"], file.app["APP9"]) == (b"A note", b"maker")
    assert psnr(read_image(Path("c.jpg")), COVER) > 33
    assert hide("cover.jpg", "c.jpg", "--keep-metadata", "--drop-metadata").status == 2


def test_a_pngs_prompt_stays_with_a_mark_and_is_missed_aloud_with_a_text(hide):
    chunks = PngImagePlugin.PngInfo()
    for keyword, text in {"parameters": "a cat, 世界", "exif:GPSLatitude": "48/1"}.items():
        chunks.add_text(keyword, text)
    COVER.save("cover.png", pnginfo=chunks)
    assert "its text is dropped, since JPEG" in hide("cover.png", "c.jpg", kind="--mark").err
    assert 'AIPromptInformation="a cat, 世界"'.encode() in Image.open("c.jpg").info["xmp"]
    assert "dropped" not in hide("cover.png", "c.png", kind="--mark").err
    assert Image.open("c.png").text == {"parameters": "a cat, 世界"}
    assert "its caption is dropped" in hide("cover.png", "c.png").err
    assert Image.open("c.png").text == {}


@pytest.mark.parametrize("kind", ["--mark", "--text"])
def test_drop_metadata_drops_it_all_even_in_place(hide, kind):
    captioned()
    status, _, err = hide("cover.jpg", "cover.jpg", "--drop-metadata", kind=kind)
    assert (status, "dropped" in err) == (0, False)
    assert [name for name, _ in Image.open("cover.jpg").applist] == ["APP0"]
    assert hide("cover.jpg", "c.jpg", "--drop-metadata", "--keep-exif").status == 2


def test_damaged_xmp_is_dropped_with_a_remark(hide):
    COVER.save("cover.jpg", xmp=XMP[:-40])
    assert "its XMP data is damaged" in hide("cover.jpg", "c.jpg", kind="--mark").err
    assert b"PRIVATE" not in Path("c.jpg").read_bytes()


def test_in_place_a_jpeg_keeps_every_segment_and_what_follows_it(hide):
    Path("cover.jpg").write_bytes(before := captioned() + b"\0\0\0\x18ftypmp42 a video")
    assert "its video is dropped" in hide("cover.jpg", "c.jpg").err
    status, _, err = hide("cover.jpg", "cover.jpg")
    assert (status, "dropped" in err) == (0, False)
    file = Image.open("cover.jpg")
    assert file.applist == Image.open(io.BytesIO(before)).applist
    assert Path("cover.jpg").read_bytes().endswith(b"\xff\xd9\0\0\0\x18ftypmp42 a video")
    assert psnr(ImageOps.exif_transpose(file), COVER) > 33
    assert stego.reveal(Image.open("cover.jpg")) == "a"


def test_in_place_a_png_keeps_every_chunk(hide):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("parameters", "a cat", zip=True)
    chunks.add(b"prVt", b"an editor's own", after_idat=True)
    COVER.quantize().save("cover.png", pnginfo=chunks, exif=exif_with(3))
    before = read_image(Path("cover.png"))
    assert hide("cover.png", "cover.png").status == 0
    file = Image.open("cover.png")
    assert (file.text, file.private_chunks[0][1]) == ({"parameters": "a cat"}, b"an editor's own")
    assert file.getexif().get_ifd(ExifTags.IFD.GPSInfo)
    assert psnr(read_image(Path("cover.png")), before) >= 40


@pytest.mark.parametrize("suffix", [".tif", ".webp", ".avif", ".heic"])
def test_in_place_other_formats_keep_their_exif_and_xmp(hide, suffix):
    xmp, exif = XMP.replace(b'tiff:Orientation="6"', b""), exif_with(1)
    del exif[Tag.ImageWidth]
    exif.update({Tag.XMLPacket: xmp} if suffix == ".tif" else {})
    COVER.save(name := f"cover{suffix}", exif=exif.tobytes(), xmp=xmp)
    assert hide(name, name).status == 0
    with Image.open(name) as file:
        assert file.getexif().get_ifd(ExifTags.IFD.GPSInfo)
        assert file.info["xmp"] == xmp


def deep_heic():
    file, samples = io.BytesIO(), np.asarray(COVER).astype("<u2") * 257
    pillow_heif.from_bytes("RGB;16", COVER.size, samples.tobytes()).save(file)
    return file.getvalue()


def with_frames(kind):
    return saved(COVER, kind, save_all=True, append_images=[photo(1, COVER.size)])


@pytest.mark.parametrize(
    ("name", "make", "loss"),
    [
        ("a.png", lambda: png(np.asarray(COVER).astype("H") * 257, 16), "depth of 16 bits"),
        ("a.tif", lambda: saved(COVER.convert("I;16"), "TIFF"), "depth of 16 bits"),
        ("a.tif", lambda: saved(COVER, "TIFF", tiffinfo={37724: b"layers"}), "layers"),
        ("a.heic", lambda: saved(COVER, "HEIF") + box(b"mpvd", b"a video"), "video"),
        ("a.heic", deep_heic, "depth of 10 bits"),
        *(
            (f"a.{x.lower()}", lambda x=x: with_frames(x), "first frame")
            for x in ("TIFF", "PNG", "WEBP")
        ),
        ("a.jpg", lambda: saved(COVER.convert("CMYK"), "JPEG"), "CMYK"),
        ("a.jpg", lambda: saved(COVER, "PNG"), "it is a PNG file"),
    ],
)
def test_in_place_what_would_be_lost_is_refused(hide, tmp_path, name, make, loss):
    Path(name).write_bytes(make())
    Path(link := f"link-{name}").symlink_to(name)
    before = files_in(tmp_path)
    for output, flags in [(name, []), (link, ["--drop-metadata"])]:
        status, _, err = hide(name, output, *flags)
        assert (status, loss in err, files_in(tmp_path)) == (2, True, before)


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("output", ["c.jpg", "cover.jpg"])
def test_a_gain_map_goes_from_jpeg_to_jpeg(hide, orientation, output):
    Path("cover.jpg").write_bytes(with_gain_map(orientation))
    status, _, err = hide("cover.jpg", output)
    assert (status, "dropped" in err) == (0, False)
    file, gain = Image.open(output), second_image(output)
    assert b'hdrgm:Version="1.0"' in file.info["xmp"]
    assert b'GainMapMax="2.5"' in gain.info["xmp"]
    assert file.size == (4 * gain.width, 4 * gain.height)
    assert psnr(gain.rotate(-90 * (gain.size != GAIN.size), expand=True), GAIN) > 36


def test_a_gain_map_that_cannot_go_along_gets_a_remark(hide):
    Path("cover.jpg").write_bytes(with_gain_map())
    assert "its HDR gain map is dropped, since PNG" in hide("cover.jpg", "c.png").err
    # ISO 21496 announces it among the file's brands.
    content = saved(COVER, "HEIF")
    Path("cover.heic").write_bytes(content.replace(b"miaf", b"tmap", 1))
    assert "its HDR gain map is dropped" in hide("cover.heic", "c.jpg").err
    assert hide("cover.heic", "cover.heic").status == 2


def test_a_preview_of_the_cover_does_not_go_along(hide):
    Path("cover.jpg").write_bytes(with_frames("MPO"))
    assert "its further image is dropped" in hide("cover.jpg", "c.jpg", kind="--mark").err
    assert Image.open("c.jpg").format == "JPEG"
    status, _, err = hide("cover.jpg", "cover.jpg")
    assert (status, "its further image stays as it is, and holds no secret" in err) == (0, True)
    assert psnr(ImageSequence.Iterator(Image.open("cover.jpg"))[1], photo(1, COVER.size)) > 28


def test_an_avif_is_held_to_the_size_that_it_decodes_to():
    content = saved(Image.new("RGB", (2560, 2048)), "AVIF", speed=10)
    lying = content.replace(struct.pack(">II", 2560, 2048), struct.pack(">II", 64, 64))
    assert (Image.open(io.BytesIO(lying)).size, coded_pixels(lying)) == ((64, 64), 2560 * 2048)
    for each in (lying, saved(COVER.convert("LA").convert("RGBA").rotate(9), "AVIF")):
        with pytest.raises(ValueError, match=r"too large|unpack"):
            read_avif(each)
