"""mark-2's format: all that a container depends on, in the order of docs/spec/mark-2.md.

Nothing here may change, since released containers must be read for ever. What a writer or a reader
is free to choose is in tuning.py. Other formats share the keys (signal/keys.py), the fine view
(mark/views.py), the pilots (mark/pilots.py), the polar code (signal/polar.py), the spelling of
marks (mark_text.py) and the packing of payloads (payload.py).
"""

import hmac
import os
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESCCM
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stego.errors import NothingFound
from stego.formats.mark.pilots import PILOT_COUNT, TILE_SIDE, Pilots
from stego.formats.mark.views import view_size
from stego.formats.mark_text import PADDING, UUID_BODY_BYTES, body_of, text_in_body
from stego.formats.payload import secret_of, unpacked
from stego.images.arrays import Array
from stego.images.geometry import Size, scaled_size
from stego.secrets import Mark, Secret
from stego.signal.code import Bits
from stego.signal.keys import fixed_keys
from stego.signal.orders import fixed_numbers, fixed_order
from stego.signal.polar import PolarCode, mean_logits

# 1. Keys


class Keys:
    """The three keys that follow from a user's key. Without one, anyone knows them."""

    def __init__(self, key: str | None) -> None:
        self.is_secret = key is not None
        self.pattern_key, self.cipher_key, self.nonce_key = fixed_keys(key)

    def stream(self, purpose: str, count: int) -> NDArray[np.uint32]:
        """Returns `count` pseudorandom 32-bit numbers, which differ with the purpose."""
        return fixed_numbers(f"stego mark 2 {self.pattern_key.hex()} {purpose}", count)

    def sign_stream(self, purpose: str, count: int) -> Array:
        """Returns `count` pseudorandom values that are each -1 or 1."""
        bits = np.unpackbits(self.stream(purpose, -(-count // 32)).view(np.uint8), count=count)
        signs: Array = 2 * bits.view(np.int8) - 1
        return signs


# 2. Views

MIN_SIDE = 128
"""The shortest side of a cover, and of any view of it."""
COARSE_SIDE = 320
MIDDLE_SIDE = 512
MIN_FINE_TO_COARSE = 3
"""A fine view must be this many times as wide as the coarse one, or the cover has no coarse one."""
MIN_MIDDLE_SHORT_SIDE = 256
MAX_MIDDLE_SCALE = 0.8


def coarse_scale(size: Size) -> float:
    """Returns the factor that takes a photo of this size to its coarse view."""
    return max(COARSE_SIDE / max(size), MIN_SIDE / min(size))


def middle_scale(size: Size) -> float | None:
    """Returns the factor to a photo's middle view, or None if it is large enough for two layers."""
    return MIDDLE_SIDE / max(size) if max(size) < MIN_FINE_TO_COARSE * COARSE_SIDE else None


def middle_size(cover: Size) -> Size | None:
    """Returns the size of the view on which alone a short text may be written, if there is one."""
    scale = middle_scale(cover)
    if scale and scale <= MAX_MIDDLE_SCALE and scale * min(cover) >= MIN_MIDDLE_SHORT_SIDE:
        return scaled_size(cover, scale)
    return None


def layer_sizes(cover: Size, form: "Form") -> list[Size]:
    """Returns the sizes of the views that carry a frame: the fine one, and perhaps a coarse one."""
    fine, coarse = view_size(cover), scaled_size(cover, coarse_scale(cover))
    if form.is_short and fine[0] >= MIN_FINE_TO_COARSE * coarse[0]:
        return [fine, coarse]
    return [fine]


# 3. Blocks and chips

BLOCK = 8
"""The side of a block, in pixels of a view."""
FREQUENCIES = np.array(
    [(u, v) for v in range(5) for u in range(5) if 1 < np.hypot(u + 0.5, v + 0.5) < 5.2]
)
"""(chips, 2): each chip's frequency across and down. Frequency k is k + 0.5 cycles in 16 pixels."""
CHIPS = len(FREQUENCIES)
"""A chip is one wave of a block, and carries one sign. A block has 21."""


@cache
def waves() -> Array:
    """Returns the chips' waves (chips, 16, 16), which reach half a block beyond their own block.

    They are the low and middle frequencies of a modified DCT. So they are orthonormal and show no
    block edges, and a crop only erases some of them.
    """
    centres = np.arange(2 * BLOCK) + 0.5
    window = np.sin(np.pi * centres / (2 * BLOCK)) * np.sqrt(2 / BLOCK)
    angles = np.pi / BLOCK * (centres + BLOCK / 2) * (FREQUENCIES.T[..., None] + 0.5)
    across, down = window * np.cos(angles)
    products: Array = (down[:, :, None] * across[:, None]).astype(np.float32)
    return products


# 4. Forms

MARK_BODY_BYTES = (4, 8, 12, 16, UUID_BODY_BYTES, 20, 24, 28, 32)
MIN_PAYLOAD_BODY_BYTES = 8
MAX_PAYLOAD_BODY_BYTES = 24_000
"""The sizes of payload bodies grow until one has at least this many bytes."""
SHORT_BODY_BYTES = 128
MEDIUM_BODY_BYTES = 1024
MAX_HEADER_CHIPS = 840
MAX_CODEWORD_BITS = 2**18
CODEWORD_BITS_PER_FRAME_BIT = 8
"""Below a rate of an eighth, a longer codeword gains little over repeating its bits."""


class Form(NamedTuple):
    """The kind and the size of a frame. The header tells a reader which form a photo holds."""

    is_mark: bool
    """If not, the body is a payload: a packed text, file or picture."""
    body_bytes: int

    @property
    def nonce_bytes(self) -> int:
        return 5 if self.is_mark else 8

    @property
    def tag_bytes(self) -> int:
        return 4 if self.is_mark else 8

    @property
    def frame_bits(self) -> int:
        return 8 * (self.nonce_bytes + self.body_bytes + self.tag_bytes)

    @property
    def codeword_bits(self) -> int:
        """A power of two."""
        wanted = CODEWORD_BITS_PER_FRAME_BIT * self.frame_bits
        return min(MAX_CODEWORD_BITS, 1 << (wanted - 1).bit_length())

    @property
    def is_short(self) -> bool:
        """Whether the frame is sturdy enough to be looked for in a thumbnail."""
        return self.body_bytes <= SHORT_BODY_BYTES

    @property
    def header_chips(self) -> int:
        """How many of a tile's chips carry the header.

        A long frame only decodes from a clear signal, in which a shorter header is enough.
        """
        if self.is_short:
            return MAX_HEADER_CHIPS
        return MAX_HEADER_CHIPS // (4 if self.body_bytes <= MEDIUM_BODY_BYTES else 10)

    @property
    def code(self) -> PolarCode:
        return _polar_code(self.frame_bits, self.codeword_bits)


def _all_forms() -> list[Form]:
    sizes = [MIN_PAYLOAD_BODY_BYTES]
    while sizes[-1] < MAX_PAYLOAD_BODY_BYTES:
        sizes.append(sizes[-1] + max(4, sizes[-1] // 50))
    return [Form(True, size) for size in MARK_BODY_BYTES] + [Form(False, size) for size in sizes]


FORMS = _all_forms()
"""A form's number is its place in this list."""
WHOLE_NET_FORM = Form(is_mark=True, body_bytes=16)
"""The form whose codeword the nets carry when they are run whole, as in an export's hnet.onnx."""


def smallest_form(is_mark: bool, body_bytes: int) -> Form | None:
    """Returns the first form of this kind whose body holds so many bytes, if there is one."""
    return next((x for x in FORMS if x.is_mark == is_mark and x.body_bytes >= body_bytes), None)


# 5. The pattern

TILE_BLOCKS = TILE_SIDE // BLOCK
"""The side of a tile, in blocks. The pilots and the chips' roles repeat from tile to tile."""
TILE_CHIPS = TILE_BLOCKS * TILE_BLOCKS * CHIPS
PATTERN_TILES = 16
"""The side of the pattern, in tiles. The signs repeat only after that, so they locate a crop."""
PATTERN_BLOCKS = PATTERN_TILES * TILE_BLOCKS
BINDING_CHIPS = 1176
"""How many of a tile's chips bind a keyed mark to its photo."""
POSITION_STEPS = np.array([0xD1B54A33, 0xABC98389, 0x8CB92BA7], np.uint32)
"""How far the codeword's position moves for a row, a column and a chip, in 2^-32 of its length.

They are powers of the root of x^4 = x + 1, so that any part of a photo holds each bit about
equally often (Roberts, 2018).
"""


class ChipLayout(NamedTuple):
    """What each chip of some blocks is for. Each field is (rows, columns, chips)."""

    signs: Array
    """-1 or 1. A chip carries its value times this sign."""
    ranks: Array
    """A chip's number within its tile. The order is header, then any binding, then data."""
    bit_numbers: Array
    """The bit of the codeword that a chip carries, if it is a data chip."""
    is_data: Array


class Pattern:
    """All that a key decides about a photo: the pilots, and each chip's sign and role."""

    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        choices = keys.stream("pilots", PILOT_COUNT)
        phases = keys.stream("phases", PILOT_COUNT)
        self.pilots = Pilots.drawn(choices, phases, is_all_periodic=False)

    @cached_property
    def signs(self) -> Array:
        """Each chip's sign, as (rows, columns, chips) over the whole pattern."""
        signs = self.keys.sign_stream("signs", PATTERN_BLOCKS**2 * CHIPS)
        return signs.reshape(PATTERN_BLOCKS, PATTERN_BLOCKS, CHIPS)

    @cached_property
    def ranks(self) -> Array:
        """Each chip's rank, as (rows, columns, chips) over one tile."""
        order = np.argsort(self.keys.stream("ranks", TILE_CHIPS), kind="stable")
        return order.astype(np.int16).reshape(TILE_BLOCKS, TILE_BLOCKS, CHIPS)

    @cached_property
    def header_words(self) -> Array:
        """(forms, ranks): each form's values for the header chips, and 0 past its last one."""
        words = self.keys.sign_stream("headers", len(FORMS) * MAX_HEADER_CHIPS)
        is_used = np.arange(MAX_HEADER_CHIPS) < np.array([[form.header_chips] for form in FORMS])
        used_words: Array = (words.reshape(len(FORMS), -1) * is_used).astype(np.float32)
        return used_words

    def binds(self, form: Form) -> bool:
        """Whether a frame has binding chips. Without a key, anyone could bind it to any photo."""
        return form.is_mark and self.keys.is_secret

    def data_chips(self, form: Form) -> int:
        """Returns how many of a tile's chips carry the codeword."""
        return TILE_CHIPS - form.header_chips - (BINDING_CHIPS if self.binds(form) else 0)

    def layout(self, form: Form, corner: tuple[int, int], shape: tuple[int, ...]) -> ChipLayout:
        """Lays out `shape` rows and columns of blocks, from the pattern's block at `corner`."""
        rows = ((corner[0] + np.arange(shape[0])) % PATTERN_BLOCKS).astype(np.uint32)
        columns = ((corner[1] + np.arange(shape[1])) % PATTERN_BLOCKS).astype(np.uint32)
        ranks = self.ranks[np.ix_(rows % TILE_BLOCKS, columns % TILE_BLOCKS)]
        # The sums wrap around at 2^32, and their highest bits are the position in the codeword.
        row_step, column_step, chip_step = POSITION_STEPS
        sums = (rows * row_step)[:, None, None] + (columns * column_step)[:, None]
        sums = sums + np.arange(CHIPS, dtype=np.uint32) * chip_step
        positions = sums >> (33 - form.codeword_bits.bit_length())
        return ChipLayout(
            signs=self.signs[np.ix_(rows, columns)],
            ranks=ranks,
            bit_numbers=_bit_order(form.codeword_bits)[positions],
            is_data=ranks >= TILE_CHIPS - self.data_chips(form),
        )

    def header_values(self, form: Form, layout: ChipLayout) -> Array:
        """Returns the value of each header chip of a layout, and 0 for its other chips."""
        word = self.header_words[FORMS.index(form)]
        values: Array = word[layout.ranks % MAX_HEADER_CHIPS] * (layout.ranks < form.header_chips)
        return values


@lru_cache(maxsize=8)
def pattern_of(key: str | None) -> Pattern:
    return Pattern(Keys(key))


@lru_cache(maxsize=8)
def _bit_order(codeword_bits: int) -> Array:
    """Returns the bit of the codeword that each position stands for."""
    return fixed_order(f"stego mark 2 bits {codeword_bits}", codeword_bits).astype(np.int32)


# 6. The code

DESIGN_EFFICIENCY = 0.8
"""The code is designed for a channel of whose capacity its rate is this share."""
MAX_DESIGN_CAPACITY = 0.9


@lru_cache(maxsize=32)
def _polar_code(frame_bits: int, codeword_bits: int) -> PolarCode:
    capacity = min(MAX_DESIGN_CAPACITY, frame_bits / codeword_bits / DESIGN_EFFICIENCY)
    return PolarCode(frame_bits, mean_logits(codeword_bits, capacity))


# 7. The frame

CCM_NONCE_BYTES = 12
"""A frame's nonce is filled up with zeros to this length, for AES-CCM."""


class Frame(NamedTuple):
    """A nonce, and then a body and its tag under AES-256-CCM."""

    form: Form
    content: bytes

    @property
    def codeword(self) -> Bits:
        return self.form.code.encode(self.content)


def seal(keys: Keys, form: Form, body: bytes) -> Frame:
    """Encrypts a body. A mark's nonce follows from its text, so that a known mark can be sought."""
    is_random = keys.is_secret and not form.is_mark
    nonce = os.urandom(form.nonce_bytes) if is_random else _derived_nonce(keys, form, body)
    cipher = AESCCM(keys.cipher_key, form.tag_bytes)
    return Frame(form, nonce + cipher.encrypt(nonce.ljust(CCM_NONCE_BYTES, b"\0"), body, None))


def unseal(keys: Keys, frame: Frame) -> bytes | None:
    """Returns a frame's body, or None unless the frame was sealed with these keys."""
    form, content = frame
    nonce, encrypted = content[: form.nonce_bytes], content[form.nonce_bytes :]
    cipher = AESCCM(keys.cipher_key, form.tag_bytes)
    try:
        body = cipher.decrypt(nonce.ljust(CCM_NONCE_BYTES, b"\0"), encrypted, None)
    except InvalidTag:
        return None
    # A mark's tag is short, so its nonce is checked too.
    if form.is_mark and not hmac.compare_digest(nonce, _derived_nonce(keys, form, body)):
        return None
    return body


def _derived_nonce(keys: Keys, form: Form, body: bytes) -> bytes:
    return hmac.digest(keys.nonce_key, body, "sha256")[: form.nonce_bytes]


# 8. The body

END_OF_PAYLOAD = b"\x80"


def mark_frame(keys: Keys, text: str) -> Frame:
    """Seals a mark. Its body is UTF-8 padded with FF, or FE (FD for upper case) and a UUID."""
    body = body_of(text)
    form = smallest_form(is_mark=True, body_bytes=len(body))
    assert form is not None
    return seal(keys, form, body.ljust(form.body_bytes, PADDING))


def payload_frame(keys: Keys, packed: bytes) -> Frame | None:
    """Seals a packed payload. Returns None if no form is large enough."""
    body = packed + END_OF_PAYLOAD
    form = smallest_form(is_mark=False, body_bytes=len(body))
    return None if form is None else seal(keys, form, body.ljust(form.body_bytes, b"\0"))


def secret_in(keys: Keys, frame: Frame) -> Secret:
    """Opens a frame, or raises `NothingFound`. Anyone can seal one, so its body is checked."""
    body = unseal(keys, frame) or b""
    if not frame.form.is_mark:
        body = body.rstrip(b"\0")
        packed = body.removesuffix(END_OF_PAYLOAD) if body.endswith(END_OF_PAYLOAD) else b""
        return secret_of(unpacked(packed))
    text = text_in_body(body)
    if text is None:
        raise NothingFound("nothing found: the photo's mark is no text")
    return Mark(text)


# 9. Binding

CELL = 2 * BLOCK
"""The side of a cell, whose mean brightness the binding chips describe, in pixels of a view."""
PATCH_CELLS = 4
"""A binding chip describes the patch of this many cells a side that lies around it."""
FLAT_DISTANCE = 1.5
"""In grey levels. Nearer its plane, noise could turn a patch's sign, so the chip's value is 0."""
DISTANCE_RAMP = 5
"""Over this many further grey levels, the chip's value grows to -1 or 1."""
UNBOUND_LEVEL = 0.7
"""The size of each binding chip's value in a mark that is tied to no picture, as a video's is."""


class BindingChips:
    """The chips of a layout that tie a keyed mark to its photo. Arrays over them have a row each.

    Each chip has a secret plane, and says on which side of it the brightness of its patch lies.
    That survives what the mark survives, and only the key tells what another photo's chips would
    have to say. Each mark has its own planes, so one client's chips are of no use to another.
    """

    def __init__(self, pattern: Pattern, frame: Frame, layout: ChipLayout) -> None:
        purpose = f"binding {frame.content.hex()}"
        numbers = pattern.keys.stream(purpose, BINDING_CHIPS * PATCH_CELLS**2)
        normals = numbers.reshape(BINDING_CHIPS, -1) / 2**32
        normals -= normals.mean(axis=1, keepdims=True)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        binding_ranks = layout.ranks - frame.form.header_chips
        self._shape = layout.ranks.shape
        self.places = np.nonzero((binding_ranks >= 0) & ~layout.is_data)
        """Each chip's block row, block column, and number within its block."""
        self.normals = normals[binding_ranks[self.places]]
        """The unit normal of each chip's plane, with a weight for each cell of its patch."""
        word = pattern.keys.sign_stream(f"unbound {frame.content.hex()}", BINDING_CHIPS)
        self.unbound_values = UNBOUND_LEVEL * word[binding_ranks[self.places]]
        """What the chips carry instead, to say that the mark is tied to no picture."""
        rows, columns, _ = self.places
        self.patch_places = (rows + 1) // 2, (columns + 1) // 2
        """The row and the column of the cell that lies right of and below each patch's centre."""

    def patches(self, cells: Array) -> Array:
        """Picks (chips, cells of a patch) from cells (rows, columns), with NaN past their edges."""
        padded = np.pad(cells, (PATCH_CELLS // 2, PATCH_CELLS), constant_values=np.nan)
        patches: Array = sliding_window_view(padded, (PATCH_CELLS, PATCH_CELLS))[self.patch_places]
        return patches.reshape(-1, PATCH_CELLS**2)

    def distances(self, cells: Array) -> Array:
        """Returns how far each chip's patch lies from its plane, or 0 if a cell of it is NaN."""
        distances: Array = np.nan_to_num((self.patches(cells) * self.normals).sum(axis=1))
        return distances

    def values(self, cells: Array) -> Array:
        """Returns each chip's value, from -1 to 1, for cells of this brightness."""
        distances = self.distances(cells)
        sizes = ((np.abs(distances) - FLAT_DISTANCE) / DISTANCE_RAMP).clip(0, 1)
        values: Array = np.sign(distances) * sizes
        return values

    def laid_out(self, values: Array) -> Array:
        """Returns (rows, columns, chips) with each binding chip's value, and 0 for other chips."""
        grid = np.zeros(self._shape, np.float32)
        grid[self.places] = values
        return grid


def cell_means(plane: Array, side: int = CELL) -> Array:
    """Averages a plane over squares of this side, and leaves out those that the edge cuts."""
    rows, columns = (length // side for length in plane.shape)
    lines = plane[: rows * side, : columns * side].reshape(rows, side, -1).mean(axis=1)
    means: Array = lines.reshape(rows, columns, side).mean(axis=2)
    return means
