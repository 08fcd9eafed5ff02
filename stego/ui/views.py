"""From the page's forms to the functions that the commands call, and back."""

import base64
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from flask import abort, render_template, request
from PIL import Image
from pydantic import BaseModel, ValidationError

from stego.catalog import model_names
from stego.containers import ContainerMaker, attack_file, reveal_file, suffix_for
from stego.errors import InputError, NothingFound, StegoError, out_of_memory_as_error
from stego.formats.coder import DEFAULT_STRENGTH, STRENGTHS
from stego.hiding import Hiding
from stego.images.difference import RESIDUAL_GAIN, residual
from stego.images.geometry import middle
from stego.images.pixels import as_shown
from stego.images.reading import ImageFile, read_image_file
from stego.images.writing import encode
from stego.model import readers_of
from stego.plugins import plugin_failure
from stego.revealing import Revealed
from stego.secrets import MAX_SECRET_BYTES, File, Mark, Picture, Secret, Text, secret_from
from stego.system.files import safe_name
from stego.system.text_files import within_limit

# A larger picture is shown by its middle, since shrinking it would smooth the grain away.
_MAX_SHOWN_SIDE = 4096

Answer = dict[str, Any]


class _Form(BaseModel, extra="forbid"):
    """It comes as JSON, since a form's own fields change a text's line ends."""

    model: str = ""
    kind: Literal["picture", "text", "mark", "file"] = "text"
    text: str = ""
    strength: str = DEFAULT_STRENGTH
    key: str = ""
    survive: str = ""
    suffix: str = ""
    spec: str = ""
    names: dict[str, str] = {}

    def upload(self, field: str) -> File:
        if field not in request.files:
            raise InputError(f"choose a {field} first")
        return File(request.files[field].read(), self.names.get(field, field))

    def photo(self, field: str) -> ImageFile:
        file = self.upload(field)
        return read_image_file(file.content, name=file.name)

    def secret(self) -> Secret:
        if self.kind == "picture":
            return secret_from(self.photo("picture").with_true_colours())
        if self.kind == "file":
            file = self.upload("file")
            return File(within_limit(file.name, file.content, MAX_SECRET_BYTES), file.name)
        return Mark(self.text) if self.kind == "mark" else Text(self.text)


class Views:
    def __init__(self, own_models: Sequence[str], device: str) -> None:
        self._own_models, self._device = own_models, device
        # Two jobs at once would be no faster, and need twice the memory.
        self._one_at_a_time = threading.Lock()

    def page(self) -> str:
        return render_template(
            "page.html",
            own_models=self._own_models,
            strengths=STRENGTHS,
            default_strength=DEFAULT_STRENGTH,
            gain=RESIDUAL_GAIN,
        )

    def answer(self, job: str) -> Answer | tuple[Answer, int]:
        try:
            form = _Form.model_validate_json(request.form["form"])
        except ValidationError:
            abort(400, "the form cannot be read; check its texts, or load the page again")
        # A request never names a path of its own.
        if form.model not in ("", *self._own_models, *model_names()):
            abort(400, "that model is not on offer; load the page again")
        run = {"hide": self._hide, "attack": self._attack, "reveal": self._reveal}[job]
        try:
            with self._one_at_a_time, out_of_memory_as_error("the photo"):
                return run(form, form.model or None, form.key or None)
        except StegoError as error:
            return {"error": str(error)}, 422
        except Exception as error:
            if (cause := plugin_failure(error)) is None:
                raise
            return {"error": cause}, 422

    def _hide(self, form: _Form, model: str | None, key: str | None) -> Answer:
        cover, secret = form.photo("cover"), form.secret()
        named = None if model is None else readers_of(model, self._device)[-1]
        survive = form.survive.strip() or None
        hiding = Hiding.checked(secret, form.strength, key, survive, named, self._device)
        source = Path(safe_name(cover.name) or "photo")
        name = Path(safe_name(f"{source.stem}-container{form.suffix or suffix_for(source)}"))
        made = ContainerMaker(hiding, cover, name).make()
        before, after = _middle(cover.image), _middle(read_image_file(made.content).image)
        figures = {
            "Model": made.model,
            "Container": f"{made.psnr:.1f} dB",
            "Secret": made.protection,
            "Read back": str(made.recovery),
            "Outlasts": made.outlasts,
            "Size": f"{cover.image.width}x{cover.image.height}, {len(made.content) / 1000:,.0f} kB",
            "Shown": "its middle" if after.size != cover.image.size else None,
        }
        pictures = {"cover": before, "container": after, "residual": residual(after, before)}
        return {
            "download": _download(name.name, made.content),
            "model": made.model,
            "figures": [each for each in figures.items() if each[1]],
            "pictures": {label: _shown(image) for label, image in pictures.items()},
            "remarks": [str(each) for each in made.remarks],
        }

    def _attack(self, form: _Form, model: str | None, key: str | None) -> Answer:
        readers, container = readers_of(model, self._device), form.photo("container")
        image, found, recovery = attack_file(readers, container, form.spec, form.secret(), key)
        return {
            "attacked": _shown(_middle(image)),
            "verdict": f"After {form.spec}, at {image.width}x{image.height}: {recovery or 'lost'}",
            "found": [_described(each, "revealed") for each in found],
            "remarks": [],
        }

    def _reveal(self, form: _Form, model: str | None, key: str | None) -> Answer:
        photo = form.photo("photo")
        try:
            found, remarks = reveal_file(readers_of(model, self._device), photo, key)
        except NothingFound as error:
            return {"photo": photo.name, "found": [], "remarks": [str(error)]}
        stem = f"{Path(safe_name(photo.name)).stem}-revealed"
        return {
            "photo": photo.name,
            "found": [_described(each, stem) for each in found],
            "remarks": [str(each) for each in remarks],
        }


def _described(revealed: Revealed, stem: str) -> Answer:
    match secret := revealed.typed:
        case Text():
            name, about = f"{stem}.txt", {"text": secret.value}
        case File():
            name = secret.safe_name(stem)
            about = {"text": f"{name}, {len(secret.content):,} bytes"}
        case Picture():
            name, about = f"{stem}.png", {}
    download = _download(name, secret.as_file(Path(name)))
    return {"kind": revealed.kind, "model": revealed.model, "download": download, **about}


def _middle(image: Image.Image) -> Image.Image:
    return as_shown(middle(image, _MAX_SHOWN_SIDE))


def _shown(image: Image.Image) -> str:
    return base64.b64encode(encode(image, "PNG", compress_level=1)).decode()


def _download(name: str, content: bytes) -> Answer:
    return {"name": name, "content": base64.b64encode(content).decode()}
