import pytest

import stego
from stego.attacks.chain import parse_attacks
from stego.lab.data.holdout import Example
from stego.lab.evaluation.grids import trial_rows
from stego.lab.scorers.base import scorer_for

from helpers import photo


@pytest.mark.parametrize(
    ("name", "label", "caption"),
    [
        ("clothes/sandal/7.png", "sandal", "7.png (sandal)"),
        ("clothes/7.png", ".", "7.png"),
        ("secret 0", "", "secret 0"),
        ("secret 0", "0", "secret 0 (0)"),
        (f"coat/{'x' * 40}.png", "coat", f"{'x' * 24} (coat)"),
    ],
)
def test_a_pictures_caption_has_its_label(name, label, caption):
    example, scorer = Example(name, label, photo()), scorer_for(stego.load("lsb").scheme)
    rows = trial_rows([scorer.trial(example, example, parse_attacks(["none"]), "normal")], "none")
    assert [rows[title][0][1] for title in ("cover", "secret")] == [caption] * 2
