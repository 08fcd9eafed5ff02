"""A benchmark as lines for a terminal."""

from typing import Any

from stego.memory import describe_peaks


def table_lines(result: dict[str, Any]) -> list[str]:
    training, inference, counts = result["training"], result["inference"], result["parameters"]
    rows = {
        "Device": result["device"],
        "Parameters": f"Hnet {counts['hnet']:,}, Rnet {counts['rnet']:,}",
        "Training": f"{training['images_per_second']:,.1f} images a second (batch "
        f"{training['batch_size']}, {training['image_size']} pixels, {training['precision']})",
        "Hide": f"{inference['hide_ms']:,.1f} ms ({inference['size']} pixels)",
        "Reveal": f"{inference['reveal_ms']:,.1f} ms ({inference['size']} pixels)",
        "Peak memory": describe_peaks(result["peak_memory_bytes"]),
    }
    return [*(f"{title:13}{text}" for title, text in rows.items()), "", *_jpeg(result["jpeg"])]


def _jpeg(jpeg: dict[str, Any]) -> list[str]:
    large = f"Batch {jpeg['large_batch']} ms"
    lines = [
        f"JPEG {jpeg['quality']}, forward and backward, on {'x'.join(map(str, jpeg['shape']))}",
        f"{'Back end':8}  {'ms':>7}  Speed-up  {large}  Growth",
    ]
    for name, row in jpeg["backends"].items():
        line = f"{name:8}  {row['ms']:7.2f}  {row['speedup']:7.1f}x"
        if "growth" in row:
            line += f"  {row['large_batch_ms']:{len(large)}.2f}  {row['growth']:5.1f}x"
        lines.append(line)
    return lines
