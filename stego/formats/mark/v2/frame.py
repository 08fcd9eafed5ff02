"""A secret's frame: a nonce, and its body under AES-256-CCM.

A mark has 5 bytes of its body's HMAC-SHA-256 as the nonce, which the reader checks, and a tag of 4.
Its body is UTF-8 padded with FF; or FE (FD for upper case) and a UUID's 16 bytes.

Any other secret has a nonce of 8 random bytes (without a key, 8 of that HMAC), and a tag of 8. Its
body is the packed payload, 80, and zeros up to the form's size.

Without a key the same is done with keys that anyone knows, and the tag is only a check. There is no
version: another format would have other pilots.
"""

import hmac
import os
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESCCM

from stego.errors import NothingFound
from stego.formats.mark.v2.forms import UUID_BYTES, Form, form_for
from stego.formats.mark_text import PADDING, TEXT, checked_mark, text_of
from stego.formats.payload import secret_of, unpacked
from stego.secrets import Mark, Secret
from stego.signal.code import Bits, Logits
from stego.signal.keys import fixed_keys

_NONCE_BYTES = 12
_END = b"\x80"
# A long word takes a while, so a short list is tried first.
LIST_SIZES = (8, 32)


class Frame(NamedTuple):
    form: Form
    content: bytes

    @property
    def word(self) -> Bits:
        return self.form.code.encode(self.content)


class Keys:
    def __init__(self, key: str | None) -> None:
        self.for_pattern, for_cipher, self._for_nonces = fixed_keys(key)
        self.is_secret = key is not None
        self._ciphers = {size: AESCCM(for_cipher, size) for size in (4, 8)}

    def mark_frame(self, text: str) -> Frame:
        spelling, content = checked_mark(text)
        body = content if spelling == TEXT else bytes([PADDING[0] - spelling]) + content
        form = form_for(True, len(body))
        assert form
        return self.sealed(form, body.ljust(form.body_bytes, PADDING))

    def payload_frame(self, packed: bytes) -> Frame | None:
        """Returns None if no form is large enough."""
        form = form_for(False, len(packed) + len(_END))
        return form and self.sealed(form, (packed + _END).ljust(form.body_bytes, b"\0"))

    def sealed(self, form: Form, body: bytes) -> Frame:
        """A mark's nonce follows from its text, so that a known mark can be looked for."""
        is_random = self.is_secret and not form.is_mark
        nonce = os.urandom(form.nonce_bytes) if is_random else self._nonce_of(form, body)
        cipher = self._ciphers[form.tag_bytes]
        return Frame(form, nonce + cipher.encrypt(nonce.ljust(_NONCE_BYTES, b"\0"), body, None))

    def body_of(self, frame: Frame) -> bytes | None:
        """Returns None unless it was sealed with these keys."""
        form, content = frame
        nonce, rest = content[: form.nonce_bytes], content[form.nonce_bytes :]
        try:
            body = self._ciphers[form.tag_bytes].decrypt(
                nonce.ljust(_NONCE_BYTES, b"\0"), rest, None
            )
        except InvalidTag:
            return None
        is_sound = not form.is_mark or hmac.compare_digest(nonce, self._nonce_of(form, body))
        return body if is_sound else None

    def decoded(self, form: Form, logits: Logits) -> Frame | None:
        for size in LIST_SIZES[form.is_short :]:
            for frame in (Frame(form, content) for content in form.code.decode(logits, size)):
                if self.body_of(frame) is not None:
                    return frame
        return None

    def secret_in(self, frame: Frame) -> Secret:
        """Anyone can seal a frame that has no key, so nothing in it is trusted."""
        body = self.body_of(frame) or b""
        if not frame.form.is_mark:
            body = body.rstrip(b"\0")
            return secret_of(unpacked(body[: -len(_END)] if body.endswith(_END) else b""))
        try:
            is_uuid = len(body) == UUID_BYTES and body[0] >= PADDING[0] - 2
            text = text_of(PADDING[0] - body[0], body[1:]) if is_uuid else text_of(TEXT, body)
            checked_mark(text)
        except ValueError:
            raise NothingFound("nothing found: the photo's mark is no text") from None
        return Mark(text)

    def _nonce_of(self, form: Form, body: bytes) -> bytes:
        return hmac.digest(self._for_nonces, body, "sha256")[: form.nonce_bytes]
