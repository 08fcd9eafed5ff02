"""Recognises a position on Earth in free text, such as a keyword or a caption."""

import re

_NOTATIONS = (
    # Machine tags and URIs: geo:lat=48.8567, geo:48.85,2.35, geohash:u09tvw
    r"(?i:\b(geo|gps):\s?[-+\d]|\b(geo|gps):\w+\s?=|\b(geohash|w3w|what3words|mgrs|utm)\s?[:=])",
    # With a label: Lat: 48.85, GPSLongitude=2,21.0, long 2.351
    r"(?i:(\b|_|gps)(lat|latitude|lon|lng|longitude)\"?\s?[:=][\s\"]{0,3}[-+NSEW]?\d{1,3}[.,°]\d)",
    r"(?i:(\b|_)(lat|latitude|long?|lng|longitude|gps)[\s:=_]{0,3}[-+NSEW]?\d{1,3}(\.|,\d)\d{3})",
    # A pair of decimal degrees: 48.8567, 2.3508 and +48.8567+002.3508, but not 10.000-20.000
    r"(?<![\d.])\d{1,3}[.,]\d{4,20}[\s,;/|_+\-\N{MINUS SIGN}]{1,5}\d{1,3}[.,]\d{4}",
    r"(?<![\d.])\d{1,2}\.\d{3,20}(?<!00),\s?[-\N{MINUS SIGN}]?\d{1,3}\.\d{3}(?<!00)",
    # Degrees and minutes: 48°51'24" and 48 deg 51.4'
    r"\d\s?(°|º|deg)\s?\d{1,2}([.,]\d{1,15})?\s?['\N{PRIME}\N{RIGHT SINGLE QUOTATION MARK}]",
    # With the points of the compass: 48.85°N 2.35°E, 48,51.4N 2,21.0E and N48 51.4 E2 21.0
    r"\d[\s.,:°]\d{1,15}[\s°\"]{0,2}[NS][\s,;/]{0,3}\d[\d\s.,:°\"]{2,20}[EW]\b",
    r"\b[NS]\s?\d{1,2}[\s.,:°]{1,2}\d[\d\s.,:;°\"]{1,20}[EW]\s?\d",
    # A plus code, a what3words address, and the MGRS and UTM grids.
    r"\b[2-9CFGHJMPQRVWX]{4,8}\+[2-9CFGHJMPQRVWX]{2,3}\b",
    r"(?<![:/])///\w+\.\w+\.\w+",
    r"\b\d{1,2}[C-X]\s?[A-Z]{2}\s?(\d{4}\s?\d{4}|\d{5}\s?\d{5})\b",
    r"\b\d{1,2}\s?[C-X]\s\d{6}\s?m?E?\s\d{7}",
)
_COORDINATES = re.compile("|".join(_NOTATIONS))
_ONE_COORDINATE = re.compile(
    # 48.8567, but not the month 05.2024
    r"(?<![\d.,])\d{1,3}[.,](?!(19|20)\d\d\b)\d{4}"
    # 48.85N and N48.857
    r"|\d[.,]\d{2,15}\s?°?\s?[NSEW]\b|\b[NSEW]\s?\d{1,3}\.\d{3}"
)


def holds_coordinates(text: str) -> bool:
    return bool(_COORDINATES.search(text))


def keyword_holds_coordinates(keyword: str) -> bool:
    """A latitude and its longitude are often a keyword each, so half of a pair counts too."""
    return holds_coordinates(keyword) or bool(_ONE_COORDINATE.search(keyword))
