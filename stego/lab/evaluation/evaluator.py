"""The photos, attacks and terms that models are scored on."""

import hashlib
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import fields, replace
from itertools import chain
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack

from tqdm import tqdm

from stego.attacks.base import Attacked
from stego.attacks.chain import parse_attacks
from stego.attacks.channel import attacks_of
from stego.attacks.suites import chosen_attacks
from stego.errors import InputError, listed, naming
from stego.formats.base import DEFAULT_STRENGTH, Strength, as_strength
from stego.formats.chosen_bits import MAX_PAYLOAD_BITS
from stego.images.finding import find_photos, output_filter
from stego.lab.data.holdout import Example, ScoredPairs
from stego.lab.evaluation.curves import PSNR, parse_curves
from stego.lab.evaluation.detectability import Steganalysis
from stego.lab.evaluation.false_positives import DEFAULT_FPR, read_unmarked
from stego.lab.evaluation.journal import Journal
from stego.lab.evaluation.results import figures_of
from stego.lab.evaluation.scores import Score, measured, score_trial
from stego.lab.evaluation.tampering import Tampering, checked_tests
from stego.lab.evaluation.workers import JobRunner, in_turn
from stego.lab.scorers.base import Terms, Trial, scorer_for
from stego.lab.scorers.pictures import PictureScorer
from stego.model import Model, PathLike, checked_model
from stego.registry import METRICS
from stego.system.terminal import printable
from stego.version import __version__

FORMAT_VERSION = 1
DEFAULT_ATTACKS = ("none", "jpeg:90", "jpeg:80", "jpeg:70", "jpeg:50")
DEFAULT_SIZE = 256

_ALWAYS_MEASURED = ("psnr", "ssim")
_RANGES = {
    "psnr": (Real, 10, 70),
    "payload_bits": (Integral, 1, MAX_PAYLOAD_BITS),
    "quality": (Integral, 1, 100),
    "fpr": (Real, 1e-15, 0.5),
    "unmarked": (Integral, 1, 10**6),
}

Specs = str | Iterable[str]
Paths = PathLike | Iterable[PathLike]
StepT = TypeVar("StepT")


class Options(TypedDict, total=False):
    """The flags of those names, which evaluations, sweeps and reports share."""

    secrets: Paths | None
    metrics: Specs
    survive: str | None
    psnr: float | None
    payload_bits: int | None
    keyed: bool
    quality: int | None
    fpr: float | None
    unmarked: int | None
    curves: Specs
    tamper: Specs


def listed_paths(paths: Paths) -> list[Path]:
    return list(map(Path, listed(paths, (str, os.PathLike), "images are given as paths")))


def _listed(specs: Specs) -> list[str]:
    return list(dict.fromkeys(listed(specs, (str,), "attacks and metrics are given by name")))


def size_for(models: Iterable[Model], size: int | None) -> int:
    """All get whole photos if one needs them, so that their figures can be compared."""
    needs_whole = any(checked_model(model).scheme.format.needs_whole_photos for model in models)
    return size if size is not None else 0 if needs_whole else DEFAULT_SIZE


class Evaluator:
    """Making one checks its arguments."""

    def __init__(
        self,
        images: Paths,
        attacks: Specs,
        strength: Strength,
        size: int,
        steganalysis: Steganalysis | None = None,
        *,
        run_jobs: JobRunner = in_turn,
        output: Path | None = None,
        also: Sequence[str] = (),
        **options: Unpack[Options],
    ) -> None:
        """What lies in the folder `output` is not taken for a photo. `also` is for charts."""
        _check_options(options)
        self._curves = parse_curves(_listed(options.get("curves", ())))
        self._psnrs = list(self._curves.pop(PSNR, ()))
        for psnr in self._psnrs:
            _check_options({"psnr": psnr})
        self._named = _listed(attacks)
        on_curves = (spec for curve in self._curves.values() for spec in curve.values())
        self.attacks = parse_attacks([*self._named, *on_curves, *also])
        self._steganalysis, self._run_jobs = steganalysis, run_jobs
        self._tests = checked_tests(_listed(options.get("tamper", ())))
        given: Mapping[str, Any] = options
        self._terms = Terms(**{x.name: given[x.name] for x in fields(Terms) if x.name in given})
        attacks_of(self._terms.survive)
        self._fpr, self._unmarked = options.get("fpr") or DEFAULT_FPR, options.get("unmarked")
        self.metrics = [x for x in _listed(options.get("metrics", ())) if x not in _ALWAYS_MEASURED]
        for name in (name for name in self.metrics if name not in METRICS):
            raise InputError(
                f"there is no metric {name!r}; choose from {', '.join(METRICS)}, "
                "or for one of your own, add --plugin"
            )
        sources = [listed_paths(images), listed_paths(options.get("secrets") or ())]
        self._photos, self._secrets = (find_photos(x, output_filter(output, x)) for x in sources)
        if not self._photos:
            raise InputError("there are no images to score")
        if self._tests and len(self._photos) < 2:
            raise InputError("--tamper needs other photos; give at least two images")
        self.inputs: list[os.PathLike[str]] = [*chain(*sources), *self._photos, *self._secrets]
        self._strength, self.size = as_strength(strength), size
        self.count = max(len(self._photos), len(self._secrets))
        if steganalysis:
            steganalysis.check_enough(self._photos)

    def check(self, model: Model) -> None:
        scorer = scorer_for(checked_model(model).scheme, self._terms)
        scorer.check(self._strength)
        if self._secrets and not isinstance(scorer, PictureScorer):
            raise InputError(f"this model hides {scorer.name}, so it takes no --secrets")

    def check_photos(self) -> None:
        """Tries the size, attacks and metrics on a pair, for a caller with long work before it."""
        cover, _ = ScoredPairs(self._photos, self.size, self._secrets)[0]
        attacked = [x.on_image(cover.image, cover.image).image for x in self.attacks.values()]
        measured(self.metrics, attacked[0].point(lambda level: level ^ 1), attacked[0])

    def caveat(self, model: Model) -> str | None:
        """Says so if the model is given another kind of secret than it was trained on."""
        kind, scorer = model.secret_kind, scorer_for(model.scheme, self._terms)
        if kind is None or self._secrets or not isinstance(scorer, PictureScorer):
            return None
        return (
            f"{model.name} was trained on secrets of their own (secret.kind {kind}), and is "
            "scored on photos; for secrets of that kind, give --secrets"
        )

    def trials(self, model: Model) -> Iterator[Trial]:
        self.check(model)
        scorer = scorer_for(model.scheme, self._terms)
        pairs = self._pairs(model)
        for number in self._with_progress(range(self.count), model):
            yield scorer.trial(*pairs[number], self.attacks, self._strength)

    def scored(self, model: Model) -> Iterator[tuple[Score, Trial]]:
        """Yields each photo's score, with the pictures behind it."""
        self.check(model)
        pairs, tampering = self._pairs(model), self._tampering(model)
        for number in self._with_progress(range(self.count), model):
            yield self._scored(model, pairs[number], number, tampering)

    def scores(self, model: Model, journal: Journal | None = None) -> list[Score]:
        """Returns each photo's score. One that the journal has already is not measured again."""
        self.check(model)
        pairs, tampering = self._pairs(model), self._tampering(model)
        of_model = model.name, journal and self._fingerprint(model), __version__
        of_hiding = self._terms, self._strength, self.size
        of_scoring = [*self.attacks], self.metrics, self._tests, self._unmarked, self.count
        setting = of_model, of_hiding, of_scoring

        def digest_and_score(number: int) -> tuple[str, Score]:
            pair, digest = pairs[number], ""
            if journal:
                digest = journal.digest_of((setting, number, tampering.sources(number)), pair)
                if earlier := journal.earlier_score(digest):
                    return digest, earlier
            return digest, self._scored(model, pair, number, tampering)[0]

        scores = []
        measurements = self._run_jobs(digest_and_score, self.count, pairs.pixels)
        for digest, score in self._with_progress(measurements, model, is_long=bool(journal)):
            if journal:
                journal.record(digest, score)
            scores.append(score)
        return scores

    def _scored(
        self, model: Model, pair: tuple[Example, Example], number: int, tampering: Tampering
    ) -> tuple[Score, Trial]:
        scorer = scorer_for(model.scheme, self._terms)
        trial = scorer.trial(*pair, self.attacks, self._strength)
        # The unmarked photos are dealt out to the covers in turn.
        unmarked = len(range(number, self._unmarked or self.count, self.count))
        if isinstance(scorer, PictureScorer) and not (self._unmarked and trial.can_tell):
            unmarked = 0
        with naming(trial.cover.name):
            readings = read_unmarked(trial, unmarked)
            trial = tampering.added_to(trial, pair[1], number)
            return replace(score_trial(trial, self.metrics), unmarked=readings), trial

    def _tampering(self, model: Model) -> Tampering:
        scorer = scorer_for(model.scheme, self._terms)
        return Tampering(self._tests, scorer, self._photos, self.size, self._strength)

    def _fingerprint(self, model: Model) -> str:
        """Returns a digest of the weights or, for a method, of what it does to the first photo.

        A method may read files of its own, which can change while an evaluation is stopped.
        """
        if model.sha256:
            return model.sha256
        # As a job, so that a method which draws random numbers draws the same ones each time.
        [digest] = self._run_jobs(lambda _: self._digest_of_first_trial(model), count=1, pixels=0)
        return digest

    def _digest_of_first_trial(self, model: Model) -> str:
        trial = scorer_for(model.scheme).trial(*self._pairs(model)[0], {}, self._strength)
        digest = hashlib.sha256(trial.container.tobytes())
        with naming(trial.cover.name):
            # What is read from the bare cover shows a change to the reader best.
            for image in (trial.container, trial.cover.image):
                digest.update(trial.outcome_of(Attacked(image)).revealed.tobytes())
        return digest.hexdigest()

    def result(
        self, model: Model, scores: Sequence[Score], journal: Journal | None = None
    ) -> dict[str, Any]:
        scorer, terms = scorer_for(model.scheme, self._terms), self._terms
        stated = {
            "metrics": self.metrics,
            "survive": terms.survive,
            "psnr": terms.psnr,
            "keyed": scorer.key is not None,
            "quality": terms.quality,
            "curves": {
                name: [{"value": value, "attack": spec} for value, spec in curve.items()]
                for name, curve in self._curves.items()
            },
            "by_psnr": [self._at(psnr, model, journal) for psnr in self._psnrs],
        }
        result = {
            "version": FORMAT_VERSION,
            "stego_version": __version__,
            "model_sha256": model.sha256,
            "size": self.size,
            "strength": self._strength,
            **self._figures(model, scores),
            "task": scorer.name,
            **scorer.description(),
            **{name: value for name, value in stated.items() if value},
        }
        if self._steganalysis:
            result |= self._steganalysis.figures(
                scorer, self._strength, self._photos, self._secrets, self.size, self._run_jobs
            )
        return result

    def _at(self, psnr: float, model: Model, journal: Journal | None) -> dict[str, Any]:
        other = copy(self)
        other._terms, other._tests, other._unmarked = replace(self._terms, psnr=psnr), [], None
        other.attacks = {spec: self.attacks[spec] for spec in self._named or self.attacks}
        return {"psnr": psnr, **other._figures(model, other.scores(model, journal))}

    def _figures(self, model: Model, scores: Sequence[Score]) -> dict[str, Any]:
        bits = scorer_for(model.scheme, self._terms).description().get("payload_bits", 1)
        return figures_of(scores, self.attacks, self.metrics, self._fpr, bits)

    def _pairs(self, model: Model) -> ScoredPairs:
        return ScoredPairs(self._photos, self.size, self._secrets, model.scheme.picture_count)

    def _with_progress(
        self, steps: Iterable[StepT], model: Model, is_long: bool = False
    ) -> Iterator[StepT]:
        """A long evaluation shows it in a log too, from its first photo on."""
        title = f"Scoring {model.name}" + (f" at {x:g} dB" if (x := self._terms.psnr) else "")
        pace: dict[str, Any] = (
            {"delay": 1e-6, "mininterval": 0} if is_long else {"delay": 2, "disable": None}
        )
        with tqdm(steps, printable(title), self.count, leave=False, **pace) as bar:
            yield from bar


def _check_options(options: Mapping[str, Any]) -> None:
    for name in options.keys() - Options.__annotations__.keys():
        raise TypeError(f"there is no option {name!r}")
    for name, (kind, least, most) in _RANGES.items():
        value: Any = options.get(name)
        if value is not None and not (isinstance(value, kind) and least <= float(value) <= most):
            noun = "whole number" if kind is Integral else "number"
            flag = f"--{name.replace('_', '-')}"
            raise InputError(f"{flag} should be a {noun} from {least:,} to {most:,}, not {value!r}")


def default_attacks(options: Options) -> tuple[str, ...]:
    survive, curves = options.get("survive"), parse_curves(_listed(options.get("curves", ())))
    return (survive,) if survive is not None else () if curves.keys() - {PSNR} else DEFAULT_ATTACKS


def score(
    model: Model,
    images: Paths,
    attacks: Specs = DEFAULT_ATTACKS,
    *,
    strength: Strength = DEFAULT_STRENGTH,
    size: int | None = None,
    detectability: Specs = (),
    detector: str | None = None,
    suite: PathLike | None = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Scores a model on folders, lists or images. Returns what `stego evaluate --json` saves."""
    if attacks is DEFAULT_ATTACKS:
        attacks = chosen_attacks(None, suite, default_attacks(options))
    else:
        attacks = chosen_attacks(attacks, suite, ())
    size = size_for([model], size)
    steganalysis = Steganalysis.asked_for(_listed(detectability), detector)
    evaluator = Evaluator(images, attacks, strength, size, steganalysis, **options)
    evaluator.check(model)
    if caveat := evaluator.caveat(model):
        warnings.warn(caveat.replace("--secrets", "`secrets`"), stacklevel=2)
    return evaluator.result(model, evaluator.scores(model))
