"""Image files as other programs save them, each with the clean picture that it shows."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms

from helpers import photo

pillow_heif.register_heif_opener()

_ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2)]
_ADAM7 += [(0, 1, 1, 2)]
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# sRGB with its red and blue swapped, so that a conversion is plain to see.
BGR = SRGB.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
# Grey, with sRGB's curve replaced by a straight line.
_CURVE = b"curv" + bytes(4) + struct.pack(">IH", 1, 256) + bytes(2)
_GREY_TAGS = struct.pack(">I4sII", 1, b"kTRC", 144, len(_CURVE)) + _CURVE
LINEAR_GREY = struct.pack(">I", 128 + len(_GREY_TAGS)) + SRGB[4:128].replace(b"RGB ", b"GRAY")
LINEAR_GREY += _GREY_TAGS


def saved(image, image_format, **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


def png(samples, depth, *, interlaced=False, clear=None, size=None):
    """By hand, since Pillow writes no 16-bit colour, shallow grey or interlacing."""

    def chunk(kind, body):
        check = zlib.crc32(kind + body)
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", check)

    def packed(row):
        bits = np.unpackbits(row.astype(">u2").reshape(-1, 1).view(np.uint8), axis=1)
        return b"\0" + np.packbits(bits[:, -depth:]).tobytes()

    samples = np.atleast_3d(samples)
    passes = [samples[y::dy, x::dx] for x, y, dx, dy in _ADAM7] if interlaced else [samples]
    kind = {1: 0, 2: 4, 3: 2, 4: 6}[samples.shape[2]]
    header = struct.pack(">IIBBBBB", *(size or samples.shape[1::-1]), depth, kind, 0, 0, interlaced)
    rows = b"".join(packed(row) for each in passes for row in each)
    key = chunk(b"tRNS", np.array(clear, ">u2").tobytes()) if clear is not None else b""
    body = chunk(b"IHDR", header) + key + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + body


def exif_with(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.Base.Make] = "Pinhole"
    exif[ExifTags.Base.ImageWidth] = 7
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] = "N"
    return exif


def with_alpha(image):
    """From clear at the top to opaque at the bottom."""
    result = image.copy()
    result.putalpha(Image.linear_gradient("L").resize(image.size))
    return result


def variants(size):
    """Name: (content, the picture that it shows, whether the file holds that exactly)."""
    rgb, other = photo(0, size), photo(1, size)
    grey, palette, bilevel = rgb.convert("L"), rgb.quantize(), rgb.convert("1")
    rgba, grey_alpha = with_alpha(rgb), with_alpha(grey)
    turned = rgb.transpose(Image.Transpose.ROTATE_90)
    rotation = Image.Exif()
    rotation[ExifTags.Base.Orientation] = 6
    frames = {"save_all": True, "append_images": [other]}

    def deep(image):
        return np.asarray(image).astype(np.uint16) * 257

    exact = {
        "palette.png": (saved(palette, "PNG"), palette),
        "alpha.png": (saved(rgba, "PNG"), rgba),
        "opaque alpha.png": (saved(rgb.convert("RGBA"), "PNG"), rgb),
        "grey alpha.png": (saved(grey_alpha, "PNG"), grey_alpha),
        "interlaced.png": (png(np.asarray(rgb), 8, interlaced=True), rgb),
        "16 bits.png": (png(deep(rgb), 16), rgb),
        "16 bits alpha.png": (png(deep(rgba), 16), rgba),
        "16 bits grey.png": (png(deep(grey), 16), grey),
        "16 bits grey alpha.png": (png(deep(grey_alpha), 16), grey_alpha),
        "turned.png": (saved(turned, "PNG", exif=rotation), rgb),
        "animated.png": (saved(rgb, "PNG", **frames), rgb),
        "a png.JPG": (saved(rgb, "PNG"), rgb),
        "写真 ü.WebP": (saved(rgb, "WEBP", lossless=True), rgb),
        "alpha.webp": (saved(rgba, "WEBP", lossless=True, exact=True), rgba),
        "animated.webp": (saved(rgb, "WEBP", lossless=True, **frames), rgb),
        "lzw.tif": (saved(rgb, "TIFF", compression="tiff_lzw"), rgb),
        "turned.tif": (saved(turned, "TIFF", exif=rotation), rgb),
        "16 bits.tif": (saved(Image.fromarray(deep(grey)), "TIFF"), grey),
        "float.tif": (saved(Image.fromarray(np.asarray(grey) / np.float32(255)), "TIFF"), grey),
        "cmyk.tif": (saved(rgb.convert("CMYK"), "TIFF"), rgb),
        "fax.tif": (saved(bilevel, "TIFF", compression="group4"), bilevel),
        "plain.bmp": (saved(rgb, "BMP"), rgb),
        "palette.bmp": (saved(palette, "BMP"), palette),
        "animated.gif": (saved(palette, "GIF", **frames), palette),
    }
    for depth in (1, 2, 4):
        levels = np.asarray(grey) >> (8 - depth)
        shown = Image.fromarray(levels * (255 // (2**depth - 1)))
        exact[f"{depth} bits.png"] = (png(levels, depth), shown)
    fine = {"quality": 95}
    lossy = {
        "progressive.jpg": (saved(rgb, "JPEG", progressive=True, **fine), rgb),
        "grey.jpg": (saved(grey, "JPEG", **fine), grey),
        "cmyk.jpg": (saved(rgb.convert("CMYK"), "JPEG", **fine), rgb),
        "phone.jpg": (saved(rgb, "MPO", **frames, **fine), rgb),
        "turned.jpg": (saved(turned, "JPEG", exif=rotation, **fine), rgb),
        "bad exif.jpg": (saved(rgb, "JPEG", exif=b"Exif\0\0nonsense", **fine), rgb),
        "lossy.webp": (saved(rgb, "WEBP", **fine), rgb),
        "turned.avif": (saved(turned, "AVIF", exif=rotation.tobytes(), speed=10, **fine), rgb),
        "turned.HEIC": (saved(turned, "HEIF", exif=rotation.tobytes(), **fine), rgb),
    }
    return {
        name: (content, shown.convert("RGBA" if "A" in shown.mode else "RGB"), name in exact)
        for name, (content, shown) in {**exact, **lossy}.items()
    }
