"""Only the fields on the safe list reach a mark's container, and all of them do."""

import io
import random
import re
import string
from pathlib import Path

import pytest
from metadata_files import (
    ASCII,
    BYTE,
    EXIF_IFD,
    GPS_IFD,
    INTEROP_IFD,
    MAKER_NOTE,
    SUFFIXES,
    UNDEFINED,
    UTF8,
    XMP_START,
    Cover,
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
from PIL import Image

import stego
from stego.images.metadata import exif, iptc, safe_list, xmp
from stego.images.metadata.safe_list import Topic
from stego.images.metadata.selection import select
from stego.images.properties import Keep
from stego.images.reading import read_image_file
from stego.images.writing import encode_as, output_format, suited_to

from helpers import ROOT, photo
from image_files import BGR, saved

SMALL = photo(0, (24, 16))
# These are written from the manual and the standards, and not taken from the code.
SAFE_TAGS = [0x10E, 0x10F, 0x110, 0x132]
SAFE_EXIF_TAGS = [0x9003, 0x9011, 0xA433, 0xA434, 0xA436]
OTHER_TAGS = [0x10D, 0x131, 0x13C, 0xC62F, 34737, 42112]
OTHER_EXIF_TAGS = [0xA004, 0xA420, 0xA430, 0xA431, 0xA435, 0xA438]
SAFE_DATASETS = [5, 25, 25, 90, 95, 100, 101, 105, 120]
OTHER_DATASETS = [26, 27, 40, 92, 103, 118, 122, 202]
SAFE_KEYWORDS = ["Title", "Description", "parameters", "prompt"]
OTHER_KEYWORDS = ["Location", "Comment", "Software", "exif:GPSLatitude", "workflow", "Title2"]
SAFE_PROPERTIES = ["ps:City", "ps:State", "ps:Country", "ps:Headline", "xmp:Rating", "aux:Lens"]
SAFE_PROPERTIES += ["xmp:CreateDate", "ext:DigitalSourceType", "tiff:Model", "exif:FNumber"]
OTHER_PROPERTIES = ["geo:lat", "dji:LRFTargetLat", "core:Location", "aux:SerialNumber", "own:title"]
OTHER_PROPERTIES += ["ps:CityCentre", "dc:coverage", "mm:DocumentID", "exif:UserComment"]


class Planter:
    """Makes a cover with a string of its own in each of a random choice of fields."""

    def __init__(self, seed, suffix, image=SMALL):
        self.random = random.Random(f"{seed}{suffix}")
        self.suffix = suffix
        self.planted = {"safe": [], "authorship": [], "other": [], "buried": []}
        """What is buried is no field's value, or lies where nothing is copied from."""
        # A format without IPTC data or texts gets their fields as XMP, which has one of each.
        self.has_xmp_twins = self.random.random() < 0.5
        self.cover = Cover(image, order=self.random.choice("<>"))
        self._plant_exif()
        self._plant_xmp()
        self._plant_the_rest()
        self.content = self.cover.as_file(suffix)
        if suffix == ".jpg":
            self.content = with_images(self.content, *self._further_images())
        self.content += self.plant("buried").encode()
        seen = readable(self.content)
        # A format takes only the parts that it has a place for.
        self.planted = {k: [x for x in v if x.encode() in seen] for k, v in self.planted.items()}

    def plant(self, kind):
        self.planted[kind].append(f"Z{self.word(11)}")
        return self.planted[kind][-1]

    def word(self, length=8):
        return "".join(self.random.choices(string.ascii_lowercase, k=length))

    def some(self, names):
        return [name for name in names if self.random.random() < 0.7]

    def found_in(self, content):
        seen = readable(content)
        return {k: [x for x in v if x.encode() in seen] for k, v in self.planted.items()}

    def _tags(self, kind, tags):
        types = [ASCII, UTF8] if kind == "safe" else [ASCII, UTF8, BYTE, UNDEFINED]
        return {x: (self.random.choice(types), self.plant(kind).encode() + b"\0") for x in tags}

    def _plant_exif(self):
        def made_up():
            return self._tags("other", self.random.sample(range(0xD000, 0xE000), 3))

        def wide(kind):
            return BYTE, f"{self.plant(kind)}\0".encode("utf-16-le")

        inner = self._tags("safe", self.some(SAFE_EXIF_TAGS)) | made_up()
        inner |= self._tags("other", self.some(OTHER_EXIF_TAGS))
        inner[MAKER_NOTE] = UNDEFINED, self.plant("other").encode()
        inner[0x9286] = UNDEFINED, b"ASCII\0\0\0" + self.plant("other").encode()
        inner[0x829A] = text(self.plant("other"))  # An exposure time that is no number.
        inner[INTEROP_IFD] = made_up()
        tags = self._tags("safe", self.some(SAFE_TAGS)) | made_up()
        tags |= self._tags("other", self.some(OTHER_TAGS))
        tags[0x13B] = text(f"{self.plant('authorship')}\0{self.plant('buried')}")
        tags[0x8298] = text(self.plant("authorship"))
        tags |= {0x9C9B: wide("safe"), 0x9C9C: wide("other")}
        if self.suffix != ".heic":
            tags[0x112] = short(self.random.choice([1, 6]), self.cover.order)
        self.cover.tags = tags | {EXIF_IFD: inner, GPS_IFD: self._tags("other", [0x1B, 0x1C])}
        self.cover.thumbnail = self.plant("buried").encode()

    def _plant_xmp(self):
        plant, cover = self.plant, self.cover
        safe = [(name, "safe") for name in self.some(SAFE_PROPERTIES[4:])]
        if self.has_xmp_twins:
            safe += [(name, "safe") for name in SAFE_PROPERTIES[:4]]
        other = [*self.some(OTHER_PROPERTIES), f"own:{self.word()}", f"dc:{self.word()}"]
        for name, kind in [
            *safe,
            ("rights:WebStatement", "authorship"),
            *((x, "other") for x in other),
        ]:
            if self.random.random() < 0.5:
                cover.xmp_attributes += f' {name}="{plant(kind)}"'
            else:
                cover.xmp += f"<{name}>{plant(kind)}</{name}>"
        cover.xmp_attributes += f' rdf:about="{plant("buried")}" xmlns:n="urn:{plant("buried")}"'
        cover.xmp += f"""<!-- {plant("buried")} --><?own {plant("buried")}?>
            <dc:creator><rdf:Seq own:note="{plant("buried")}"><rdf:li rdf:parseType="Resource">
              <rdf:value>{plant("authorship")}</rdf:value><geo:lat>{plant("other")}</geo:lat>
            </rdf:li></rdf:Seq></dc:creator>
            <dc:rights><rdf:Alt><rdf:li xml:lang="{plant("buried")}" own:by="{plant("other")}"
              >{plant("authorship")}</rdf:li></rdf:Alt></dc:rights>
            <ext:LocationShown><rdf:Bag><rdf:li><rdf:Description ext:City="{plant("safe")}"
              ext:Sublocation="{plant("other")}"><exif:GPSLatitude>{plant("other")}</exif:GPSLatitude>
            </rdf:Description></rdf:li><rdf:li>{plant("other")}</rdf:li></rdf:Bag></ext:LocationShown>
            <plus:Licensor><rdf:Seq><rdf:li plus:LicensorURL="{plant("authorship")}"
              plus:LicensorStreetAddress="{plant("other")}"/></rdf:Seq></plus:Licensor>
            <mm:Pantry rdf:parseType="Resource"><dc:title>{plant("other")}</dc:title></mm:Pantry>
            <core:CreatorContactInfo core:CiAdrExtadr="{plant("other")}"/>
            <GImage:Data>{plant("buried")}</GImage:Data>"""
        cover.extended_xmp = f"""<geo:long>{plant("other")}</geo:long>
            <core:AltTextAccessibility>{plant("safe")}</core:AltTextAccessibility>"""

    def _plant_the_rest(self):
        plant, cover = self.plant, self.cover
        other = [*self.some(OTHER_DATASETS), self.random.randrange(230, 256)]
        cover.iptc = [(number, plant("other")) for number in other]
        cover.iptc.append((25, f"geo:lat=48.8567{plant('other')}"))
        others = [*self.some(OTHER_KEYWORDS), self.word()]
        cover.texts = [(keyword, plant("other")) for keyword in others]
        if not self.has_xmp_twins:
            cover.iptc += [(number, plant("safe")) for number in self.some(SAFE_DATASETS)]
            has_title_or_caption = {5, 120} & {number for number, _ in cover.iptc}
            keywords = SAFE_KEYWORDS[2:] if has_title_or_caption else SAFE_KEYWORDS
            cover.texts += [(keyword, plant("safe")) for keyword in self.some(keywords)]
        cover.resources = resource(self.random.randrange(4000, 5000), plant("other").encode())
        names = [b"mmod", b"meta", b"targ", self.word(4).encode()]
        notes = {name: b"text\0\0\0\0" + plant("other").encode() for name in self.some(names)}
        cover.profile = profile_with(BGR, notes)
        if self.suffix != ".tif":
            cover.own_parts = own_part(self.suffix, plant("buried").encode())

    def _further_images(self):
        def notes(parameters):
            packet = xmp_packet(
                f"<dc:title>{self.plant('buried')}</dc:title>",
                f'{parameters} hdrgm:Gamma="{self.plant("buried")}"',
            )
            comment = segment(0xFE, self.plant("buried").encode())
            return segment(0xE1, XMP_START + packet), self.plant("buried").encode(), comment

        copy = jpeg_with(SMALL, *notes('hdrgm:Version="1.0"'))
        gain_map = jpeg_with(SMALL.convert("L"), *notes('hdrgm:GainMapMax="2.5"'))
        return copy, gain_map + self.plant("buried").encode()


def container(file, suffix, keep):
    """Encodes as `hide` does, but with no secret."""
    target = output_format(Path(f"container{suffix}"))
    properties = select(file.properties, keep).properties
    return encode_as(target, suited_to(target, file.image), properties=properties)


def only(planter, *kinds):
    return {kind: planted if kind in kinds else [] for kind, planted in planter.planted.items()}


@pytest.mark.parametrize("source", SUFFIXES)
@pytest.mark.parametrize("seed", range(4))
def test_a_mark_keeps_all_that_is_on_the_list_and_nothing_else(seed, source):
    planter = Planter(seed, source)
    assert all(len(planted) >= 5 for planted in planter.planted.values())
    file = read_image_file(planter.content)
    for suffix in SUFFIXES:
        found = planter.found_in(container(file, suffix, Keep.DESCRIPTION))
        assert found == only(planter, "safe", "authorship"), suffix
    assert planter.found_in(container(file, ".bmp", Keep.DESCRIPTION)) == only(planter)


@pytest.mark.parametrize("source", SUFFIXES)
def test_other_secrets_keep_none_or_only_the_authorship(source):
    planter = Planter(4, source)
    file = read_image_file(planter.content)
    for suffix in SUFFIXES:
        assert planter.found_in(container(file, suffix, Keep.NOTHING)) == only(planter)
        found = planter.found_in(container(file, suffix, Keep.AUTHORSHIP))
        assert found == only(planter, "authorship")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("seed", range(2))
def test_keeping_everything_keeps_every_field(seed, suffix):
    planter = Planter(seed, suffix)
    content = container(read_image_file(planter.content), suffix, Keep.ALL)
    found, expected = planter.found_in(content), dict(planter.planted)
    del found["buried"], expected["buried"]
    assert found == expected


@pytest.mark.parametrize(("source", "suffix"), [(".jpg", ".jpg"), (".png", ".webp")])
@pytest.mark.slow
def test_the_command_goes_by_the_list(cli, no_earlier_secrets, source, suffix):
    planter = Planter(5, source, photo(0, (256, 256)))
    Path(cover := f"cover{source}").write_bytes(planter.content)
    status, _, err = cli("hide", cover, "--mark", "a", "--survive", "none", "-o", f"c{suffix}")
    assert status == 0
    assert planter.found_in(Path(f"c{suffix}").read_bytes()) == only(planter, "safe", "authorship")
    [remark] = [line for line in err.splitlines() if "left out" in line]
    assert all(x in remark for x in ("location", "keywords with coordinates", "--keep-metadata"))


@pytest.mark.filterwarnings("ignore:Metadata Warning")
@pytest.mark.parametrize("source", [".jpg", ".png", ".tif"])
def test_pythons_container_carries_only_the_colours(source):
    planter = Planter(6, source, photo(0, (160, 128)))
    result = stego.hide(Image.open(io.BytesIO(planter.content)), "a", survive="none")
    assert list(result.info) == list(result.encoderinfo) == ["icc_profile"]
    assert not result.getexif()
    for kind in ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"):
        assert planter.found_in(saved(result, kind)) == only(planter)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_damaged_metadata_never_fails_nor_leaks():
    for seed in range(60):
        planter = Planter(seed, ".jpg")
        content = bytearray(planter.content)
        for _ in range(12):
            content[planter.random.randrange(20, len(content))] = planter.random.randrange(256)
        try:
            file = read_image_file(bytes(content))
        except stego.InputError:
            continue
        suffix = planter.random.choice([".jpg", ".png", ".tif", ".webp"])
        assert read_image_file(container(file, suffix, Keep.ALL)).image.size == file.image.size
        assert planter.found_in(container(file, suffix, Keep.NOTHING)) == only(planter)
        assert read_image_file(container(file, suffix, Keep.DESCRIPTION))


@pytest.mark.parametrize(
    "position",
    [
        "geo:lat=48.85670000",
        "geo:48.85,2.35",
        "Lat: -33.86",
        "GPSLongitude=2,21.04E",
        "48.8567, 2.3508",
        "48.857,-2.351",
        "48,8567 2,3508",
        "+48.8567+002.3508/",
        "48°51'24\"N",
        "48 deg 51.4' N",
        "48.85°N 2.35°E",
        "48,51.4N 2,21.0E",
        "N48 51.402 E2 21.048",
        "https://maps.example/@48.8567,2.3508,17z",
        "8FW4V83X+8Q",
        "///index.home.raft",
        "geohash:u09tvw",
        "31U DQ 52482 11718",
        "31U 452482 5411718",
    ],
)
def test_coordinates_are_found_in_any_notation(position):
    assert safe_list.without_coordinates(Topic.KEYWORDS, position) == ""
    assert safe_list.without_coordinates(Topic.KEYWORDS, f"cat; {position}; zoo") == "cat; zoo"
    assert safe_list.without_coordinates(Topic.CAPTION, f"A nest at {position}") == ""


def test_half_of_a_pair_is_no_keyword():
    for keyword in ("48.8567", "-2.350800", "48.85N"):
        assert safe_list.without_coordinates(Topic.KEYWORDS, keyword) == ""


@pytest.mark.parametrize(
    "words",
    [
        "geotagged",
        "10.000-20.000 Menschen, 1.500, 2.500 Euro",
        "How long 1,500 people waited, at 35°C",
        "12.05.2024, 05.2024",
        "f/2.8, 1/250 s, 24-70 mm",
        "GEO: the magazine's May issue",
        "Nikon D850, Route 66 W, S3 E12",
        "https://creativecommons.org/licenses/by/4.0/",
        "© 2019-2024 Studio, +33 1 23 45 67 89",
    ],
)
def test_other_numbers_are_not_taken_for_coordinates(words):
    for topic in Topic:
        assert safe_list.without_coordinates(topic, words) == words


def test_every_name_on_the_list_can_be_found_in_a_file():
    assert set(safe_list.BY_EXIF_NAME) <= set(exif.TAGS)
    assert set(safe_list.BY_IPTC_NAME) <= set(iptc.NAMES.values())
    assert {name.partition(":")[0] for name in safe_list.BY_XMP_NAME} <= set(xmp.NAMESPACES)


def test_the_manual_has_the_whole_list():
    page = (ROOT / "docs" / "photos.md").read_text("utf-8")
    table = page.partition("### The safe list")[2].partition("\n### ")[0]
    rows = [row.split("|")[1:-1] for row in table.splitlines() if row.startswith("| ")][1:]
    assert [row[0].strip().lower() for row in rows] == [topic.value for topic in Topic]
    for topic, (_, *cells) in zip(Topic, rows, strict=True):
        fields = [field for field in safe_list.SAFE_FIELDS if field.topic is topic]
        assert [set(re.findall(r"`([^`]+)`", cell)) for cell in cells] == [
            {name for field in fields for name in field.exif.split()},
            {name for field in fields for name in field.iptc.split()},
            {name for field in fields for name in field.xmp.split()},
            {name for field in fields for name in field.texts},
        ]
