"""An evaluation as lines for a terminal."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from stego.formats.base import DEFAULT_STRENGTH
from stego.lab.evaluation.false_positives import least_photos
from stego.lab.evaluation.figures import CONTAINER, NO_FIGURE, parts_of
from stego.lab.evaluation.summary import summary_lines
from stego.lab.evaluation.typesetting import aligned
from stego.lab.scorers.base import Result, scorer_named
from stego.lab.scorers.pictures import PictureScorer, lost_in
from stego.system.terminal import counted

_PSNR_MISS = 0.1


def result_lines(results: Mapping[str, Result]) -> list[str]:
    first, has_several = next(iter(results.values())), len(results) > 1
    if any(each.keys() & {"payload_bits", "tampering", "by_psnr"} for each in results.values()):
        worst = [] if has_several else _worst_lines(first)
        lines = [heading(first), *summary_lines(results), *worst]
    else:
        lines = _comparison_lines(results) if has_several else _picture_lines(first)
    for name, result in results.items():
        lines += _each_secret_lines(name if has_several else "", result)
    lines += _detectability_lines(results if has_several else {"": first})
    return [*lines, "", *said] if (said := notes(results)) else lines


def _picture_lines(result: Result) -> list[str]:
    parts = {CONTAINER: result[CONTAINER]}
    parts |= {f"secret, {spec}": row for spec, row in result["attacks"].items()}
    width = max(map(len, parts))
    rows = [[title, *more] for title, part in parts.items() if (more := _more(result, part))]
    return [
        heading(result),
        f"{'':{width}}  PSNR dB    SSIM  Worst dB  Worst image",
        *(f"{x:{width}}  {_fidelity_cells(part, result['images'])}" for x, part in parts.items()),
        *(["", *aligned([["", *result["metrics"]], *rows])] if rows else []),
    ]


def _each_secret_lines(name: str, result: Result) -> list[str]:
    """Lists the figures of each secret, for a model that hides several in one cover."""
    if "secrets" not in result:
        return []
    rows = [[name, *result["attacks"]]]
    for number in range(1, result["secrets"] + 1):
        pairs = ((x[f"psnr_{number}"], x[f"ssim_{number}"]) for x in result["attacks"].values())
        rows.append([f"secret {number}", *(f"{psnr:.2f} / {ssim:.3f}" for psnr, ssim in pairs)])
    return ["", *aligned(rows)]


def _comparison_lines(results: Mapping[str, Result]) -> list[str]:
    first = next(iter(results.values()))
    rows = [["", CONTAINER, *first["attacks"]]]
    rows += [[name, *cells(result)] for name, result in results.items()]
    return [f"{heading(first)}: {units(results.values())}", *aligned(rows)]


def _worst_lines(result: Result) -> list[str]:
    scorer, worst = (
        scorer_named(result["task"]),
        {x: y["worst"] for x, y in result["attacks"].items()},
    )
    rows = [
        [spec, Path(x["image"]).name, scorer.cell(x, 1).split()[0]] for spec, x in worst.items()
    ]
    return ["", *aligned([["After", "Worst image", ""], *rows])]


def cells(result: Result, specs: Iterable[str] | None = None) -> list[str]:
    """Formats the container's metrics in short, and then those of `specs` or of every attack."""
    scorer, images, parts = scorer_named(result["task"]), result["images"], parts_of(result)

    def cell(name: str) -> str:
        part = parts.get(name)
        if part is None or not _is_measured(part):
            return NO_FIGURE
        usual = (PictureScorer if name == CONTAINER else scorer).cell(
            part, part.get("images", images)
        )
        return " / ".join([usual, *_more(result, part)])

    return [cell(name) for name in (CONTAINER, *(specs or result["attacks"]))]


def _is_measured(part: Result) -> bool:
    return part["worst"] is not None


def units(results: Iterable[Result]) -> str:
    of_secrets = {scorer_named(x["task"]).units: x.get("metrics", ()) for x in results}
    of_pictures = " / ".join([PictureScorer.units, *next(iter(of_secrets.values()), ())])
    return ", or ".join([of_pictures, *(x for x in of_secrets if x != PictureScorer.units)])


def heading(result: Result) -> str:
    size = f"{result['size']} pixels" if result["size"] else "their own size"
    strength = result["strength"]
    terms = [f"{strength} strength" if isinstance(strength, str) else f"at least {strength:g} dB"]
    if "psnr" in result:
        terms = [*terms * (strength != DEFAULT_STRENGTH), f"scaled to {result['psnr']:g} dB"]
    if "quality" in result:
        terms.append(f"saved as JPEG {result['quality']}")
    return f"{counted(result['images'], 'image')} at {size}, {', '.join(terms)}"


def notes(results: Mapping[str, Result]) -> list[str]:
    """Says what the figures rest on, and where they cannot be trusted."""
    lines = [f"{name}: {'; '.join(x)}." for name, own in results.items() if (x := [*_notes(own)])]
    rated = next((each for each in results.values() if "fpr" in each), None)
    if rated and not rated["unmarked"]["are_enough"]:
        count, least = rated["unmarked"]["photos"], least_photos(rated["fpr"])
        lines.append(
            f"Too few unmarked photos to confirm a false positive rate of {rated['fpr']:g}: "
            f"there are {count:,}, and it takes {least:,}. --unmarked N adds crops."
        )
    return [*lines, *_detector_notes(results)]


def _detector_notes(results: Mapping[str, Result]) -> Iterator[str]:
    tests = [test for each in results.values() for test in each.get("detectability", {}).values()]
    if not tests:
        return
    detector = next(iter(results.values()))["detector"]
    count, least = min(test["training_images"] for test in tests), detector["least_photos"]
    if count < least:
        yield (
            f"Too few photos for {detector['name']} to learn a faint signal: it had {count:,} to "
            f"train on, and needs {least:,} or more. A figure near chance says nothing."
        )


def _notes(result: Result) -> Iterator[str]:
    psnr = result[CONTAINER]["psnr"]
    if psnr is None:
        yield "hide refuses every cover, so no container is measured, and all secrets count as lost"
    elif refused := result.get("refused"):
        yield f"hide refuses {counted(refused, 'cover')}, whose secrets count as lost"
    if psnr is not None and "psnr" in result and abs(psnr - result["psnr"]) > _PSNR_MISS:
        saved = "once it is saved, " * ("quality" in result)
        yield f"{saved}its PSNR is not {result['psnr']:g} dB"
    if not (unmarked := result.get("unmarked")):
        return
    photos = counted(unmarked["photos"], "unmarked photo")
    photos += f", cut from {result['images']:,}," * (unmarked["photos"] > result["images"])
    if "fpr" not in result:
        yield f"a secret is found in {unmarked['found']:,} of {photos.rstrip(',')}"
        return
    low, high = unmarked["interval"]
    yield f"{unmarked['detected']:,} of {photos} pass as marked ({low:.2%} to {high:.2%})"
    if unmarked["found"]:
        yield f"a secret is revealed from {unmarked['found']:,}"
    if unmarked["threshold"] < result["fpr"]:
        yield f"so the threshold is tightened to a p-value under {unmarked['threshold']:.2g}"
    if result.get("bits") == result["payload_bits"] and 0.5 ** result["bits"] > result["fpr"]:
        yield f"{counted(result['bits'], 'bit')} cannot be detected at this rate"


def _more(result: Result, part: Result) -> list[str]:
    """Formats the metrics that were asked for by name, if the container or secret has them."""
    values = (part[name] for name in result.get("metrics", ()) if name in part)
    return [NO_FIGURE if value is None else f"{value:.4g}" for value in values]


def _detectability_lines(results: Mapping[str, Result]) -> list[str]:
    found = {name: result.get("detectability", {}) for name, result in results.items()}
    first = next(iter(found.values()))
    if not first:
        return []
    rows = [["", *first]]
    for name, each in found.items():
        rows.append([name, *map(_detectability_cell, each.values())])
    counts = [next(iter(each.values())) for each in found.values()]

    def how_many(key: str) -> str:
        """Models that refuse some covers are left with fewer."""
        least, most = min(x[key] for x in counts), max(x[key] for x in counts)
        return str(most) if least == most else f"{least} to {most}"

    title = (
        f"The classifier {next(iter(results.values()))['detector']['name']}, trained on "
        f"{how_many('training_images')} images and tested on {how_many('test_images')} others: "
        "accuracy / AUC, where chance is 50% / 0.5"
    )
    return ["", title, *aligned(rows)]


def _detectability_cell(figures: Result) -> str:
    if figures["accuracy"] is None:
        return NO_FIGURE
    return f"{figures['accuracy']:.1%} / {figures['auc']:.3f}"


def _fidelity_cells(row: Result, images: int) -> str:
    """Formats a picture's mean metrics and its worst image, as a table's columns."""
    if not _is_measured(row):
        return f"{NO_FIGURE:>7}  {NO_FIGURE:>6}  {NO_FIGURE:>8}"
    worst = f"{row['worst']['psnr']:8.2f}  {Path(row['worst']['image']).name}"
    lost = lost_in(row, images)
    worst += f"  (nothing found in {lost})" if lost else ""
    return f"{row['psnr']:7.2f}  {row['ssim']:6.4f}  {worst}"
