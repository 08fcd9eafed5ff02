"""A phone's HDR JPEG: an ordinary one, and a second image that says where to brighten it."""

import io
import re

from PIL import Image

from stego.images.exif import turn_upright
from stego.images.segments import APP1, APP2, Jpeg, Segment
from stego.images.xmp import with_description

_ADOBES, _ISOS = b"http://ns.adobe.com/hdr-gain-map/1.0/", b"urn:iso:std:iso:ts:21496:-1\0"
_SIGNS = re.compile(b"|".join([_ADOBES, _ISOS, b"aux:hdrgainmap"]))
_ULTRA_HDR = """<rdf:Description rdf:about="" hdrgm:Version="1.0" xmlns:hdrgm="{namespace}"
 xmlns:Container="http://ns.google.com/photos/1.0/container/"
 xmlns:Item="http://ns.google.com/photos/1.0/container/item/"><Container:Directory><rdf:Seq>
<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="Primary" Item:Mime="image/jpeg"/>
</rdf:li><rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="GainMap"
 Item:Mime="image/jpeg" Item:Length="{length}"/></rdf:li></rdf:Seq></Container:Directory>
</rdf:Description>"""


def gain_map_of(cover: Jpeg, orientation: int) -> bytes:
    """Returns it as a JPEG for an upright copy of the cover, or nothing."""
    further = [Jpeg.parsed(each) for each in cover.further_images()]
    # Its own segments say what it is, or else the first image's do.
    candidates = [x for x in further if _has_sign(x)] or (further[-1:] if _has_sign(cover) else [])
    if not candidates:
        return b""
    gain_map = candidates[0]
    if orientation != 1:
        with Image.open(io.BytesIO(bytes(gain_map)), formats=["JPEG"]) as file:
            image, turned = Image.frombytes(file.mode, file.size, file.tobytes()), io.BytesIO()
        turn_upright(image, orientation)
        image.save(turned, "JPEG", quality=95, subsampling="4:4:4")
        gain_map = gain_map._replace(pixels=Jpeg.parsed(turned.getvalue()).pixels)
    segments = [x for x in gain_map.segments if not (x.marker == APP1 and x.body[:4] == b"Exif")]
    return bytes(Jpeg(segments, gain_map.pixels))


def announcing(xmp: bytes, gain_map: bytes) -> bytes:
    """Returns the first image's XMP, with what Ultra HDR wants there."""
    return with_description(
        xmp, _ULTRA_HDR.format(namespace=_ADOBES.decode(), length=len(gain_map))
    )


def is_announced_in_xmp(gain_map: bytes) -> bool:
    """Apple's, and those of ISO 21496 alone, are not."""
    return _ADOBES in gain_map or not _SIGNS.search(gain_map)


def with_gain_map(content: bytes, gain_map: bytes) -> bytes:
    first = Jpeg.parsed(content)
    if _ISOS in gain_map:
        first.segments.append(Segment(APP2, _ISOS + bytes(4)))  # Its version: 0.
    return bytes(first.with_second_image(gain_map))


def _has_sign(image: Jpeg) -> bool:
    return any(_SIGNS.search(segment.body) for segment in image.segments)
