"""People keep containers for years, so the files in containers/ are added to and never remade."""

from hashlib import shake_128

from helpers import ROOT

KEPT = ROOT / "tests" / "containers"
# Each container's key, its secret's size, and the PSNR that it gave when it was made, less 0.1.
PICTURES = {
    "picture-1/subtle.jpg": (None, (40, 30), 30.1),
    "picture-1/normal.jpg": (None, (90, 160), 28.4),
    "picture-1/strong-keyed.jpg": ("clé", (176, 176), 27.1),
    "picture-1/small-secret.jpg": (None, (20, 16), 35.0),
}
# Each container's key and text: one for each size of frame.
TEXTS = {
    "message-1/subtle.jpg": (None, "Meet at noon"),
    "message-1/normal-keyed.jpg": ("clé", "Grüße, 世界"),
    "message-1/turned.jpg": (None, "line\n" * 8),
    "message-1/chat-keyed.jpg": ("a few words", "🙂" * 12),
    "message-1/normal.webp": (None, "0123456789" * 7),
    "message-1/strong-full.jpg": (None, "é" * 47),
}
# The same for marks, with each form of text among them.
MARKS = {
    "mark-1/subtle.jpg": (None, "A-42"),
    "mark-1/turned.jpg": (None, "ANN-0042"),
    "mark-1/mirrored-keyed.webp": ("clé", "née"),
    "mark-1/cropped.jpg": (None, "0f8fad5b-d9cb-469f-a165-70867728950e"),
    "mark-1/large-then-shrunk.jpg": (None, "Grüße, 世界 🙂"),
    "mark-1/stretched-keyed.jpg": ("a few words", "0F8FAD5B-D9CB-469F-A165-70867728950E"),
    "mark-1/strong-full.jpg": (None, "é" * 16),
    "mark-1/strong-full-keyed.jpg": ("clé", "0123456789" * 3 + "ab"),
    "mark-2/subtle.jpg": (None, "A-42"),
    "mark-2/cropped-keyed.webp": ("clé", "0F8FAD5B-D9CB-469F-A165-70867728950E"),
    "mark-2/thumbnail-keyed.jpg": ("clé", "née"),
    "mark-2/coarse-layer.jpg": (None, "ANN-0042"),
    "mark-2/uuid-keyed.jpg": ("clé", "0f8fad5b-d9cb-469f-a165-70867728950e"),
}
# Both of the file model's grids, every depth of carrier, each way of packing, and each header.
LONG_TEXTS = {
    "file-1/text-turned.webp": (None, "Grüße, 世界. " * 40),
    "file-1/text-keyed.jpg": ("a few words", "".join(f"{n}\n" for n in range(1000, 1400))),
    "file-2/text-turned.webp": (None, "Grüße, 世界. " * 40),
    "mark-2/text.jpg": (None, "Grüße, 世界. " * 40),
    "mark-2/text-keyed.jpg": ("a few words", "".join(f"{n}\n" for n in range(1000, 1400))),
    "mark-2/middle-halved.jpg": (None, shake_128(b"h").hexdigest(47)),
}
# Each container's key, and its file's name and content.
FILES = {
    "file-1/named.jpg": (None, "plan é.zip", shake_128(b"a").digest(500)),
    "file-1/shrunk-keyed.jpg": ("clé", "keys.txt", shake_128(b"b").hexdigest(300).encode()),
    "file-1/three-bits.jpg": (None, "", shake_128(b"c").digest(5000)),
    "file-2/shifted-keyed.jpg": ("clé", "keys.txt", shake_128(b"d").digest(400)),
    "file-2/two-bits-keyed.jpg": ("clé", "", shake_128(b"e").digest(2500)),
    "mark-2/medium-keyed.jpg": ("clé", "plan é.zip", shake_128(b"f").digest(300)),
    "mark-2/file-keyed.jpg": ("clé", "", shake_128(b"i").digest(200)),
    "mark-2/long.jpg": (None, "", shake_128(b"g").digest(2200)),
}
# As for PICTURES.
AVIF_PICTURES = {
    "file-1/picture-keyed.jpg": ("clé", (90, 160), 29.5),
    "file-2/picture.jpg": (None, (90, 160), 30.5),
    "mark-2/picture.jpg": (None, (64, 48), 28.3),
    "mark-2/picture-keyed.jpg": ("clé", (48, 64), 29.5),
}
# Each container's raw bits and fixed side, for spread_spectrum.py's nets, its key and its mark.
WATERMARKS = {
    "watermark-1/fewest-bits.jpg": (48, None, None, "A"),
    "watermark-1/fixed-side-keyed.jpg": (100, 256, "clé", "née"),
    "watermark-1/square-view-keyed.jpg": (64, None, "a few words", "42"),
    "watermark-1/short-body.jpg": (256, None, None, "A-42"),
    "watermark-1/uuid-keyed.jpg": (256, None, "clé", "0F8FAD5B-D9CB-469F-A165-70867728950E"),
}
# Each video's key and mark: on the middle view, on the coarse one, and at the video's own size.
VIDEOS = {
    "mark-2/video-middle-keyed.mp4": ("clé", "client-012345678"),
    "mark-2/video-coarse.webm": (None, "0f8fad5b-d9cb-469f-a165-70867728950e"),
    "mark-2/video-small-keyed.mkv": ("clé", "née"),
}
