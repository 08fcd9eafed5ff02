"""An evaluation as lines for a terminal."""

from collections.abc import Iterable, Mapping

from stego.lab.tasks.base import Result, task_named
from stego.lab.tasks.pictures import PictureTask, fidelity_cells
from stego.system.terminal import counted, printable


def table_lines(result: Result) -> list[str]:
    titles = {spec: f"secret, {spec}" for spec in result["attacks"]}
    width = max(map(len, ["container", *titles.values()]))
    return [
        heading(result),
        f"{'':{width}}  PSNR dB    SSIM  Worst dB  Worst image",
        f"{'container':{width}}  {fidelity_cells(result['container'], result['images'])}",
        *task_named(result["task"]).table(
            result, {spec: x.ljust(width) for spec, x in titles.items()}
        ),
        *_metric_lines(result, titles),
        *_detectability_lines({"": result}),
    ]


def comparison_lines(results: Mapping[str, Result]) -> list[str]:
    """Formats a row for each model."""
    first = next(iter(results.values()))
    rows = [["", "container", *first["attacks"]]]
    rows += [[name, *cells(result)] for name, result in results.items()]
    title = f"{heading(first)}: {units(results.values())}"
    return [title, *_aligned(rows), *_detectability_lines(results)]


def cells(result: Result, specs: Iterable[str] | None = None) -> list[str]:
    """Formats the container's metrics in short, and then those of `specs` or of every attack."""
    task, images, attacks = task_named(result["task"]), result["images"], result["attacks"]
    secrets = (task.cell(attacks[spec], images) for spec in specs or attacks)
    parts = [result["container"], *(attacks[spec] for spec in specs or attacks)]
    usual = [PictureTask.cell(result["container"], images), *secrets]
    return [" / ".join([x, *_more(result, part)]) for x, part in zip(usual, parts, strict=True)]


def units(results: Iterable[Result]) -> str:
    of_secrets = {task_named(x["task"]).units: x.get("metrics", ()) for x in results}
    of_pictures = " / ".join([PictureTask.units, *next(iter(of_secrets.values()), ())])
    return ", or ".join([of_pictures, *(x for x in of_secrets if x != PictureTask.units)])


def heading(result: Result) -> str:
    size = f"{result['size']} pixels" if result["size"] else "their own size"
    strength = result["strength"]
    limit = f"{strength} strength" if isinstance(strength, str) else f"at least {strength:g} dB"
    return f"{counted(result['images'], 'image')} at {size}, {limit}"


def _more(result: Result, part: Result) -> list[str]:
    """Formats the metrics that were asked for by name, if the container or secret has them."""
    return [f"{part[name]:.4g}" for name in result.get("metrics", ()) if name in part]


def _metric_lines(result: Result, titles: Mapping[str, str]) -> list[str]:
    parts = {"container": result["container"]}
    parts |= {titles[spec]: row for spec, row in result["attacks"].items()}
    rows = [[title, *more] for title, part in parts.items() if (more := _more(result, part))]
    return ["", *_aligned([["", *result["metrics"]], *rows])] if rows else []


def _detectability_lines(results: Mapping[str, Result]) -> list[str]:
    found = {name: result.get("detectability", {}) for name, result in results.items()}
    first = next(iter(found.values()))
    if not first:
        return []
    rows = [["", *first]]
    for name, each in found.items():
        rows.append([name, *(f"{x['accuracy']:.1%} / {x['auc']:.3f}" for x in each.values())])
    counts = next(iter(first.values()))
    title = (
        f"A classifier trained on {counts['training_images']} images and tested on "
        f"{counts['test_images']} others: accuracy / AUC, where chance is 50% / 0.5"
    )
    return ["", title, *_aligned(rows)]


def _aligned(rows: list[list[str]]) -> list[str]:
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
