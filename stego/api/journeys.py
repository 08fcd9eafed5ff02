"""From a `survive` spec to the attacks that a container is put through."""

from dataclasses import replace

from PIL import Image

from stego.apps import CHAT, CHAT_CHAINS
from stego.errors import InputError
from stego.images.pixels import on_white
from stego.models.journeys import Edit, Journey, stock_attacks


def check_spec(survive: str | None) -> None:
    journey_for(survive, Image.new("RGB", (1, 1)))


def journey_for(survive: str | None, cover: Image.Image, start: Journey | None = None) -> Journey:
    """`start` says how the container is saved. In any spec, `chat` stands for all of its chains."""
    if not isinstance(survive, str | None):
        raise InputError(f"survive must be a spec such as 'chat', not a {type(survive).__name__}")
    attacks = stock_attacks(survive)
    if attacks is None:
        steps = [step.strip() for step in str(survive).split("+")]
        variants = ([name if x.lower() == CHAT else x for x in steps] for name in CHAT_CHAINS)
        flat = on_white(cover)
        attacks = tuple(_attack(spec, flat) for spec in dict.fromkeys(map("+".join, variants)))
    return replace(start or Journey(), spec=survive, attacks=attacks)


def _attack(spec: str, cover: Image.Image) -> Edit:
    from stego.attacks.chain import parse_attack

    attack = parse_attack(spec)
    return lambda image: attack.on_image(image, cover).image
