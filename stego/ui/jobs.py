"""The page's jobs: from a form to the functions that the commands call, and back."""

import traceback
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PIL import Image

from stego.attacks.app_chains import CHAT, LOSSLESS
from stego.attacks.channel import attacks_of
from stego.containers import Container, ContainerMaker, Metadata
from stego.errors import Copied, InputError, StegoError, is_out_of_memory
from stego.formats.base import VisibilityJudge
from stego.formats.payload import packed, payload_of
from stego.hiding import Hiding, sturdier
from stego.images.difference import residual
from stego.images.pixels import as_shown
from stego.images.properties import Keep
from stego.images.reading import ImageFile, read_image_file
from stego.images.writing import encode_as, output_format, suited_to
from stego.plugins import load_plugins, plugin_failure
from stego.revealing import Search
from stego.secrets import Mark, Picture
from stego.system.files import safe_name
from stego.ui import answers, remedies, wording
from stego.ui.forms import Form, checked_spec
from stego.ui.models import Models
from stego.ui.problems import Answer, PageError, Problem
from stego.ui.trials import Arrival, Trial, fits_clearly, room_in

Job = Callable[[Form], Answer]

_PREVIEW_SIDE = 1024


def prepare(models: Models, plugins: Sequence[str]) -> None:
    """Readies a new process for the jobs. The user's own models are opened once they are used."""
    load_plugins(plugins)
    models.readers("")


def answer(job: Job, form: Form) -> Answer:
    """Returns the job's answer, or its problem under `error`, whatever the job raises."""
    try:
        return job(form)
    except Exception as error:
        return {"error": _as_page_error(error).answer}


def _as_page_error(error: Exception) -> PageError:
    if isinstance(error, PageError):
        return error
    if is_out_of_memory(error):
        return PageError(Problem.OUT_OF_MEMORY)
    if isinstance(error, StegoError):
        return PageError(Problem.REFUSED, error)
    if cause := plugin_failure(error):
        return PageError(Problem.PLUGIN_FAILED, cause)
    traceback.print_exception(error)
    return PageError(Problem.UNEXPECTED, f"{type(error).__name__}: {error}")


def check_cover(form: Form) -> Answer:
    form.cover()
    return {}


def check_secret(form: Form) -> Answer:
    """Gives the bytes that a text or a file takes, which the page compares with the room."""
    secret = form.hiding().secret
    return {} if isinstance(secret, Picture | Mark) else {"bytes": len(packed(payload_of(secret)))}


def check_steps(form: Form) -> Answer:
    form.survive()
    return {}


def check_edits(form: Form) -> Answer:
    _spec_to_try(form.fields.spec)
    return {}


def room(form: Form) -> Answer:
    fields, spec = form.fields, form.survive() or CHAT
    cover = form.cover()
    saved_as = output_format(form.container_name(), fields.quality)
    encode = partial(encode_as, saved_as, quality=fields.quality)
    image = suited_to(saved_as, cover.image)
    rooms = room_in(image, encode, fields.strength, spec, form.models.device)
    faint, most = rooms[0], max(rooms)
    if fields.kind != Picture.kind:
        return {"text": wording.room(faint, most, spec), "bytes": most}
    picture = form.secret() if Picture.kind in form.uploads else None
    if isinstance(picture, Picture) and not fits_clearly(picture, most):
        return {"text": wording.too_detailed(spec), "is_warning": True}
    shape = picture.value.size if isinstance(picture, Picture) else (4, 3)
    return {"text": wording.picture_room(most, shape, spec)}


def hide(form: Form) -> Answer:
    cover, hiding = form.cover(), form.hiding()
    made = _container(form, cover, hiding)
    saved = read_image_file(made.content).image
    for spec in form.fields.must_outlast:
        if not _worst_arrival(form, made.model, saved, spec).has_secret:
            raise PageError(Problem.LOST, kind=form.fields.kind, journey=wording.journey(spec))
    outlasts = list(dict.fromkeys(filter(None, [*form.fields.must_outlast, made.outlasts])))

    judge = form.models.writer("", Mark.kind)
    assert isinstance(judge, VisibilityJudge)
    verdicts = [
        wording.look(judge.visibility(as_shown(saved), as_shown(cover.image))),
        *map(wording.trial, outlasts),
        wording.PROTECTIONS[made.protection],
    ]
    received = []
    if made.recovery.psnr is not None:
        verdicts.append(wording.likeness(made.recovery.psnr))
        readers, spec = form.models.readers(made.model), made.outlasts or LOSSLESS
        found = Trial(readers, saved, spec, hiding.secret, form.key).first_arrival().found
        received = [answers.described(x, "picture") for x in found if x.kind == Picture.kind]

    before, after = answers.shown_part(cover.image), answers.shown_part(saved)
    pictures = {"cover": before, "container": after, "residual": residual(after, before)}
    size = f"{saved.width} by {saved.height} pixels, {len(made.content) / 1000:,.0f} kB"
    return {
        "download": answers.download(form.container_name().name, made.content),
        "model": made.model,
        "outlasts": outlasts,
        "verdicts": verdicts,
        "received": received,
        "size": size if after.size == saved.size else f"{size}; its middle is shown",
        "figures": [
            ("Model", made.model),
            ("PSNR", f"{made.psnr:.1f} dB"),
            ("Read back", str(made.recovery)),
            ("Spec", made.outlasts or LOSSLESS),
        ],
        "pictures": {label: answers.png(image) for label, image in pictures.items()},
        "remarks": answers.remarks(made.remarks, outlasts),
    }


def _container(form: Form, cover: ImageFile, hiding: Hiding) -> Container:
    metadata = Metadata(Keep.AUTHORSHIP if form.fields.authorship else Keep.NOTHING)
    maker = ContainerMaker(hiding, cover, form.container_name(), form.fields.quality, metadata)
    try:
        return maker.make()
    except StegoError as error:
        if error.advice is None:
            if isinstance(error, InputError) and (mark := _earlier_mark(hiding, cover)):
                raise PageError(Problem.ALREADY_MARKED, error, mark=mark) from None
            raise
        promised = [hiding.survive or CHAT] if hiding.survive or not hiding.is_named else []
        kind = form.fields.kind
        raise PageError(
            Problem.TOO_BLURRED if kind == Picture.kind else Problem.DOES_NOT_FIT,
            error,
            remedies.proposals(error.advice.remedies, promised),
            kind=kind,
            journey=wording.journey(promised[0] if promised else LOSSLESS),
            tip=wording.tip(error.advice) or "Try another photo.",
        ) from None


def _earlier_mark(hiding: Hiding, cover: ImageFile) -> str | None:
    """Returns the mark in the cover that a new one would have had to replace."""
    if not isinstance(hiding.secret, Mark):
        return None
    found = (each.typed for each in Search(hiding.schemes, cover.image, hiding.key).found)
    return next((each.value for each in found if isinstance(each, Mark)), None)


def attack(form: Form) -> Answer:
    fields, secret = form.fields, form.secret()
    spec = _spec_to_try(fields.spec)
    arrival = _worst_arrival(form, fields.model, form.photo("container").image, spec)
    result = {
        "came_back": arrival.has_secret,
        "attacked": answers.png(answers.shown_part(arrival.image)),
        "found": [answers.described(each, "revealed") for each in arrival.found],
    }
    if arrival.has_secret:
        return {**result, "text": f"Your {secret.kind} outlasts {wording.journey(spec)}."}
    others = sturdier(form.models.writer(fields.model, secret.kind), secret, fields.strength)
    return {
        **result,
        "text": Problem.LOST.text(kind=secret.kind, journey=wording.journey(spec)),
        "remedies": remedies.after_loss(spec, fields.must_outlast, others),
    }


def _spec_to_try(spec: str) -> str:
    spec = checked_spec(spec)
    if any(each.needs_cover for each in attacks_of(spec)):
        raise PageError(Problem.STEPS_NEED_ORIGINAL)
    return spec


def _worst_arrival(form: Form, model: str, container: Image.Image, spec: str) -> Arrival:
    secret = form.secret()
    trial = Trial(form.models.readers(model), container, _spec_to_try(spec), secret, form.key)
    try:
        return trial.worst_arrival()
    except InputError as error:
        raise PageError(Problem.STEPS_FAILED, error) from None


def reveal(form: Form) -> Answer:
    photo, readers = form.photo("photo"), form.models.readers(form.fields.model)
    form.check_key(readers)
    search = Search(readers, photo.image, form.key)
    stem = f"{Path(safe_name(photo.name)).stem}-revealed"
    result: Answer = {
        "found": [answers.described(each, stem) for each in search.found],
        "remarks": answers.remarks(photo.remarks),
        "problems": [PageError(each).answer for each in _not_given(search)],
    }
    if boxes := list(answers.boxes(search.found, photo.image.size)):
        preview = as_shown(photo.image).copy()
        preview.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
        result |= {"preview": answers.png(preview), "boxes": boxes}
    return result


def _not_given(search: Search) -> list[Problem]:
    """Says why a secret that the photo holds is not shown, or else why none is."""
    if not (search.found or search.withheld):
        return [Problem.NOTHING_WITH_KEY if search.key else Problem.NOTHING_WITHOUT_KEY]
    locked = Problem.WRONG_KEY if search.key else Problem.NEEDS_KEY
    problems = (Problem.COPIED if isinstance(x, Copied) else locked for x in search.withheld)
    return list(dict.fromkeys(problems))


CHECKS: dict[str, Job] = {
    "check-cover": check_cover,
    "check-secret": check_secret,
    "check-steps": check_steps,
    "check-edits": check_edits,
}
"""They run no net, and are answered even while one of the `JOBS` is under way."""

JOBS: dict[str, Job] = {"room": room, "hide": hide, "attack": attack, "reveal": reveal}
