"""A reader of unmoved mark-2 containers, written from docs/spec/mark-2.md alone."""

import hashlib
import hmac
import io
import lzma
import math
import unicodedata
import uuid
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESCCM
from PIL import Image, ImageOps

LABEL = "stego mark 2"
STAGES = "data/models/mark-2/stages"
BLOCK_PIXELS = 8
BLOCK_CHIPS = 21
TILE_BLOCKS = 20
PATTERN_BLOCKS = 320
MAX_HEADER_CHIPS = 840
BINDING_CHIPS = 1176
MIN_Z_SCORE = 4
MAX_CONTENT_BYTES = 2**24


class Secret(NamedTuple):
    kind: str
    value: str | bytes | Image.Image
    name: str = ""


class Form(NamedTuple):
    is_mark: bool
    nonce_bytes: int
    tag_bytes: int
    frame_bits: int
    codeword_bits: int
    header_chips: int


def derive_keys(key: str | None) -> tuple[bytes, bytes, bytes]:
    """Section 1: the pattern key, the cipher key and the nonce key."""
    if key is None:
        keys = hashlib.shake_256(LABEL.encode()).digest(96)
    else:
        words = unicodedata.normalize("NFC", key).encode()
        keys = hashlib.scrypt(words, salt=LABEL.encode(), n=2**17, r=8, p=1, maxmem=2**28, dklen=96)
    return keys[:32], keys[32:64], keys[64:]


def numbers(seed: str, count: int) -> np.ndarray:
    return np.frombuffer(hashlib.shake_256(seed.encode()).digest(4 * count), "<u4")


def stream(pattern_key: bytes, purpose: str, count: int) -> np.ndarray:
    return numbers(f"{LABEL} {pattern_key.hex()} {purpose}", count)


def sign_stream(pattern_key: bytes, purpose: str, count: int) -> np.ndarray:
    bits = np.unpackbits(stream(pattern_key, purpose, math.ceil(count / 32)).view(np.uint8))
    return 2.0 * bits[:count] - 1


def view_sizes(width: int, height: int) -> list[tuple[int, int]]:
    """Section 2: the fine, middle and coarse view, and the enlarged fine one, without repeats."""
    long, short = max(width, height), min(width, height)
    fine = max(1280 / long, min(256 / short, 1280 / math.sqrt(width * height)))
    factors = [min(1, fine), 512 / long, max(320 / long, 128 / short)]
    if long < 1280:
        factors.append(fine)
    sizes = [(max(1, round(s * width)), max(1, round(s * height))) for s in factors]
    return list(dict.fromkeys(sizes))


def make_form(is_mark: bool, body_bytes: int) -> Form:
    nonce_bytes, tag_bytes = (5, 4) if is_mark else (8, 8)
    frame_bits = 8 * (nonce_bytes + body_bytes + tag_bytes)
    codeword_bits = min(2**18, 2 ** math.ceil(math.log2(8 * frame_bits)))
    header_chips = MAX_HEADER_CHIPS if body_bytes <= 128 else 210 if body_bytes <= 1024 else 84
    return Form(is_mark, nonce_bytes, tag_bytes, frame_bits, codeword_bits, header_chips)


def list_forms() -> list[Form]:
    """Section 4: all forms, by their numbers."""
    sizes = [8]
    while sizes[-1] < 24000:
        sizes.append(sizes[-1] + max(4, sizes[-1] // 50))
    marks = [make_form(True, size) for size in (4, 8, 12, 16, 17, 20, 24, 28, 32)]
    return marks + [make_form(False, size) for size in sizes]


def chip_logits(view: Image.Image, root: Path) -> np.ndarray:
    """Section 10: the net's logit for each chip, by row, column and number in the block."""
    padding = ((0, -view.height % BLOCK_PIXELS), (0, -view.width % BLOCK_PIXELS), (0, 0))
    images = np.pad(np.asarray(view, np.float32) / 255, padding, "edge").transpose(2, 0, 1)[None]
    planes_net = onnxruntime.InferenceSession(root / STAGES / "planes.onnx")
    logits_net = onnxruntime.InferenceSession(root / STAGES / "logits.onnx")
    (planes,) = planes_net.run(["planes"], {"images": images})
    (logits,) = logits_net.run(["logits"], {"planes": planes, "scales": np.ones(1, np.float32)})
    return logits[0]


def signs_and_ranks(pattern_key: bytes, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Section 5: the sign and the rank of the chips at `places`, which holds r, c and k."""
    r, c, k = places
    signs = sign_stream(pattern_key, "signs", PATTERN_BLOCKS**2 * BLOCK_CHIPS)
    signs = signs.reshape(PATTERN_BLOCKS, PATTERN_BLOCKS, BLOCK_CHIPS)
    ranks = np.argsort(stream(pattern_key, "ranks", TILE_BLOCKS**2 * BLOCK_CHIPS), kind="stable")
    ranks = ranks.reshape(TILE_BLOCKS, TILE_BLOCKS, BLOCK_CHIPS)
    return signs[r, c, k], ranks[r % TILE_BLOCKS, c % TILE_BLOCKS, k]


def bit_numbers(places: np.ndarray, codeword_bits: int) -> np.ndarray:
    r, c, k = places.astype(np.int64)
    total = (r * 0xD1B54A33 + c * 0xABC98389 + k * 0x8CB92BA7) % 2**32
    order = np.argsort(numbers(f"{LABEL} bits {codeword_bits}", codeword_bits), kind="stable")
    return order[total // (2**32 // codeword_bits)]


def find_form(votes: np.ndarray, ranks: np.ndarray, pattern_key: bytes) -> Form | None:
    """Section 10, step 4: the form whose header has the highest z-score, if that is enough."""
    forms = list_forms()
    words = sign_stream(pattern_key, "headers", len(forms) * MAX_HEADER_CHIPS)
    sums = np.bincount(ranks, votes, MAX_HEADER_CHIPS)
    squares = np.bincount(ranks, votes**2, MAX_HEADER_CHIPS)
    scores = []
    for form, word in zip(forms, words.reshape(-1, MAX_HEADER_CHIPS), strict=True):
        header = slice(form.header_chips)
        scores.append(sums[header] @ word[header] / (math.sqrt(squares[header].sum()) or 1))
    return forms[np.argmax(scores)] if max(scores) >= MIN_Z_SCORE else None


def reliabilities(frame_bits: int, codeword_bits: int) -> np.ndarray:
    capacity = min(0.9, frame_bits / codeword_bits / 0.8)
    m = np.array([2.77 * capacity * (1 + 0.55 * capacity / (1 - capacity))])
    while len(m) < codeword_bits:
        m = np.stack([m * m / (m + 2 + m / (m + 0.7)), 2 * m], axis=1).ravel()
    return m


def cancel(ratios: np.ndarray, is_data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Section 6: successive cancellation, which gives `u` and its transform."""
    if len(ratios) == 1 or not is_data.any():
        bits = is_data & (ratios < 0)
        return bits, bits
    half = len(ratios) // 2
    l1, l2 = ratios[:half], ratios[half:]
    u1, x1 = cancel(np.sign(l1) * np.sign(l2) * np.minimum(abs(l1), abs(l2)), is_data[:half])
    u2, x2 = cancel(l2 + (1 - 2 * x1) * l1, is_data[half:])
    return np.concatenate([u1, u2]), np.concatenate([x1 ^ x2, x2])


def decode_frame(ratios: np.ndarray, form: Form) -> bytes:
    order = np.argsort(reliabilities(form.frame_bits, form.codeword_bits), kind="stable")
    is_data = np.zeros(form.codeword_bits, bool)
    is_data[order[-form.frame_bits :]] = True
    return np.packbits(cancel(ratios, is_data)[0][is_data]).tobytes()


def open_frame(frame: bytes, form: Form, cipher_key: bytes, nonce_key: bytes) -> bytes:
    """Section 7: the frame's body."""
    nonce, sealed = frame[: form.nonce_bytes], frame[form.nonce_bytes :]
    body = AESCCM(cipher_key, form.tag_bytes).decrypt(nonce.ljust(12, b"\0"), sealed, None)
    if form.is_mark and not hmac.digest(nonce_key, body, "sha256").startswith(nonce):
        raise ValueError("the mark's nonce is not its HMAC")
    return body


def unpack_mark(body: bytes) -> Secret:
    """Section 8: a UUID, or a short text."""
    if len(body) == 17 and body[0] in (0xFD, 0xFE):
        digits = str(uuid.UUID(bytes=body[1:]))
        return Secret("mark", digits.upper() if body[0] == 0xFD else digits)
    if not (text := body.rstrip(b"\xff").decode()):
        raise ValueError("the mark is empty")
    return Secret("mark", text)


def decompress(packed: bytes, packing: int, spec: Path) -> bytes:
    if packing == 0:
        return packed
    if packing == 1:
        digits = spec.read_text("utf-8").split("```dictionary")[1].split("```")[0]
        decoder = zlib.decompressobj(-zlib.MAX_WBITS, bytes.fromhex(digits))
    else:
        filters = [{"id": lzma.FILTER_LZMA2, "dict_size": 2**22}]
        decoder = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=filters)
    content = decoder.decompress(packed, MAX_CONTENT_BYTES + 1)
    if not decoder.eof or len(content) > MAX_CONTENT_BYTES:
        raise ValueError("the stream does not end, or its content is too long")
    return content


def unpack_payload(body: bytes, spec: Path) -> Secret:
    """Section 8: a file, a text or a picture."""
    body = body.rstrip(b"\0")
    if len(body) < 3 or body[-1] != 0x80:
        raise ValueError("the body is too short, or lacks its 80")
    kind, packing = divmod(body[0], 16)
    name_end = 2 + body[1]
    if kind > 2 or packing > 2 or name_end >= len(body):
        raise ValueError("the kind or the packing is unknown, or the name runs past the end")
    content = decompress(body[name_end:-1], packing, spec)
    if kind == 0:
        return Secret("file", content, body[2:name_end].decode(errors="replace"))
    if kind == 1:
        return Secret("text", content.decode())
    return Secret("picture", Image.open(io.BytesIO(content), formats=["AVIF"]).convert("RGB"))


def read(image: Image.Image, key: str | None, root: Path, spec: Path) -> Secret | None:
    """Section 10: the secret, if any. `root` has data/models, and `spec` is the page."""
    pattern_key, cipher_key, nonce_key = derive_keys(key)
    photo = ImageOps.exif_transpose(image).convert("RGB")
    for size in view_sizes(*photo.size):
        logits = chip_logits(photo.resize(size, Image.Resampling.LANCZOS), root)
        places = np.indices(logits.shape).reshape(3, -1) % PATTERN_BLOCKS
        signs, ranks = signs_and_ranks(pattern_key, places)
        votes = logits.ravel() * signs
        if (form := find_form(votes, ranks, pattern_key)) is None:
            continue
        binding_chips = BINDING_CHIPS if form.is_mark and key is not None else 0
        is_data = ranks >= form.header_chips + binding_chips
        bits = bit_numbers(places[:, is_data], form.codeword_bits)
        frame = decode_frame(-np.bincount(bits, votes[is_data], form.codeword_bits), form)
        try:
            body = open_frame(frame, form, cipher_key, nonce_key)
            return unpack_mark(body) if form.is_mark else unpack_payload(body, spec)
        except (InvalidTag, ValueError, OSError, zlib.error, lzma.LZMAError):
            continue
    return None
