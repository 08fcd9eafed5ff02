"""The EXIF tags that say how a file stores its pixels, and so are not copied to another file."""

from stego.images.metadata.exif import TAGS, Directory, Entry, Exif, Key, Tag, Type

_UNCALIBRATED = 0xFFFF
_UNKNOWN_DPI = 72
_INCHES = 2


def _main(*tags: int) -> frozenset[Key]:
    return frozenset((Directory.MAIN, tag) for tag in tags)


def _exif(*tags: int) -> frozenset[Key]:
    return frozenset((Directory.EXIF, tag) for tag in tags)


ORIENTATION: Key = (Directory.MAIN, Tag.Orientation)
X_RESOLUTION: Key = (Directory.MAIN, Tag.XResolution)
RESOLUTION = _main(Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit)
TIFF_LAYOUT = _main(
    *range(Tag.NewSubfileType, Tag.FillOrder + 1),
    *range(Tag.StripOffsets, Tag.MaxSampleValue + 1),
    *range(Tag.FreeOffsets, Tag.T6Options + 1),
    *range(Tag.Predictor, Tag.ReferenceBlackWhite + 1),
    Tag.PlanarConfiguration,
    Tag.PageNumber,
    Tag.TransferFunction,
)
"""These describe a TIFF's samples, and where they lie."""
TIFF_ATTACHMENTS = _main(
    Tag.InterColorProfile,
    Tag.XMLPacket,
    Tag.ImageResources,
    Tag.IPTCNAA,
    TAGS["PhotoshopLayers"],
    TAGS["C2PA"],
)
"""These hold what other formats keep outside their EXIF data."""
JPEG_LAYOUT = _exif(
    Tag.ComponentsConfiguration,
    Tag.CompressedBitsPerPixel,
    Tag.ExifImageWidth,
    Tag.ExifImageHeight,
) | {(Directory.INTEROP, tag) for tag in (1, 2, Tag.RelatedImageWidth, Tag.RelatedImageLength)}
"""These belong to a compressed picture, and a TIFF may not have them."""
STRUCTURE = (
    TIFF_LAYOUT
    | JPEG_LAYOUT
    | RESOLUTION
    | _exif(Tag.ExifVersion, Tag.FlashPixVersion, Tag.ColorSpace, Tag.Gamma)
)
"""These say nothing about the photo, so nobody misses them."""
REGIONS = _exif(TAGS["SubjectArea"], TAGS["SubjectLocation"]) | _main(
    TAGS["ModelPixelScale"], TAGS["ModelTiePoint"], TAGS["ModelTransformation"]
)
"""The subject's area and location, and a GeoTIFF's grid, which all count in stored pixels."""


def resolution_tags(dpi: tuple[float, float] | None) -> dict[Key, Entry]:
    across, down = dpi or (_UNKNOWN_DPI, _UNKNOWN_DPI)
    return {
        X_RESOLUTION: Entry.of_rational(across),
        (Directory.MAIN, Tag.YResolution): Entry.of_rational(down),
        (Directory.MAIN, Tag.ResolutionUnit): Entry.of_integers(Type.SHORT, _INCHES),
    }


def required_tags(has_profile: bool) -> dict[Key, Entry]:
    """Returns what the standard asks of the EXIF directory in any file."""
    colour_space = _UNCALIBRATED if has_profile else 1
    return {
        (Directory.EXIF, Tag.ExifVersion): Entry(Type.UNDEFINED, b"0232"),
        (Directory.EXIF, Tag.FlashPixVersion): Entry(Type.UNDEFINED, b"0100"),
        (Directory.EXIF, Tag.ColorSpace): Entry.of_integers(Type.SHORT, colour_space),
    }


def jpeg_tags(size: tuple[int, int]) -> dict[Key, Entry]:
    """Returns what the standard asks of a JPEG besides."""
    return {
        (Directory.MAIN, Tag.YCbCrPositioning): Entry.of_integers(Type.SHORT, 1),
        (Directory.EXIF, Tag.ComponentsConfiguration): Entry(Type.UNDEFINED, b"\1\2\3\0"),
        (Directory.EXIF, Tag.ExifImageWidth): Entry.of_integers(Type.LONG, size[0]),
        (Directory.EXIF, Tag.ExifImageHeight): Entry.of_integers(Type.LONG, size[1]),
    }


def turned_upright(exif: Exif, size: tuple[int, int], dpi: tuple[float, float] | None) -> Exif:
    """Corrects the tags for a copy that is stored upright, and has this size and resolution."""
    true = jpeg_tags(size) | (resolution_tags(dpi) if dpi else {})
    stale = {ORIENTATION, *_main(Tag.ImageWidth, Tag.ImageLength)}
    return exif.without(stale).updated({k: x for k, x in true.items() if k in exif.entries})


def names_adobe_rgb(exif: Exif) -> bool:
    """Whether a camera says that its JPEG is in Adobe RGB, which it does without a profile."""
    colour_space = exif.integer((Directory.EXIF, Tag.ColorSpace))
    rule = exif.entries.get((Directory.INTEROP, 1))
    is_option_file = rule is not None and rule.data.startswith(b"R03")
    # 2 is in no standard, but some cameras write it.
    return colour_space == 2 or (is_option_file and colour_space != 1)
