"""Which way up a file stores its picture."""

from PIL import ExifTags, Image, ImageOps

_Tag = ExifTags.Base
_REVERSED_ORIENTATIONS = {6: 8, 8: 6}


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
