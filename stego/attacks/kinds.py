"""The attacks that stand alone. A new one gets its entry here."""

from stego.attacks.blur import BlurAttack
from stego.attacks.crop import CropAttack
from stego.attacks.jpeg.attack import JpegAttack
from stego.attacks.lossless import NoAttack
from stego.attacks.noise import NoiseAttack
from stego.attacks.patching import CropoutAttack, DropoutAttack
from stego.attacks.resize import ResizeAttack
from stego.attacks.rotate import RotateAttack
from stego.attacks.tone import BrightnessAttack, ContrastAttack
from stego.attacks.webp import WebpAttack

SingleAttack = (
    NoAttack
    | JpegAttack
    | WebpAttack
    | ResizeAttack
    | CropAttack
    | RotateAttack
    | CropoutAttack
    | DropoutAttack
    | NoiseAttack
    | BlurAttack
    | BrightnessAttack
    | ContrastAttack
)
