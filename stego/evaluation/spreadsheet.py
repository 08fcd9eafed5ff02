"""Each image's metrics as CSV that a spreadsheet opens safely."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

from stego.evaluation.scoring import Score
from stego.terminal import printable

FORMAT_VERSION = 1

_COLUMNS = (
    *("model", "cover", "secret", "label", "attack", "container_psnr", "container_ssim"),
    *("psnr", "ssim", "bit_accuracy", "exact_texts", "found", "version"),
)
# Where the list separator is a semicolon, a new cell can start after one.
_FORMULA_START = re.compile(r"(^|;)(?=[\s\"]*[-=+@\uff0d\uff1d\uff0b\uff20])")


def scores_csv(scores: Mapping[str, Sequence[Score]]) -> bytes:
    """Returns a row for each model, image and attack."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS)
    writer.writeheader()
    for model, score in ((name, each) for name in scores for each in scores[name]):
        for spec, revealed in score.revealed.items():
            names = {"model": model, "cover": score.cover, "attack": spec}
            if score.secret_is_photo:
                names |= {"secret": score.secret, "label": score.label}
            container = {f"container_{key}": x for key, x in score.container.as_dict().items()}
            metrics = {**container, **revealed.as_dict(), "found": spec in score.found}
            writer.writerow(
                {
                    **{key: _as_text(name) for key, name in names.items()},
                    **{key: f"{float(value):.6g}" for key, value in metrics.items()},
                    "version": FORMAT_VERSION,
                }
            )
    # Excel reads UTF-8 only after a byte order mark.
    return text.getvalue().encode("utf-8-sig")


def _as_text(name: str) -> str:
    return _FORMULA_START.sub(r"\1'", printable(name))
