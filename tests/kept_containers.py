"""People keep containers for years, so the files in containers/ are added to and never remade."""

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
