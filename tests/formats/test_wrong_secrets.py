"""The manual's bounds on a wrong secret, from the checks that each reader can make at most.

A wrong frame passes a check of n bits once in 2^n tries, so each bound is the tries over that.
"""

import itertools
import math
from unittest.mock import Mock

import numpy as np
import pytest

import stego
from stego import catalog
from stego.formats import text_frame
from stego.formats.base import ReceivedPhoto
from stego.formats.file import frame as file_frame
from stego.formats.file import reader as file_reader
from stego.formats.mark.v1 import frame as mark1_frame
from stego.formats.mark.v2 import decoding
from stego.formats.mark.v2 import reader as mark2_reader
from stego.formats.mark.v2.format import FORMS, Keys
from stego.formats.mark.v2.tuning import TUNING
from stego.formats.picture import format as picture_format
from stego.formats.picture import search as picture_search
from stego.images.arrays import pixels_of
from stego.images.borders import MAX_BOXES
from stego.signal.code import Code

from helpers import photo

# As in docs/marks.md: a wrong secret comes less than once in 2^n reveals, without a key and with.
STATED = {
    "mark-2": (50, 50),
    "file-2": (72, 72),
    "file-1": (72, 72),
    "message-1": (44, 60),
    "mark-1": (33, 97),
    "picture-1": (52, 52),
}
STATED_FOR_ALL = (33, 50)


def noise(count):
    return np.random.default_rng(0).normal(size=count).astype(np.float32)


def spy(patch, owner, name):
    """Returns a mock that counts the calls of a function, which still does its work."""
    real, calls = getattr(owner, name), Mock()
    patch.setattr(owner, name, lambda *args, **more: (calls(), real(*args, **more))[1])
    return calls


def mark2_chance(patch, is_keyed):
    # Each search may decode `max_decodes` times, which test_mark2_frame.py checks.
    readers = spy(patch, mark2_reader.FrameSearch, "__init__")
    assert stego.reveal_all(photo(0, (128, 128)), model="mark-2") == []
    keys, checks, chances = Keys(None), spy(patch, decoding, "unseal"), []
    for _, alike in itertools.groupby(FORMS, lambda form: (form.is_mark, form.is_short)):
        form = next(alike)
        checks.reset_mock()
        assert decoding.decode_frame(keys, form, noise(form.codeword_bits)) is None
        # A mark's nonce is a hash of its body, which the reader checks too.
        check_bytes = form.tag_bytes + (form.nonce_bytes if form.is_mark else 0)
        chances.append(checks.call_count / 256**check_bytes)
    return readers.call_count * TUNING.max_decodes * max(chances)


def file_chance(patch, is_keyed):
    """Both versions have one reader. Every reading is made to decode, to a wrong frame."""
    patch.setattr(file_reader, "readings", lambda *_: [(noise(8), 40)] * 100)
    patch.setattr(file_reader, "decode_bytes", lambda _, length: bytes(length))
    checks = spy(patch, file_frame, "_check")
    assert stego.reveal_all(photo(0, (256, 256)), model="file-2") == []
    return checks.call_count / 256**file_frame._CHECK_BYTES


def message_chance(patch, is_keyed):
    """Every reading is made to decode at every size, to a wrong frame."""
    patch.setattr(Code, "decode", lambda *_: bytes(24))
    checks = spy(patch, text_frame, "unpack")
    with pytest.raises(stego.NothingFound):
        text_frame.decode_text([noise(1152)] * 100)
    check_bytes = text_frame._TAG_BYTES if is_keyed else text_frame._CHECK_BYTES
    return checks.call_count / 256**check_bytes


def mark1_chance(patch, is_keyed):
    checks = spy(patch, mark1_frame, "_tail")
    [finding] = mark1_frame.marks_in([noise(mark1_frame.RAW_BITS)] * 100)
    assert isinstance(finding, stego.NothingFound)
    check_bits = mark1_frame.CHECK_BITS + (8 * mark1_frame._TAG_BYTES if is_keyed else 0)
    return checks.call_count / 2**check_bits


def header_chance(mean_fit):
    """Chernoff's bound on any header's fitting so well. A fit is a mean of random cosines."""
    slopes = np.linspace(0, 4, 401)
    rate = np.max(slopes * mean_fit - np.log(np.i0(slopes)))
    headers = picture_format.WORD_VALUES**picture_format.WORDS
    return headers * math.exp(-picture_format.HEADER_SYMBOLS * rate)


def picture_chance(patch, is_keyed):
    """Finds the least fit that each try of the search accepts, in a photo with the most borders."""
    received = Mock(
        ReceivedPhoto, image=photo(0, (160, 160)), inner_boxes=[(8, 8, 152, 152)] * MAX_BOXES
    )
    search = picture_search.GridSearch(stego.load("picture-1").scheme.runtime, None)
    guesses = picture_search._guesses(received, pixels_of(received.image))
    tries = 1 + sum(len(brightnesses) for _, brightnesses in guesses)
    patch.setattr(search, "brightness", lambda *_: 1)

    def is_accepted(number, fit):
        fits = iter(fit * np.eye(tries)[number])
        patch.setattr(
            search, "_header_fitter", lambda _: lambda _: np.full(picture_format.WORDS, next(fits))
        )
        return search.find(received) is not None

    levels = np.arange(40, 60) / 100 + 1e-9
    least = [next(fit for fit in levels if is_accepted(number, fit)) for number in range(tries)]
    return sum(map(header_chance, least))


CHANCES = {
    "mark-2": mark2_chance,
    "file-2": file_chance,
    "file-1": file_chance,
    "message-1": message_chance,
    "mark-1": mark1_chance,
    "picture-1": picture_chance,
}


@pytest.mark.parametrize("is_keyed", [False, True], ids=["no key", "key"])
def test_each_format_and_a_whole_default_reveal_keep_the_stated_bound(is_keyed):
    total = 0
    for card in catalog.cards():
        with pytest.MonkeyPatch.context() as patch:
            chance = CHANCES[card.format](patch, is_keyed)
        assert 0 < chance <= 2 ** -STATED[card.format][is_keyed], card.name
        total += chance
    assert total < 2 ** -STATED_FOR_ALL[is_keyed]


@pytest.mark.parametrize("kind", ["mark", "text", "file", "picture"])
def test_no_model_that_hashes_a_key_cheaply_hides_unless_it_is_named(kind):
    assert {scheme.format.key_effect for scheme in catalog.writers(kind, "cpu")} == {"encrypted"}
