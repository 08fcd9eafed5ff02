"""What the page says of a mark's origin, and which remedies it proposes."""

import pytest

from stego.formats import requirements
from stego.remedies import Remedy
from stego.revealing import Revealed
from stego.secrets import THIS_PHOTO, UNSURE, Mark, Sighting, Text
from stego.ui import answers, remedies, wording

from page_steps import JARGON


def mark(origin, changed=()):
    sighting = Sighting((0, 0, 100, 100), origin, None, changed)
    return Revealed(Mark("ANN", sighting), "mark-2", (100, 100))


@pytest.mark.parametrize("origin", [THIS_PHOTO, UNSURE])
def test_a_changed_part_is_outlined_and_explained_whatever_the_origin(origin):
    found = mark(origin, ((0, 0, 50, 25),))
    assert {"edges": [0, 0, 0.5, 0.25]} in answers.boxes([found], (100, 100))
    assert "dashed red" in answers.described(found, "a")["note"]


def test_unsure_also_fits_a_photo_whose_colours_were_changed():
    note = answers.described(mark(UNSURE), "a")["note"]
    assert note.startswith("There is no telling")
    assert "colours" in note


def test_each_promise_that_a_remark_can_name_has_plain_words():
    specs = [
        *requirements.promised_edits(Mark("a")),
        *requirements.promised_compressions(Text("a"), (800, 600)),
    ]
    said = wording.sentence(
        f"in this cover the mark cannot be made to outlast {' or '.join(specs)}"
    )
    assert said.startswith("In this photo the mark cannot be made to outlast a slight trim or")
    assert not JARGON.search(said)


def test_after_a_loss_only_a_remedy_that_says_so_gives_up_what_was_outlasted():
    others = [Remedy("strength", "strong"), Remedy("metadata"), Remedy("drop-metadata")]
    *keeping, last = remedies.after_loss("crop:0.5", ["chat"], others)
    assert [each["control"] for each in keeping] == ["strength", "survive", "survive"]
    assert all(each["changes"]["must_outlast"] == ["chat", "crop:0.5"] for each in keeping)
    assert last["label"] == "Hide it only for a crop to 50%, not for a chat app"
