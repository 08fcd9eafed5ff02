import io
from pathlib import Path

import pytest
from PIL import Image

import stego
from stego.api.files import hide_file, make_container, reveal_file
from stego.api.model import load_for_revealing
from stego.errors import Remark

from helpers import photo, psnr, reopened

COVER, SECRET = photo(0, (200, 160)), photo(19, (64, 48))


@pytest.fixture(scope="module")
def shipped():
    return load_for_revealing(None)


def file_of(image, image_format, **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


def test_bytes_and_paths_give_one_container_whose_figures_are_the_files(shipped, capsys):
    COVER.save("cover.png")
    made = make_container(shipped[2], file_of(COVER, "PNG"), SECRET, Path("a.jpg"), quality=80)
    assert not Path("a.jpg").exists()
    written = hide_file(shipped[2], Path("cover.png"), SECRET, Path("a.jpg"), quality=80)
    assert made == written
    assert Path("a.jpg").read_bytes() == made.content
    assert made.psnr == pytest.approx(psnr(Image.open("a.jpg"), COVER))
    for source in (made.content, Path("a.jpg")):
        [revealed] = reveal_file(shipped, source).found
        assert (revealed.kind, revealed.model) == ("picture", "picture-1")
        assert psnr(revealed.secret, SECRET) == pytest.approx(made.recovery.psnr)
    assert capsys.readouterr() == ("", "")


def test_remarks_are_returned_and_printed_only_by_the_command(shipped, cli, capsys):
    clear = COVER.convert("RGBA")
    clear.putpixel((0, 0), (0, 0, 0, 0))
    clear.save("two.png", save_all=True, append_images=[photo(1, COVER.size).convert("RGBA")])
    made = make_container(shipped[0], Path("two.png"), "noon", Path("a.jpg"))
    assert made.remarks == [
        Remark("two.png", "it has several frames or pages; only the first is used"),
        Remark("two.png", "it is laid on white, since JPEG has no transparency"),
    ]
    assert capsys.readouterr() == ("", "")
    printed = cli(
        "hide", "two.png", "--text", "noon", "--model", "message", "-o", "a.jpg"
    ).err.splitlines()
    assert printed == [*map(str, made.remarks), f"a.jpg: {made}"]
    assert "text exact; open" in str(made)


def test_failures_are_errors_and_write_nothing(shipped):
    cover, target = file_of(COVER, "PNG"), Path("a.jpg")
    with pytest.raises(stego.InputError, match="cannot read the photo: it is not a JPEG"):
        hide_file(shipped[0], b"", "noon", target)
    with pytest.raises(stego.StegoError, match="JPEG destroys the secret"):
        hide_file(shipped[0], cover, "noon", target, quality=1)
    assert not target.exists()
    with pytest.raises(stego.NothingFound):
        reveal_file(shipped, file_of(reopened(COVER, "JPEG"), "PNG"))
    target.write_text("precious")
    with pytest.raises(stego.InputError, match="already exists"):
        hide_file(shipped[0], cover, "noon", target)
