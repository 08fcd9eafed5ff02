"""An evaluation as lines for a terminal."""

from pathlib import Path
from typing import Any

from stego.terminal import counted


def table_lines(result: dict[str, Any]) -> list[str]:
    attacks = {f"secret, {spec}": figures for spec, figures in result["attacks"].items()}
    rows = {"container": result["container"], **attacks}
    width = max(map(len, rows))
    size = f"{result['size']} pixels" if result["size"] else "their own size"
    lines = [
        f"{counted(result['images'], 'image')} at {size}, {result['strength']} strength",
        f"{'':{width}}  PSNR dB    SSIM  Worst dB  Worst image",
    ]
    for title, row in rows.items():
        if "psnr" in row:
            lines.append(f"{title:{width}}  {_picture_cells(row, result['images'])}")
    if "bits" in result:
        length = result["text_bytes"]
        texts = f"texts of {counted(length, 'byte')}" if length else "too few for a text"
        lines += ["", f"{counted(result['bits'], 'raw bit')}, {texts}"]
        lines.append(f"{'':{width}}     Bits   Texts     Worst  Worst image")
        lines += [f"{title:{width}}  {_bit_cells(row)}" for title, row in attacks.items()]
    return lines


def _picture_cells(row: dict[str, Any], images: int) -> str:
    worst = f"{row['worst']['psnr']:8.2f}  {Path(row['worst']['image']).name}"
    lost = images - row.get("found", images)
    worst += f"  (nothing found in {lost})" if lost else ""
    return f"{row['psnr']:7.2f}  {row['ssim']:6.4f}  {worst}"


def _bit_cells(row: dict[str, Any]) -> str:
    texts = f"{row['exact_texts']:.1%}" if "exact_texts" in row else "-"
    worst = f"{row['worst']['bit_accuracy']:8.2%}  {Path(row['worst']['image']).name}"
    return f"{row['bit_accuracy']:7.2%}  {texts:>6}  {worst}"
