import io
from pathlib import Path

import pytest
from PIL import Image

import stego
from stego.containers import ContainerMaker, reveal_file
from stego.errors import Remark
from stego.hiding import Hiding
from stego.images.reading import read_image_file
from stego.model import schemes_of
from stego.secrets import secret_from

from helpers import photo, psnr, reopened

COVER, SECRET = photo(0, (200, 160)), photo(19, (64, 48))


def made_with(model, cover, secret, **options):
    hiding = Hiding.checked(secret_from(secret), "normal", None, None, stego.load(model).scheme)
    return ContainerMaker(hiding, read_image_file(cover), Path("a.jpg"), **options).make()


def file_of(image, image_format, **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


@pytest.mark.slow
def test_bytes_and_paths_give_one_container_whose_figures_are_the_files(capsys):
    COVER.save("cover.png")
    made = made_with("picture", file_of(COVER, "PNG"), SECRET, quality=80)
    assert made == made_with("picture", Path("cover.png"), SECRET, quality=80)
    assert not Path("a.jpg").exists()
    Path("a.jpg").write_bytes(made.content)
    assert made.psnr == pytest.approx(psnr(Image.open("a.jpg"), COVER))
    for source in (made.content, Path("a.jpg")):
        [revealed], _ = reveal_file(schemes_of(None), read_image_file(source))
        assert (revealed.kind, revealed.model) == ("picture", "picture-1")
        assert psnr(revealed.secret, SECRET) == pytest.approx(made.recovery.psnr)
    assert capsys.readouterr() == ("", "")


def test_remarks_are_returned_and_printed_only_by_the_command(cli, capsys):
    clear = COVER.convert("RGBA")
    clear.putpixel((0, 0), (0, 0, 0, 0))
    clear.save("two.png", save_all=True, append_images=[photo(1, COVER.size).convert("RGBA")])
    made = made_with("message", Path("two.png"), "noon")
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


def test_failures_are_errors():
    with pytest.raises(stego.InputError, match="cannot read the photo: it is not a JPEG"):
        made_with("message", b"", "noon")
    with pytest.raises(stego.StegoError, match="JPEG destroys the secret"):
        made_with("message", file_of(COVER, "PNG"), "noon", quality=1)
    with pytest.raises(stego.NothingFound):
        reveal_file(schemes_of(None), read_image_file(file_of(reopened(COVER, "JPEG"), "PNG")))
