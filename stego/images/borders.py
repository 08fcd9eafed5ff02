"""Where a photo may lie inside a plain border, or beside a plain bar."""

from itertools import combinations

import numpy as np
from PIL import Image

from stego.images.arrays import Array
from stego.images.geometry import Box

MAX_BOXES = 24

_SAMPLES = 512
_DEEPEST_SHARE = 1 / 3
# In grey levels: how far JPEG's ringing takes a line of a border from its colour, on average.
_RINGING = 6
_LEAST_EDGE = 1


def inner_boxes(photo: Image.Image) -> list[Box]:
    """Returns guesses, the likeliest first. A photo without a plain side has none.

    A photo's own edge may have the border's colour, so what other sides show is tried there too.
    """
    grey = np.asarray(photo.convert("L"))
    sides = [_line_errors(lines) for lines in (grey.T, grey, grey.T[::-1], grey[::-1])]
    edges = [_edges(errors) for errors in sides]
    best = np.array([each[0] if each else 0 for each in edges])
    plain = np.array([len(errors) - 1 for errors in sides])
    guesses = [best]
    for depth in sorted({depth for each in edges for depth in each[:2]}, reverse=True):
        if (plain >= depth).all():
            guesses.append(np.full(4, depth))
    guesses.append(np.minimum(best, np.roll(best, 2)))
    guesses.append(np.minimum(np.maximum(best, np.roll(best, 2)), plain))
    for chosen in (np.isin(range(4), x) for count in (1, 2) for x in combinations(range(4), count)):
        guesses.append(best * chosen)
    for side, own in enumerate(np.eye(4, dtype=int)):
        for depth in [*edges[side][1:], max(0, best[side] - 1), 0]:
            guesses += [own * depth, best + own * (depth - best)]
    depths = dict.fromkeys(tuple(each.tolist()) for each in guesses if each.any())
    width, height = photo.size
    return [(left, top, width - x, height - y) for left, top, x, y in depths][:MAX_BOXES]


def _line_errors(lines: Array) -> Array:
    """Returns how far each line is from the outermost's colour, up to the first that is far."""
    step = -(-lines.shape[1] // _SAMPLES)
    near = lines[: int(len(lines) * _DEEPEST_SHARE) + 1, ::step].astype(np.float32)
    errors: Array = np.abs(near - np.median(near[0])).mean(axis=1)
    far_lines = np.flatnonzero(errors > _RINGING)
    return errors[: far_lines[0] + 1] if far_lines.size else errors


def _edges(errors: Array) -> list[int]:
    """Returns the depths at which the error rises most."""
    rises = np.diff(errors)
    return [1 + int(line) for line in np.argsort(-rises)[:3] if rises[line] > _LEAST_EDGE]
