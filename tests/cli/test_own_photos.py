"""`hide` and `reveal` with the shipped model, on files as people have them."""

from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from stego.images.reading import read_image, read_image_file

from helpers import photo, psnr, same_pixels
from image_files import BGR, LINEAR_GREY, exif_with, variants, with_alpha

SIZE = (264, 256)
COVER, SECRET = photo(0, SIZE), photo(6, (120, 90))
# The picture model is the quickest, and `none` spares it a transparent cover's laying on white.
HIDE = ["hide", "--secret", "secret.png", "--model", "picture", "--survive", "none"]
PICTURE_ONLY = ["--model", "picture", "--force"]
VARIANTS = variants(SIZE)

pytestmark = pytest.mark.usefixtures("no_earlier_secrets")


@pytest.fixture(autouse=True)
def _secret(_own_folder):
    SECRET.save("secret.png")


@pytest.fixture
def round_trip(cli):
    """Hides, checks that the secret comes back, and gives the container and the remarks."""

    def run(cover, container, *flags):
        status, _, remarks = cli(*HIDE, cover, "-o", container, *flags)
        assert status == 0, remarks
        assert cli("reveal", container, "-o", "revealed.png", *PICTURE_ONLY).status == 0
        assert psnr(Image.open("revealed.png"), SECRET) > 26
        return Image.open(container), remarks

    return run


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.slow
def test_any_cover_gives_what_a_clean_copy_gives(round_trip, name):
    content, shown, is_exact = VARIANTS[name]
    Path(name).write_bytes(content)
    (shown if is_exact else read_image_file(Path(name)).image).save("clean.png")
    assert same_pixels(round_trip(name, "a.png")[0], round_trip("clean.png", "b.png")[0])


@pytest.mark.parametrize("suffix", [".png", ".webp", ".tif", ".avif", ".heic"])
def test_transparency_and_the_profile_are_kept(round_trip, suffix):
    cover = with_alpha(COVER)
    cover.save("cover.png", icc_profile=BGR)
    container, remarks = round_trip("cover.png", f"out{suffix}")
    assert container.info["icc_profile"] == BGR
    assert psnr(container.getchannel("A"), cover.getchannel("A")) > 45
    assert psnr(container.convert("RGB"), COVER) > 31
    assert len(remarks.splitlines()) == 1


@pytest.mark.parametrize(("suffix", "profile"), [(".jpg", BGR), (".bmp", None)], ids=["jpg", "bmp"])
def test_what_the_format_cannot_hold_is_converted_with_a_remark(round_trip, suffix, profile):
    with_alpha(COVER).save("cover.png", icc_profile=BGR)
    container, remarks = round_trip("cover.png", f"out{suffix}")
    assert container.info.get("icc_profile") == profile
    assert psnr(read_image(Path(f"out{suffix}")), read_image(Path("cover.png"))) > 31
    assert "laid on white" in remarks
    assert ("converted to sRGB" in remarks) == (profile is None)


@pytest.mark.parametrize(("mode", "profile"), [("CMYK", None), ("L", LINEAR_GREY)], ids=["k", "l"])
def test_cmyk_and_grey_become_srgb(round_trip, mode, profile):
    COVER.convert(mode).save("cover.jpg", icc_profile=profile)
    container, remarks = round_trip("cover.jpg", "out.jpg")
    assert (container.mode, container.info.get("icc_profile")) == ("RGB", None)
    assert psnr(container, read_image(Path("cover.jpg"))) > 31
    assert "converted to sRGB" in remarks


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif", ".heic"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_exif_data_is_kept_only_on_request(round_trip, suffix, orientation):
    stored = COVER if orientation == 1 else COVER.transpose(Image.Transpose.ROTATE_90)
    stored.save("cover.jpg", exif=exif_with(orientation), xmp=b"Pinhole", comment="Pinhole")
    round_trip("cover.jpg", f"bare{suffix}")
    assert b"Pinhole" not in Path(f"bare{suffix}").read_bytes()
    kept, _ = round_trip("cover.jpg", f"kept{suffix}", "--keep-exif")
    exif = kept.getexif()
    assert (kept.size, exif.get(ExifTags.Base.Orientation, 1)) == (SIZE, 1)
    assert exif[ExifTags.Base.Make] == "Pinhole"
    assert exif.get_ifd(ExifTags.IFD.GPSInfo) == {ExifTags.GPS.GPSLatitudeRef: "N"}


def test_a_tiffs_own_tags_do_not_pass_for_exif_data(round_trip):
    COVER.save("cover.tif", tiffinfo={ExifTags.Base.Make: "Pinhole"}, compression="tiff_lzw")
    exif = round_trip("cover.tif", "out.jpg", "--keep-exif")[0].getexif()
    assert dict(exif) == {ExifTags.Base.Make: "Pinhole"}


def test_a_secret_comes_back_as_a_viewer_shows_it(cli):
    swapped = Image.fromarray(np.asarray(SECRET)[..., ::-1])
    stored = with_alpha(swapped).transpose(Image.Transpose.ROTATE_90)
    stored.save("secret.png", icc_profile=BGR, exif=exif_with(6))
    COVER.save("cover.png")
    assert cli(*HIDE, "cover.png", "-o", "out.jpg").status == 0
    assert cli("reveal", "out.jpg", "-o", "revealed.png").status == 0
    shown = Image.alpha_composite(Image.new("RGBA", SECRET.size, "white"), with_alpha(SECRET))
    assert psnr(Image.open("revealed.png"), shown.convert("RGB")) > 28


def test_a_secret_of_pure_noise_is_no_failure(cli):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)).save(
        "secret.png"
    )
    COVER.save("cover.png")
    assert cli(*HIDE, "cover.png", "-o", "out.jpg").status == 0


@pytest.mark.parametrize(
    ("size", "output", "message"),
    [((100, 100), "out.png", "needs 128x128"), ((16_384, 8), "out.webp", "WEBP's 16,383")],
)
def test_a_cover_of_an_impossible_size_is_refused(refused, size, output, message):
    Image.new("RGB", size).save("cover.png")
    error = refused(*HIDE, "cover.png", "-o", output)
    assert "cover.png" in error
    assert message in error


def test_nothing_found_gives_the_likely_causes(cli):
    COVER.save("plain.jpg")
    status, _, err = cli("reveal", "plain.jpg", "-o", "out.png")
    assert status == 1
    assert all(cause in err for cause in ("plain.jpg", "holds no", "key", "resize", "crop"))
