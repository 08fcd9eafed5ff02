"""Hides a text or a picture with an exported model, saves it as a JPEG, and reveals it again.

    stego export onnx --checkpoint message -o exported
    python examples/without_torch.py exported cover.jpg "Meet at noon"

It needs only stego-slim. For a picture model, name a file.
"""

import sys
from pathlib import Path

from PIL import Image

import stego

KEY = "a few words"


def main(folder: str, cover: str, secret: str) -> None:
    model = stego.load_onnx(folder)
    hidden = Image.open(secret) if Path(secret).is_file() else secret
    container = model.hide(Image.open(cover), hidden, key=KEY)
    container.convert("RGB").save("container.jpg", quality=80)

    revealed = model.reveal(Image.open("container.jpg"), key=KEY)
    if isinstance(revealed, Image.Image):
        revealed.save("revealed.png")
    else:
        print(revealed)


if __name__ == "__main__":
    main(*sys.argv[1:])
