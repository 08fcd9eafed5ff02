"""From a request to one of the page's jobs, and back."""

from collections.abc import Sequence
from functools import partial

from flask import abort, current_app, render_template, request
from pydantic import ValidationError

from stego.formats.base import DEFAULT_STRENGTH
from stego.images.difference import RESIDUAL_GAIN
from stego.ui import jobs, wording
from stego.ui.forms import Fields, Form
from stego.ui.models import Models
from stego.ui.problems import Answer, PageError, Problem
from stego.ui.worker import Cancelled, Worker, WorkerDied


class Views:
    def __init__(self, models: Models, plugins: Sequence[str] = ()) -> None:
        self._models = models
        self.worker = Worker(partial(jobs.prepare, models, plugins))

    def page(self) -> str:
        limit = current_app.config["MAX_CONTENT_LENGTH"]
        return render_template(
            "page.html",
            own_models=self._models.own,
            journeys=wording.JOURNEYS,
            strengths=wording.STRENGTHS,
            default_strength=DEFAULT_STRENGTH,
            gain=RESIDUAL_GAIN,
            upload_limit=limit,
            huge_upload=Problem.HUGE_UPLOAD.text(most=limit // 2**20),
            no_answer=Problem.NO_ANSWER.text(),
            no_photo=Problem.NO_PHOTO.text(),
        )

    def answer(self, job: str) -> tuple[Answer, int]:
        if job in jobs.CHECKS:
            answer = jobs.answer(jobs.CHECKS[job], self._form())
        elif job in jobs.JOBS:
            answer = self._from_worker(jobs.JOBS[job], self._form())
        else:
            abort(404)
        return answer, 422 if "error" in answer else 200

    def _from_worker(self, job: jobs.Job, form: Form) -> Answer:
        browser = request.environ.get("werkzeug.socket")
        try:
            answer: Answer = self.worker.run(partial(jobs.answer, job, form), browser)
        except (Cancelled, WorkerDied):
            return {"error": PageError(Problem.STOPPED).answer}
        return answer

    def _form(self) -> Form:
        try:
            fields = Fields.model_validate_json(request.form["form"])
        except ValidationError:
            abort(400)
        # A request never names a path of its own.
        if not self._models.offers(fields.model):
            abort(400)
        uploads = {field: file.read() for field, file in request.files.items()}
        return Form(fields, uploads, self._models)
