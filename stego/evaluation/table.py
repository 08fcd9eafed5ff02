"""An evaluation as lines for a terminal."""

from pathlib import Path
from typing import Any

from stego.terminal import counted


def table_lines(result: dict[str, Any]) -> list[str]:
    rows = {"container": result["container"]}
    rows |= {f"secret, {spec}": figures for spec, figures in result["attacks"].items()}
    width = max(map(len, rows))
    size = f"{result['size']} pixels" if result["size"] else "their own size"
    lines = [
        f"{counted(result['images'], 'image')} at {size}, {result['strength']} strength",
        f"{'':{width}}  PSNR dB    SSIM  Worst dB  Worst image",
    ]
    for title, row in rows.items():
        worst = f"{row['worst']['psnr']:8.2f}  {Path(row['worst']['image']).name}"
        lost = result["images"] - row.get("found", result["images"])
        worst += f"  (nothing found in {lost})" if lost else ""
        lines.append(f"{title:{width}}  {row['psnr']:7.2f}  {row['ssim']:6.4f}  {worst}")
    return lines
