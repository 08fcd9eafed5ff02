"""Content Credentials, gain maps, profiles, and metadata that is easily spoilt on its way."""

import hashlib
import io
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from metadata_files import (
    C2PA_STORE,
    EXIF_IFD,
    INTEROP_IFD,
    MAKER_NOTE,
    SIGNED_RATIONAL,
    SUFFIXES,
    UNDEFINED,
    UTF8,
    XMP_START,
    Cover,
    box,
    chunk,
    directory,
    jpeg_with,
    own_part,
    profile_with,
    readable,
    resource,
    segment,
    short,
    text,
    with_images,
    xmp_packet,
)
from PIL import ExifTags, Image, IptcImagePlugin

import stego
from stego.images.metadata.remarks import left_out_remarks
from stego.images.metadata.selection import select
from stego.images.properties import Keep
from stego.images.reading import read_image, read_image_file
from stego.images.writing import encode_as, losses, output_format

from helpers import files_in, photo, psnr
from image_files import BGR, SRGB, saved

COVER, SMALL, Tag = photo(0, (160, 128)), photo(0, (24, 16)), ExifTags.Base
SOURCE_TYPES = b"http://cv.iptc.org/newscodes/digitalsourcetype/"
ISO = b"urn:iso:std:iso:ts:21496:-1\0"


@pytest.fixture
def hide(cli, no_earlier_secrets):
    def run(cover, output, *flags):
        return cli(
            "hide", cover, "--text", "a", "--survive", "none", "-o", output, "--force", *flags
        )

    return run


def copied(content, suffix=".jpg", keep=Keep.DESCRIPTION):
    """Returns the file that `hide` would write, but with no secret, and its remarks."""
    file, target = read_image_file(content), output_format(Path(f"a{suffix}"))
    selection = select(file.properties, keep)
    remarks = [*losses(target, file, selection.properties), *left_out_remarks(selection, keep)]
    return encode_as(target, file.image, None, selection.properties), "\n".join(map(str, remarks))


def opened(content):
    return Image.open(io.BytesIO(content))


def with_credentials(suffix, image=SMALL, claims=b""):
    store = C2PA_STORE + claims + b"SIGNED"
    cover = Cover(image, tags={Tag.Make: text("Pinhole")})
    if suffix == ".tif":
        cover.tags[52545] = UNDEFINED, store
    else:
        cover.own_parts = own_part(suffix, store, is_c2pa=True)
    if suffix == ".jpg":
        cover.own_parts += segment(0xEB, b"JP\0\1\0\0\0\2" + C2PA_STORE[:8] + b"more, SIGNED")
    return cover.as_file(suffix)


@pytest.mark.parametrize(
    "suffix", [".jpg", *(pytest.param(each, marks=pytest.mark.slow) for each in SUFFIXES[1:])]
)
def test_content_credentials_are_never_left_stale_nor_lost_in_silence(hide, tmp_path, suffix):
    Path(name := f"cover{suffix}").write_bytes(with_credentials(suffix, COVER))
    before = files_in(tmp_path)
    for flags in ([], ["--keep-metadata"]):
        status, _, err = hide(name, name, *flags)
        assert (status, files_in(tmp_path)) == (2, before)
        assert "Content Credentials" in err
        assert "--drop-metadata" in err
    for output, flag in [(f"c{suffix}", "--keep-metadata"), (name, "--drop-metadata")]:
        status, _, err = hide(name, output, flag)
        assert (status, "Content Credentials are left out" in err) == (0, True)
        content = readable(Path(output).read_bytes())
        assert (b"SIGNED" in content, b"Pinhole" in content) == (False, output != name)


def test_a_link_to_content_credentials_counts_as_them(hide):
    cover = Cover(COVER, xmp_attributes='dcterms:provenance="urn:SIGNED" own:a="kept"')
    Path("cover.jpg").write_bytes(cover.as_file(".jpg"))
    assert hide("cover.jpg", "cover.jpg").status == 2
    assert "Content Credentials" in hide("cover.jpg", "c.jpg", "--keep-metadata").err
    packet = Image.open("c.jpg").info["xmp"]
    assert (b"SIGNED" in packet, b"kept" in packet) == (False, True)


@pytest.mark.parametrize(
    ("declared", "kept"),
    [
        ([b"digitalCapture"], []),
        ([b"trainedAlgorithmicMedia"], [b"trainedAlgorithmicMedia"]),
        (
            [b"digitalCapture", b"trainedAlgorithmicMedia"],
            [b"compositeWithTrainedAlgorithmicMedia"],
        ),
    ],
)
def test_a_mark_keeps_the_declaration_that_ai_made_the_photo(declared, kept):
    # In CBOR, a letter follows: the next text's length.
    claims = b"".join(SOURCE_TYPES + each + b"faction" for each in declared)
    content, _ = copied(with_credentials(".png", claims=claims))
    assert re.findall(rb'DigitalSourceType="[^"]*/(\w+)"', content) == kept


def test_the_remark_tells_of_a_declaration_of_ai(hide):
    claims = SOURCE_TYPES + b"trainedAlgorithmicMedia"
    Path("cover.png").write_bytes(with_credentials(".png", COVER, claims))
    assert "They declare that it was made with AI" in hide("cover.png", "c.png").err


def xmp_segment(attributes):
    return segment(0xE1, XMP_START + xmp_packet(attributes=attributes))


def second_image(content):
    return opened(content[content.rindex(b"\xff\xd8\xff") :])


@pytest.mark.parametrize("keep", [Keep.NOTHING, Keep.DESCRIPTION, Keep.ALL])
@pytest.mark.parametrize(
    "sign", [b"", xmp_segment('hdrgm:Version="1.0"'), segment(0xE2, ISO + bytes(4))], ids=range(3)
)
def test_a_copy_of_the_photo_is_not_taken_for_a_gain_map(sign, keep):
    first = jpeg_with(SMALL, xmp_segment('hdrgm:Version="1.0"'))
    for cover in (with_images(first, jpeg_with(SMALL, sign)), first + jpeg_with(SMALL, sign)):
        content, remarks = copied(cover, keep=keep)
        assert (content.count(b"\xff\xd8\xff"), b"hdrgm" in content) == (1, False)
        assert remarks == "its further image is dropped"


def test_a_gain_map_keeps_only_its_parameters():
    parameters = bytes(5) + struct.pack(">14I", *range(1, 15))
    notes = [
        xmp_segment('hdrgm:GainMapMax="2.5" exif:GPSLatitude="PRIVATE"'),
        segment(0xE2, ISO + parameters + b"PRIVATE"),
        segment(0xE2, b"ICC_PROFILE\0\1\1" + profile_with(BGR, {b"mmod": b"PRIVATE"})),
    ]
    gain_map = jpeg_with(SMALL, *notes)
    cover = with_images(jpeg_with(SMALL), gain_map)
    content, _ = copied(cover, keep=Keep.NOTHING)
    kept = second_image(content)
    assert b"PRIVATE" not in content
    assert segment(0xE2, ISO + parameters) in content
    assert b'hdrgm:GainMapMax="2.5"' in kept.info["xmp"]
    assert all(tag in kept.info["icc_profile"] for tag in (b"rXYZ", b"rTRC", b"desc"))
    assert kept.tobytes() == opened(gain_map).tobytes()
    assert "the gain map's notes" in copied(cover)[1]
    assert copied(cover, keep=Keep.ALL)[0].count(b"PRIVATE") == 3


@pytest.mark.parametrize("keep", [Keep.NOTHING, Keep.DESCRIPTION])
def test_an_older_iphones_headroom_goes_with_its_gain_map(keep):
    def note(tags):
        return b"Apple iOS\0\0\1MM" + directory(tags, 14, ">")

    headroom = {x: (SIGNED_RATIONAL, struct.pack(">2i", x, 32)) for x in (33, 48)}
    tags = {EXIF_IFD: {MAKER_NOTE: (UNDEFINED, note(headroom | {17: text("PRIVATE")}))}}
    sign = xmp_segment('apdi:AuxiliaryImageType="urn:com:apple:photo:2020:aux:hdrgainmap"')
    cover = with_images(Cover(SMALL, tags=tags).as_file(".jpg"), jpeg_with(SMALL, sign))
    content, _ = copied(cover, keep=keep)
    assert opened(content).getexif().get_ifd(EXIF_IFD)[MAKER_NOTE] == note(headroom)
    assert b"aux:hdrgainmap" in second_image(content).info["xmp"]
    assert b"Apple" not in copied(cover, ".png", keep)[0]


def test_a_pngs_chunks_that_depend_on_its_pixels_are_dropped_with_a_remark():
    cover = Cover(SMALL, own_parts=chunk(b"gdAT", b"STALE") + chunk(b"prVT", b"STALE"))
    content, remarks = copied(cover.as_file(".png"), ".png", Keep.ALL)
    assert b"STALE" not in content
    assert remarks == "its HDR gain map is dropped\nits prVT chunk cannot go into a new file"


@pytest.mark.parametrize("kind", [b"mpvd", b"sefd"])
def test_a_heic_motion_photos_video_gets_a_remark(kind):
    cover = Cover(SMALL, own_parts=box(kind, box(b"ftyp", b"mp42\0\0\0\0")))
    assert "its video is dropped" in copied(cover.as_file(".heic"))[1]
    assert copied(Cover(SMALL).as_file(".heic"))[1] == ""


@pytest.mark.parametrize("order", "<>")
def test_a_tiffs_iptc_data_outlasts_writing_in_place(hide, order):
    datasets = [(80, "Example Studio"), (116, "(c) Example Studio"), (120, "A cup"), (92, "Quay")]
    path = resource(2000, b"a clipping path")
    cover = Cover(COVER, order, iptc=datasets, resources=path)
    Path("cover.tif").write_bytes(cover.as_file(".tif"))
    assert hide("cover.tif", "cover.tif").status == 0
    with Image.open("cover.tif") as file:
        assert IptcImagePlugin.getiptcinfo(file) == {(2, n): x.encode() for n, x in datasets}
        assert file.tag_v2[Tag.ImageResources] == path
        assert psnr(file, COVER) > 33


def test_a_big_tiff_is_read():
    cover = saved(SMALL, "TIFF", big_tiff=True, tiffinfo={Tag.Artist: "Studio", Tag.Software: "A"})
    content, remarks = copied(cover)
    assert (opened(content).getexif()[Tag.Artist], "left out: Software" in remarks) == (
        "Studio",
        True,
    )


@pytest.mark.parametrize("suffix", [".webp", ".heic"])
@pytest.mark.slow
def test_in_place_metadata_that_cannot_be_written_anew_is_refused(hide, suffix):
    cover = Cover(COVER, own_parts=own_part(suffix, b"an editor's own"))
    Path(name := f"cover{suffix}").write_bytes(cover.as_file(suffix))
    status, _, err = hide(name, name)
    assert (status, "cannot go into a new file" in err) == (2, True)
    assert hide(name, name, "--drop-metadata").status == 0


def test_adobe_rgb_by_exif_alone_becomes_a_profile(hide):
    # sRGB's pure green has these values in Adobe RGB.
    green = Image.new("RGB", COVER.size, (144, 255, 60))
    tags = {EXIF_IFD: {Tag.ColorSpace: short(0xFFFF), INTEROP_IFD: {1: text("R03")}}}
    Path("cover.jpg").write_bytes(Cover(green, tags=tags).as_file(".jpg"))
    assert read_image(Path("cover.jpg")).getpixel((9, 9)) == pytest.approx((0, 255, 0), abs=12)
    status, _, err = hide("cover.jpg", "c.jpg")
    assert (status, "converted" in err) == (0, False)
    assert np.median(Image.open("c.jpg"), (0, 1)) == pytest.approx((144, 255, 60), abs=3)
    profile = Image.open("c.jpg").info["icc_profile"]
    assert profile == read_image_file(Path("cover.jpg")).image.info["icc_profile"]
    assert hide("cover.jpg", "cover.jpg").status == 0
    assert stego.reveal(Image.open("cover.jpg")) == "a"
    tags[EXIF_IFD] = {Tag.ColorSpace: short(1), INTEROP_IFD: {1: text("R98")}}
    assert read_image_file(Cover(SMALL, tags=tags).as_file(".jpg")).image.info == {}


def test_a_monitors_profile_loses_its_notes_and_keeps_its_colours():
    assert opened(copied(saved(SMALL, "PNG", icc_profile=SRGB))[0]).info["icc_profile"] == SRGB
    for profile in (profile_with(BGR, {b"mmod": b"PRIVATE"}), BGR + b"PRIVATE"):
        content, remarks = copied(saved(SMALL, "PNG", icc_profile=profile), ".png")
        assert (b"PRIVATE" in readable(content), "profile's notes" in remarks) == (False, True)
        Path("c.png").write_bytes(content)
        assert psnr(read_image(Path("c.png")), np.asarray(SMALL)[..., ::-1]) > 45


@pytest.mark.parametrize("source", [".jpg", ".png", ".tif", ".webp"])
def test_nothing_is_stale_after_a_turn(source):
    size = {Tag.ExifImageWidth: short(24), Tag.ExifImageHeight: short(16)}
    tags = {Tag.Orientation: short(6), EXIF_IFD: size | {Tag.LensModel: text("A lens")}}
    regions = '<mwg-rs:Regions mwg-rs:Name="STALE"/><exif:PixelXDimension>24</exif:PixelXDimension>'
    cover = Cover(SMALL, tags=tags, xmp=regions, resources=resource(2000, b"STALE"))
    for keep in (Keep.DESCRIPTION, Keep.ALL):
        content, remarks = copied(cover.as_file(source), keep=keep)
        file = opened(content)
        inner = file.getexif().get_ifd(EXIF_IFD)
        assert (inner[Tag.ExifImageWidth], inner[Tag.ExifImageHeight]) == file.size == (16, 24)
        assert Tag.Orientation not in file.getexif()
        assert (b"STALE" in content, b"PixelX" in content, "regions" in remarks) == (
            False,
            False,
            True,
        )
    cover.tags[Tag.Orientation] = short(1)
    assert b"STALE" in copied(cover.as_file(source), keep=Keep.ALL)[0]


def test_the_makers_notes_stay_where_their_offsets_point():
    note = b"notes that count from the start"
    tags = {Tag.Orientation: short(6), EXIF_IFD: {MAKER_NOTE: (UNDEFINED, note)}}
    cover = Cover(SMALL, tags=tags).as_file(".jpg")
    before, after = (opened(x).info["exif"] for x in (cover, copied(cover, keep=Keep.EXIF)[0]))
    assert before != after
    assert before.index(note) == after.index(note)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_exif_3s_utf8_and_each_tags_type_are_kept(suffix):
    bias = SIGNED_RATIONAL, struct.pack(">2i", 1, 3)
    tags = {Tag.Artist: (UTF8, "Atelier 写真\0".encode()), EXIF_IFD: {Tag.ExposureBiasValue: bias}}
    content, remarks = copied(Cover(SMALL, ">", tags).as_file(".jpg"), suffix)
    assert opened(content).getexif()[Tag.Artist].encode("latin-1").decode() == "Atelier 写真"
    assert struct.pack(">HHI", Tag.ExposureBiasValue, SIGNED_RATIONAL, 1) in content
    assert remarks == ""


def test_a_jpegs_exif_data_has_the_tags_that_the_standard_requires():
    exif = opened(
        copied(Cover(SMALL, texts=[("Author", "A")]).as_file(".png"), keep=Keep.AUTHORSHIP)[0]
    ).getexif()
    assert {Tag.Artist, Tag.XResolution, Tag.ResolutionUnit, Tag.YCbCrPositioning} <= set(exif)
    assert set(exif.get_ifd(EXIF_IFD)) == {0x9000, 0x9101, 0xA000, 0xA001, 0xA002, 0xA003}


def test_xmp_that_is_too_long_for_a_segment_goes_on_as_extended_xmp():
    caption = "".join(f"line {n} &amp; more&#xA;" for n in range(9000))
    cover = Cover(
        SMALL, xmp_attributes='ps:City="Lyon"', extended_xmp=f"<ps:Headline>{caption}</ps:Headline>"
    )
    content, remarks = copied(cover.as_file(".jpg"))
    file = opened(content)
    parts = [body[35:] for _, body in file.applist if b"/xmp/extension/\0" in body[:35]]
    extension = b"".join(part[40:] for part in parts)
    digest = hashlib.md5(extension).hexdigest().upper().encode()
    assert (caption.encode() in extension, remarks) == (True, "")
    assert {part[:36] for part in parts} == {digest + len(extension).to_bytes(4)}
    assert all(each in file.info["xmp"] for each in (b"Lyon", digest))


def test_a_comment_is_kept_only_as_a_generators_prompt():
    prompt = "a cat\nSteps: 20, Sampler: Euler a, Seed: 1"
    for comment in (prompt, "taken at the office"):
        tags = {
            EXIF_IFD: {Tag.UserComment: (UNDEFINED, b"UNICODE\0" + comment.encode("utf-16-be"))}
        }
        cover = Cover(SMALL, ">", tags, texts=[("Comment", comment)])
        content, remarks = copied(cover.as_file(".jpg"))
        is_prompt = comment == prompt
        assert readable(content).count(comment.encode()) == (2 if is_prompt else 0)
        assert ("left out: comments" in remarks) != is_prompt


def test_iptcs_date_moves_into_xmp_in_its_form():
    cover = Cover(SMALL, iptc=[(55, "20240512"), (60, "093000+0200")])
    assert b'DateCreated="2024-05-12T09:30:00+02:00"' in copied(cover.as_file(".jpg"), ".webp")[0]


def test_the_remark_stays_short_however_many_fields_there_are():
    cover = Cover(SMALL, texts=[(f"Note {n}", "a") for n in range(500)] + [("GPS", "a")])
    _, remark = copied(cover.as_file(".png"))
    assert "left out: location, Note 0, " in remark
    assert "Note 8, and 491 more; try --keep-metadata" in remark
