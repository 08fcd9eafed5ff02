"""From the page's forms to the functions that the commands call, and back."""

import base64
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from flask import abort, render_template, request
from PIL import Image
from pydantic import BaseModel, Field, ValidationError

from stego import catalog
from stego.attacks.app_chains import CHAT, LOSSLESS
from stego.containers import ContainerMaker, Metadata, reveal_file, suffix_for
from stego.errors import (
    Copied,
    InputError,
    NothingFound,
    Remark,
    StegoError,
    out_of_memory_as_error,
)
from stego.formats.coder import DEFAULT_STRENGTH
from stego.hiding import Hiding, sturdier
from stego.images.difference import RESIDUAL_GAIN, residual
from stego.images.geometry import Box, Size, middle
from stego.images.pixels import as_shown
from stego.images.properties import Keep
from stego.images.reading import ImageFile, read_image_file
from stego.images.writing import encode
from stego.model import Model, readers_of
from stego.plugins import plugin_failure
from stego.remedies import Advice, Remedy
from stego.revealing import Readers, Revealed
from stego.secrets import MAX_SECRET_BYTES, File, Mark, Picture, Secret, Text, secret_from
from stego.system.files import safe_name
from stego.system.text_files import within_limit
from stego.ui import wording
from stego.ui.trials import attack_file, room_in

# A larger picture is shown by its middle, since shrinking it would smooth the grain away.
_MAX_SHOWN_SIDE = 4096
_PREVIEW_SIDE = 1024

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
    quality: int | None = Field(None, ge=1, le=100)
    authorship: bool = False
    spec: str = ""
    names: dict[str, str] = {}

    def upload(self, field: str) -> File:
        if field not in request.files:
            raise InputError(f"choose the {'photo' if field == 'cover' else field} first")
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
    def __init__(self, own_models: Sequence[Model], device: str) -> None:
        self._own_models, self._device = {model.name: model for model in own_models}, device
        # Two jobs at once would be no faster, and need twice the memory.
        self._one_at_a_time = threading.Lock()

    def page(self) -> str:
        return render_template(
            "page.html",
            own_models=self._own_models,
            journeys=wording.JOURNEYS,
            strengths=wording.STRENGTHS,
            default_strength=DEFAULT_STRENGTH,
            gain=RESIDUAL_GAIN,
        )

    def answer(self, job: str) -> Answer | tuple[Answer, int]:
        try:
            form = _Form.model_validate_json(request.form["form"])
        except ValidationError:
            abort(400, "the form cannot be read; check its texts, or load the page again")
        # A request never names a path of its own.
        if form.model not in ("", *self._own_models, *catalog.model_names()):
            abort(400, "that model is not on offer; load the page again")
        jobs = {
            "room": self._room,
            "hide": self._hide,
            "attack": self._attack,
            "reveal": self._reveal,
        }
        try:
            with self._one_at_a_time, out_of_memory_as_error("the photo"):
                return jobs[job](form, form.model or None, form.key or None)
        except StegoError as error:
            advice = wording.advised(error.advice) if error.advice else {"text": str(error)}
            return {"error": advice.pop("text"), **advice}, 422
        except Exception as error:
            if (cause := plugin_failure(error)) is None:
                raise
            return {"error": cause}, 422

    def _readers(self, name: str | None) -> Readers:
        return readers_of(self._own_models.get(name or "", name), self._device)

    def _room(self, form: _Form, model: str | None, key: str | None) -> Answer:
        spec = form.survive.strip() or CHAT
        faint, *others = room_in(form.photo("cover"), form.strength, spec, self._device)
        return {"room": wording.room(faint, max(others, default=0), spec)}

    def _hide(self, form: _Form, model: str | None, key: str | None) -> Answer:
        cover, secret = form.photo("cover"), form.secret()
        named = None if model is None else self._readers(model)[-1]
        survive = form.survive.strip() or None
        hiding = Hiding.checked(secret, form.strength, key, survive, named, self._device)
        source = Path(safe_name(cover.name) or "photo")
        # The name must not give away that there is a secret.
        name = Path(safe_name(f"{source.stem}-2{form.suffix or suffix_for(source)}"))
        metadata = Metadata(Keep.AUTHORSHIP if form.authorship else Keep.NOTHING)
        made = ContainerMaker(hiding, cover, name, form.quality, metadata).make()
        saved = read_image_file(made.content)
        before, after = _middle(cover.image), _middle(saved.image)
        judge = next(catalog.writers(Mark.kind, self._device))
        verdicts = [
            wording.look(judge.visibility(as_shown(saved.image), as_shown(cover.image))),
            *([wording.trial(made.outlasts)] if made.outlasts else []),
            wording.PROTECTIONS[made.protection],
        ]
        size = "{} by {} pixels, {:,.0f} kB".format(*cover.image.size, len(made.content) / 1000)
        figures = {
            "Model": made.model,
            "PSNR": f"{made.psnr:.1f} dB",
            "Read back": str(made.recovery),
        }
        pictures = {"cover": before, "container": after, "residual": residual(after, before)}
        answer = {
            "download": _download(name.name, made.content),
            "model": made.model,
            "verdicts": verdicts,
            "size": size + "; its middle is shown" * (after.size != cover.image.size),
            "figures": [*figures.items(), ("Spec", made.outlasts or LOSSLESS)],
            "pictures": {label: _shown(image) for label, image in pictures.items()},
            "remarks": _remarks(made.remarks),
        }
        if made.recovery.psnr is not None:
            readers, spec = self._readers(made.model), made.outlasts or LOSSLESS
            _, found, _ = attack_file(readers, saved, spec, secret, key)
            answer["received"] = [_described(x, "picture") for x in found if x.kind == Picture.kind]
            verdicts.append(wording.likeness(made.recovery.psnr))
        return answer

    def _attack(self, form: _Form, model: str | None, key: str | None) -> Answer:
        readers, container, secret = (
            self._readers(model),
            form.photo("container"),
            form.secret(),
        )
        image, found, recovery = attack_file(readers, container, form.spec, secret, key)
        journey, verb = wording.journey(form.spec), "outlasts" if recovery else "does not outlast"
        answer = {
            "came_back": bool(recovery),
            "text": f"The {secret.kind} {verb} {journey}.",
            "attacked": _shown(_middle(image)),
            "found": [_described(each, "revealed") for each in found],
        }
        if not recovery:
            remedies = [Remedy("survive", form.spec), *sturdier(readers[-1], secret, form.strength)]
            remedies += [Remedy("", "a smaller secret, which outlasts more")]
            advice = wording.advised(Advice("it was not made for that", remedies))
            answer |= {"text": f"{answer['text']} {advice['text']}", "buttons": advice["buttons"]}
        return answer

    def _reveal(self, form: _Form, model: str | None, key: str | None) -> Answer:
        photo = form.photo("photo")
        try:
            found, remarks = reveal_file(self._readers(model), photo, key)
        except NothingFound as error:
            cause = str(error).removeprefix(f"{photo.name}: ")
            verdict = "Copied mark" if isinstance(error, Copied) else "Nothing found"
            return {"verdict": verdict, "found": [], "remarks": [{"text": wording.sentence(cause)}]}
        stem = f"{Path(safe_name(photo.name)).stem}-revealed"
        answer = {"found": [_described(x, stem) for x in found], "remarks": _remarks(remarks)}
        if boxes := [*_boxes(found, photo.image.size)]:
            preview = as_shown(photo.image).copy()
            preview.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
            return {**answer, "preview": _shown(preview), "boxes": boxes}
        return answer


def _described(revealed: Revealed, stem: str) -> Answer:
    match secret := revealed.typed:
        case Text():
            name, about = f"{stem}.txt", {"text": secret.value}
            if isinstance(secret, Mark) and secret.sighting.box:
                about["note"] = wording.origin(secret.sighting)
        case File():
            name = secret.safe_name(stem)
            about = {"note": f"{name}, {len(secret.content):,} bytes"}
        case Picture():
            name, about = f"{stem}.png", {}
    return {"kind": revealed.kind, "download": _download(name, secret.as_file(Path(name))), **about}


def _boxes(found: Sequence[Revealed], size: Size) -> Iterator[Answer]:
    """Their edges are shares of the photo's sides. One without a label is a changed part."""

    def edges(box: Box) -> list[float]:
        return [edge / side for edge, side in zip(box, size * 2, strict=True)]

    for each in found:
        if each.box:
            yield {"edges": edges(each.box), "label": each.secret}
        yield from ({"edges": edges(box)} for box in each.changed)


def _remarks(remarks: Sequence[Remark]) -> list[Answer]:
    return [wording.advised(each.advice) for each in remarks]


def _middle(image: Image.Image) -> Image.Image:
    return as_shown(middle(image, _MAX_SHOWN_SIDE))


def _shown(image: Image.Image) -> str:
    return base64.b64encode(encode(image, "PNG", compress_level=1)).decode()


def _download(name: str, content: bytes) -> Answer:
    return {"name": name, "content": base64.b64encode(content).decode()}
