"""EXIF data: the orientation, and the rest for those who ask to keep it."""

from collections.abc import MutableMapping
from typing import Any

from PIL import ExifTags, Image, ImageOps

_Tag = ExifTags.Base
PHOTOSHOP_LAYERS = 37724
# Tags that describe the stored pixels, or that hold what is no EXIF data in other formats.
_STORAGE_TAGS = {
    *range(_Tag.NewSubfileType, _Tag.FillOrder + 1),
    *range(_Tag.StripOffsets, _Tag.MaxSampleValue + 1),
    *range(_Tag.Predictor, _Tag.ReferenceBlackWhite + 1),
    *(_Tag.PlanarConfiguration, _Tag.T4Options, _Tag.T6Options, _Tag.PageNumber),
    *(_Tag.InterColorProfile, _Tag.XMLPacket, _Tag.ImageResources),
    *(_Tag.IPTCNAA, PHOTOSHOP_LAYERS),
}
# The maker's notes have serial numbers and previews, in forms that nobody else knows.
_PRIVATE_TAGS = {
    *(ExifTags.IFD.GPSInfo, _Tag.MakerNote, _Tag.DNGPrivateData),
    *(_Tag.BodySerialNumber, _Tag.LensSerialNumber, _Tag.CameraSerialNumber),
}
_REVERSED_ORIENTATIONS = {6: 8, 8: 6}


class _Text(str):
    """Pillow reads a text's bytes as Latin-1, and would write `?` for all but ASCII."""

    def encode(self, encoding: str = "", errors: str = "") -> bytes:
        return super().encode("latin-1", "replace")


def orientation_of(image: Image.Image) -> int:
    """Returns from 1, upright, to 8. Damaged EXIF data is no reason to refuse a photo."""
    try:
        orientation = image.getexif().get(_Tag.Orientation, 1)
    except Exception:  # Pillow's parser raises many kinds.
        return 1
    return int(orientation) if orientation in range(1, 9) else 1


def turn_upright(image: Image.Image, orientation: int) -> None:
    """Turns a picture without EXIF data in place: Pillow fails to rewrite some cameras' tags."""
    if orientation != 1:
        image.getexif()[_Tag.Orientation] = orientation
        ImageOps.exif_transpose(image, in_place=True)


def as_stored(image: Image.Image, orientation: int) -> Image.Image:
    """Undoes `turn_upright`, on a copy."""
    stored = image.copy()
    turn_upright(stored, _REVERSED_ORIENTATIONS.get(orientation, orientation))
    return stored


def exif_of_upright(image: Image.Image) -> bytes:
    """Returns a loaded file's EXIF data, for an upright copy of it."""
    stored = image.info.get("exif")
    if stored and orientation_of(image) == 1:
        # As it is, since writing it anew loses the thumbnail and moves the maker's notes.
        return b"Exif\0\0" + bytes(stored).removeprefix(b"Exif\0\0")
    exif = without_storage_tags(image.getexif())
    return exif.tobytes() if exif else b""


def without_storage_tags(exif: Image.Exif) -> Image.Exif:
    """Makes it ready to be written anew."""
    for tag in _STORAGE_TAGS.intersection(exif):
        del exif[tag]
    for tags in _directories(exif):
        tags.update({tag: _Text(x) for tag, x in tags.items() if isinstance(x, str)})
    return exif


def without_private_tags(content: bytes) -> bytes:
    """Takes out coordinates and serial numbers. Writing it anew leaves out the thumbnail."""
    exif = parsed(content)
    for tags in _directories(exif):
        for tag in _PRIVATE_TAGS.intersection(tags):
            del tags[tag]
    return exif.tobytes() if exif else b""


def parsed(content: bytes) -> Image.Exif:
    exif = Image.Exif()
    exif.load(content)
    return without_storage_tags(exif)


def _directories(exif: Image.Exif) -> list[MutableMapping[int, Any]]:
    """Asking for one that is not there would add it."""
    return [exif, exif.get_ifd(ExifTags.IFD.Exif)] if ExifTags.IFD.Exif in exif else [exif]
