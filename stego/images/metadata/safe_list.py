"""The one list of the metadata that is safe to give to a client. docs/photos.md repeats it.

A field that is not named here is left out, whatever it is called and wherever it lies.
"""

import re
from enum import Enum
from typing import NamedTuple

from stego.images.metadata.coordinates import holds_coordinates, keyword_holds_coordinates


class Topic(Enum):
    CAPTION = "caption"
    HEADLINE = "headline"
    TITLE = "title"
    KEYWORDS = "keywords"
    AUTHOR = "author"
    RIGHTS = "rights"
    CREDIT = "credit"
    DATES = "dates"
    CAMERA = "camera and lens"
    EXPOSURE = "exposure"
    RATING = "rating"
    DIGITAL_SOURCE = "digital source"
    PROMPT = "prompt"
    PLACE = "city, region and country"


class Field(NamedTuple):
    """One fact about a photo, and its names in each kind of metadata, with spaces between them."""

    topic: Topic
    exif: str = ""
    """Tags, as `exif.TAGS` names them."""
    iptc: str = ""
    """Datasets, as `iptc.NAMES` names them."""
    xmp: str = ""
    """Properties. The first takes the IPTC value or the text, in a format that cannot hold it."""
    texts: tuple[str, ...] = ()
    """Keywords of a PNG's text chunks, in lower case."""


SAFE_FIELDS = (
    Field(
        Topic.CAPTION,
        exif="ImageDescription XPSubject",
        iptc="Caption-Abstract",
        xmp="dc:description tiff:ImageDescription "
        "Iptc4xmpCore:AltTextAccessibility Iptc4xmpCore:ExtDescrAccessibility",
        texts=("description", "caption"),
    ),
    Field(Topic.HEADLINE, iptc="Headline", xmp="photoshop:Headline"),
    Field(
        Topic.TITLE, exif="ImageTitle XPTitle", iptc="ObjectName", xmp="dc:title", texts=("title",)
    ),
    Field(
        Topic.KEYWORDS,
        exif="XPKeywords",
        iptc="Keywords",
        xmp="dc:subject lr:hierarchicalSubject digiKam:TagsList pdf:Keywords",
        texts=("keywords",),
    ),
    Field(
        Topic.AUTHOR,
        exif="Artist Photographer XPAuthor",
        iptc="By-line",
        xmp="dc:creator tiff:Artist plus:ImageCreator",
        texts=("author", "artist"),
    ),
    Field(Topic.AUTHOR, iptc="By-lineTitle", xmp="photoshop:AuthorsPosition"),
    Field(
        Topic.RIGHTS,
        exif="Copyright",
        iptc="CopyrightNotice",
        xmp="dc:rights tiff:Copyright xmpRights:Marked xmpRights:Owner xmpRights:Certificate "
        "xmpRights:WebStatement plus:CopyrightOwner plus:Licensor plus:DataMining cc:license "
        "cc:morePermissions cc:useGuidelines cc:attributionName cc:attributionURL",
        texts=("copyright",),
    ),
    Field(Topic.RIGHTS, xmp="xmpRights:UsageTerms", texts=("disclaimer",)),
    Field(Topic.CREDIT, iptc="Credit", xmp="photoshop:Credit"),
    Field(Topic.CREDIT, iptc="Source", xmp="photoshop:Source"),
    Field(
        Topic.DATES,
        exif="DateTime DateTimeOriginal DateTimeDigitized OffsetTime OffsetTimeOriginal "
        "OffsetTimeDigitized SubsecTime SubsecTimeOriginal SubsecTimeDigitized",
        iptc="DateCreated TimeCreated DigitalCreationDate DigitalCreationTime",
        xmp="photoshop:DateCreated xmp:CreateDate xmp:ModifyDate xmp:MetadataDate dc:date "
        "exif:DateTimeOriginal exif:DateTimeDigitized tiff:DateTime",
        texts=("creation time",),
    ),
    Field(
        Topic.CAMERA,
        exif="Make Model LensMake LensModel LensSpecification",
        xmp="tiff:Make tiff:Model aux:Lens aux:LensInfo exifEX:LensMake exifEX:LensModel "
        "exifEX:LensSpecification",
    ),
    Field(
        Topic.EXPOSURE,
        exif="ExposureTime FNumber ExposureProgram ExposureMode ExposureBiasValue ISOSpeedRatings "
        "SensitivityType RecommendedExposureIndex ISOSpeed ShutterSpeedValue ApertureValue "
        "MaxApertureValue BrightnessValue MeteringMode LightSource Flash WhiteBalance FocalLength "
        "FocalLengthIn35mmFilm",
        xmp="exif:ExposureTime exif:FNumber exif:ExposureProgram exif:ExposureMode "
        "exif:ExposureBiasValue exif:ISOSpeedRatings exifEX:PhotographicSensitivity "
        "exif:ShutterSpeedValue exif:ApertureValue exif:MaxApertureValue exif:BrightnessValue "
        "exif:MeteringMode exif:LightSource exif:Flash exif:WhiteBalance exif:FocalLength "
        "exif:FocalLengthIn35mmFilm",
    ),
    Field(Topic.RATING, exif="Rating RatingPercent", xmp="xmp:Rating"),
    Field(
        Topic.DIGITAL_SOURCE,
        xmp="Iptc4xmpExt:DigitalSourceType Iptc4xmpExt:AISystemUsed "
        "Iptc4xmpExt:AISystemVersionUsed",
    ),
    Field(
        Topic.PROMPT,
        xmp="Iptc4xmpExt:AIPromptInformation",
        texts=("parameters", "prompt", "dream", "sd-metadata", "invokeai_metadata"),
    ),
    Field(Topic.PLACE, iptc="City", xmp="photoshop:City"),
    Field(Topic.PLACE, iptc="Province-State", xmp="photoshop:State"),
    Field(Topic.PLACE, iptc="Country-PrimaryLocationName", xmp="photoshop:Country"),
    Field(Topic.PLACE, iptc="Country-PrimaryLocationCode", xmp="Iptc4xmpCore:CountryCode"),
    Field(Topic.PLACE, xmp="Iptc4xmpExt:LocationShown Iptc4xmpExt:LocationCreated"),
)

_PLACE_MEMBERS = (
    "Iptc4xmpExt:City",
    "Iptc4xmpExt:ProvinceState",
    "Iptc4xmpExt:CountryName",
    "Iptc4xmpExt:CountryCode",
)
SAFE_MEMBERS = {
    "Iptc4xmpExt:LocationShown": _PLACE_MEMBERS,
    "Iptc4xmpExt:LocationCreated": _PLACE_MEMBERS,
    "plus:ImageCreator": ("plus:ImageCreatorName",),
    "plus:CopyrightOwner": ("plus:CopyrightOwnerName",),
    "plus:Licensor": ("plus:LicensorName", "plus:LicensorURL"),
    "exif:Flash": ("exif:Fired", "exif:Return", "exif:Mode", "exif:Function", "exif:RedEyeMode"),
}
"""The XMP properties that are structures, each with the members that it keeps."""

BY_EXIF_NAME = {name: field for field in SAFE_FIELDS for name in field.exif.split()}
BY_IPTC_NAME = {name: field for field in SAFE_FIELDS for name in field.iptc.split()}
BY_XMP_NAME = {name: field for field in SAFE_FIELDS for name in field.xmp.split()}
_BY_KEYWORD = {keyword: field for field in SAFE_FIELDS for keyword in field.texts}

AUTHORSHIP = frozenset({Topic.AUTHOR, Topic.RIGHTS, Topic.CREDIT})

# Numbers are what these are made of, and some look like coordinates.
_TECHNICAL = (Topic.DATES, Topic.CAMERA, Topic.EXPOSURE, Topic.RATING, Topic.PROMPT)
# Stable Diffusion's web UI ends a prompt with its settings, and NovelAI writes JSON.
_PROMPT = re.compile(r'^Steps: \d+, Sampler: |\A\{\s*"prompt":', re.MULTILINE)


def field_of_comment(comment: str) -> Field | None:
    """Cameras and apps put anything into a comment, so only a generator's prompt is safe."""
    return _BY_KEYWORD["prompt"] if _PROMPT.search(comment) else None


def field_of_text(keyword: str, text: str) -> Field | None:
    """Looks up a PNG's text chunk or a JPEG's comment."""
    if keyword.lower() == "comment":
        return field_of_comment(text)
    return _BY_KEYWORD.get(keyword.lower())


def without_coordinates(topic: Topic, text: str) -> str:
    """Returns a safe field's text, or nothing if someone has put coordinates into it."""
    if topic is Topic.KEYWORDS and keyword_holds_coordinates(text):
        # One text may list several keywords, and a comma may part a latitude from its longitude.
        keywords = (each.strip() for each in re.split(r";|,\s", text))
        return "; ".join(x for x in keywords if x and not re.search(r"\d|///|:", x))
    if topic not in _TECHNICAL and holds_coordinates(text):
        return ""
    return text
