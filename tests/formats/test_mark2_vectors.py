"""The test vectors in mark-2's specification are what the code gives, stage by stage."""

import hashlib
import re

import numpy as np
import pytest

from stego.formats.mark.v2 import format as mark2
from stego.formats.mark.views import view_size
from stego.formats.payload import Kind, Payload, packed, unpacked
from stego.signal.polar import PolarCode, mean_logits

from helpers import ROOT

SPEC = ROOT / "docs" / "spec" / "mark-2.md"
UUID = "0F8FAD5B-D9CB-469F-A165-70867728950E"


def published():
    """Returns the `name = value` lines of the page's `vectors` blocks."""
    blocks = re.findall(r"(?ms)^```vectors\n(.*?)^```", SPEC.read_text("utf-8"))
    lines = "".join(blocks).splitlines()
    return {name.strip(): value for name, value in (line.split(" = ") for line in lines)}


def row(values, digits=None):
    numbers = np.ravel(values).tolist()
    return " ".join(str(x) if digits is None else f"{x:.{digits}f}" for x in numbers)


def digest(values):
    return hashlib.sha256(np.asarray(values, np.uint8).tobytes()).hexdigest()[:16]


def sizes(views):
    return " ".join("none" if each is None else "{}x{}".format(*each) for each in views)


def key_vectors():
    for name, keys in (("no key", mark2.Keys(None)), ("clé", mark2.Keys("clé"))):
        yield f"pattern_key, {name}", keys.pattern_key.hex()
        yield f"cipher_key, {name}", keys.cipher_key.hex()
        yield f"nonce_key, {name}", keys.nonce_key.hex()
    yield 'stream("ranks", 3), clé', row(keys.stream("ranks", 3))
    yield 'sign_stream("signs", 12), clé', row(keys.sign_stream("signs", 12))


def view_vectors():
    for size in ((4032, 3024), (768, 512), (320, 256), (6000, 600)):
        coarse = mark2.layer_sizes(size, mark2.FORMS[0])[1:] or [None]
        yield (
            f"views of {sizes([size])}",
            sizes([view_size(size), mark2.middle_size(size), *coarse]),
        )
    yield "frequencies of chips 0, 1, 2, 3, 20", row(mark2.FREQUENCIES[[0, 1, 2, 3, 20]])
    yield "wave of chip 3, row 7, columns 0 to 3", row(mark2.waves()[3, 7, :4], 5)


def form_vectors():
    yield "number of forms", str(len(mark2.FORMS))
    for number in (0, 4, 9, 40, 100, len(mark2.FORMS) - 1):
        form = mark2.FORMS[number]
        lengths = form.body_bytes, form.frame_bits, form.codeword_bits, form.header_chips
        yield f"form {number}", row(lengths)


def pattern_vectors():
    pattern, form = mark2.pattern_of("clé"), mark2.FORMS[0]
    yield "tones of pilots 0, 1, 31", row(pattern.pilots.tones[[0, 1, 31]])
    yield "phases of pilots 0, 1, 31", row(pattern.pilots.phases[[0, 1, 31]], 5)
    block = pattern.layout(form, corner=(23, 41), shape=(1, 1))
    yield "signs of chips 0 to 7", row(block.signs[0, 0, :8])
    yield "ranks of chips 0 to 7", row(block.ranks[0, 0, :8])
    yield "bit numbers of chips 0 to 7, form 0", row(block.bit_numbers[0, 0, :8])
    yield "header word of form 9, ranks 0 to 11", row(pattern.header_words[9, :12].astype(int))


def code_vectors():
    small = PolarCode(8, mean_logits(32, 0.3125))
    yield "means 0, 1, 30, 31 for K 8, N 32", row(mean_logits(32, 0.3125)[[0, 1, 30, 31]], 6)
    yield "codeword of b5 for K 8, N 32", np.packbits(small.encode(b"\xb5")).tobytes().hex()
    for number in (0, 100):
        form = mark2.FORMS[number]
        content = bytes(n % 256 for n in range(form.frame_bits // 8))
        yield f"digest of the codeword, form {number}", digest(form.code.encode(content))


def frame_vectors():
    plain, keyed = mark2.Keys(None), mark2.Keys("clé")
    for name, keys, text in (
        ("no key", plain, "A-42"),
        ("clé", keyed, "née!"),
        ("clé", keyed, UUID),
    ):
        frame, text = mark2.mark_frame(keys, text), "the UUID" if text == UUID else text
        yield f"body of {text}", mark2.unseal(keys, frame).hex()
        yield f"frame of {text}, {name}", frame.content.hex()
    frame = mark2.payload_frame(plain, packed(Payload(Kind.BYTES, b"\x01\x02\x03", b"a.b")))
    yield "body of the file a.b", mark2.unseal(plain, frame).hex()
    yield "frame of the file a.b, no key", frame.content.hex()


def binding_vectors():
    pattern = mark2.pattern_of("clé")
    frame = mark2.mark_frame(pattern.keys, "née!")
    layout = pattern.layout(frame.form, corner=(0, 0), shape=(16, 16))
    chips = mark2.BindingChips(pattern, frame, layout)
    rows, columns = np.indices((8, 8))
    values = chips.laid_out(chips.values(100.0 + 3 * rows + columns**2 / 2))
    is_binding = chips.laid_out(np.ones(len(chips.normals)))[6, 9] > 0
    yield "binding chips in row 6, column 9", row(np.flatnonzero(is_binding))
    yield "their values", row(values[6, 9, is_binding] + 0.0, 4)


STAGES = [
    key_vectors,
    view_vectors,
    form_vectors,
    pattern_vectors,
    code_vectors,
    frame_vectors,
    binding_vectors,
]


@pytest.mark.parametrize("stage", STAGES)
def test_the_code_gives_the_published_vectors(stage):
    computed = dict(stage())
    assert computed == {name: published().get(name) for name in computed}


def test_the_published_payloads_unpack():
    for packing in ("Deflate", "LZMA2"):
        payload = unpacked(bytes.fromhex(published()[f"packed with {packing}"]))
        assert payload == Payload(Kind.TEXT, b"stego " * 20)


def test_every_published_vector_is_checked():
    computed = {name for stage in STAGES for name, _ in stage()}
    assert set(published()) - computed == {"packed with Deflate", "packed with LZMA2"}
