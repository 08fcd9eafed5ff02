"""From each photo's metrics to a result's figures."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from statistics import fmean, median
from typing import Any

from stego.lab.evaluation.false_positives import Threshold
from stego.lab.evaluation.intervals import interval
from stego.lab.evaluation.scores import Score
from stego.lab.evaluation.tampering import TESTS
from stego.lab.metrics import Metrics, average
from stego.lab.scorers.payloads import BitAccuracy


def figures_of(
    scores: Sequence[Score], attacks: Collection[str], metrics: Sequence[str], fpr: float, bits: int
) -> dict[str, Any]:
    """Sums up the scores. A figure is None if every cover was refused and it needs a container."""
    threshold = Threshold(scores, fpr)
    tampering = {}
    for name in TESTS.values():
        if name not in attacks and (tested := [x for x in scores if name in x.revealed]):
            tampering[name] = {**_after(name, tested, threshold, bits), "images": len(tested)}
    more = {
        "refused": sum(score.is_refused for score in scores),
        "tampering": tampering,
        "unmarked": threshold.report(),
    }
    figures = {
        "images": len(scores),
        "container": _containers(scores, metrics),
        "attacks": {spec: _after(spec, scores, threshold, bits) for spec in attacks},
        **{name: value for name, value in more.items() if value},
    }
    if readings := [x for spec in attacks for x in _accuracies(scores, spec)]:
        hidings = [score.hide_seconds for score in scores if not score.is_refused]
        figures |= {
            "fpr": fpr,
            "hide_ms": 1000 * median(hidings) if hidings else None,
            "reveal_ms": 1000 * median(each.seconds for each in readings),
        }
    return figures


def _containers(scores: Sequence[Score], metrics: Sequence[str]) -> dict[str, Any]:
    made = [(score.cover, score.container) for score in scores if score.container is not None]
    if not made:
        return dict.fromkeys(["psnr", "ssim", *metrics, "worst"])
    cover, worst = min(made, key=lambda pair: pair[1].psnr)
    return {
        **mean_metrics(container for _, container in made),
        "worst": {"image": cover, **worst.as_dict()},
    }


def mean_metrics(metrics: Iterable[Metrics]) -> dict[str, float]:
    return average(metrics).as_dict()


def metrics_by_label(scores: Sequence[Score], spec: str) -> dict[str, dict[str, float]]:
    """Returns the secrets' metrics for each label, or nothing if all have one label."""
    groups = defaultdict(list)
    for score in scores:
        groups[score.label].append(score.revealed[spec])
    if len(groups) < 2:
        return {}
    return {
        label: {**mean_metrics(groups[label]), "images": len(groups[label])}
        for label in sorted(groups)
    }


def _after(spec: str, scores: Sequence[Score], threshold: Threshold, bits: int) -> dict[str, Any]:
    worst = max(scores, key=lambda score: score.revealed[spec].error)
    culprit, labels = {"image": worst.cover}, metrics_by_label(scores, spec)
    if worst.secret_is_photo:
        culprit = {"image": worst.secret, "cover": worst.cover}
    shares = defaultdict[str, list[float]](list)
    for each in _accuracies(scores, spec):
        for name, share in {**each.as_dict(), "tpr": threshold.passes(each.p_value)}.items():
            shares[name].append(share)
    found: list[float] = [score.found[spec] for score in scores if score.found]
    return {
        **mean_metrics(score.revealed[spec] for score in scores),
        **{name: fmean(each) for name, each in shares.items()},
        "found": sum(found) if found else None,
        "intervals": {
            x: interval(each, bits if "bit" in x else 1)
            for x, each in {**shares, "found": found}.items()
            if each
        },
        "worst": {**culprit, **worst.revealed[spec].as_dict()},
        **({"labels": labels} if labels else {}),
    }


def _accuracies(scores: Sequence[Score], spec: str) -> list[BitAccuracy]:
    return [x for score in scores if isinstance(x := score.revealed[spec], BitAccuracy)]
