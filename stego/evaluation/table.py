"""An evaluation as lines for a terminal."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stego.terminal import counted, printable

Result = Mapping[str, Any]


def table_lines(result: Result) -> list[str]:
    attacks = {f"secret, {spec}": figures for spec, figures in result["attacks"].items()}
    rows = {"container": result["container"], **attacks}
    width = max(map(len, rows))
    lines = [heading(result), f"{'':{width}}  PSNR dB    SSIM  Worst dB  Worst image"]
    for title, row in rows.items():
        if "psnr" in row:
            lines.append(f"{title:{width}}  {_picture_cells(row, result['images'])}")
    if "bits" in result:
        length = result["text_bytes"]
        texts = f"texts of {counted(length, 'byte')}" if length else "too few for a text"
        lines += ["", f"{counted(result['bits'], 'raw bit')}, {texts}"]
        lines.append(f"{'':{width}}     Bits   Texts     Worst  Worst image")
        lines += [f"{title:{width}}  {_bit_cells(row)}" for title, row in attacks.items()]
    return lines + _detectability_lines({"": result})


def comparison_lines(results: Mapping[str, Result]) -> list[str]:
    """A row for each model."""
    first = next(iter(results.values()))
    rows = [["", "container", *first["attacks"]]]
    for name, result in results.items():
        parts = (result["container"], *result["attacks"].values())
        rows.append([name, *(cell(part, result["images"]) for part in parts)])
    has_bits = any("bits" in result for result in results.values())
    units = "PSNR dB / SSIM" + (", or bits right / texts exact" if has_bits else "")
    return [f"{heading(first)}: {units}", *_aligned(rows), *_detectability_lines(results)]


def heading(result: Result) -> str:
    size = f"{result['size']} pixels" if result["size"] else "their own size"
    return f"{counted(result['images'], 'image')} at {size}, {result['strength']} strength"


def cell(part: Result, images: int) -> str:
    """A container's or an attack's figures, in short."""
    if "bit_accuracy" in part:
        texts = f" / {part['exact_texts']:.0%}" if "exact_texts" in part else ""
        return f"{part['bit_accuracy']:.2%}{texts}"
    lost = images - part.get("found", images)
    if lost == images:
        return "nothing found"
    return f"{part['psnr']:.2f} / {part['ssim']:.3f}" + (f", {lost} lost" if lost else "")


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


def _picture_cells(row: Result, images: int) -> str:
    worst = f"{row['worst']['psnr']:8.2f}  {Path(row['worst']['image']).name}"
    lost = images - row.get("found", images)
    worst += f"  (nothing found in {lost})" if lost else ""
    return f"{row['psnr']:7.2f}  {row['ssim']:6.4f}  {worst}"


def _bit_cells(row: Result) -> str:
    texts = f"{row['exact_texts']:.1%}" if "exact_texts" in row else "-"
    worst = f"{row['worst']['bit_accuracy']:8.2%}  {Path(row['worst']['image']).name}"
    return f"{row['bit_accuracy']:7.2%}  {texts:>6}  {worst}"
